"""Means and variances of the columns of a sparse matrix.

Dense centres can outweigh wide sparse rows many times, so then only one copy of them is affordable.
It is the table (d, k) of `sparse_distances`. With X stored by columns, a line of that table depends
on one column alone. So k sums suffice, and the table is rewritten in place, in one pass that costs
nnz + k d / LANES steps.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.distances import LANES
from fastml._kernels.cluster.means import add_exactly
from fastml._kernels.cluster.sparse_distances import Csr
from fastml._kernels.primitives import simd


class Members(NamedTuple):
    """The rows of each cluster. An empty cluster shares those of the heaviest."""

    labels: np.ndarray  # (n,) int32
    weights: np.ndarray  # (n,)
    totals: np.ndarray  # (k + LANES,) each cluster's weight
    empty: np.ndarray
    heaviest: int


def as_members(labels: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> Members:
    """Describe the clusters, given the weight of each (k,)."""
    shared = np.append(np.where(totals > 0, totals, totals.max()), np.ones(LANES))
    return Members(labels, weights, shared, np.flatnonzero(totals == 0), int(totals.argmax()))


@kernel
def average(
    columns: Csr,
    start: int,
    members: Members,
    table: np.ndarray,
    sums: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Write the means of the columns from `start` on into `table` (columns, k).

    Add the squared changes to `steps` (k + LANES,). `sums` (2, k + LANES) starts and ends as zeros.
    """
    zeros = simd.zeros(sums, LANES)
    for j in range(len(table)):
        _add_column(columns, start + j, members, sums[0], sums[1])
        for first in range(0, table.shape[1], LANES):
            total = simd.load(sums, (0, first), LANES) + simd.load(sums, (1, first), LANES)
            simd.store(sums, (0, first), zeros)
            simd.store(sums, (1, first), zeros)
            new = simd.convert(total / simd.load(members.totals, first, LANES), table.dtype)
            old = simd.load_first(table, (j, first), table.shape[1] - first, LANES)
            step = simd.convert(new, np.float64) - simd.convert(old, np.float64)
            if simd.bits(new != old):  # most stay zero, and the next load would wait for the store
                simd.store_first(table, (j, first), table.shape[1] - first, new)
                simd.store(steps, first, simd.fma(step, step, simd.load(steps, first, LANES)))


@helper
def _add_column(columns: Csr, j: int, members: Members, high: np.ndarray, low: np.ndarray) -> None:
    for at in range(columns.starts[j], columns.starts[j + 1]):
        i = columns.columns[at]
        cluster, term = np.uint32(members.labels[i]), columns.values[at] * members.weights[i]
        high[cluster], low[cluster] = add_exactly(high[cluster], low[cluster], term)
    for empty in members.empty:
        high[empty], low[empty] = high[members.heaviest], low[members.heaviest]


@kernel
def scatter(X: Csr, means: np.ndarray, counts: np.ndarray) -> float:
    """Return the sum of squared deviations from the columns' means. Both buffers (d,) are zeros."""
    n_rows, total = len(X.starts) - 1, 0.0
    for at, j in enumerate(X.columns):
        means[j] += X.values[at]
        counts[j] += 1
    for feature in range(len(means)):
        means[feature] /= n_rows
        total += (n_rows - counts[feature]) * means[feature] * means[feature]
    for at, j in enumerate(X.columns):
        total += (X.values[at] - means[j]) ** 2
    return total
