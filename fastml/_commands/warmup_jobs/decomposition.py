"""PCA and NMF: each solver and dtype, on an X with enough zeros to be compressed."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.decomposition import NMF, PCA


def _mostly_zeros(dtype: type) -> np.ndarray:
    return np.random.default_rng(0).normal(-1, size=(300, 300)).clip(min=0).astype(dtype)


def _factorise(dtype: type, solver: str, beta_loss: int) -> None:
    X, model = _mostly_zeros(dtype), NMF(2, solver=solver, beta_loss=beta_loss, tol=0, max_iter=1)
    model.fit(X)
    model.fit(X[:, :9]).transform(X[:, :9])


def _project(dtype: type) -> None:
    X = sparse.csr_array(_mostly_zeros(dtype))
    for rows in (X, X[:20]):  # the second has so few values that ARPACK runs
        PCA(2).fit_transform(rows)


JOBS: list[Callable[[], object]] = [
    job
    for dtype in (np.float64, np.float32)
    for job in (
        functools.partial(_factorise, dtype, "cd", 2),
        functools.partial(_factorise, dtype, "mu", 1),
        functools.partial(_project, dtype),
    )
]
