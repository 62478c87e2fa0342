"""The dual problem of a linear SVM, by sweeps over the rows that can still move."""

import numpy as np

from fastml._kernels.linear import dual
from fastml._kernels.linear.losses import ROUNDED_HINGE
from fastml._kernels.linear.rows import STRIP
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._support.threads import run_blocks
from fastml.linear_model._solvers.problem import Problem

VALUES_PER_CALL = 2**24
ROWS_PER_TASK = 2**14
LEAST_SLOPE = 1e-14  # rounding hides a smaller one


def pose_duals(problem: Problem, tol: float) -> list["DualDescent"]:
    """Return one for each output."""
    rows, lengths = problem.design.rows, np.empty(problem.design.n_rows)
    run_blocks(lambda a, b: dual.squared_lengths(rows, a, b, lengths), len(lengths), ROWS_PER_TASK)
    return [DualDescent(problem, k, lengths, tol) for k in range(problem.shape[0])]


class DualDescent:
    """The dual problem of one output."""

    def __init__(self, problem: Problem, k: int, lengths: np.ndarray, tol: float) -> None:
        design, bias = problem.design, problem.penalty.bias
        self._design, self._tol = design, tol
        self._costs = output_weights(problem, k)[: design.n_rows] / problem.penalty.l2
        records = aligned_zeros((design.n_rows, dual.RECORD), float)
        records[:, dual.SIGN] = np.where(_is_own(problem, k)[: design.n_rows], 1.0, -1.0)
        self._is_hinge = problem.loss.kind == ROUNDED_HINGE
        if self._is_hinge:
            records[:, dual.CEILING] = self._costs
        else:
            records[:, dual.CEILING], records[:, dual.SOFTNESS] = np.inf, 0.5 / self._costs
        records[:, dual.STIFFNESS] = lengths + bias**2 + records[:, dual.SOFTNESS]
        table = aligned_zeros((1, round_up(design.n_features, STRIP)), float)
        self._dual = dual.Dual(records, table, np.zeros(1), bias**2)
        self._all = self._active = np.flatnonzero(self._costs)
        self._margin, self._is_settled = np.inf, not len(self._all)
        self._random = np.random.default_rng(k)

    def iterate(self) -> bool:
        """Sweep the active rows, a few times if they are few. Tell whether all have settled."""
        n_visited, per_row = 0, self._design.n_values // self._design.n_rows + 1
        for _ in range(10):
            if self._is_settled or 2 * n_visited > len(self._all):
                break
            order, kept, steepest = self._random.permutation(self._active), [], 0.0
            for part in np.array_split(order, len(order) * per_row // VALUES_PER_CALL + 1):
                n_kept, slope = dual.sweep_rows(self._design.rows, self._dual, part, self._margin)
                kept.append(part[:n_kept])
                steepest = max(steepest, slope)
            n_visited += len(order)
            self._active, self._margin = np.concatenate(kept), steepest
            if steepest <= self._tolerance():
                self._is_settled = len(order) == len(self._all)
                self._active, self._margin = self._all, np.inf
        return self._is_settled

    def _tolerance(self) -> float:
        """A hinge's slope costs the primal its row's whole cost, however small the alphas are."""
        if not self._is_hinge:
            return max(0.5 * self._tol, LEAST_SLOPE)
        share = self._dual.records[:, dual.ALPHA].sum() / self._costs.sum()
        return max(self._tol * min(share, 0.5), LEAST_SLOPE)

    def point(self) -> np.ndarray:
        return np.append(self._dual.table[0, : self._design.n_features], self._dual.intercept)

    def shares(self) -> np.ndarray:
        return self._dual.records[:, dual.ALPHA] / np.maximum(self._costs, 1e-300)


def output_weights(problem: Problem, k: int) -> np.ndarray:
    """Return the weight of each row, with the padding, in the loss of output k."""
    return problem.loss.weights * np.where(_is_own(problem, k), problem.loss.boosts[k], 1.0)


def _is_own(problem: Problem, k: int) -> np.ndarray:
    return problem.loss.labels == (k if problem.shape[0] > 1 else 1)
