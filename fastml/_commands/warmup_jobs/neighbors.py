"""Neighbour searches: each searcher, on both float types, for sums of squares and other metrics."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.neighbors import (
    KNeighborsClassifierCV,
    LocalOutlierFactor,
    LocalOutlierProbability,
    NearestNeighbors,
)
from fastml.neighbors._pairwise import pairwise_distances


def _search(n_features: int, dtype: type, metric: str) -> None:
    X: np.ndarray = np.random.default_rng(0).random((2000, n_features)).astype(dtype)
    model = NearestNeighbors(metric=metric).fit(X)
    model.kneighbors()
    model.kneighbors(X[:5], n_neighbors=100)
    model.radius_neighbors(X[:5], radius=0.1)


def _search_sparse() -> None:
    X = sparse.csr_array(np.eye(6))
    NearestNeighbors().fit(X).kneighbors()
    pairwise_distances(X)


def _cross_validate() -> None:
    KNeighborsClassifierCV().fit(np.eye(6), np.arange(6) % 2)


def _rate_outliers() -> None:
    LocalOutlierFactor(2).fit(np.eye(6))
    LocalOutlierProbability(2).fit(np.eye(6))


JOBS: list[Callable[[], object]] = [
    *(
        functools.partial(_search, n_features, dtype, metric)
        for dtype in (np.float64, np.float32)
        for n_features, metric in ((2, "euclidean"), (40, "euclidean"), (2, "manhattan"))
    ),
    *(functools.partial(_search, 2, np.float64, metric) for metric in ("cosine", "mahalanobis")),
    _search_sparse,
    _cross_validate,
    _rate_outliers,
]
