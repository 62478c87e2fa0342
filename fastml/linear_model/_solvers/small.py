"""The solver for small problems whose outputs do not compete: exact Newton steps, a call each."""

import numpy as np

from fastml._kernels.linear.active_set import empty_system
from fastml._kernels.linear.coordinates import Model
from fastml._kernels.linear.line_search import ROUNDING
from fastml._kernels.linear.newton import Scratch, Search, evaluate_outputs, step_outputs
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.moments import dense
from fastml.linear_model._solvers.design import SMOOTH_OFFSET
from fastml.linear_model._solvers.problem import Problem, is_negligible

# The columns must stay in the second cache, and a Hessian must cost less than steering from Python.
MOST_VALUES, MOST_PRODUCTS = 2**15, 2**20
DAMPING = 1e-14  # of a column's mean square
PATIENCE = 2  # steps that gain nothing but rounding


def is_small(problem: Problem) -> bool:
    """Columns far from zero do not qualify: the Hessian of uncentred rows would lose its digits."""
    design, width = problem.design, problem.shape[1]
    return (
        not problem.is_softmax
        and design.n_rows * width <= MOST_VALUES
        and (design.n_rows + width) * width**2 <= MOST_PRODUCTS
        and bool((design.means**2 <= SMOOTH_OFFSET**2 * design.variances).all())
    )


class SmallNewton:
    """`point` is the best so far. `iterate` improves it, and tells whether the search is over."""

    def __init__(self, problem: Problem, point: np.ndarray, tol: float) -> None:
        design, (n_outputs, width) = problem.design, problem.shape
        self.problem, self.point, self.has_failed = problem, point.copy(), False
        columns = aligned_zeros((width, len(problem.loss.weights)), float)
        columns[:-1, : design.n_rows], columns[-1] = dense(design.X).T, bool(problem.penalty.bias)
        sizes = np.append(design.variances + design.means**2, 1.0)
        self.gradient, slopes = np.empty((2, n_outputs, width))
        damping = DAMPING * np.where(sizes > 0, sizes, 1.0)
        values, gains = np.empty((2, n_outputs))
        self._search = Search(columns, damping, self.point, self.gradient, values, gains, slopes)
        weights, model_slopes, start = np.empty((3, width))
        self._scratch = Scratch(
            Model(weights, model_slopes, problem.l1, problem.l2),
            empty_system(width),
            np.empty((width, width)),
            start,
            aligned_zeros((2, columns.shape[1]), float),
        )
        self.restart(tol)

    @property
    def value(self) -> float:
        return float(self._search.values.sum())

    def restart(self, tol: float) -> None:
        """Search on from `point`, under the problem's present loss."""
        self.tol, n_outputs = tol, len(self.point)
        self._is_open, self._idle_steps = np.ones(n_outputs, bool), np.zeros(n_outputs, int)
        evaluate_outputs(self._search, self.problem.loss, self._scratch)

    def iterate(self) -> bool:
        search, tol = self._search, self.tol
        step_outputs(search, self.problem.loss, self._is_open, self._scratch)
        gains, values = search.gains, search.values
        self._idle_steps += ~(gains > ROUNDING**1.5 * values)
        is_level = (search.slopes <= tol * self.problem.units).all(axis=1)
        is_solved = is_level & is_negligible(0.5 * gains, values, tol)
        self._is_open &= ~is_solved & (self._idle_steps < PATIENCE)
        if self._is_open.any():
            return False
        self.has_failed = not (gains >= -1e-9 * (values + tol)).all()
        return True
