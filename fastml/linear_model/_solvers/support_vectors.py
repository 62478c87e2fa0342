"""The solver for SVMs with an L2 penalty.

With many features, coordinate descent on the dual needs only a few sweeps. Where it is slow to
settle, or the features are few, the primal takes over. The squared hinge is smooth as it is. The
hinge is reached through rounded ones, by the method of multipliers. (Yan and Li, An Efficient
Augmented Lagrangian Method for Support Vector Machine, 2020.)
"""

import numpy as np

from fastml._kernels.linear.losses import ROUNDED_HINGE
from fastml._support.threads import run_tasks
from fastml.linear_model._solvers.dual_descent import DualDescent, output_weights, pose_duals
from fastml.linear_model._solvers.problem import CAUTION, Problem
from fastml.linear_model._solvers.quasi_newton import QuasiNewton, first_sample, steps_per_blocks
from fastml.linear_model._solvers.small import SmallNewton, is_small

CHEAP_HESSIAN = 10  # steps
MOST_DUAL_ITERATIONS = 100
MOST_SHARPNESS = 1e6
STRICTEST_TOL = 2e-10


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
            self._duals = pose_duals(problem, self.tol)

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
