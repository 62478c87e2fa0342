"""Lloyd's iteration over chunks. Each pass gives the weight and the mean of every cluster."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.cluster.bounds import note_steps
from fastml._kernels.cluster.distances import squared_steps
from fastml._support.moments import dense
from fastml.cluster._means import RunningMeans
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._seeding import rows_of


class _Clusters(NamedTuple):
    sizes: np.ndarray  # (k,) rows that have weight
    weights: np.ndarray  # (k,)
    means: np.ndarray  # (k, d), of no meaning without weight


class ChunkedLloyd:
    """Like `Lloyd`, but the labels stay with the chunks. `sizes` counts them."""

    settled = False  # labels that have settled show as a step of zero

    def __init__(self, chunks: Chunks, centres: np.ndarray) -> None:
        self._chunks, self.centres = chunks, np.array(centres, np.float64, order="C")
        self.sizes = np.zeros(len(centres), np.int64)

    def step(self) -> float:
        clusters = self._chunks.reduce(_average, _merge, self.centres, n_bytes=self.centres.nbytes)
        if not clusters.sizes.all():
            self._lend_rows(clusters)
        old, self.centres = self.centres, np.ascontiguousarray(clusters.means)
        self.centres[clusters.sizes == 0] = self.centres[clusters.weights.argmax()]
        return float(squared_steps(old, self.centres).sum())

    def round_centres(self) -> None:
        self.centres = self.centres.astype(np.float32).astype(np.float64)

    def inertia(self) -> float:
        inertia, self.sizes = self._chunks.sum(_measure, self.centres, n_bytes=self.sizes.nbytes)
        return inertia

    def _lend_rows(self, clusters: _Clusters) -> None:
        """Move one of the rows farthest from their centres to each empty cluster, in place."""
        sizes, weights, means = clusters
        empty = np.flatnonzero(sizes == 0)
        found = self._chunks.reduce(_find_farthest, _farther, self.centres, len(empty))[1]
        for cluster, (_, owner, weight, row) in zip(empty, found, strict=False):
            sizes[owner] -= 1
            weights[owner] -= weight
            if sizes[owner] and weights[owner] > 0:
                means[owner] += (means[owner] - row) * (weight / weights[owner])
            sizes[cluster], weights[cluster], means[cluster] = 1, weight, row


class _Labelling:
    """A chunk's labels. From pass to pass it keeps the bounds, and the sums of its clusters."""

    def __init__(self, chunk: Chunk, centres: np.ndarray) -> None:
        self.rows, self._centres = rows_of(chunk), centres
        self.weights = chunk.weights_or_ones().astype(self.rows.weight_dtype, copy=False)
        self.means = RunningMeans(self.rows, self.weights, centres)
        self._assignment = self.rows.new_assignment(len(centres))
        self.labels = self._assignment.labels
        self._n_doubtful = self.rows.assign(centres, self._assignment, self.rows.n_rows)

    def follow(self, centres: np.ndarray) -> None:
        note_steps(squared_steps(self._centres, centres), self.rows.scale, self._assignment)
        self._n_doubtful = self.rows.assign(centres, self._assignment, self._n_doubtful)
        self._centres = centres


def _label(chunk: Chunk, centres: np.ndarray) -> _Labelling:
    if (labelling := chunk.memo.pop("labelling", None)) is None:
        return _Labelling(chunk, centres)
    labelling.follow(centres)
    return labelling


def _average(chunk: Chunk, centres: np.ndarray) -> _Clusters:
    labelling = _label(chunk, centres)
    labelling.means.regroup(labelling.labels)
    sizes, weights = labelling.means.sizes_and_weights()
    if sizes.any():
        labelling.means.move_centres()
    clusters = _Clusters(sizes, weights, labelling.means.centres.copy())
    chunk.memo["labelling"] = labelling
    return clusters


def _merge(a: _Clusters, b: _Clusters) -> _Clusters:
    weights = a.weights + b.weights
    shares = (b.weights / np.where(weights > 0, weights, 1))[:, None]
    means = np.where(shares == 1, b.means, a.means + (b.means - a.means) * shares)
    return _Clusters(a.sizes + b.sizes, weights, means)


def _measure(chunk: Chunk, centres: np.ndarray) -> tuple[float, np.ndarray]:
    labelling = _label(chunk, centres)
    inertia = labelling.rows.inertia(labelling.weights, centres, labelling.labels)
    sizes = np.bincount(labelling.labels, minlength=len(centres))
    chunk.memo["labelling"] = labelling
    return inertia, sizes


def _find_farthest(chunk: Chunk, centres: np.ndarray, count: int) -> tuple[int, list[tuple]]:
    """Return `count`, and so many rows: the distance, cluster, weight and values of each."""
    rows, weights = rows_of(chunk), chunk.weights_or_ones()
    labels = rows.nearest(centres)
    distances = rows.own_distances(centres, labels) * (weights > 0)
    farthest = np.argsort(-distances, kind="stable")[: min(count, np.count_nonzero(distances))]
    fields = distances[farthest], labels[farthest], weights[farthest], dense(chunk.X[farthest])
    return count, list(zip(*fields, strict=True))


def _farther(a: tuple[int, list[tuple]], b: tuple[int, list[tuple]]) -> tuple[int, list[tuple]]:
    return a[0], sorted(a[1] + b[1], key=lambda found: -found[0])[: a[0]]
