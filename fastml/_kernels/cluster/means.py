"""Each cluster's weighted mean, kept up to date by the few rows that change cluster.

Adding and later subtracting a heavy or distant row would leave its rounding error behind in a plain
sum. So each sum is a pair, high + low, whose low part collects the errors of the high one (Knuth's
two-sum; Ogita, Rump and Oishi, Accurate Sum and Dot Product, 2005).

Threads split the clusters, not the rows. So they need no sums of their own, and each cluster adds
its rows in the same order however many there are. A row that moves costs 14 d / lanes additions.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.bounds import WORD
from fastml._kernels.cluster.distances import STRIP, load_strip, whole_strips
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.simd import Vector

NO_CLUSTER = -1
MOVES_AHEAD = 8


class Sums(NamedTuple):
    """The sums over each cluster of weight * (row - origin), and of the weights."""

    origin: np.ndarray  # (1, d)
    high: np.ndarray  # (k, d rounded up to whole strips)
    low: np.ndarray
    weights: np.ndarray  # (k, 2) high and low
    sizes: np.ndarray  # (k,) the rows of positive weight


class Moves(NamedTuple):
    """Rows that leave one cluster's sums for another's."""

    rows: np.ndarray  # (moves,)
    sources: np.ndarray  # (moves or more,)
    targets: np.ndarray  # (n,) by row number
    weights: np.ndarray  # (n,)


def new_sums(n_clusters: int, origin: np.ndarray) -> Sums:
    """Return the sums of clusters without rows."""
    high, low = aligned_zeros((2, n_clusters, whole_strips(origin.shape[1])), np.float64)
    return Sums(origin, high, low, np.zeros((n_clusters, 2)), np.zeros(n_clusters, np.int64))


@kernel
def list_moves(
    labels: np.ndarray, summed_as: np.ndarray, start: int, rows: np.ndarray, sources: np.ndarray
) -> tuple[int, int]:
    """List the rows from `start` on whose label is not `summed_as`, and bring that up to date.

    Stop when the two lists are nearly full. Return their length, and the row to go on from.
    """
    count = 0
    while start < len(labels) and count + WORD <= len(rows):
        if start + WORD <= len(labels):
            moved = simd.bits(simd.load(labels, start, WORD) != simd.load(summed_as, start, WORD))
        else:
            moved = ~(-1 << (len(labels) - start))  # the last few rows are compared one by one
        while moved:
            i, place = np.uint64(start + simd.lowest_one(moved)), np.uint64(count)
            rows[place], sources[place] = i, summed_as[i]
            count += int(summed_as[i] != labels[i])
            summed_as[i] = labels[i]
            moved = simd.drop_lowest_one(moved)
        start += WORD
    return count, start


@helper
def add_exactly(high: Vector, low: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Add a term to the pair high + low. They are all scalars or all vectors."""
    total = high + term
    taken = total - high
    return total, low + ((high - (total - taken)) + (term - taken))


@helper
def add_weight(sums: Sums, cluster: int, weight: float) -> None:
    """Count a row in, or out if its weight is negated."""
    pair = sums.weights[cluster]
    pair[0], pair[1] = add_exactly(pair[0], pair[1], weight)
    sums.sizes[cluster] += (weight > 0) * 1 - (weight < 0) * 1


@kernel
def move_rows(X: np.ndarray, moves: Moves, sums: Sums, start: int, stop: int) -> None:
    """Apply the moves to the sums of the clusters from `start` to `stop`."""
    for place, i in enumerate(moves.rows):
        upcoming = moves.rows[np.uint64(min(place + MOVES_AHEAD, len(moves.rows) - 1))]
        simd.prefetch(moves.weights, upcoming)
        simd.prefetch(X, (upcoming, X.shape[1] - 1))
        weight = np.float64(moves.weights[i])
        if start <= moves.sources[place] < stop:
            _add_row(X, i, -weight, sums, np.uint32(moves.sources[place]), upcoming)
        if start <= moves.targets[i] < stop:
            _add_row(X, i, weight, sums, np.uint32(moves.targets[i]), upcoming)


@helper
def _add_row(X: np.ndarray, i: int, weight: float, sums: Sums, cluster: Any, upcoming: int) -> None:
    add_weight(sums, cluster, weight)
    for j in range(0, X.shape[1], STRIP):
        simd.prefetch(X, (upcoming, j))
        simd.prefetch(X, (upcoming, j + STRIP // 2))
        high, low = add_exactly(
            simd.load(sums.high, (cluster, j), STRIP),
            simd.load(sums.low, (cluster, j), STRIP),
            (load_strip(X, i, j) - load_strip(sums.origin, 0, j)) * weight,
        )
        simd.store(sums.high, (cluster, j), high)
        simd.store(sums.low, (cluster, j), low)


@kernel
def average(sums: Sums, centres: np.ndarray) -> None:
    """Write the means into `centres` (k, d). An empty cluster gets that of the heaviest."""
    weights, heaviest = sums.weights, 0
    for cluster in range(len(centres)):
        if weights[cluster, 0] + weights[cluster, 1] > weights[heaviest, 0] + weights[heaviest, 1]:
            heaviest = cluster
    for cluster in range(len(centres)):
        source = np.uint64(cluster if sums.sizes[cluster] else heaviest)
        weight = weights[source, 0] + weights[source, 1]
        for j in range(centres.shape[1]):
            total = sums.high[source, j] + sums.low[source, j]
            centres[cluster, j] = sums.origin[0, j] + total / weight
