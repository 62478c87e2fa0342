"""Jobs that compile the kernels of k-means."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastml.cluster import KMeans


def _fit_and_query(container: Callable[[np.ndarray], Any], dtype: type) -> object:
    X = container(np.eye(4, dtype=dtype))
    model = KMeans(2, random_state=0).fit(X)
    return model.score(X), model.transform(X)


JOBS: list[Callable[[], object]] = [
    functools.partial(_fit_and_query, container, dtype)
    for container in (np.asarray, sparse.csr_array)
    for dtype in (np.float64, np.float32)
]
