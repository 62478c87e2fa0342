"""Greedy k-means++, with scikit-learn's random draws."""

from typing import Any

import numpy as np

from fastml._kernels.cluster.distances import GROUP, LANES
from fastml._kernels.cluster.seeding import BATCH, Seeding, find_rows, pick_best
from fastml.cluster._rows import Rows, as_rows
from fastml.cluster._tasks import spread

# A draw reads the chunks' totals and one chunk: neither should be much of a whole pass.
LEAST_CHUNKS, MOST_CHUNK_ROWS = 128, 256


def chances(weights: np.ndarray) -> np.ndarray:
    """Return each row's share of the weights, in float64."""
    return np.divide(weights, weights.sum(dtype=np.float64), dtype=np.float64)


def kmeans_plusplus(
    X: Any, n_clusters: int, random_state: np.random.RandomState, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the numbers of the rows that seed the clusters. X and the weights are validated."""
    rows = as_rows(X)
    weights = np.ones(rows.n_rows, rows.weight_dtype) if weights is None else weights
    n_trials = 2 + int(np.log(n_clusters))
    chosen = np.empty(n_clusters, np.intp)
    chosen[0] = random_state.choice(rows.n_rows, p=chances(weights))
    search = _Search(rows, weights, chosen[0])
    for step, draws in enumerate(random_state.uniform(size=(n_clusters - 1, n_trials)), 1):
        chosen[step] = search.keep_best(search.draw(draws))
    return chosen


class _Search:
    def __init__(self, rows: Rows, weights: np.ndarray, first: int) -> None:
        chunk_rows = min(MOST_CHUNK_ROWS, GROUP * (1 + rows.n_rows // (GROUP * LEAST_CHUNKS)))
        self._rows, self._newest = rows, first
        self._state = Seeding(weights, np.full(rows.n_rows, np.inf), chunk_rows)
        self._chunks = np.arange(-(-rows.n_rows // chunk_rows))
        self._potential_before = np.zeros(len(self._chunks) + 1)
        self._unused = np.empty((len(self._chunks), LANES))
        self.keep_best(np.array([first]))

    def draw(self, draws: np.ndarray) -> np.ndarray:
        """Turn uniform numbers into rows, each as likely as its share of the potential."""
        depths = draws * self._potential_before[-1]
        chunks = self._potential_before[1:-1].searchsorted(depths)
        self._rows.trial_of(np.array([self._newest]))(self._state, chunks, self._unused)
        candidates = np.empty(len(draws), np.intp)
        find_rows(self._state, chunks, depths - self._potential_before[chunks], candidates)
        return candidates

    def keep_best(self, candidates: np.ndarray) -> int:
        """Make the candidate that leaves the least potential a centre, and return it."""
        firsts = range(0, len(candidates), BATCH)
        potentials = np.empty((len(firsts), len(self._chunks), LANES))
        for first, out in zip(firsts, potentials, strict=True):
            self._try(candidates[first : first + BATCH], out)
        self._newest = candidates[pick_best(potentials, len(candidates), self._potential_before)]
        return self._newest

    def _try(self, batch: np.ndarray, potentials: np.ndarray) -> None:
        trial, chunks = self._rows.trial_of(np.concatenate(([self._newest], batch))), self._chunks
        work = self._rows.n_rows * (self._rows.row_length + 3)
        spread(lambda i, j: trial(self._state, chunks[i:j], potentials), len(chunks), work)
