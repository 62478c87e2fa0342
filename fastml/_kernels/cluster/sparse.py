"""The passes of k-means over sparse rows, which touch only the stored values.

The centres stand in a *table* (d, k rounded up to whole vectors), so one load fetches a feature of
LANES centres, and a row costs nnz k / LANES multiply-adds by |x|^2 + |c|^2 - 2 x.c in float64.

Sparse rows cannot be centred. Where that formula cancels, the distance is measured again as the
sum of (x - c)^2 over the stored features, plus |c|^2 less the sum of c^2 over them. The second
part is carried in pairs (see `means`), so the features that both sums hold drop out of it.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.bounds import Assignment, find_doubtful, record, slack_between
from fastml._kernels.cluster.means import Moves, Sums, add_exactly, add_weight
from fastml._kernels.cluster.seeding import LANES, Seeding, add_potentials, chunk_range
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
    """Points in columns. Those beyond the last are zero."""

    features: np.ndarray  # (d, width)
    norms: np.ndarray  # (2, width) |c|^2, high and low


def empty_table(n_points: int, n_features: int) -> Table:
    """Allocate a table of zeros."""
    width = -(-n_points // LANES) * LANES
    return Table(aligned_zeros((n_features, width), np.float64), np.zeros((2, width)))


@helper
def _enter(table: Table, point: int, j: int, value: float) -> None:
    norms = table.norms
    table.features[j, point] = value
    norms[0, point], norms[1, point] = add_exactly(norms[0, point], norms[1, point], value * value)


@kernel
def tabulate_centres(centres: np.ndarray, table: Table) -> None:
    """Fill an empty table with dense centres (k, d)."""
    for first in range(0, len(centres), LANES):
        for j in range(centres.shape[1]):
            for cluster in range(np.uint64(first), np.uint64(min(first + LANES, len(centres)))):
                _enter(table, cluster, j, centres[cluster, j])


@kernel
def tabulate_rows(X: Csr, rows: np.ndarray, table: Table) -> None:
    """Fill an empty table with some rows of X."""
    for point, i in enumerate(rows):
        for at in range(X.starts[i], X.starts[i + 1]):
            _enter(table, point, X.columns[at], X.values[at])


@helper
def _distances(X: Csr, i: int, table: Table, first: int) -> Vector:
    """Return the squared distances from row i to the LANES points from `first` on."""
    products, norm = simd.zeros(table.features, LANES), 0.0
    for at in range(X.starts[i], X.starts[i + 1]):
        value = X.values[at]
        products = simd.fma(
            simd.load(table.features, (X.columns[at], first), LANES), value, products
        )
        norm += value * value
    norms = simd.load(table.norms, (0, first), LANES) + norm
    distances = norms - products * 2
    if simd.bits(distances < norms * CANCELLATION):
        return _careful_distances(X, i, table, first)
    return distances


@subroutine
def _careful_distances(X: Csr, i: int, table: Table, first: int) -> Vector:
    stored = zeros = simd.zeros(table.features, LANES)
    high, low = simd.load(table.norms, (0, first), LANES), simd.load(table.norms, (1, first), LANES)
    for at in range(X.starts[i], X.starts[i + 1]):
        feature = simd.load(table.features, (X.columns[at], first), LANES)
        gap = feature - X.values[at]
        stored = simd.fma(gap, gap, stored)
        high, low = add_exactly(high, low, -(feature * feature))
    return stored + simd.maximum(high + low, zeros)


@kernel
def assign(
    X: Csr,
    table: Table,
    scale: float,
    assignment: Assignment,
    block: tuple[int, int],
    doubtful: np.ndarray,
    distances: np.ndarray,
) -> int:
    """Bring a block of `assignment` up to date. Return how many of its rows were in doubt.

    Overwrites `doubtful` (rows of the block,) and `distances` (k,).
    """
    n_doubtful = find_doubtful(assignment, block[0], block[1], doubtful)
    for i in doubtful[:n_doubtful]:
        for first in range(0, len(distances), LANES):
            found = _distances(X, np.int64(i), table, first)
            simd.store_first(distances, first, len(distances) - first, found)
        label, nearest, second = 0, np.inf, np.inf
        for cluster, distance in enumerate(distances):
            second = min(second, max(nearest, distance))
            if distance < nearest:
                label, nearest = cluster, distance
        record(assignment, i, label, slack_between(nearest, second, scale))
    return n_doubtful


@kernel
def try_candidates(
    X: Csr, points: Table, seeding: Seeding, chunks: np.ndarray, potentials: np.ndarray
) -> None:
    """Write `potentials[chunk]` (LANES,) for some chunks of rows. See `seeding`."""
    for chunk in chunks:
        start, stop = chunk_range(seeding, chunk)
        total = simd.zeros(potentials, LANES)
        for i in range(start, stop):
            total = add_potentials(seeding, i, _distances(X, i, points, np.int64(0)), total)
        simd.store(potentials, (chunk, 0), total)


@kernel
def move_rows(X: Csr, moves: Moves, sums: Sums, start: int, stop: int) -> None:
    """Apply the moves to the sums of the clusters from `start` to `stop`. The origin is zero."""
    for i in moves.rows:
        for cluster, sign in ((moves.sources[i], -1.0), (moves.targets[i], 1.0)):
            if not start <= cluster < stop:
                continue
            weight, high, low = sign * moves.weights[i], sums.high[cluster], sums.low[cluster]
            add_weight(sums, cluster, weight)
            for at in range(X.starts[i], X.starts[np.int64(i) + 1]):
                j = X.columns[at]
                high[j], low[j] = add_exactly(high[j], low[j], X.values[at] * weight)


@kernel
def measure_own(
    X: Csr, table: Table, labels: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """Write the squared distance to the centre that `labels` names into `out` (n,), for a block."""
    for i in range(start, stop):
        lane = labels[i] % LANES
        out[i] = _careful_distances(X, i, table, labels[i] - lane)[lane]


@kernel
def measure_all(X: Csr, table: Table, out: np.ndarray, start: int) -> None:
    """Write the distances, not squared, from the rows from `start` on into `out` (rows, k)."""
    for i in range(len(out)):
        for first in range(0, out.shape[1], LANES):
            distances = simd.sqrt(_distances(X, start + i, table, first))
            simd.store_first(
                out, (i, first), out.shape[1] - first, simd.convert(distances, out.dtype)
            )
