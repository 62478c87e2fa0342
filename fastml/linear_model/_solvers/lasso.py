"""One step under an L1 penalty: the lowest point of the quadratic model, over a working set."""

import functools

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from fastml._kernels.linear.active_set import MOST_ROUNDS, SETTLED, empty_system, minimise_model
from fastml._kernels.linear.coordinates import Model, Moves, sweep_columns, sweep_hessian
from fastml._kernels.linear.rows import Rows
from fastml._support.moments import dense
from fastml._support.sums import sum_tasks
from fastml.linear_model._solvers.design import as_rows
from fastml.linear_model._solvers.preconditioners import cholesky
from fastml.linear_model._solvers.problem import Problem

MOST_HESSIAN_WEIGHTS = 2000
FEW_WEIGHTS = 64  # for more, outputs that do not compete are solved apart
# BLAS does about this many multiplications in the time that all sweeps spend on one value of X.
PRODUCTS_PER_VALUE = 2000
VALUES_PER_BLOCK = 2**17
VALUES_PER_CALL = 2**24
DAMPING = 1e-12  # keeps a parabola open where no row has curvature
ROUGHLY_SETTLED = 3e-2  # for `SETTLED`, where a sweep costs as much as a new model
MOST_SWEEPS = 100
# Further sweeps over columns gain less than a new model. A fit that needs many steps gets more.
COLUMN_SWEEPS = 10
# After these sweeps, the weights that are not zero keep one order and overshoot, as in successive
# over-relaxation. One that is still zero can wait for the next step.
OPENING_SWEEPS, OVERSHOOT = 2, 1.5


