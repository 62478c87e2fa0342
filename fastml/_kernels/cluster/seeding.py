"""Greedy k-means++: one pass over the rows for each centre.

A row's *potential* is its weight times its squared distance to the closest centre so far. Each
step draws a few candidates in proportion to it, and keeps the one that leaves the least in total
(Arthur and Vassilvitskii, k-means++: The Advantages of Careful Seeding, 2007).

One vector holds a row's distances to all candidates. A pass stores only the potential that each
would leave in each *chunk* of rows. The winner, now the *newest* centre, takes lane 0 of the next
pass, since measuring its distances again is cheaper than storing everyone's. A draw looks inside
just the chunk that it lands in. A step costs 2 d + 2 vector operations for each row.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.distances import GROUP, LANES, group_distances
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

BATCH = LANES - 1  # the candidates of one pass


class Seeding(NamedTuple):
    """How well the centres before the newest serve the rows."""

    weights: np.ndarray  # (n,)
    closest: np.ndarray  # (n,) squared distances
    chunk_rows: int


@helper
def add_potentials(seeding: Seeding, i: int, distances: Vector, total: Vector) -> Vector:
    """Admit the newest centre to row i, and add the potential that each candidate would leave."""
    seeding.closest[np.uint64(i)] = closest = min(distances[0], seeding.closest[np.uint64(i)])
    return simd.fma(simd.minimum(distances, closest), seeding.weights[np.uint64(i)], total)


@helper
def chunk_range(seeding: Seeding, chunk: int) -> tuple[int, int]:
    """Return the first row of a chunk, and the one after its last."""
    start = chunk * seeding.chunk_rows
    return start, min(start + seeding.chunk_rows, len(seeding.closest))


@kernel
def try_candidates(
    X: np.ndarray, points: np.ndarray, seeding: Seeding, chunks: np.ndarray, potentials: np.ndarray
) -> None:
    """Write `potentials[chunk]` (LANES,) for some chunks of dense rows. `points` is (d, LANES)."""
    for chunk in chunks:
        start, stop = chunk_range(seeding, chunk)
        total = simd.zeros(points, LANES)
        for first in range(start, stop, GROUP):
            for member, distances in enumerate(group_distances(X, first, points)):
                if first + member < stop:
                    total = add_potentials(seeding, first + member, distances, total)
        simd.store(potentials, (chunk, 0), total)


@kernel
def pick_best(potentials: np.ndarray, n_candidates: int, potential_before: np.ndarray) -> int:
    """Return the first candidate that leaves the least, given `potentials[pass, chunk, lane]`.

    Write the running total of its chunks into `potential_before[1:]`.
    """
    best, least = 0, np.inf
    for batch in range(len(potentials)):
        totals = simd.zeros(potentials, LANES)
        for chunk in range(potentials.shape[1]):
            totals += simd.load(potentials, (batch, chunk, 0), LANES)
        for candidate in range(batch * BATCH, min((batch + 1) * BATCH, n_candidates)):
            if totals[1 + candidate % BATCH] < least:
                best, least = candidate, totals[1 + candidate % BATCH]
    total = 0.0
    for chunk in range(potentials.shape[1]):
        total += potentials[best // BATCH, chunk, 1 + best % BATCH]
        potential_before[chunk + 1] = total
    return best


@kernel
def find_rows(seeding: Seeding, chunks: np.ndarray, depths: np.ndarray, out: np.ndarray) -> None:
    """Write the row at which the running potential of each given chunk reaches its depth."""
    for trial in range(len(chunks)):
        start, stop = chunk_range(seeding, chunks[trial])
        out[trial], passed = start, 0.0
        for i in range(start, stop):
            potential = seeding.weights[i] * seeding.closest[i]
            if potential > 0:  # even rounding must not pick a row without any
                out[trial] = i
                passed += potential
                if passed >= depths[trial]:
                    break
