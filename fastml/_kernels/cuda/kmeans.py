"""k-means: labelling the rows, summing the clusters, and trying candidates for k-means++.

Idea. Labelling is the tiled pass, with the centres as its points. Summing is the hard part: if all
threads added into one table, they would need atomic additions, whose order and rounding differ
from run to run. So each *chunk* of rows has a table of its own, and one thread for each feature.

Cost. Labelling takes 2 n k d operations, in float64. The other passes read X once.
(Lloyd, Least Squares Quantization in PCM, 1982; Arthur and Vassilvitskii, k-means++, 2007.)
"""

import math

import numpy as np
from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.cuda.simulator import ALIGNMENT
from fastml._kernels.cuda.tiles import FEATURES, POINTS, measure_tile

# The candidates that a thread measures at once, with their sums in registers.
TRIALS = 8


@cuda.jit
def label_rows(columns: Array, centres: Array, labels: Array, own: Array, changed: Array) -> None:
    """Write each row's first nearest of `centres` (d, k), and its squared distance to `own`.

    `changed[0]` becomes 1 if any label differs from what it was.
    """
    tile = cuda.shared.array((FEATURES, POINTS), centres.dtype, alignment=ALIGNMENT)
    squares = cuda.local.array(POINTS, centres.dtype)
    i = cuda.grid(1)
    label, nearest = 0, math.inf
    for first in range(0, centres.shape[1], POINTS):
        least = measure_tile(columns, i, centres, first, tile, squares)
        if least < nearest:
            label, nearest = first, least
            while squares[label - first] > least:
                label += 1
    if i < len(labels):
        if labels[i] != label:
            cuda.atomic.max(changed, 0, 1)
        labels[i], own[i] = label, nearest


@cuda.jit
def measure_centres(columns: Array, centres: Array, distances: Array) -> None:
    """Write the distances (k, n) from all centres to all rows."""
    tile = cuda.shared.array((FEATURES, POINTS), centres.dtype, alignment=ALIGNMENT)
    squares = cuda.local.array(POINTS, centres.dtype)
    i = cuda.grid(1)
    for first in range(0, centres.shape[1], POINTS):
        measure_tile(columns, i, centres, first, tile, squares)
        if i < columns.shape[1]:
            for p in range(min(POINTS, centres.shape[1] - first)):
                distances[first + p, i] = math.sqrt(squares[p])


@cuda.jit
def sum_clusters(columns: Array, weights: Array, labels: Array, origin: Array, sums: Array) -> None:
    """Write `sums` (chunks, k, d + 1): of weight * (row - origin), and last of the weights."""
    n_chunks, n_clusters, width = sums.shape
    chunk, j = divmod(cuda.grid(1), width)
    if chunk >= n_chunks:
        return
    for cluster in range(n_clusters):
        sums[chunk, cluster, j] = 0.0
    for i in range(len(labels) * chunk // n_chunks, len(labels) * (chunk + 1) // n_chunks):
        value = columns[j, i] - origin[j] if j < len(columns) else 1.0
        sums[chunk, labels[i], j] += weights[i] * value


@cuda.jit
def try_candidates(columns: Array, candidates: Array, winner: int, closest: Array) -> None:
    """Write `closest[t]` (n,): the squared distances to the closest centre, were candidate t one.

    `candidates` is (d, trials). The centres so far are those of `closest[winner]`; -1 means none.
    """
    i, n_trials = cuda.grid(1), candidates.shape[1]
    if i >= columns.shape[1]:
        return
    so_far = closest[winner, i] if winner >= 0 else math.inf
    sums = cuda.local.array(TRIALS, np.float64)
    for first in range(0, n_trials, TRIALS):
        for t in range(TRIALS):
            sums[t] = 0.0
        for j in range(len(columns)):
            value = columns[j, i]
            for t in range(TRIALS):
                gap = candidates[j, min(first + t, n_trials - 1)] - value
                sums[t] += gap * gap
        for t in range(TRIALS):
            if first + t < n_trials:
                closest[first + t, i] = min(so_far, sums[t])


@cuda.jit
def sum_potentials(closest: Array, weights: Array, chunk_rows: int, potentials: Array) -> None:
    """Write `potentials` (trials, chunks): the weighted sums of `closest` over each chunk."""
    trial, chunk = divmod(cuda.grid(1), potentials.shape[1])
    if trial < len(potentials):
        total = 0.0
        for i in range(chunk * chunk_rows, min((chunk + 1) * chunk_rows, len(weights))):
            total += weights[i] * closest[trial, i]
        potentials[trial, chunk] = total


@cuda.jit
def find_rows(
    closest: Array, weights: Array, chunk_rows: int, chunks: Array, depths: Array, rows: Array
) -> None:
    """Write the row at which the running potential of each given chunk reaches its depth."""
    trial = cuda.grid(1)
    if trial >= len(rows):
        return
    row = start = chunks[trial] * chunk_rows
    passed = 0.0
    for i in range(start, min(start + chunk_rows, len(weights))):
        potential = weights[i] * closest[i]
        if potential > 0.0:  # even rounding must not pick a row without any
            row, passed = i, passed + potential
            if passed >= depths[trial]:
                break
    rows[trial] = row
