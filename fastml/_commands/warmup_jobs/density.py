"""Jobs that compile the kernels of KernelDensity."""

import functools
from collections.abc import Callable

import numpy as np

from fastml.neighbors import KernelDensity


def _fit_and_score(dtype: type) -> object:
    X: np.ndarray = np.random.default_rng(0).random((100, 2)).astype(dtype)
    whitened = KernelDensity(metric="mahalanobis", metric_params={"V": np.eye(2)})
    return KernelDensity().fit(X).score(X), whitened.fit(X).score(X)


JOBS: list[Callable[[], object]] = [
    functools.partial(_fit_and_score, dtype) for dtype in (np.float64, np.float32)
]
