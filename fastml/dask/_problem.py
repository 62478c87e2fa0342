"""The objective of logistic regression as a sum over chunks, and the solvers on such sums."""

import functools
from typing import Any

import numpy as np
from scipy import optimize

from fastml._kernels.linear.coordinates import Model
from fastml._support.classes.moments import ClassMoments
from fastml.dask._chunks import Chunk, Chunks, stack_rows
from fastml.linear_model._solvers.design import SAMPLED_ROWS, Design, variances_from
from fastml.linear_model._solvers.lasso import Lasso, working_hessian
from fastml.linear_model._solvers.preconditioners import (
    LEAST_CURVATURE,
    Blocks,
    Diagonal,
    curved_products,
    mean_curvatures,
)
from fastml.linear_model._solvers.problem import Penalty, Problem, is_negligible
from fastml.linear_model._solvers.proximal import ProximalNewton
from fastml.linear_model._solvers.quasi_newton import QuasiNewton

# Under an L1 penalty, more weights than these make the Hessian too large to send.
MOST_HESSIAN_WEIGHTS = 1000
STEPS_PER_ITERATION = 50


class ChunkedDesign(Design):
    """What the solvers know of X. Each chunk's weights are shares of all, and its y is numbers."""

    def __init__(
        self, chunks: Chunks, moments: ClassMoments, origin: np.ndarray, n_values: int
    ) -> None:
        self.chunks, self.origin, self.n_values = chunks, origin, n_values
        self.n_rows, self.n_features = chunks.shape
        self.is_sparse = n_values < self.n_rows * self.n_features
        self.means = moments.means[0] - origin
        self.variances = np.maximum(moments.variances[0], 1e-14 * self.means**2)

    def some_rows(self) -> Any:
        places = np.linspace(0, self.n_rows - 1, min(SAMPLED_ROWS, self.n_rows), dtype=int)
        return stack_rows(self.chunks.collect(_take_rows, places, self.chunks.starts))


def _take_rows(chunk: Chunk, places: np.ndarray, starts: np.ndarray) -> Any:
    places = places - starts[chunk.number]
    return chunk.X[places[(places >= 0) & (places < chunk.X.shape[0])]]


class ChunkedProblem(Problem):
    design: ChunkedDesign

    def __init__(self, design: ChunkedDesign, kind: int, n_outputs: int, penalty: Penalty) -> None:
        super().__init__(design, kind, np.empty(0), np.empty(0), np.ones(n_outputs), penalty)

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        self._point = point.copy()
        loss, gradient = self.sum(None, n_bytes=point.nbytes)
        return loss + 0.5 * float(np.vdot(self.l2 * point, point)), gradient + self.l2 * point

    def sum(self, function: Any, *arguments: Any, n_bytes: float = np.inf) -> Any:
        """Add up `function(problem, *arguments)` for each chunk's problem, at the last point."""
        own = self._point, self.loss.kind, self.penalty.bias
        return self.design.chunks.sum(_ask_chunk, *own, function, arguments, n_bytes=n_bytes)


def _ask_chunk(
    chunk: Chunk, point: np.ndarray, kind: int, bias: float, function: Any, arguments: tuple
) -> Any:
    """Without a function, return the loss and its gradient."""
    problem, last_point, found = chunk.memo.pop("problem", (None, None, None))
    with np.errstate(all="ignore"):
        if problem is None:
            design, boosts = Design(chunk.X, chunk.weights, ""), np.ones(len(point))
            problem = Problem(design, kind, chunk.y, chunk.weights, boosts, Penalty(0, 0, bias))
        if last_point is None or not np.array_equal(point, last_point):
            found = problem.evaluate(point)
        answer = found if function is None else function(problem, *arguments)
    chunk.memo["problem"] = problem, point, found
    return answer


def choose_solver(problem: ChunkedProblem) -> Any:
    if not problem.penalty.l1:
        return _QuasiNewton
    is_narrow = np.prod(problem.shape) <= MOST_HESSIAN_WEIGHTS
    return _ProximalNewton if is_narrow else _SplitWeights


class _QuasiNewton(QuasiNewton):
    problem: ChunkedProblem
    rehearses = False

    def _blocks(self) -> Blocks:
        design = self.problem.design
        products = self.problem.sum(_sum_products, design.means, self._n_sampled / design.n_rows)
        return Blocks(self.problem, self._n_sampled, products.__getitem__)

    def _diagonal(self) -> Diagonal:
        total, sums, squares = self.problem.sum(_sum_curvatures)
        if total < LEAST_CURVATURE:
            return Diagonal(self.problem, total)
        means, squares = sums / total, squares / total
        return Diagonal(self.problem, total, means, variances_from(means, squares))


def _sum_products(problem: Problem, centre: np.ndarray, share: float) -> tuple[np.ndarray, ...]:
    n_sampled = int(np.ceil(share * problem.design.n_rows))
    return tuple(curved_products(problem, centre, n_sampled, k) for k in range(problem.shape[0]))


def _sum_curvatures(problem: Problem) -> tuple[Any, ...]:
    curvatures = mean_curvatures(problem)
    return curvatures.sum(), *problem.design.column_sums(curvatures)


class _Lasso(Lasso):
    _problem: ChunkedProblem

    def _hessian(self, outputs: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self._problem.sum(working_hessian, outputs, features)

    def _descend_by_columns(self, outputs: np.ndarray, features: np.ndarray, model: Model) -> None:
        self._descend_by_hessian(outputs, features, model)  # no worker holds a whole column


class _ProximalNewton(ProximalNewton):
    new_lasso = _Lasso


class _SplitWeights:
    """For many weights under an L1 penalty. It needs only the loss and its gradient.

    Each weight is the difference of two that are not negative, whose penalty is then linear.
    """

    def __init__(self, problem: Problem, point: np.ndarray, tol: float) -> None:
        self.problem, self.point, self.tol, self.has_failed = problem, point, tol, False
        sizes = np.append(problem.design.variances + problem.design.means**2, 1.0)
        self._units = 1 / np.sqrt(np.where(sizes > 0, sizes, 1.0))
        self._value = np.inf

    def iterate(self) -> bool:
        start = np.maximum([self.point, -self.point], 0) / self._units
        search = functools.partial(optimize.minimize, method="L-BFGS-B", jac=True)
        options = {"maxiter": STEPS_PER_ITERATION, "ftol": 0, "gtol": 0}
        found = search(self._evaluate, start.ravel(), bounds=optimize.Bounds(0), options=options)
        gain, self._value = self._value - found.fun, found.fun
        self.point = np.subtract(*self._halves(found.x))
        slopes = np.where(found.x > 0, found.jac, np.minimum(found.jac, 0))
        is_level = self.problem.is_level(slopes.reshape(start.shape) / self._units, self.tol)
        return bool(gain <= 0 or (is_level and is_negligible(gain, found.fun, self.tol)))

    def _halves(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(2, *self.point.shape) * self._units

    def _evaluate(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        halves, l1 = self._halves(flat), self.problem.l1
        value, gradient = self.problem.evaluate(np.subtract(*halves))
        slopes = np.array([l1 + gradient, l1 - gradient]) * self._units
        return value + float((halves @ l1).sum()), slopes.ravel()
