"""The potential that each candidate for a centre would leave, in one pass over the rows.

A row's *potential* is its weight times its squared distance to the closest centre so far. One
vector holds a row's distances to all candidates. A pass stores only the potential that each would
leave in each *chunk* of rows. The winner, now the *newest* centre, takes lane 0 of the next pass,
since measuring its distances again is cheaper than storing everyone's.

Cost: 2 d + 2 vector operations for each row.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.cluster.distances import GROUP, LANES, group_distances
from fastml._kernels.cluster.sparse_distances import Csr, Table, squared_distances
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector


class Coverage(NamedTuple):
    """How well the centres before the newest serve the rows."""

    weights: np.ndarray  # (n,)
    closest: np.ndarray  # (n,) squared distances


@helper
def dense_potentials(
    X: np.ndarray, points: np.ndarray, coverage: Coverage, start: int, stop: int
) -> Vector:
    """Return the potential that each of the points (d, LANES) would leave in a chunk."""
    total = simd.zeros(points, LANES)
    for first in range(start, stop, GROUP):
        for member, distances in enumerate(group_distances(X, first, points)):
            if first + member < stop:
                total = _add_row(coverage, first + member, distances, total)
    return total


@helper
def sparse_potentials(X: Csr, points: Table, coverage: Coverage, start: int, stop: int) -> Vector:
    """The same for sparse rows."""
    total = simd.zeros(coverage.closest, LANES)
    for i in range(start, stop):
        total = _add_row(coverage, i, squared_distances(X, i, points, np.int64(0)), total)
    return total


@helper
def _add_row(coverage: Coverage, i: int, distances: Vector, total: Vector) -> Vector:
    """Admit the newest centre to row i, and add the potential that each candidate would leave."""
    coverage.closest[np.uint64(i)] = closest = min(distances[0], coverage.closest[np.uint64(i)])
    return simd.fma(simd.minimum(distances, closest), coverage.weights[np.uint64(i)], total)
