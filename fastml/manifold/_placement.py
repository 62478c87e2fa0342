"""Placing new rows in a t-SNE map: their neighbours, their shares, and a descent for each."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.manifold.affinities import calibrate, row_buffer
from fastml._kernels.manifold.placement import CELL, REACH, Cells, empty_scratch, place
from fastml._support.threads import run_blocks
from fastml.manifold._affinities import neighbor_count, require_finite_distances
from fastml.manifold._barnes_hut import sort_points
from fastml.neighbors import NearestNeighbors

# A row is a training row if it is this near to one, beside the reach of its neighbourhood. That
# forgives a cast to float32, and distances that were computed from inner products.
SAME_ROW = 1e-6
# How far a new point may pass the map's edge, as a share of its extent. A point that likes all
# rows alike would otherwise leave for infinity.
MARGIN = 0.1
SOURCES_PER_BLOCK = 2**20
NEIGHBORS_PER_SLAB = 2**22


class Placer:
    """The search among the training rows, and the map in cells."""

    def __init__(self, embedding: np.ndarray, training: dict[str, Any]) -> None:
        n, self._perplexity = len(embedding), training["perplexity"]
        self._cells = _cells_of(embedding, training["angle"])
        self._k = neighbor_count(n, self._perplexity)
        rows = sparse.csr_array((n, n)) if training["rows"] is None else training["rows"]
        if rows.shape[0] != n:
            raise ValueError(f"embedding_ has {n} rows, but the fit had {rows.shape[0]}.")
        params = dict(training["metric_params"] or {})
        metric = {"metric": training["metric"], "p": params.pop("p", 2), "metric_params": params}
        self._search = NearestNeighbors(n_neighbors=self._k, **metric).fit(rows)

    def place(self, X: Any) -> np.ndarray:
        """Return the places of validated rows, or of those whose distances X holds."""
        places = np.empty((X.shape[0], len(self._cells.points)), np.float32)
        step = 1 + NEIGHBORS_PER_SLAB // self._k
        for start in range(0, len(places), step):
            distances, neighbors = self._search.kneighbors(X[start : start + step])
            self._place_among(distances, neighbors, places[start : start + step])
        return places

    def _place_among(self, distances: np.ndarray, neighbors: np.ndarray, out: np.ndarray) -> None:
        require_finite_distances(distances)
        reach = distances[:, min(math.ceil(self._perplexity), self._k - 1)]
        is_known = distances[:, 0] <= SAME_ROW * reach
        out[is_known] = self._cells.embedding[neighbors[is_known, 0]]
        new = np.flatnonzero(~is_known)

        def place_block(start: int, stop: int) -> None:
            rows = new[start:stop]
            block, places = distances[rows].astype(np.float64), np.empty((len(rows), out.shape[1]))
            shares, widths = np.empty(block.shape, np.float32), np.empty(len(rows))
            calibrate(block, self._perplexity, 1.0, row_buffer(self._k), shares, widths)
            place(self._cells, neighbors[rows], shares, empty_scratch(self._cells, self._k), places)
            out[rows] = places

        block = int(np.clip(SOURCES_PER_BLOCK // len(self._cells.embedding), 8, 64))
        run_blocks(place_block, len(new), block)


def _cells_of(embedding: np.ndarray, angle: float) -> Cells:
    order = np.arange(len(embedding), dtype=np.uint32)
    sort_points(np.ascontiguousarray(embedding.T, np.float32), order)
    embedding = np.ascontiguousarray(embedding, np.float64)
    points, starts = embedding[order], np.arange(0, len(order), CELL)
    centres = np.add.reduceat(points, starts) / np.diff(starts, append=len(order))[:, None]
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    sizes = np.linalg.norm(high - low, axis=1)
    near = (sizes / angle + REACH) ** 2 if angle else np.full(len(sizes), np.inf)
    margin = MARGIN * np.ptp(points, axis=0)
    box = np.array([low.min(axis=0) - margin, high.max(axis=0) + margin])
    return Cells(embedding, np.ascontiguousarray(points.T), centres, near, box)
