"""Exact k-nearest searches: the points stay on the card, and the queries pass in batches."""

import math

import numpy as np

from fastml._cuda.arrays import Rows, as_columns, float_of, in_batches
from fastml._cuda.card import empty, launch, require_room
from fastml._kernels.cuda.columns import scale_to_unit_length
from fastml._kernels.cuda.neighbors import Screen, find_nearest
from fastml._kernels.spatial.metrics import COSINE, EUCLIDEAN, SQUARES

KINDS = (EUCLIDEAN, SQUARES, COSINE)


def k_nearest(
    points: np.ndarray, queries: Rows | None, k: int, kind: int, normalise: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, (queries, k), by distance and then by row.

    With no queries, each point finds the nearest others. `normalise` gives queries the length 1.
    """
    asking = points if queries is None else queries
    dtype = float_of(points, asking)
    require_room(points.size * dtype.itemsize, f"Searching {len(points):,} rows")
    held, screen = as_columns(points, dtype), _screen(points.shape[1], dtype)
    distances, rows = np.empty((len(asking), k)), np.empty((len(asking), k), np.int64)
    for batch, columns in in_batches(asking, dtype, 16 * k):
        size = columns.shape[1]
        if normalise:
            launch(scale_to_unit_length, size, columns)
        first_own = batch.start if queries is None else len(points)
        found = empty((size, k)), empty((size, k), np.int64)
        launch(find_nearest, size, columns, held, kind, screen, first_own, *found)
        distances[batch], rows[batch] = (part.copy_to_host() for part in found)
    return distances, rows


def _screen(n_features: int, dtype: np.dtype) -> Screen:
    """A sum of d squares is rounded d + 2 times. The rest is for the exact measure's own error."""
    limits, n_roundings = np.finfo(dtype), 8 * (n_features + 4)
    factor = math.exp(n_roundings * float(limits.eps))
    return Screen(factor, n_roundings * float(limits.tiny), float(limits.max))
