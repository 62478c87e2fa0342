"""From a loss and a penalty to `coef_` and `intercept_`: choose a solver, and run it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastml._support.memory import require_memory
from fastml._support.progress import Task
from fastml._support.sklearn_compat.linear import convergence_headline
from fastml._support.threads import one_blas_thread
from fastml.linear_model._solvers.design import L1_OFFSET, SMOOTH_OFFSET, Design
from fastml.linear_model._solvers.problem import Penalty, Problem
from fastml.linear_model._solvers.proximal import ProximalNewton
from fastml.linear_model._solvers.quasi_newton import MEMORY, QuasiNewton
from fastml.linear_model._solvers.small import SmallNewton, is_small
from fastml.linear_model._solvers.support_vectors import SupportVectors


class Goal(NamedTuple):
    """The summed loss to minimise, and the penalty beside it."""

    kind: int
    labels: np.ndarray  # (n,), class numbers
    weights: np.ndarray  # (n,)
    boosts: np.ndarray  # (K,): see `Loss`
    penalty: Penalty


def fit_weights(
    estimator: Any, X: Any, goal: Goal, fit: Task, dtype: Any, start: np.ndarray | None = None
) -> int:
    """Set the estimator's `coef_` and `intercept_`, by its `tol`, `max_iter` and `verbose`.

    `start` is a point (K, d + 1). Return the number of iterations.
    """
    with one_blas_thread(), np.errstate(all="ignore"):
        problem = _pose(X, goal, type(estimator).__name__)
        return run_solver(estimator, problem, _choose_solver(problem), fit, dtype, start)


def run_solver(
    estimator: Any, problem: Problem, new_solver: Any, fit: Task, dtype: Any, start: Any
) -> int:
    """Like `fit_weights`, for a problem that is posed."""
    name = type(estimator).__name__
    with np.errstate(all="ignore"):
        solver = new_solver(problem, _first_point(problem, start), float(estimator.tol))

        def attributes() -> dict[str, np.ndarray]:
            coef = solver.point[:, :-1].astype(dtype)
            intercept = solver.point[:, -1] - coef @ problem.design.origin
            if problem.is_softmax:
                intercept -= intercept.mean()
            return {"coef_": coef, "intercept_": intercept.astype(dtype)}

        n_iterations, is_over = 0, False
        while n_iterations < estimator.max_iter and not is_over:
            with fit.subtask("iteration", snapshot=attributes) as iteration:
                is_over = solver.iterate()
            n_iterations += 1
            is_over = is_over or iteration.stop_requested
            if estimator.verbose:
                size = np.linalg.norm(solver.point[:, :-1])
                print(f"[{name}] iteration {n_iterations}: norm of the weights {size:.8g}")
    vars(estimator).update(attributes())
    if solver.has_failed or not is_over:
        cause = _likely_cause(problem, solver.has_failed)
        message = f"{convergence_headline(estimator, n_iterations)} {cause}"
        warnings.warn(message, ConvergenceWarning, stacklevel=7)
    return n_iterations


def require_room(name: str, n_outputs: int, n_rows: int, n_features: int) -> None:
    size = 8 * n_outputs * ((2 * MEMORY + 8) * n_features + 3 * n_rows)
    job = f"{name} with {n_outputs:,} output(s) and {n_features:,} features"
    require_memory(size, job, "Use fewer classes or features.")


def _pose(X: Any, goal: Goal, name: str) -> Problem:
    """Divide the objective by the total weight, which is the scale that `tol` refers to."""
    require_room(name, len(goal.boosts), *X.shape)
    total = float(goal.weights.sum())
    if goal.weights.min() < 0:
        raise ValueError("Negative values in sample_weight leave the loss without a minimum.")
    if not 0 < total < np.inf:
        raise ValueError(f"The sample and class weights must have a positive sum, not {total}.")
    weights, penalty = goal.weights / total, goal.penalty.over(total)
    design = Design(X, weights, name)
    if penalty.bias == np.inf:
        design.remove_offsets(weights, L1_OFFSET if penalty.l1 else SMOOTH_OFFSET)
    return Problem(design, goal.kind, goal.labels, weights, goal.boosts, penalty)


def _choose_solver(problem: Problem) -> Any:
    if problem.is_hinge and not problem.penalty.l1:
        return SupportVectors
    if is_small(problem):
        return SmallNewton
    return ProximalNewton if problem.penalty.l1 else QuasiNewton


def _first_point(problem: Problem, start: np.ndarray | None) -> np.ndarray:
    if start is None:
        return np.zeros(problem.shape)
    point = start.copy()
    point[:, -1] += point[:, :-1] @ problem.design.origin
    if problem.is_softmax and not problem.penalty.l1:
        point -= point.mean(axis=0)  # the search keeps this mean, and the optimum's is zero
    return point


def _likely_cause(problem: Problem, has_failed: bool) -> str:
    design, penalty = problem.design, problem.penalty
    remedy = "Scale the data, as StandardScaler does" + (
        "." if has_failed else ", or raise max_iter."
    )
    varied = np.flatnonzero(design.variances > 1e-13 * design.means**2)
    spreads = np.sqrt(design.variances[varied])
    offsets = abs(design.means[varied]) / spreads
    if len(varied) and offsets.max() > SMOOTH_OFFSET:
        column = varied[offsets.argmax()]
        return f"Column {column} lies near {design.means[column]:.3g}, far from zero. {remedy}"
    if len(varied) and spreads.max() > 100:
        column = varied[spreads.argmax()]
        return f"Column {column} has large values, with a spread of {spreads.max():.3g}. {remedy}"
    if has_failed:
        return "Rounding hides any further progress: columns may be nearly collinear."
    if penalty.l1 + penalty.l2 < 1e-3 / design.n_rows:
        return "The classes may be separable. Strengthen the penalty, or raise max_iter."
    return "Increase the number of iterations. Or raise tol, which may be needlessly small."
