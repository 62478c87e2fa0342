"""The passes of k-means over sparse rows.

Each does what its dense namesake does, with the distances of `sparse_distances`. Those are in
float64 already, so there is no sketch, and they decide the labels as they are.
"""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.cluster.bounds import Assignment, find_doubtful, record, slack_between
from fastml._kernels.cluster.distances import LANES
from fastml._kernels.cluster.means import Moves, Sums, add_exactly, add_weight
from fastml._kernels.cluster.sparse_distances import (
    Csr,
    Table,
    careful_distances,
    squared_distances,
)
from fastml._kernels.primitives import simd


@kernel
def assign(
    X: Csr,
    table: Table,
    scale: float,
    assignment: Assignment,
    start: int,
    doubtful: np.ndarray,
    distances: np.ndarray,
) -> int:
    """Bring `len(doubtful)` rows up to date, and return how many were in doubt.

    Overwrites `doubtful` and `distances` (k,).
    """
    n_doubtful = find_doubtful(assignment, start, doubtful)
    for i in doubtful[:n_doubtful]:
        for first in range(0, len(distances), LANES):
            found = squared_distances(X, np.int64(i), table, first)
            simd.store_first(distances, first, len(distances) - first, found)
        label, nearest, second = 0, np.inf, np.inf
        for cluster, distance in enumerate(distances):
            second = min(second, max(nearest, distance))
            if distance < nearest:
                label, nearest = cluster, distance
        record(assignment, i, label, slack_between(nearest, second, scale))
    return n_doubtful


@kernel
def move_rows(X: Csr, moves: Moves, sums: Sums, start: int, stop: int) -> None:
    """Apply the moves to the sums of the clusters from `start` to `stop`. The origin is zero."""
    for place, i in enumerate(moves.rows):
        for cluster, sign in ((moves.sources[place], -1.0), (moves.targets[i], 1.0)):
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
        out[i] = careful_distances(X, i, table, labels[i] - lane)[lane]


@kernel
def measure_all(X: Csr, table: Table, out: np.ndarray, start: int) -> None:
    """Write the distances, not squared, from the rows from `start` on into `out` (rows, k)."""
    for i in range(len(out)):
        for first in range(0, out.shape[1], LANES):
            distances = simd.sqrt(squared_distances(X, start + i, table, first))
            simd.store_first(
                out, (i, first), out.shape[1] - first, simd.convert(distances, out.dtype)
            )
