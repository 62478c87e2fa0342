"""Greedy k-means++, with scikit-learn's random draws."""

import functools
from typing import Any

import numpy as np

from fastml._kernels.cluster import seeding
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.tiles import empty_tiles, fill_tiles
from fastml.cluster._rows import DenseRows, as_rows, spread

CHUNK_BYTES = 16_384


def kmeans_plusplus(
    X: Any, n_clusters: int, random_state: np.random.RandomState, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the numbers of the rows that seed the clusters. X and the weights are validated."""
    rows = as_rows(X)
    weights = np.ones(rows.n_rows) if weights is None else weights
    n_trials = 2 + int(np.log(n_clusters))
    chosen = np.empty(n_clusters, np.intp)
    chosen[0] = random_state.choice(rows.n_rows, p=weights / weights.sum())
    if n_clusters > 1:
        search = _DenseSearch(rows, weights, chosen[:1])
        for step, draws in enumerate(random_state.uniform(size=(n_clusters - 1, n_trials)), 1):
            chosen[step] = search.add_best(search.draw(draws))
    return chosen


class _DenseSearch:
    def __init__(self, rows: DenseRows, weights: np.ndarray, first: np.ndarray) -> None:
        tiles, width = empty_tiles(rows.n_rows, rows.n_features, np.float64), seeding.WIDTH
        no_shift = np.zeros(rows.n_features)

        def fill(start: int, stop: int) -> None:
            fill_tiles(rows.X[start * width : stop * width], no_shift, tiles[start:stop])

        spread(fill, len(tiles), 4 * tiles.size)
        padded_weights, closest = aligned_zeros((2, len(tiles) * width), np.float64)
        padded_weights[: rows.n_rows], closest[: rows.n_rows] = weights, np.inf
        chunk_tiles = max(1, CHUNK_BYTES // (tiles[0].nbytes + 16 * width))
        self._state = seeding.Seeding(tiles, padded_weights, closest, chunk_tiles)
        self._rows, self._n_chunks = rows, -(-len(tiles) // chunk_tiles)
        self._newest = rows.take(first)[0]
        self.add_best(first)

    def draw(self, draws: np.ndarray) -> np.ndarray:
        candidates = np.empty(len(draws), np.intp)
        seeding.draw_candidates(self._state, self._newest, self._cumulative, draws, candidates)
        return candidates

    def add_best(self, candidates: np.ndarray) -> int:
        points = self._rows.take(candidates)
        potentials = np.empty((len(points), self._n_chunks))
        task = functools.partial(
            seeding.try_candidates, self._state, self._newest, points, potentials
        )
        spread(task, self._n_chunks, self._state.tiles.size * (len(points) + 4) / 4)
        best = potentials.sum(axis=1).argmin()
        self._newest, self._cumulative = points[best], potentials[best].cumsum()
        return candidates[best]
