"""Euclidean search in two stages: shortlist by cheap bounds, then measure the list exactly.

The answer never rests on the bounds being tight. Once a query's shortlist is measured, its k-th
distance shows how far the list had to reach. If it reached less far, or overflowed, the query goes
to a slower searcher.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml._kernels.neighbors.found import Found, empty_lists, offer_rows
from fastml._kernels.neighbors.survivors import measure_survivors
from fastml._kernels.spatial.metrics import COSINE, EUCLIDEAN, SQUARES, Metric
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml.neighbors._searchers import Searcher

# For each metric that can be shortlisted: the most Euclidean distance that its result allows.
TO_EUCLIDEAN: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    EUCLIDEAN: lambda distance: distance,
    SQUARES: np.sqrt,
    COSINE: lambda distance: np.sqrt(2 * distance),
}


class Candidates(NamedTuple):
    rows: np.ndarray  # (m, capacity)
    counts: np.ndarray  # (m,)
    # Takes a Euclidean distance for each query, and tells whether all rows within it are listed.
    reach_to: Callable[[np.ndarray], np.ndarray]


class TwoStageSearch(Searcher):
    def __init__(
        self, points: np.ndarray, metric: Metric, slower: Callable[[int], Searcher]
    ) -> None:
        """`slower(k)` searches for the queries that the first stage cannot settle."""
        self._points, self._metric, self._slower = points, metric, slower

    def search(self, queries: np.ndarray, found: Found) -> None:
        queries, k = queries.astype(np.float64, copy=False), found.k
        rows, counts, reach_to = self._candidates(queries, found)
        distances = np.full((len(queries), max(k, counts.max())), np.inf)
        job = self._points, rows, counts, queries, self._metric
        if self._metric.kind == COSINE:
            measure_rows(*job, scratch_for(1), distances)
        else:
            measure_survivors(*job, distances)

        limits = np.partition(distances, k - 1)[:, k - 1] if k else found.limits
        unsettled = np.flatnonzero(~reach_to(self._as_euclidean(limits)))
        counts[unsettled] = 0
        offer_rows(found, rows, counts, distances)
        if len(unsettled):
            again = empty_lists(k, found.limits[unsettled], found.rows.shape[1])
            self._slower(k).search(queries[unsettled], again)
            for whole, part in zip(found[1:], again[1:], strict=True):
                whole[unsettled] = part

    def _candidates(self, queries: np.ndarray, found: Found) -> Candidates:
        raise NotImplementedError

    @np.errstate(over="ignore")
    def _as_euclidean(self, results: np.ndarray) -> np.ndarray:
        return TO_EUCLIDEAN[self._metric.kind](results)
