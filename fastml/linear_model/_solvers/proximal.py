"""The solver for an L1 penalty: Newton's method, whose steps are found by coordinate descent.

Only a *working set* of weights may move in a step: those that are not zero, and those that most
want to leave it. (Yuan, Ho and Lin, An Improved GLMNET for L1-regularized Logistic Regression,
2012.)
"""

import numpy as np

from fastml._kernels.linear.coordinates import Model
from fastml._kernels.linear.line_search import MOST_HALVINGS, ROUNDING
from fastml.linear_model._solvers.lasso import Lasso
from fastml.linear_model._solvers.problem import Problem, is_negligible

FEWEST_NEWCOMERS = 256
PATIENCE = 2


class ProximalNewton:
    """`point` is the best so far. `iterate` improves it, and tells whether the search is over."""

    new_lasso = Lasso

    def __init__(self, problem: Problem, point: np.ndarray, tol: float) -> None:
        self.problem, self.point, self.tol = problem, point, tol
        self.value, self.gradient = self._evaluate(point)
        self.has_failed = False
        self._lasso = self.new_lasso(problem)
        design = problem.design
        self._sizes = np.append(design.variances + design.means**2, 1.0)
        self._idle_steps = 0

    def iterate(self) -> bool:
        problem, point = self.problem, self.point
        slopes = self._slopes()
        outputs, features, is_complete = self._working_set(slopes)
        if not len(features):
            return True
        before, gradient = point[outputs, features], self.gradient[outputs, features]
        l1 = problem.l1[features]
        model = Model(before.copy(), gradient.copy(), l1, problem.l2[features])
        self._lasso.solve(outputs, features, model, self._sizes[features])
        move = model.weights - before
        gain = -(gradient @ move + l1 @ (abs(model.weights) - abs(before)))
        if not self._search(outputs, features, move, gain):
            self.has_failed = not gain <= 1e-9 * (self.value + self.tol)
            return True
        self._idle_steps += gain <= ROUNDING**1.5 * self.value
        is_settled = is_complete and is_negligible(gain, self.value, self.tol)
        is_solved = is_settled and problem.is_level(self._slopes(), self.tol)
        return is_solved or self._idle_steps == PATIENCE

    def _evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.problem.evaluate(point)
        return value + float((abs(point) @ self.problem.l1).sum()), gradient

    def _slopes(self) -> np.ndarray:
        """Return the subgradient nearest to zero. At the optimum it is zero."""
        gradient, l1 = self.gradient, self.problem.l1
        return gradient + np.where(self.point, np.copysign(l1, self.point), -gradient.clip(-l1, l1))

    def _working_set(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return its outputs and features, and whether it holds all the weights that would move."""
        is_used = self.point != 0
        is_used[:, -1] = bool(self.problem.penalty.bias)
        newcomers = np.flatnonzero((slopes != 0) & ~is_used)
        room = max(FEWEST_NEWCOMERS, 2 * int(is_used.sum()), slopes.size // 8)
        is_complete = len(newcomers) <= room
        if not is_complete:
            urges = slopes.flat[newcomers] ** 2 / self._sizes[newcomers % len(self._sizes)]
            newcomers = newcomers[np.argpartition(urges, -room)[-room:]]
        is_used.flat[newcomers] = True
        outputs, features = np.divmod(np.flatnonzero(is_used), is_used.shape[1])
        return outputs, features, is_complete

    def _search(
        self, outputs: np.ndarray, features: np.ndarray, move: np.ndarray, gain: float
    ) -> bool:
        """Make the move, or a part of it that lowers the objective. Tell whether one did."""
        for halvings in range(MOST_HALVINGS):
            point = self.point.copy()
            point[outputs, features] += move / 2**halvings
            value, gradient = self._evaluate(point)
            if value <= self.value * (1 + ROUNDING) - 0.01 * gain / 2**halvings:
                self.point, self.value, self.gradient = point, value, gradient
                return True
        return False
