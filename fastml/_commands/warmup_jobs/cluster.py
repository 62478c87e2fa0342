"""Jobs that compile the kernels of k-means."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastml.cluster import KMeans


def _fit_and_query(container: Callable[[np.ndarray], Any], dtype: type) -> object:
    # So many rows and clusters in so few dimensions bring in the neighbourhoods too.
    X = container(np.random.default_rng(0).random((5000, 2)).astype(dtype))
    few, many = (KMeans(n_clusters, max_iter=2, random_state=0).fit(X) for n_clusters in (2, 64))
    # Sparse rows that are lighter than their centres are averaged by columns.
    wide = KMeans(2, random_state=0).fit(container(np.eye(3, dtype=dtype)))
    return few.score(X), few.predict(X[:1]), many.predict(X), many.transform(X), wide


JOBS: list[Callable[[], object]] = [
    functools.partial(_fit_and_query, container, dtype)
    for container in (np.asarray, sparse.csr_array)
    for dtype in (np.float64, np.float32)
]
