"""LogisticRegression and LinearSVC, whose solvers share their kernels."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.svm import LinearSVC


def _fit_dense(dtype: type) -> None:
    for shape in (200, 3), (9000, 3), (40, 4000):  # a small problem, the primal, and the dual
        X: np.ndarray = np.random.default_rng(0).normal(size=shape).astype(dtype)
        LinearSVC().fit(X, X[:, 0] > 0)


def _fit_l1() -> None:
    for shape in (9000, 3), (200, 200), (2000, 4000):  # with two sizes of Hessian, and by columns
        X = sparse.random_array(shape, density=3 / shape[1], rng=0)
        LinearSVC(penalty="l1", tol=0.1).fit(X, np.arange(shape[0]) % 2)


def _fit_hinge() -> None:
    X = np.random.default_rng(0).normal(size=(9000, 3))
    LinearSVC(loss="hinge").fit(X, X[:, 0] > 0)


JOBS: list[Callable[[], object]] = [
    *(functools.partial(_fit_dense, dtype) for dtype in (np.float64, np.float32)),
    _fit_l1,
    _fit_hinge,
]
