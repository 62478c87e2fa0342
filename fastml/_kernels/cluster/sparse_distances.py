"""Distances from sparse rows to dense points, which touch only the stored values.

The points stand in the columns of a *table*, so one load fetches a feature of LANES points, and
a row costs nnz k / LANES multiply-adds by |x|^2 + |c|^2 - 2 x.c in float64.

Sparse rows cannot be centred. Where that formula cancels, the distance is measured again as the
sum of (x - c)^2 over the stored features, plus |c|^2 less the sum of c^2 over them. The second
part is carried in pairs (see `means`), so the features that both sums hold drop out of it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.distances import LANES, STRIP, load_strip
from fastml._kernels.cluster.means import add_exactly
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.simd import Vector

# A distance below this share of |x|^2 + |c|^2 has lost too many digits.
CANCELLATION = 1e-3
# So many lines of a transposed table stay in the cache while all their points are read.
BLOCK_FEATURES = 32


class Csr(NamedTuple):
    """Compressed sparse rows."""

    values: np.ndarray  # float64
    columns: np.ndarray  # uint32
    starts: np.ndarray  # uint64 (n + 1,)


class Table(NamedTuple):
    """Points, read LANES at a time. The lanes beyond the last point hold others' features."""

    values: np.ndarray  # (d, k) if transposed, or else (k, d), flattened; float32 or float64
    transposed: bool
    n_points: int  # k
    starts: np.ndarray  # (k + LANES,) where each point starts, if not transposed
    norms: np.ndarray  # (2, k + LANES) |c|^2, high and low


def as_csr(X: Any) -> Csr:
    """Return the arrays of a CSR matrix, or those of a CSC matrix's transpose."""
    columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return Csr(X.data.astype(np.float64, copy=False), columns, X.indptr.astype(np.uint64))


def table_of_centres(centres: np.ndarray, n_lookups: float) -> Table:
    """Prepare centres (k, d), in C or F order, for rows that store so many values in all."""
    n_clusters, n_features = centres.shape
    starts = np.minimum(np.arange(n_clusters + LANES), n_clusters - 1) * n_features
    transposed, norms = not centres.flags.c_contiguous, np.zeros((2, n_clusters + LANES))
    table = Table(centres.ravel("K"), transposed, n_clusters, starts, norms)
    if transposed:
        _measure_transposed_norms(table)
        return table
    _measure_norms(centres, norms)
    if n_lookups < n_features:  # then gathering costs less than transposing
        return table
    values = aligned_zeros((centres.size,), centres.dtype)
    _transpose(table, values)
    return table._replace(values=values, transposed=True)


def empty_table(n_points: int, n_features: int, dtype: np.dtype) -> Table:
    """Return up to LANES points at the origin."""
    values = aligned_zeros((n_features * n_points,), dtype)
    return Table(values, True, n_points, np.zeros(LANES, np.intp), np.zeros((2, LANES)))


@kernel
def _measure_norms(centres: np.ndarray, norms: np.ndarray) -> None:
    for cluster in range(len(centres)):
        highs = lows = simd.zeros(norms, STRIP)
        for j in range(0, centres.shape[1], STRIP):
            strip = load_strip(centres, cluster, j)
            highs, lows = add_exactly(highs, lows, strip * strip)
        high, low = 0.0, simd.total(lows)
        for lane in range(STRIP):
            high, low = add_exactly(high, low, highs[lane])
        norms[0, cluster], norms[1, cluster] = high, low


@kernel
def _measure_transposed_norms(table: Table) -> None:
    n_features, norms = len(table.values) // table.n_points, table.norms
    for block in range(0, n_features, BLOCK_FEATURES):
        for first in range(0, table.n_points, LANES):
            high, low = simd.load(norms, (0, first), LANES), simd.load(norms, (1, first), LANES)
            for j in range(block, min(block + BLOCK_FEATURES, n_features)):
                points = feature(table, j, first)
                high, low = add_exactly(high, low, points * points)
            simd.store(norms, (0, first), high)
            simd.store(norms, (1, first), low)


@kernel
def _transpose(table: Table, out: np.ndarray) -> None:
    for first in range(0, table.n_points, LANES):
        for j in range(len(out) // table.n_points):
            points = simd.convert(feature(table, j, first), out.dtype)
            simd.store_first(out, j * table.n_points + first, table.n_points - first, points)


@helper
def replace_point(X: Csr, table: Table, point: int, old_row: int, row: int) -> None:
    """Make a row of X a point of a transposed table, where `old_row` or the origin was."""
    for at in range(X.starts[old_row], X.starts[old_row + 1]):
        table.values[np.int64(X.columns[at]) * table.n_points + point] = 0
    high = low = 0.0
    for at in range(X.starts[row], X.starts[row + 1]):
        table.values[np.int64(X.columns[at]) * table.n_points + point] = X.values[at]
        high, low = add_exactly(high, low, X.values[at] * X.values[at])
    table.norms[0, point], table.norms[1, point] = high, low


@helper
def feature(table: Table, j: int, first: int) -> Vector:
    """Return feature j of the LANES points from `first` on."""
    at: Any = np.int64(j) * table.n_points + first
    if not table.transposed:
        points = simd.gather(table.values, simd.load(table.starts, first, LANES) + j)
    elif at + LANES <= len(table.values):
        points = simd.load(table.values, at, LANES)
    else:
        points = simd.load_first(table.values, at, len(table.values) - at, LANES)
    return simd.convert(points, np.float64)


@helper
def squared_distances(X: Csr, i: Any, table: Table, first: Any) -> Vector:
    """Return the squared distances from row i to the LANES points from `first` on."""
    products, norm = simd.zeros(table.norms, LANES), 0.0
    for at in range(X.starts[i], X.starts[i + 1]):
        products = simd.fma(feature(table, X.columns[at], first), X.values[at], products)
        norm += X.values[at] * X.values[at]
    norms = simd.load(table.norms, (0, first), LANES) + norm
    distances = norms - products * 2
    if simd.bits(distances < norms * CANCELLATION) & (
        (1 << min(table.n_points - first, LANES)) - 1
    ):
        return careful_distances(X, i, table, first)
    return distances


@subroutine
def careful_distances(X: Csr, i: int, table: Table, first: int) -> Vector:
    """The same, without cancellation."""
    stored = zeros = simd.zeros(table.norms, LANES)
    high, low = simd.load(table.norms, (0, first), LANES), simd.load(table.norms, (1, first), LANES)
    for at in range(X.starts[i], X.starts[i + 1]):
        points = feature(table, X.columns[at], first)
        gap = points - X.values[at]
        stored = simd.fma(gap, gap, stored)
        high, low = add_exactly(high, low, -(points * points))
    return stored + simd.maximum(high + low, zeros)
