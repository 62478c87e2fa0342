"""The solver for smooth objectives: L-BFGS, from a guess at the Hessian that is renewed as it goes.

A guess is renewed once the steps since the last have cost as much as a new one. Where rows far
outnumber features that is after every step, which is Newton's method. With many features the
diagonal serves, until so many steps have passed that the blocks would have been cheaper.
"""

import functools

import numpy as np

from fastml._kernels.linear.history import Ring, remove_known, restore_known
from fastml._kernels.linear.line_search import ROUNDING
from fastml.linear_model._solvers.design import Design
from fastml.linear_model._solvers.line_search import search_line
from fastml.linear_model._solvers.preconditioners import (
    LEAST_CURVATURE,
    Blocks,
    Diagonal,
    Preconditioner,
    curved_products,
    mean_curvatures,
)
from fastml.linear_model._solvers.problem import Penalty, Problem, is_negligible

STEPS_PER_ITERATION = 10
SOFTMAX_STEPS = 5  # the blocks leave out how classes compete, which only the history learns
MEMORY = 10
PATIENCE = 8  # steps without progress, once the value no longer shows any
MOST_BLOCK_FEATURES = 3000
FIRST_ROWS_PER_FEATURE = 8
FEWEST_SAMPLED_ROWS = 1024
# With up to so many values in X, a last step costs next to nothing and doubles the correct digits.
FEW_VALUES = 2**16
# With many values, the first steps are taken on one row in so many, if those are enough.
MANY_VALUES, REHEARSAL, REHEARSAL_ROWS_PER_FEATURE = 2**22, 24, 100
REHEARSAL_ITERATIONS = 5


class QuasiNewton:
    """`point` is the best so far. `iterate` improves it, and tells whether the search is over."""

    rehearses = True

    def __init__(self, problem: Problem, point: np.ndarray, tol: float) -> None:
        self._n_sampled = first_sample(problem)
        is_tall = problem.design.n_rows >= REHEARSAL * REHEARSAL_ROWS_PER_FEATURE * problem.shape[1]
        if self.rehearses and is_tall and problem.design.n_values > MANY_VALUES and not point.any():
            point, self._n_sampled = _rehearse(problem), problem.design.n_rows // REHEARSAL
        self.problem, self.point, self.tol = problem, point, tol
        self.value, self.gradient = problem.evaluate(point)
        self.has_failed = False
        self._ring = Ring(*np.empty((2, MEMORY, point.size)), *np.empty((2, MEMORY)))
        self._n_seen = self._n_steps = self._idle_steps = 0
        self._least_gain, self._stale_at = np.inf, 0.0
        self._guess: Preconditioner | None = None

    def iterate(self) -> bool:
        if self._n_steps >= self._stale_at:
            self._renew()
        for step in range(STEPS_PER_ITERATION):
            direction, value = self._direction(), self.value
            gain = -0.5 * float(np.vdot(self.gradient, direction))
            if is_negligible(gain, value, self.tol) and self._is_level():
                if self.problem.design.n_values <= FEW_VALUES and gain > 0:
                    self._advance(direction)
                return True
            is_idle = self._least_gain <= gain <= ROUNDING * value
            self._idle_steps = self._idle_steps + 1 if is_idle else 0
            self._least_gain = min(gain, self._least_gain)
            if gain <= 0 or self._idle_steps == PATIENCE or not self._advance(direction):
                self.has_failed = not abs(gain) <= 1e-9 * (value + self.tol)
                return True
            self._n_steps += 1
            # At a level point, the old guess is good enough to tell whether that was the last step.
            if self._n_steps >= self._stale_at and not (step == 0 and self._is_level()):
                break
        return False

    def _is_level(self) -> bool:
        return self.problem.is_level(self.gradient, self.tol)

    def _renew(self) -> None:
        problem = self.problem
        cost = steps_per_blocks(problem, self._n_sampled)
        if isinstance(self._guess, Blocks) or cost <= 2 * self._n_steps + STEPS_PER_ITERATION:
            self._guess = None  # frees the old factors first
            self._guess, self._n_seen = self._blocks(), 0
            self._n_sampled = min(2 * self._n_sampled, problem.design.n_rows)
            life = max(int(cost), SOFTMAX_STEPS if problem.is_softmax else 1)
        else:
            self._guess = self._diagonal()
            life = STEPS_PER_ITERATION
        self._stale_at = self._n_steps + life

    def _blocks(self) -> Blocks:
        problem, n_sampled = self.problem, self._n_sampled
        products = functools.partial(curved_products, problem, problem.design.means, n_sampled)
        return Blocks(problem, n_sampled, products)

    def _diagonal(self) -> Diagonal:
        problem, curvatures = self.problem, mean_curvatures(self.problem)
        if (total := curvatures.sum()) < LEAST_CURVATURE or self._n_steps == 0:
            return Diagonal(problem, total)
        return Diagonal(problem, total, *problem.design.moments(curvatures / total))

    def _direction(self) -> np.ndarray:
        assert self._guess is not None
        direction = -self.gradient
        if not self._n_seen:
            return self._guess.solve(direction)
        newest = (self._n_seen - 1) % MEMORY
        change = self._ring.changes[newest].reshape(direction.shape)
        # Size the guess so that it would have got the last step right.
        scale = self._ring.bends[newest] / np.vdot(change, self._guess.solve(change))
        remove_known(self._ring, self._n_seen, direction.reshape(-1))
        direction = self._guess.solve(direction)
        direction *= scale
        restore_known(self._ring, self._n_seen, direction.reshape(-1))
        return direction

    def _advance(self, direction: np.ndarray) -> bool:
        """Take a step and remember it. Tell whether there was one that lowers the objective."""
        found = search_line(self.problem, self.point, self.value, self.gradient, direction)
        if found is None:
            return False
        step, self.value, gradient = found
        change = gradient - self.gradient
        self.point, self.gradient = self.point + step, gradient
        if (bend := np.vdot(step, change)) > 0:
            ring, at = self._ring, self._n_seen % MEMORY
            ring.steps[at], ring.changes[at], ring.bends[at] = step.ravel(), change.ravel(), bend
            self._n_seen += 1
        return True


