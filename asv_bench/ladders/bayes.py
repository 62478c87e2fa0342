"""Gaussian naive Bayes: a fit on 40,000 blurred digits, and the scores of 40,000 more."""

import numba
import numpy as np
from sklearn.datasets import load_digits

from fastml.naive_bayes import GaussianNB
from ladders import Step
from tests.reference.bayes import gaussian_joint, log_priors


def moments_by_class(X, y):
    groups = [X[y == k] for k in range(y.max() + 1)]
    return np.array([rows.mean(0) for rows in groups]), np.array([rows.var(0) for rows in groups])


def squares_by_class(queries, means, slopes):
    return np.column_stack([(queries - m) ** 2 @ s for m, s in zip(means, slopes, strict=True)])


@numba.njit
def running_moments(X, y):
    shape = y.max() + 1, X.shape[1]
    counts, means, squares = np.zeros((shape[0], 1)), np.zeros(shape), np.zeros(shape)
    for i in range(len(X)):
        counts[y[i], 0] += 1
        share, mean, square = 1 / counts[y[i], 0], means[y[i]], squares[y[i]]
        for j in range(len(mean)):
            gap = X[i, j] - mean[j]
            mean[j] += gap * share
            square[j] += gap * gap * (1 - share)
    return means, squares / counts


@numba.njit
def summed_squares(queries, means, slopes):
    sums = np.empty((len(queries), len(means)))
    for i in range(len(queries)):
        for k in range(len(means)):
            total = 0.0
            for j in range(queries.shape[1]):
                total += (queries[i, j] - means[k, j]) ** 2 * slopes[k, j]
            sums[i, k] = total
    return sums


def steps():
    rng, (digits, labels) = np.random.default_rng(0), load_digits(return_X_y=True)
    chosen = rng.integers(len(digits), size=80_000)
    X, queries = np.split(digits[chosen] + rng.normal(size=(len(chosen), 64)), 2)
    y, weights = labels[chosen[: len(X)]], np.ones(len(X))

    def joint(moments, squares):
        means, variances = moments(X, y)
        offsets = log_priors(y, weights) - np.log(2 * np.pi * variances).sum(axis=1) / 2
        return offsets + squares(queries, means, -0.5 / variances)

    def ours():
        return GaussianNB(var_smoothing=0).fit(X, y).predict_joint_log_proba(queries)

    return [
        Step("The twin", lambda: gaussian_joint(X, y, weights, queries, 0)),
        Step("A class at a time", lambda: joint(moments_by_class, squares_by_class)),
        Step("One pass, with no temporaries", lambda: joint(running_moments, summed_squares)),
        Step("Vectors, four rows at a time", ours),
        Step("Two threads", ours, threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, rtol=1e-9)
