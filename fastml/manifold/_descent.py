"""Gradient descent on the Kullback-Leibler divergence, with scikit-learn's rules for stopping."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._kernels.manifold.step import take_step
from fastml._support.progress import Task
from fastml.manifold._forces import Map

LEAST_NORMALISER = float(np.finfo(np.float64).eps)


class Phase(NamedTuple):
    """A stretch of the descent. Its iterations are numbered through the whole fit."""

    iterations: range
    exaggeration: float
    momentum: float
    patience: int


class Outcome(NamedTuple):
    embedding: np.ndarray
    divergence: float  # before the last step, and of the exaggerated affinities
    last_iteration: int
    stop_requested: bool = False


@dataclass(frozen=True)
class Descent:
    """What the phases have in common."""

    learning_rate: float
    min_grad_norm: float
    check_every: int
    verbose: int
    progress: Task

    def run(self, points: Map, phase: Phase) -> Outcome:
        """Move the points until the phase ends, stalls, or is stopped by a callback."""
        least_divergence, best_iteration = math.inf, phase.iterations.start
        iteration, stop_requested, last_check = phase.iterations.start, False, time.perf_counter()
        for iteration in phase.iterations:
            checking = (iteration + 1) % self.check_every == 0
            with self.progress.subtask("iteration", snapshot=points.snapshot) as task:
                normaliser = max(points.update_forces(), LEAST_NORMALISER)
                if checking or iteration == phase.iterations[-1]:
                    divergence = _divergence(points, normaliser, phase.exaggeration)
                gradient_norm = self._step(points, normaliser, phase)
            if stop_requested := task.stop_requested:
                break
            if not checking:
                continue
            now = time.perf_counter()
            self._tell(
                iteration,
                f"error = {divergence:.7f}, gradient norm = {gradient_norm:.7f} "
                f"({self.check_every} iterations in {now - last_check:.3f}s)",
            )
            last_check = now
            if divergence < least_divergence:
                least_divergence, best_iteration = divergence, iteration
            elif iteration - best_iteration > phase.patience:
                stalled = f"did not make any progress during the last {phase.patience} episodes"
                self._tell(iteration, f"{stalled}. Finished.")
                break
            if gradient_norm <= self.min_grad_norm:
                self._tell(iteration, f"gradient norm {gradient_norm:f}. Finished.")
                break
        if stop_requested or not phase.iterations:
            normaliser = max(points.update_forces(), LEAST_NORMALISER)
            divergence = _divergence(points, normaliser, 1.0)
        return Outcome(points.embedding(), divergence, iteration, stop_requested)

    def _step(self, points: Map, normaliser: float, phase: Phase) -> float:
        degrees_of_freedom = max(points.n_components - 1, 1)
        scale = 2 * (degrees_of_freedom + 1) / degrees_of_freedom
        pull_scale, push_scale = scale * phase.exaggeration, scale / normaliser
        norm = take_step(points.motion, pull_scale, push_scale, phase.momentum, self.learning_rate)
        if not math.isfinite(norm * normaliser):
            raise ValueError(
                "The embedding has outgrown float32. Lower learning_rate or early_exaggeration, "
                "or scale init down."
            )
        return norm

    def _tell(self, iteration: int, news: str) -> None:
        if self.verbose >= 2:
            print(f"[t-SNE] Iteration {iteration + 1}: {news}")


def _divergence(points: Map, normaliser: float, exaggeration: float) -> float:
    """Return the sum of e p log(e p / (q / Z)) for an exaggeration e, as the p add up to one."""
    return exaggeration * (points.divergence() + math.log(exaggeration * normaliser))
