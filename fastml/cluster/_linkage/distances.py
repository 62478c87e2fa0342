"""The distances between the rows to cluster, in each form that a method needs."""

import numpy as np

from fastml._kernels.linkage.matrix import mirror_upper
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.metrics import TILE_ROWS, quick_to_compile
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml._kernels.spatial.tiles import fill_tiles
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml._support.validation import is_finite
from fastml.neighbors._index import PRECOMPUTED
from fastml.neighbors._metrics import make_space

STRIP_ROWS = 64
GLANCE = 64  # features
TASK_TERMS = 2**26
# Centring on a column's offset pays once that takes so many times the room of its range.
LARGE_OFFSET = 2**10


def require_finite(is_met: bool) -> None:
    if not is_met:
        raise ValueError(
            "Some distances between the clusters are not finite. They overflow float64, so scale X "
            "down; or, under the nan_euclidean metric, some rows have no feature in common."
        )


def as_tiles(points: np.ndarray) -> np.ndarray:
    n_rows, n_features = points.shape
    tiles = aligned_zeros((-(-n_rows // TILE_ROWS), n_features, TILE_ROWS), np.float64)
    fill_tiles(points, np.zeros(n_features), tiles)
    return tiles


class Distances:
    """Kernels measure between `points`. `space.report` turns their results into distances."""

    def __init__(self, X: np.ndarray, metric: str) -> None:
        self.n_rows, self.is_given = len(X), metric == "precomputed"
        _check_rows(X, metric)
        self.space = PRECOMPUTED if self.is_given else make_space(metric, None, X)
        self.metric = quick_to_compile(self.space.metric)
        self.points = X if self.is_given else np.asarray(self.space.embed(X), np.float64)

    def coordinates(self) -> np.ndarray:
        """Return a copy of Euclidean points whose means keep their precision, in safe units."""
        lowest, highest = self.points.min(axis=0), self.points.max(axis=0)
        is_far = abs(lowest) / LARGE_OFFSET > highest - lowest
        coordinates = self.points - np.where(is_far, lowest, 0.0)  # which is exact there
        coordinates *= self.metric.scales
        require_finite(is_finite(coordinates))
        return coordinates

    def tiles(self) -> np.ndarray:
        return as_tiles(self.points)

    def empty_matrix(self) -> np.ndarray:
        n = self.n_rows
        require_memory(
            8 * n * n,
            f"The matrix of {n:,} x {n:,} distances",
            "Ward and single linkage on vectors need none, nor does any linkage with a sparse "
            "connectivity, such as kneighbors_graph(X, 10).",
        )
        return np.empty((n, n))

    def matrix(self, is_reported: bool) -> np.ndarray:
        """Measure each pair once. Of given distances, read those above the diagonal."""
        matrix, rows = self.empty_matrix(), np.arange(self.n_rows)

        def fill_strip(start: int, stop: int) -> None:
            if self.is_given:
                strip = np.ascontiguousarray(self.points[start:stop, start:], np.float64)
            else:
                strip = self.across(rows[start:stop], rows[start:])
                strip = self.space.report(strip) if is_reported else strip
                np.fill_diagonal(strip, 0.0)
                require_finite(is_finite(strip))
            mirror_upper(strip, matrix, start)

        affordable = STRIP_ROWS if self.is_given else 8 + TASK_TERMS // self.points.size
        run_blocks(fill_strip, self.n_rows, min(STRIP_ROWS, affordable))
        return matrix

    def across(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the kernels' results from each of some rows to each of the others."""
        if self.is_given:
            return self.points[np.ix_(rows, others)].astype(np.float64, copy=False)
        return self._measure(rows, others[None])

    def along(self, pairs: np.ndarray) -> np.ndarray:
        """Return the distance within each pair of rows (n_pairs, 2)."""
        if self.is_given:
            return self.points[pairs[:, 0], pairs[:, 1]].astype(np.float64)

        def measure(start: int, stop: int) -> np.ndarray:
            return self._measure(pairs[start:stop, 0], pairs[start:stop, 1:].copy())[:, 0]

        blocks = run_blocks(measure, len(pairs), 1 + 2**18 // self.points.shape[1])
        return self.space.report(np.concatenate(blocks))

    def _measure(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
        """There is one list of other rows for all, or one for each."""
        counts, results = np.full(len(lists), lists.shape[1]), np.empty((len(rows), lists.shape[1]))
        scratch = scratch_for(len(rows) // len(lists))
        measure_rows(self.points, lists, counts, self.points[rows], self.metric, scratch, results)
        return results


def _check_rows(X: np.ndarray, metric: str) -> None:
    if metric == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"Distance matrix should be square, got matrix of shape {X.shape}")
    start = X[:, :GLANCE]  # which clears most rows
    if metric == "cosine" and not X[~start.any(axis=1)].any(axis=1).all():
        raise ValueError("Cosine affinity cannot be used when X contains zero vectors")
    if metric == "correlation" and _is_constant(X[_is_constant(start)]).any():
        raise ValueError("The correlation metric cannot be used when X contains constant vectors.")


def _is_constant(X: np.ndarray) -> np.ndarray:
    return X.min(axis=1) == X.max(axis=1)
