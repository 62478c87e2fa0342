"""Shortlists from 16-bit codes, by the bound in `_kernels.neighbors.codes`."""

import math
from collections.abc import Callable

import numpy as np

from fastml._kernels.neighbors.codes import CODE_RADIUS, encode
from fastml._kernels.neighbors.found import Found
from fastml._kernels.neighbors.shortlist import (
    ANY_SCORE,
    GIVEN_UP,
    STRETCH,
    TILE_WIDTH,
    Hits,
    Shortlists,
    lay_out,
    shortlist,
)
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.spatial.metrics import Metric
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml._kernels.spatial.tiles import QUERY_GROUP, empty_tiles
from fastml._support.threads import run_blocks
from fastml.neighbors._searchers import Searcher
from fastml.neighbors._space import sample_rows
from fastml.neighbors._two_stages import TO_EUCLIDEAN, Candidates, TwoStageSearch

SAMPLE_ROWS, N_PROBES = 128, 4
ROOM_FOR_TIES = 2000
LEAST_TO_RECODE = 64  # queries
ENCODING_BLOCK = 2**18  # values


def filter_cycles(points: np.ndarray, k: int) -> float:
    """Estimate a query's cost: scoring all rows, its own code and tile, and each listed row."""
    n_rows, n_features = points.shape
    return n_rows * (n_features / 32 + 0.2) + 6 * n_features + (k + 2) * (n_features + 500)