class Lasso:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._random = np.random.default_rng(0)
        self._n_steps = 0

    def solve(
        self, outputs: np.ndarray, features: np.ndarray, model: Model, sizes: np.ndarray
    ) -> None:
        """Move the model's weights. `sizes` are the mean squares of their columns."""
        self._n_steps += 1
        model.l2[:] += DAMPING * np.where(sizes > 0, sizes, 1.0)
        if self._problem.is_softmax or len(features) <= FEW_WEIGHTS:
            self._solve_together(outputs, features, model)
            return
        edges = [0, *np.flatnonzero(np.diff(outputs)) + 1, len(outputs)]
        for own in map(slice, edges, edges[1:]):
            self._solve_together(outputs[own], features[own], Model(*(part[own] for part in model)))

    def _solve_together(self, outputs: np.ndarray, features: np.ndarray, model: Model) -> None:
        design, count = self._problem.design, len(features)
        density = design.n_values / (design.n_rows * design.n_features)
        is_small = design.n_rows * count**2 < 1e7
        if is_small or count <= min(MOST_HESSIAN_WEIGHTS, PRODUCTS_PER_VALUE * density):
            self._descend_by_hessian(outputs, features, model)
        else:
            self._descend_by_columns(outputs, features, model)

    def _hessian(self, outputs: np.ndarray, features: np.ndarray) -> np.ndarray:
        return working_hessian(self._problem, outputs, features)

    def _descend_by_hessian(self, outputs: np.ndarray, features: np.ndarray, model: Model) -> None:
        hessian = self._hessian(outputs, features)
        hessian.reshape(-1)[:: len(hessian) + 1] += model.l2
        _minimise(model, hessian)

    def _descend_by_columns(self, outputs: np.ndarray, features: np.ndarray, model: Model) -> None:
        problem, transposed = self._problem, self._transposed
        curvatures = problem.loss.curvatures
        inverse_weights = problem.inverse_weights() if problem.is_softmax else np.empty(0)
        shared = np.zeros_like(inverse_weights)
        moves = Moves(curvatures, np.zeros_like(curvatures), shared, inverse_weights)
        n_calls = int(np.diff(transposed.starts)[features].sum()) // VALUES_PER_CALL + 1
        overshoot, first_gain = 1.0, None
        for sweep in range(COLUMN_SWEEPS * (1 + self._n_steps // COLUMN_SWEEPS)):
            if sweep <= OPENING_SWEEPS:
                order = self._random.permutation(len(features))
            if sweep == OPENING_SWEEPS:
                order, overshoot = order[model.weights[order] != 0], OVERSHOOT
            gain = sum(
                sweep_columns(transposed, features, outputs, part, model, moves, overshoot)
                for part in (np.array_split(order, n_calls) if n_calls > 1 else [order])
            )
            first_gain = first_gain or gain
            if gain <= ROUGHLY_SETTLED * first_gain:
                break

    @functools.cached_property
    def _transposed(self) -> Rows:
        """X' as sparse rows, and then a row of ones for the intercept."""
        design = self._problem.design
        if design.is_sparse:
            parts = [design.X.tocsc().T]
        else:
            width = max(VALUES_PER_CALL // 4 // design.n_rows, 1)
            strips = (design.X[:, j : j + width].T for j in range(0, design.n_features, width))
            parts = [sparse.csr_array(strip) for strip in strips]
        ones = sparse.csr_array(np.ones((1, design.n_rows)))
        return as_rows(sparse.vstack([*parts, ones], format="csr"))


def working_hessian(problem: Problem, outputs: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the Hessian of the loss, for the weights of a working set."""
    design, count = problem.design, len(features)
    curvatures = problem.loss.curvatures
    if problem.is_softmax:
        curvatures = np.array([problem.curvatures(k) for k in range(len(curvatures))])
    present = slice(outputs[0], outputs[-1] + 1)
    bent = np.flatnonzero(curvatures[present].any(axis=0))
    used, places = np.unique(np.minimum(features, design.n_features - 1), return_inverse=True)
    X = design.X[:, used] if design.is_sparse else design.X
    columns = places if design.is_sparse else used[places]
    is_intercept = features == design.n_features
    edges = np.searchsorted(outputs, np.arange(len(curvatures) + 1))
    inverse_roots = np.sqrt(problem.inverse_weights()) if problem.is_softmax else np.empty(0)
    per_block = max(VALUES_PER_BLOCK // count, 256)

    def multiply(start: int) -> np.ndarray:
        rows = bent[start : start + per_block]
        block = np.asarray(dense(X[rows]).take(columns, axis=1), float)
        block[:, is_intercept] = 1.0
        if problem.is_softmax:  # what one class gains, the others lose
            shares = (problem.loss.curvatures[:, rows] * inverse_roots[rows]).T.take(outputs, 1)
            shares *= block
            products = -(shares.T @ shares)
        else:
            products = np.zeros((count, count))
        for k in range(present.start, present.stop):
            own = slice(edges[k], edges[k + 1])
            scaled = block[:, own] * np.sqrt(curvatures[k, rows, None])
            products[own, own] = scaled.T @ scaled
        return products

    return sum_tasks(multiply, range(0, max(len(bent), 1), per_block), 8 * count**2)


def _minimise(model: Model, hessian: np.ndarray) -> None:
    """Let sweeps find which weights are zero, and solve for the others at once.

    Sweeps alone crawl where columns are correlated.
    """
    if len(hessian) <= 2 * FEW_WEIGHTS:  # whose jumps cost less than a call to LAPACK
        minimise_model(model, hessian, empty_system(len(hessian)))
        return
    enough = SETTLED * sweep_hessian(model, hessian, 1, 0.0)
    n_sweeps = 10 + min(len(hessian) // 8, MOST_SWEEPS)
    for _ in range(MOST_ROUNDS):
        gain = sweep_hessian(model, hessian, n_sweeps, enough)
        if _jump(model, hessian) and gain <= enough:
            break


def _jump(model: Model, hessian: np.ndarray) -> bool:
    """Head for the best weights with the present signs. Tell whether none reached zero first."""
    free = np.flatnonzero((model.weights != 0) | (model.l1 == 0))
    if not len(free):
        return True
    weights, l1, rows = model.weights[free], model.l1[free], hessian[free]
    slopes = model.slopes[free] + np.copysign(l1, weights)
    move = -lapack.dpotrs(cholesky(rows.take(free, axis=1)), slopes, lower=1)[0]
    reach = np.where((weights * move < 0) & (l1 > 0), -weights / move, np.inf)
    if is_blocked := reach.min() < 1:
        move *= reach.min()
        move[reach.argmin()] = -weights[reach.argmin()]
    model.weights[free] += move
    model.slopes[:] += move @ rows
    return not is_blocked
