"""Logistic regression on 200,000 rows of 60 features."""

import numpy as np
from scipy.special import expit

from fastml.linear_model import LogisticRegression
from ladders import Step
from tests.reference.linear import examples, newton

TOL, ONE_IN = 1e-6, 24


def sampled_newton(X, y):
    sample = np.column_stack([X[::ONE_IN], np.ones(len(X[::ONE_IN]))])
    point = np.zeros(sample.shape[1])
    while True:
        slopes = expit(X @ point[:-1] + point[-1]) - y
        gradient = np.append(slopes @ X + point[:-1], slopes.sum()) / len(X)
        if abs(gradient).max() <= TOL:
            return point
        chances = expit(sample @ point)
        hessian = sample.T * (chances * (1 - chances)) @ sample / len(sample)
        point -= np.linalg.solve(hessian, gradient)


def steps():
    X, y = examples(200_000, 60)

    def ours():
        model = LogisticRegression(tol=TOL).fit(X, y)
        return np.append(model.coef_, model.intercept_)

    return [
        Step("The twin", lambda: newton(X, y, 1.0, TOL)),
        Step("The Hessian from a sample", lambda: sampled_newton(X, y)),
        Step("Fewer reads of X", ours),
        Step("Two threads", ours, threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, atol=2e-4)
