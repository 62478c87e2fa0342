"""An RBF machine: a fit on 1,200 rows of 10 features, and the margins of 20,000 queries."""

import numba
import numpy as np
from sklearn.datasets import make_classification

from fastml.svm import SVC
from ladders import Step
from tests.reference.svm import kernel_matrix, solve

GAMMA, TOL = 0.05, 1e-3


def margins_by(optimise, sums, X, targets, queries):
    K = np.vstack([kernel_matrix(block, X, "rbf", GAMMA) for block in np.array_split(X, 20)])
    found = optimise(K, targets, np.minimum(targets, 0), np.maximum(targets, 0), TOL)
    return sums(queries, X[found != 0], found[found != 0])


def block_sums(queries, vectors, weights):
    blocks = np.array_split(queries, 100)
    return np.concatenate([kernel_matrix(b, vectors, "rbf", GAMMA) @ weights for b in blocks])


def keep_residuals(K, targets, lower, upper, tol):
    found, residuals = np.zeros(len(K)), targets.copy()
    while True:
        i = np.where(found < upper, residuals, -np.inf).argmax()
        slopes = np.where(found > lower, residuals[i] - residuals, 0.0)
        if slopes.max() < tol:
            return found
        steps = slopes / np.maximum(2 - 2 * K[i], 1e-12)  # the diagonal of an RBF matrix is 1
        j = (np.maximum(slopes, 0) * steps).argmax()
        step = min(steps[j], upper[i] - found[i], found[j] - lower[j])
        found[i], found[j] = found[i] + step, found[j] - step
        residuals -= step * (K[i] - K[j])


@numba.njit
def rbf(x, y):
    total = 0.0
    for j in range(len(x)):
        total += (x[j] - y[j]) ** 2
    return np.exp(-GAMMA * total)


@numba.njit
def fused_sums(queries, vectors, weights):
    margins = np.zeros(len(queries))
    for i in range(len(queries)):
        for k in range(len(vectors)):
            margins[i] += weights[k] * rbf(queries[i], vectors[k])
    return margins


def steps():
    rows, y = make_classification(21_200, 10, n_informative=6, random_state=0)
    job = X, _, queries = rows[:1200], 2.0 * y[:1200] - 1, rows[1200:]

    def ours():
        model = SVC(gamma=GAMMA, tol=TOL).fit(X, y[:1200])
        return model.decision_function(queries) - model.intercept_

    return [
        Step("The twin", lambda: margins_by(solve, block_sums, *job)),
        Step("Update the residuals", lambda: margins_by(keep_residuals, block_sums, *job)),
        Step("Fuse distance, exp and sum", lambda: margins_by(keep_residuals, fused_sums, *job)),
        Step("Vectors and working sets", ours),
        Step("Two threads", ours, threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, atol=10 * TOL)
