"""Learning one class against the rest: its epochs, and when to stop."""

import math
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.sgd.state import WIDTH, Weights
from fastml._kernels.sgd.steps import settle, shuffle, take_steps
from fastml._support.progress import Task
from fastml.linear_model._sgd.problem import Problem

VALUES_PER_CALL = 2**24  # Python sees Ctrl-C between calls
SMALLEST_ADAPTIVE_RATE = 1e-6


class Planes(NamedTuple):
    coef: np.ndarray  # (learners, features)
    intercept: np.ndarray  # (learners,)

    def row(self, k: int) -> "Planes":
        """Return views of one learner's weights, (features,), and of its intercept, (1,)."""
        return Planes(self.coef[k], self.intercept[k : k + 1])

    def copy(self) -> "Planes":
        return Planes(self.coef.copy(), self.intercept.copy())


class Learner:
    """Moves one plane, and its average over the steps, in place. Each is a row of the model."""

    def __init__(
        self, model: Any, problem: Problem, rule: np.ndarray, latest: Planes, average: Planes
    ) -> None:
        self.model, self.problem, self.table = model, problem, rule
        self.latest, self.average = latest, average
        # The fields of a plain structure are far quicker to reach than those of a record.
        self.state = rule.view((np.void, rule.dtype))[0]
        self.state["intercept"] = latest.intercept[0]
        vector = self._working_copy(latest.coef)
        sums = self._working_copy(average.coef) if model.average else np.empty(0)
        self.weights = Weights(vector, sums, np.zeros(len(vector) if self.state["l1"] else 0))
        if model.average:
            sums *= self.n_averaged
            self.state["intercept_sum"] = average.intercept[0] * self.n_averaged

    @property
    def n_averaged(self) -> float:
        return max(self.state["t"] - self.state["average_from"], 0.0)

    def _working_copy(self, coef: np.ndarray) -> np.ndarray:
        if self.problem.is_sparse:  # whose steps may well cost less than a copy
            return coef.astype(np.float64, copy=False)
        padded = aligned_zeros((len(coef) + -len(coef) % WIDTH,), np.float64)
        padded[: len(coef)] = coef
        return padded

    def _write_back(self, epoch: int) -> None:
        state, (latest, average) = self.state, (self.latest, self.average)
        is_finite = settle(self.weights, self.table)
        vector, sums = (part[: len(latest.coef)] for part in self.weights[:2])
        with np.errstate(over="ignore"):
            latest.coef[:], latest.intercept[0] = vector, state["intercept"]
            if self.n_averaged:
                np.multiply(sums, 1 / self.n_averaged, out=average.coef)
                average.intercept[0] = state["intercept_sum"] / self.n_averaged
            elif self.model.average:
                average.coef[:], average.intercept[:] = latest
        if latest.coef.dtype == np.float32:
            is_finite = bool(np.isfinite(latest.coef).all())
        if not (is_finite and math.isfinite(latest.intercept[0])):
            raise overflow_error(epoch)

    def train(self, max_epochs: int, seed: int, task: Task, abandoned: threading.Event) -> int:
        """Run epochs until the stopping rule holds. Returns how many it took."""
        model, order = self.model, self.problem.members
        tolerance = -math.inf if model.tol is None else model.tol
        best, n_stalled, self.started = math.inf, 0, time.time()
        if max_epochs > 1 or model.verbose:  # or else nothing reads the objective
            vector = self.weights.vector
            self.state["squares"] = np.einsum("j,j", vector, vector)  # BLAS would wake its threads
            self.state["magnitudes"] = np.abs(vector).sum() if self.state["l1"] else 0.0
        # scikit-learn reseeds every epoch, so each one applies the same permutation again.
        permutation = np.arange(len(order), dtype=order.dtype)
        if model.shuffle:
            shuffle(np.array([seed], np.uint32), permutation)
        for epoch in range(1, max_epochs + 1):
            order = order.take(permutation)
            with task.subtask("epoch") as step:
                badness = self._run_epoch(epoch, order, abandoned)
            n_stalled = n_stalled + 1 if badness > best - tolerance else 0
            best = min(best, badness)
            if n_stalled >= model.n_iter_no_change:
                if not self._slow_down():
                    if model.verbose:
                        print(f"Convergence after {epoch} epochs took {self._elapsed()} seconds")
                    break
                n_stalled = 0
            if step.stop_requested or abandoned.is_set():
                break
        self._write_back(epoch)
        return epoch

    def _slow_down(self) -> bool:
        """Lower an adaptive rate, and tell whether that was possible."""
        if self.model.learning_rate != "adaptive" or self.state["rate"] <= SMALLEST_ADAPTIVE_RATE:
            return False
        self.state["rate"] /= 5
        return True

    def _run_epoch(self, epoch: int, order: np.ndarray, abandoned: threading.Event) -> float:
        """Return what the stopping rule wants to fall: the objective, or minus the accuracy."""
        problem, state = self.problem, self.state
        if problem.held_out:
            order = order[problem.held_out.is_training[order]]
        state["loss_sum"] = state["penalty_sum"] = 0.0
        block = 1 + VALUES_PER_CALL // problem.step_cost
        for start in range(0, len(order), block):
            if not abandoned.is_set():
                take_steps(problem.rows, order[start : start + block], self.weights, self.table)
        objective = (float(state["loss_sum"]) + float(state["penalty_sum"])) / len(order)
        if not (math.isfinite(objective) or settle(self.weights, self.table)):
            raise overflow_error(epoch)
        accuracy = self._held_out_accuracy()
        if self.model.verbose:
            self._describe(epoch, len(order), objective, accuracy)
        return objective if accuracy is None else -accuracy

    def _held_out_accuracy(self) -> float | None:
        if (held := self.problem.held_out) is None:
            return None
        coef = self.weights.vector[: held.X.shape[1]] * self.state["scale"]
        says_yes = held.X @ coef.astype(held.X.dtype) > -self.state["intercept"]
        is_right = says_yes == (held.labels == self.state["label"])
        return float(np.average(is_right, weights=held.weights))

    def _describe(self, epoch: int, n_rows: int, objective: float, accuracy: float | None) -> None:
        state, vector = self.state, self.weights.vector
        print(f"-- Epoch {epoch}")
        print(
            f"Norm: {np.linalg.norm(vector) * state['scale']:.2f}, "
            f"NNZs: {np.count_nonzero(vector)}, Bias: {state['intercept']:.6f}, "
            f"T: {epoch * n_rows}, Avg. loss: {state['loss_sum'] / n_rows:f}, "
            f"Objective: {objective:f}"
            + ("" if accuracy is None else f", Validation score: {accuracy:f}")
        )
        print(f"Total training time: {self._elapsed()} seconds.")

    def _elapsed(self) -> str:
        return f"{time.time() - self.started:.2f}"


def overflow_error(epoch: int) -> ValueError:
    return ValueError(
        f"Floating-point under-/overflow occurred at epoch #{epoch}. Scaling input data with "
        "StandardScaler or MinMaxScaler might help."
    )