def _rehearse(problem: Problem) -> np.ndarray:
    """Return a first point: where a few iterations on a random part of the rows lead."""
    n_rows, loss, (l2, _, bias) = problem.design.n_rows, problem.loss, problem.penalty
    rows = np.arange(0, n_rows - REHEARSAL, REHEARSAL)
    rows += np.random.default_rng(0).integers(0, REHEARSAL, len(rows))
    point, share = np.zeros(problem.shape), float(loss.weights[rows].sum())
    if share == 0:
        return point
    weights, penalty = loss.weights[rows] / share, Penalty(l2 / share, 0.0, bias)
    design = Design(problem.design.X[rows], weights, "")
    part = Problem(design, loss.kind, loss.labels[rows], weights, loss.boosts, penalty)
    solver = QuasiNewton(part, point, tol=0.01)
    any(solver.iterate() for _ in range(REHEARSAL_ITERATIONS))
    return solver.point


def first_sample(problem: Problem) -> int:
    """Return the rows for the first Hessian. Each later one takes twice as many."""
    wanted = max(FIRST_ROWS_PER_FEATURE * problem.shape[1], FEWEST_SAMPLED_ROWS)
    return min(wanted, problem.design.n_rows)


def steps_per_blocks(problem: Problem, n_sampled: int) -> float:
    """Estimate how many steps cost as much as factorising the Hessian's blocks, from CPU cycles."""
    design, (n_outputs, width) = problem.design, problem.shape
    if width > MOST_BLOCK_FEATURES or n_outputs * width**2 > max(design.n_values, 2**23):
        return np.inf
    if problem.is_hinge:  # only rows in the margin are curved
        n_sampled = min(
            n_sampled, int(np.count_nonzero(problem.loss.curvatures)) // n_outputs or n_sampled
        )
    per_value = 3 + n_outputs if design.is_sparse else 1 + n_outputs / 3
    step = 200_000 + design.n_values * per_value + 8 * design.n_rows * n_outputs
    return n_outputs * (50_000 + (n_sampled + width) * width * (width + 32) / 12) / step
