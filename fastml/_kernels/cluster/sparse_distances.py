"""Distances from sparse rows to dense points, which touch only the stored values.

The points stand in the columns of a *table*, so one load fetches a feature of LANES points, and
a row costs nnz k / LANES multiply-adds by |x|^2 + |c|^2 - 2 x.c in float64.

Sparse rows cannot be centred. Where that formula cancels, the distance is measured again as the
sum of (x - c)^2 over the stored features, plus |c|^2 less the sum of c^2 over them. The second
part is carried in pairs (see `means`), so the features that both sums hold drop out of it.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.distances import LANES, STRIP, load_strip
from fastml._kernels.cluster.means import add_exactly
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.simd import Vector

# A distance below this share of |x|^2 + |c|^2 has lost too many digits.
CANCELLATION = 1e-3


class Csr(NamedTuple):
    """Compressed sparse rows."""

    values: np.ndarray  # float64
    columns: np.ndarray  # uint32
    starts: np.ndarray  # uint64 (n + 1,)


class Table(NamedTuple):
    """Points, in whole vectors of LANES. The last point stands in for those beyond it."""

    values: np.ndarray  # (d, width) if transposed, or else (k, d), flattened
    transposed: bool
    starts: np.ndarray  # (width,) where each point starts, if not transposed
    norms: np.ndarray  # (2, width) |c|^2, high and low


def table_of_centres(centres: np.ndarray, n_lookups: float) -> Table:
    """Prepare centres (k, d) for rows that store so many values in all."""
    n_clusters, n_features = centres.shape
    clusters = np.arange(-(-n_clusters // LANES) * LANES).clip(max=n_clusters - 1)
    norms = np.empty((2, n_clusters))
    _measure_norms(centres, norms)
    table = Table(centres.ravel(), False, clusters * n_features, norms.take(clusters, axis=1))
    if n_lookups < n_features:  # then gathering costs less than transposing
        return table
    columns = aligned_zeros((n_features, len(clusters)), np.float64)
    _transpose(table, columns)
    return table._replace(values=columns.ravel(), transposed=True)


def table_of_rows(X: Csr, rows: np.ndarray, n_features: int) -> Table:
    """Prepare LANES rows of X as points."""
    values = aligned_zeros((n_features * LANES,), np.float64)
    table = Table(values, True, np.zeros(LANES, np.intp), np.zeros((2, LANES)))
    _scatter_rows(X, rows, table)
    return table


@kernel
def _measure_norms(centres: np.ndarray, norms: np.ndarray) -> None:
    for cluster in range(len(centres)):
        highs = lows = simd.zeros(centres, STRIP)
        for j in range(0, centres.shape[1], STRIP):
            strip = load_strip(centres, cluster, j)
            highs, lows = add_exactly(highs, lows, strip * strip)
        high, low = 0.0, simd.total(lows)
        for lane in range(STRIP):
            high, low = add_exactly(high, low, highs[lane])
        norms[0, cluster], norms[1, cluster] = high, low


@kernel
def _transpose(table: Table, columns: np.ndarray) -> None:
    for first in range(0, columns.shape[1], LANES):
        for j in range(len(columns)):
            simd.store(columns, (j, first), feature(table, j, first))


@kernel
def _scatter_rows(X: Csr, rows: np.ndarray, table: Table) -> None:
    for point, i in enumerate(rows):
        high = low = 0.0
        for at in range(X.starts[i], X.starts[i + 1]):
            table.values[np.int64(X.columns[at]) * LANES + point] = X.values[at]
            high, low = add_exactly(high, low, X.values[at] * X.values[at])
        table.norms[0, point], table.norms[1, point] = high, low


@helper
def feature(table: Table, j: int, first: int) -> Vector:
    """Return feature j of the LANES points from `first` on."""
    if table.transposed:
        return simd.load(table.values, np.int64(j) * len(table.starts) + first, LANES)
    return simd.gather(table.values, simd.load(table.starts, first, LANES) + j)


@helper
def squared_distances(X: Csr, i: int, table: Table, first: int) -> Vector:
    """Return the squared distances from row i to the LANES points from `first` on."""
    products, norm = simd.zeros(table.values, LANES), 0.0
    for at in range(X.starts[i], X.starts[i + 1]):
        products = simd.fma(feature(table, X.columns[at], first), X.values[at], products)
        norm += X.values[at] * X.values[at]
    norms = simd.load(table.norms, (0, first), LANES) + norm
    distances = norms - products * 2
    if simd.bits(distances < norms * CANCELLATION):
        return careful_distances(X, i, table, first)
    return distances


@subroutine
def careful_distances(X: Csr, i: int, table: Table, first: int) -> Vector:
    """The same, without cancellation."""
    stored = zeros = simd.zeros(table.values, LANES)
    high, low = simd.load(table.norms, (0, first), LANES), simd.load(table.norms, (1, first), LANES)
    for at in range(X.starts[i], X.starts[i + 1]):
        points = feature(table, X.columns[at], first)
        gap = points - X.values[at]
        stored = simd.fma(gap, gap, stored)
        high, low = add_exactly(high, low, -(points * points))
    return stored + simd.maximum(high + low, zeros)
