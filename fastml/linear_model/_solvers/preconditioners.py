"""Guesses at the inverse Hessian: a cheap one from its diagonal, and a close one from its blocks.

Both measure the rows from their mean, which takes the intercept out of the system. So neither an
offset nor the units of a column slow the search. With h the total curvature, m the mean, S the
scatter about it plus the weights' penalty, and c the intercept's penalty, an output's Hessian is

    | S + h m m'   h m   |
    | h m'         h + c |
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fastml._kernels.linear.curvature import gather_centred, sample_rows
from fastml._support.sums import sum_tasks
from fastml._support.threads import run_tasks
from fastml.linear_model._solvers.problem import Problem, row_dots

FLOPS_PER_TASK = 2e7
FEWEST_TASK_ROWS = 512
LEAST_CURVATURE = 1e-14  # stands in where no row has any
# Scaling by the whole diagonal spreads out the many directions that the penalty alone curves.
# (Hsia, Chiang and Lin, Preconditioned Conjugate Gradient Methods in Truncated Newton Frameworks
# for Large-scale Linear Classification, 2018.)
DIAGONAL_SHARE = 0.05


class Preconditioner:
    def __init__(self, problem: Problem, totals: np.ndarray, means: np.ndarray) -> None:
        """`totals` (K, 1) and `means` (K, d) may have one row that all outputs share."""
        self._is_softmax, self._means = problem.is_softmax, means
        self._yield = 1 / (totals + problem.l2[-1]) if problem.penalty.bias else 0 * totals
        self._lever = means * (totals * self._yield)
        self._correction = None
        if problem.penalty.bias < np.inf:  # the intercept does not absorb the whole mean
            left = totals * (problem.l2[-1] * self._yield if problem.penalty.bias else 1.0)
            solved = self._solve_scatter(means)
            self._correction = solved * (left / (1 + left * row_dots(means, solved)))

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """Return the guessed inverse Hessian times `gradient` (K, d + 1)."""
        result, for_intercepts = np.empty_like(gradient), gradient[:, -1:]
        weights = self._solve_scatter(gradient[:, :-1] - self._lever * for_intercepts)
        if self._correction is not None:  # by the formula of Sherman and Morrison
            weights -= self._correction * row_dots(self._means, weights)
        result[:, :-1] = weights
        result[:, -1:] = for_intercepts * self._yield - row_dots(self._lever, weights)
        if self._is_softmax:  # a move that all outputs share changes no probability
            result -= result.sum(axis=0) / len(result)
        return result

    def _solve_scatter(self, vectors: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Diagonal(Preconditioner):
    """Takes the columns to be uncorrelated. It costs one pass over X."""

    def __init__(
        self, problem: Problem, total: float, means: Any = None, variances: Any = None
    ) -> None:
        """Take the rows' total curvature, and the moments that it weighs: by default, X's own."""
        if means is None:
            means, variances = problem.design.means, problem.design.variances
        total = max(total, LEAST_CURVATURE)
        diagonal = problem.penalty.l2 + DIAGONAL_SHARE * total * variances
        # The mix is scaled back to the trace of the true diagonal.
        true = problem.penalty.l2 + total * variances
        diagonal[diagonal == 0] = np.inf
        self._inverse = 1 / diagonal / max(np.mean(true / diagonal), DIAGONAL_SHARE)
        super().__init__(problem, np.full((1, 1), total), means[None])

    def _solve_scatter(self, vectors: np.ndarray) -> np.ndarray:
        return vectors * self._inverse


class Blocks(Preconditioner):
    """Factorises each output's own Hessian, from about `n_sampled` rows."""

    def __init__(self, problem: Problem, n_sampled: int, products: Callable[[int], Any]) -> None:
        """`products(k)` gives those of `curved_products`, around the means of X."""

        def factorise(k: int) -> tuple[float, np.ndarray, np.ndarray]:
            return _factorise(problem, products(k), n_sampled)

        outputs = range(problem.shape[0])
        is_small = n_sampled * problem.shape[1] ** 2 < FLOPS_PER_TASK
        parts = list(map(factorise, outputs)) if is_small else run_tasks(factorise, outputs)
        totals, means, self._factors = zip(*parts, strict=True)
        super().__init__(problem, np.array(totals)[:, None], np.array(means))

    def _solve_scatter(self, vectors: np.ndarray) -> np.ndarray:
        pairs = zip(self._factors, vectors, strict=True)
        return np.array([lapack.dpotrs(factor, vector, lower=1)[0] for factor, vector in pairs])


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return the lower factor of a semidefinite matrix, raising its diagonal as need be."""
    diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
    diagonal[diagonal <= 0] = 1.0
    for lift in 1e-11, 1e-8, 1e-5, 1e-2, 1.0, len(matrix):
        diagonal *= 1 + lift
        factor, failed = lapack.dpotrf(matrix.T, lower=1, clean=0)
        if not failed:
            break
    return factor


def mean_curvatures(problem: Problem) -> np.ndarray:
    """Return each row's curvature, averaged over the outputs."""
    n_outputs = problem.shape[0]
    return sum(map(problem.curvatures, range(n_outputs)), np.zeros(1)) / n_outputs


def curved_products(problem: Problem, centre: np.ndarray, n_sampled: int, k: int) -> np.ndarray:
    """Sum z z' times the curvature in output k, where z is a row less `centre`, and then a one."""
    design, width, curvatures = problem.design, problem.shape[1], problem.curvatures(k)
    is_sampled = n_sampled < design.n_rows
    unit = float(curvatures.sum()) / n_sampled if is_sampled else 0.0
    chosen, masses = np.empty(n_sampled + 1, np.int64), np.empty(n_sampled + 1)
    count = sample_rows(curvatures, unit, chosen, masses)
    per_task = max(int(FLOPS_PER_TASK / (width + 16) ** 2), FEWEST_TASK_ROWS)

    def multiply(start: int) -> np.ndarray:
        part = slice(start, min(start + per_task, count))
        block = np.empty((part.stop - start, width))
        gather_centred(design.rows, chosen[part], masses[part], centre, block)
        return block.T @ block

    return sum_tasks(multiply, range(0, max(count, 1), per_task), 8 * width**2)


def _factorise(
    problem: Problem, products: np.ndarray, n_sampled: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return one output's total curvature, mean row and the factor of its scatter."""
    design, width = problem.design, problem.shape[1]
    total = max(products[-1, -1], LEAST_CURVATURE)
    drift = products[-1, :-1] / total
    scatter = products[:-1, :-1] - drift[:, None] * products[-1, :-1]
    diagonal = scatter.reshape(-1)[::width]
    # A sample may miss the few rows in which a column varies, and its weight would run away.
    least = max(0.05 * total * (1 - n_sampled / design.n_rows), LEAST_CURVATURE)
    diagonal[:] = np.maximum(diagonal, least * design.variances) + problem.penalty.l2
    return total, design.means + drift, cholesky(scatter)
