"""A `KDTree` or `BallTree` for tools that want one, filled with splits from fastml's own kernel.

In scikit-learn's layout node i has the children 2i + 1 and 2i + 2, which halve its run of rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import BallTree, KDTree

from fastml._kernels.spatial.kd_tree import split_nodes
from fastml._support.sklearn_compat.neighbors import filled_tree


def exported_tree(
    kind: type[KDTree | BallTree],
    X: np.ndarray,
    weights: np.ndarray | None,
    leaf_size: int,
    metric: str,
    params: Mapping[str, Any],
) -> Any:
    """Index validated rows. A leaf holds up to twice `leaf_size` of them."""
    X, measure = np.asarray(X, np.float64), DistanceMetric.get_metric(metric, **params)
    order, runs = _halved(X, n_levels=max(1, (len(X) - 1) // leaf_size).bit_length())
    bounds, radii = np.empty((2 if kind is KDTree else 1, len(runs), X.shape[1])), []
    for node, (start, stop) in enumerate(runs):
        rows = X[order[start:stop]]
        if kind is KDTree:
            bounds[:, node] = rows.min(axis=0), rows.max(axis=0)
            radii.append(measure.pairwise(bounds[:, node]).max() / 2)
        else:
            bounds[0, node] = rows.mean(axis=0)
            radii.append(measure.pairwise(rows, bounds[:, node]).max())
    return filled_tree(kind, X, weights, leaf_size, measure, order, runs, bounds, radii)


def _halved(X: np.ndarray, n_levels: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Return the rows in tree order, and each node's run of them."""
    keys, runs = np.arange(len(X), dtype=np.int64), [(0, len(X))]
    row_mask, scales = 2 ** len(X).bit_length() - 1, np.ones(X.shape[1])
    for node in range(2 ** (n_levels - 1) - 1):
        start, stop = runs[node]
        split_nodes(X, scales, keys[start:stop], stop - start, row_mask)
        runs += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
    return keys & row_mask, runs
