"""Greedy k-means++ on dense rows: one pass over the data for each centre.

A row's *potential* is its weight times its squared distance to the closest centre so far. Each
step draws a few candidates in proportion to it, and keeps the one that leaves the least in total
(Arthur and Vassilvitskii, k-means++: The Advantages of Careful Seeding, 2007).

The rows lie in float64 tiles, and a few tiles make a *chunk* that fits the first cache. A pass
stores only the potential that each candidate would leave in each chunk. The winner's distances are
computed again during the next pass, which is cheaper than storing everyone's, and a draw looks
inside just the chunk that it lands in. A step costs (candidates + 1) d / lanes per row.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import kernel, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.spatial.tiles import TILE_REGISTERS, squared_distances

WIDTH = TILE_REGISTERS * REGISTER_BYTES // 8


class Seeding(NamedTuple):
    """The rows, and how well the centres before the newest serve them."""

    tiles: np.ndarray  # (tiles, d, WIDTH)
    weights: np.ndarray  # (tiles * WIDTH,) zero beyond the last row
    closest: np.ndarray  # (tiles * WIDTH,) squared distances
    chunk_tiles: int


@kernel
def try_candidates(
    seeding: Seeding,
    newest: np.ndarray,
    candidates: np.ndarray,
    potentials: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write `potentials[candidate, chunk]` for the chunks from `start` to `stop`."""
    for chunk in range(start, stop):
        first, end = _admit(seeding, newest, chunk)
        for candidate in range(len(candidates)):
            total = simd.zeros(potentials, WIDTH)
            for t in range(first, end):
                distances = squared_distances(seeding.tiles[t], candidates[candidate])
                closest = simd.minimum(distances, simd.load(seeding.closest, t * WIDTH, WIDTH))
                total = simd.fma(closest, simd.load(seeding.weights, t * WIDTH, WIDTH), total)
            potentials[candidate, chunk] = simd.total(total)


@kernel
def draw_candidates(
    seeding: Seeding, newest: np.ndarray, cumulative: np.ndarray, draws: np.ndarray, out: np.ndarray
) -> None:
    """Turn uniform draws into row numbers, given the running total of the chunks' potentials."""
    for trial in range(len(draws)):
        target, chunk = draws[trial] * cumulative[-1], 0
        while chunk < len(cumulative) - 1 and cumulative[chunk] < target:
            chunk += 1
        first, end = _admit(seeding, newest, chunk)
        passed = cumulative[chunk - 1] if chunk else 0.0
        out[trial] = first * WIDTH
        for i in range(first * WIDTH, end * WIDTH):
            potential = seeding.weights[i] * seeding.closest[i]
            if potential > 0:
                out[trial] = i
                passed += potential
                if passed >= target:
                    break


@subroutine
def _admit(seeding: Seeding, newest: np.ndarray, chunk: int) -> tuple[int, int]:
    """Lower a chunk's distances to those from the newest centre. Return its range of tiles."""
    first = chunk * seeding.chunk_tiles
    end = min(first + seeding.chunk_tiles, len(seeding.tiles))
    for t in range(first, end):
        distances = squared_distances(seeding.tiles[t], newest)
        closest = simd.load(seeding.closest, t * WIDTH, WIDTH)
        simd.store(seeding.closest, t * WIDTH, simd.minimum(distances, closest))
    return first, end
