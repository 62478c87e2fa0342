"""The solver for SVMs with an L2 penalty.

With many features, coordinate descent on the dual needs only a few sweeps. Where it is slow to
settle, or the features are few, the primal takes over. The squared hinge is smooth as it is. The
hinge is reached through rounded ones, by the method of multipliers. (Yan and Li, An Efficient
Augmented Lagrangian Method for Support Vector Machine, 2020.)
"""

import numpy as np

from fastml._kernels.linear import dual
from fastml._kernels.linear.losses import ROUNDED_HINGE
from fastml._kernels.linear.rows import STRIP
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks, run_tasks
from fastml.linear_model._solvers.design import round_up
from fastml.linear_model._solvers.problem import CAUTION, Problem
from fastml.linear_model._solvers.quasi_newton import QuasiNewton, first_sample, steps_per_blocks
from fastml.linear_model._solvers.small import SmallNewton, is_small

CHEAP_HESSIAN = 10  # steps
MOST_DUAL_ITERATIONS = 100
VALUES_PER_CALL = 2**24
MOST_SHARPNESS = 1e6
STRICTEST_TOL = 2e-10
LEAST_SLOPE = 1e-14  # rounding hides a smaller one


class SupportVectors:
    """`point` is the best so far. `iterate` improves it, and tells whether the search is over."""

    def __init__(self, problem: Problem, point: np.ndarray, tol: float) -> None:
        self.problem, self.point, self.tol = problem, point, tol
        self.has_failed, self._wanted = False, tol  # `tol` itself may be lowered on the way
        self._is_hinge = problem.loss.kind == ROUNDED_HINGE
        self._small = SmallNewton(problem, point, tol) if is_small(problem) else None
        self._primal: QuasiNewton | SmallNewton | None = None
        self._duals: list[DualDescent] = []
        self._n_iterations = 0
        self._gap = 1.0  # between primal and dual, as a share of the objective
        if not self._small:
            self._consider_duals()

    def _consider_duals(self) -> None:
        problem, design = self.problem, self.problem.design
        cost = steps_per_blocks(problem, first_sample(problem))
        self._dual_limit: float = MOST_DUAL_ITERATIONS
        if self._is_hinge:  # its primal is hard, and too hard without the Hessian's blocks
            self._dual_limit *= 5 if cost < np.inf else np.inf
        if cost > CHEAP_HESSIAN and (design.is_sparse or design.n_rows < 4 * design.n_features):
            lengths = np.empty(design.n_rows)
            run_blocks(
                lambda i, stop: dual.squared_lengths(design.rows, i, stop, lengths),
                len(lengths),
                2**14,
            )
            self._duals = [
                DualDescent(problem, k, lengths, self.tol) for k in range(len(self.point))
            ]

    def iterate(self) -> bool:
        self._n_iterations += 1
        if self._duals:
            return self._iterate_duals()
        if self._primal is None:
            tol = max(0.1 * self._gap, self.tol) if self._is_hinge else self.tol
            if self._small:
                self._small.restart(tol)
            self._primal = self._small or QuasiNewton(self.problem, self.point, tol)
        is_over = self._primal.iterate()
        self.point, self.has_failed = self._primal.point, self._primal.has_failed
        return is_over and (self._update_multipliers() if self._is_hinge else self._confirm())

    def _confirm(self) -> bool:
        """Tell whether the squared hinge is at its optimum. If in doubt, search more strictly.

        With few rows in the margin, one that is about to leave it can hide a long way down from
        Newton's model. The penalty's curvature alone gives a bound that always holds.
        """
        assert self._primal is not None
        problem, gradient = self.problem, self._primal.gradient
        if self.has_failed or self.tol <= STRICTEST_TOL:
            return True
        n_in_margin = min(map(np.count_nonzero, problem.loss.curvatures))
        most_gain = 0.5 * (gradient**2 / problem.l2).sum()
        if n_in_margin > 2 * problem.shape[1] or most_gain <= self._wanted * self._primal.value:
            return True
        self._primal, self.tol = None, 0.01 * self.tol
        return False

    def _iterate_duals(self) -> bool:
        is_settled = run_tasks(DualDescent.iterate, self._duals)
        self.point = np.array([each.point() for each in self._duals])
        if self._n_iterations >= self._dual_limit:
            if self._is_hinge:
                loss, shares = self.problem.loss, np.array([each.shares() for each in self._duals])
                loss.shares[:, : shares.shape[1]] = shares
                self.problem.loss = loss._replace(sharpness=float(shares.max()))
            else:  # a problem that is slow to settle also hides how much is left to gain
                self.tol *= 0.1
            self._duals = []
        return all(is_settled)

    def _update_multipliers(self) -> bool:
        """Move and sharpen the corner of each row's hinge. Tell whether the optimum is reached."""
        assert self._primal is not None
        loss, was_exact = self.problem.loss, self._primal.tol <= self.tol
        shortfalls = loss.shortfalls
        np.clip(loss.shares + loss.sharpness * shortfalls, 0, 1, out=loss.shares)
        slack = np.maximum(shortfalls, 0) - loss.shares * shortfalls
        gap = sum(slack[k] @ output_weights(self.problem, k) for k in range(len(slack)))
        self._gap = min(gap / max(self._primal.value, 1e-300), 1.0)
        self.problem.loss = loss._replace(sharpness=min(3 * loss.sharpness, MOST_SHARPNESS))
        self._primal = None
        if self._gap <= max(CAUTION * self.tol, 1e-13):
            self._gap = 0.0
            return was_exact
        return False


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
