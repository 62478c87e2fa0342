"""Hierarchical clustering: each method, under a sum of squares and under any other metric."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastml.cluster import AgglomerativeClustering, FeatureAgglomeration


def cluster(n_rows: int, n_features: int, **parameters: Any) -> None:
    X = np.random.default_rng(0).normal(size=(n_rows, n_features)).round(1)  # with ties
    AgglomerativeClustering(**parameters).fit(X)


def pool(dtype: type) -> None:
    FeatureAgglomeration().fit_transform(np.random.default_rng(0).random((40, 4)).astype(dtype))


JOBS: list[Callable[[], object]] = [
    partial(cluster, 2500, 2),
    partial(cluster, 2500, 30),
    partial(cluster, 2500, 64, linkage="single"),
    partial(cluster, 40, 2, connectivity=sparse.eye_array(40, k=1)),
    *(
        partial(cluster, *shape, linkage=linkage, metric=metric)
        for metric in ("euclidean", "manhattan")
        for linkage, shape in [
            ("average", (600, 2)),
            ("single", (100, 2)),
            ("single", (40, 40)),
            ("single", (2500, 2)),
        ]
    ),
    partial(pool, np.float32),
    partial(pool, np.float64),
]