class Grid:
    """The centre and the magnification of the codes, from a sample. They affect only the speed."""

    def __init__(self, points: np.ndarray, scales: np.ndarray, queries: np.ndarray) -> None:
        sample, self._scales = sample_rows(points, SAMPLE_ROWS), scales
        self._origin = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
        self._gaps = self._sampled_gaps(points)
        radius = max(_extent(self._gaps, True), _extent(self._sampled_gaps(queries), True))
        self.zoom = CODE_RADIUS / (radius or 1.0)

    def suits(self, queries: np.ndarray) -> bool:
        """Tell whether a batch is served well enough, or would repay codes with a wider ball."""
        if len(queries) < LEAST_TO_RECODE:
            return True
        return _extent(self._sampled_gaps(queries), False) * self.zoom < CODE_RADIUS

    def is_too_coarse(self, points: np.ndarray, metric: Metric) -> bool:
        """Tell whether rounding would blur a row's nearest with an eighth of all others."""
        sample = sample_rows(points, SAMPLE_ROWS)
        probes = np.ascontiguousarray(sample_rows(sample, N_PROBES), np.float64)
        blur = 4 * math.sqrt(points.shape[1] / 12) / self.zoom

        @np.errstate(over="ignore")
        def blurs(n_sampled: int) -> bool:
            rows = np.arange(0, len(points), len(points) // n_sampled, dtype=np.int64)[None]
            counts, out = np.array([rows.size], np.int64), np.empty((len(probes), rows.size))
            measure_rows(points, rows, counts, probes, metric, scratch_for(len(probes)), out)
            distances = np.sort(TO_EUCLIDEAN[metric.kind](out))[:, 1:]  # the first may be the probe
            return bool((distances[:, 1:] < distances[:, :1] + blur).sum() > distances.size / 8)

        # Among many rows, the nearest may stand out although none in a small sample does.
        n_rows = len(points)
        return blurs(len(sample)) and (n_rows < 8 * SAMPLE_ROWS or blurs(min(n_rows, 2**15)))

    @np.errstate(all="ignore")
    def pairs_by_spread(self) -> np.ndarray:
        """Order the pairs of features, from that which varies most."""
        spreads = np.einsum("ij,ij->j", self._gaps, self._gaps)
        return np.argsort(-np.add.reduceat(spreads, np.arange(0, len(spreads), 2)))

    def encode(self, rows: np.ndarray, multiple: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Return paired codes and squared lengths, padded to a multiple of rows, and the error."""
        n_padded = round_up(len(rows), multiple)
        pairs = np.zeros((n_padded, (rows.shape[1] + 1) // 2), np.int32)
        norms = np.zeros(n_padded, np.int64)
        error = encode(rows, self._origin, self._scales * self.zoom, pairs.view(np.int16), norms)
        return pairs, norms, error

    @np.errstate(all="ignore")
    def _sampled_gaps(self, rows: np.ndarray) -> np.ndarray:
        gaps = sample_rows(rows, SAMPLE_ROWS) - self._origin
        gaps *= self._scales
        return gaps


@np.errstate(all="ignore")
def _extent(gaps: np.ndarray, with_margin: bool) -> float:
    """Estimate how far rows lie from the centre. No outlier may cost all their precision."""
    lengths = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    lengths = np.sort(lengths[(lengths > 1e-100) & (lengths < 1e100)])
    if not len(lengths):
        return 0.0
    median = lengths[len(lengths) // 2]
    extent = min(lengths[-1], 16 * median)
    # The margin is for rows outside the sample. Wide rows need precision, and vary little.
    return extent * min(2.0, 1.2 * extent / median) if with_margin else extent


class FilteredSearch(TwoStageSearch):
    def __init__(
        self, points: np.ndarray, metric: Metric, grid: Grid, slower: Callable[[int], Searcher]
    ) -> None:
        super().__init__(points, metric, slower)
        n_rows, n_features = points.shape
        # Enough to share the loading of a tile, and few enough that the lists do not outweigh X.
        self.most_queries = min(256, max(32, n_rows // 64))
        self._grid, self._order = grid, grid.pairs_by_spread()
        self._tiles = empty_tiles(n_rows, len(self._order), np.int32)
        self._norms = empty_tiles(n_rows, -(-len(self._order) // STRETCH), np.int32)
        self._norms[-1, 0, (n_rows - 1) % TILE_WIDTH + 1 :] = ANY_SCORE + 1
        block = max(1, ENCODING_BLOCK // TILE_WIDTH // n_features)
        # The one covers all floating-point rounding.
        self._row_error = max(run_blocks(self._fill_tiles, len(self._tiles), block)) + 1

    def cycles(self, k: int) -> float:
        return filter_cycles(self._points, k)

    def _fill_tiles(self, first: int, stop: int) -> float:
        rows = self._points[first * TILE_WIDTH : stop * TILE_WIDTH]
        pairs, _, error = self._grid.encode(rows, multiple=TILE_WIDTH)
        lay_out(pairs, self._order, self._tiles[first:stop], self._norms[first:stop])
        return error

    def _candidates(self, queries: np.ndarray, found: Found) -> Candidates:
        pairs, norms, query_error = self._grid.encode(queries, multiple=QUERY_GROUP)
        codes, real = pairs.take(self._order, axis=1).view(np.int16), slice(len(queries))
        error = self._row_error + query_error

        @np.errstate(over="ignore")
        def highest_scores(distances: np.ndarray) -> np.ndarray:
            reach = distances * self._grid.zoom + error
            return np.minimum(np.floor(reach**2) - norms[real], ANY_SCORE)

        cutoffs = np.full(len(codes), GIVEN_UP, np.int32)
        cutoffs[real] = highest_scores(self._as_euclidean(found.limits))
        # Measuring a list of many more rows would cost more than a scan.
        spare = min(ROOM_FOR_TIES + 2 * found.rows.shape[1], len(self._points) // 4)
        shape = (len(codes), 4 * (found.k + TILE_WIDTH) + spare)
        lists = Shortlists(
            found.k,
            error,
            norms,
            _unseen_squares(codes, norms),
            cutoffs,
            counts=np.zeros(len(codes), np.int64),
            prune_at=np.zeros(len(codes), np.int64),
            scores=np.empty(shape, np.int32),
            rows=np.empty(shape, np.int64),
        )
        hit_scores = aligned_zeros((len(codes), TILE_WIDTH), np.int32)
        hits = Hits(np.empty_like(norms), np.empty_like(norms), hit_scores)
        codes *= -2
        shortlist(self._tiles, self._norms, codes.view(np.int32), lists, hits)
        return Candidates(
            lists.rows[real],
            lists.counts[real],
            lambda needed: cutoffs[real] >= highest_scores(needed),
        )


def _unseen_squares(codes: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Return what is left of each squared length after each whole stretch, (stretches, m)."""
    n_whole = codes.shape[1] // (2 * STRETCH)
    parts = codes[:, : n_whole * 2 * STRETCH].reshape(len(codes), n_whole, 2 * STRETCH)
    seen = np.einsum("qsj,qsj->sq", parts, parts, dtype=np.int32).cumsum(axis=0)
    return np.ascontiguousarray(norms - seen, np.int32)
