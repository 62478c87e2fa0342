"""Multilayer perceptrons: each dtype, for a whole epoch and between the products of BLAS."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.neural_network import MLPClassifier


def _fit(dtype: type) -> None:
    X = sparse.eye_array(2, dtype=dtype)
    for rows in X, X.toarray():
        MLPClassifier(2, max_iter=1).fit(rows, [0, 1])


JOBS: list[Callable[[], object]] = [
    functools.partial(_fit, dtype) for dtype in (np.float64, np.float32)
]
