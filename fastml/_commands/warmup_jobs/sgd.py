"""Stochastic gradient descent: each dtype. Dense and sparse rows share a kernel to fit."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml._support.classes.sparse import VALUE_TYPES
from fastml.linear_model import SGDClassifier


def _fit(dtype: type) -> None:
    SGDClassifier(max_iter=1, tol=None).fit(np.eye(2, dtype=dtype), [0, 1])
    SGDClassifier().partial_fit(sparse.eye_array(2, 2**16, dtype=dtype), [0, 1], [0, 1])


def _predict_sparse(dtype: type) -> None:
    X = sparse.csr_array(np.eye(2, dtype=dtype))
    SGDClassifier(max_iter=1, tol=None).fit(X, [0, 1]).predict(X)


JOBS: list[Callable[[], object]] = [
    *(functools.partial(_fit, dtype) for dtype in (np.float64, np.float32)),
    *(functools.partial(_predict_sparse, dtype) for dtype in VALUE_TYPES),
]
