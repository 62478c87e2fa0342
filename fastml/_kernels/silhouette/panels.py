"""The tiled distance pass, fused with the silhouette's tally, for the most common distances.

Layout. All points lie in tiles (`spatial/tiles.py`), and panels are whole tiles. Four points at a
time get their lines to a panel, which are tallied while they are in the first-level cache.

Cost. A subtraction and a multiply-add for each pair and feature, and each pair is measured once.
Direct differences lose nothing to an offset, as the expansion into inner products would.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.silhouette.tally import Tally, tally_line
from fastml._kernels.spatial.metrics import EUCLIDEAN, MANHATTAN
from fastml._kernels.spatial.tiles import QUERY_GROUP, TILE_REGISTERS

# Fewer sums in flight wait for each other. With more, the roots no longer overlap the next step.
LANES = min(8, TILE_REGISTERS * REGISTER_BYTES // 8)
Span = tuple[int, int]
Four = tuple[Vector, Vector, Vector, Vector]


@compact_kernel
def tally_panels(
    tally: Tally, tiles: np.ndarray, kind: int, ours: Span, theirs: Span, lines: np.ndarray
) -> None:
    """Count all distances between two panels, or within one.

    `kind` is EUCLIDEAN or MANHATTAN. `lines` is scratch: (QUERY_GROUP, panel size).
    """
    (start, stop), (first, last), width = ours, theirs, simd.lanes(tiles, TILE_REGISTERS)
    for i in range(start, stop, QUERY_GROUP):
        for j in range(first, last, LANES):
            sums = _sum_terms(tiles[i // width], i % width, tiles[j // width], j % width, kind)
            _store(lines, 0, j - first, sums[0], kind)
            _store(lines, 1, j - first, sums[1], kind)
            _store(lines, 2, j - first, sums[2], kind)
            _store(lines, 3, j - first, sums[3], kind)
        for q in range(min(QUERY_GROUP, stop - i)):
            tally_line(tally, lines[q, : last - first], i + q, first, start != first)


@helper
def _sum_terms(queries: np.ndarray, lane: int, tile: np.ndarray, first: int, kind: int) -> Four:
    """Compare four neighbouring lanes of one tile with those of another from `first` on."""
    a = b = c = d = simd.zeros(tile, LANES)
    if kind == MANHATTAN:
        for feature in range(len(tile)):
            others, values = simd.load(tile, (feature, first), LANES), queries[feature, lane:]
            a, b = a + abs(others - values[0]), b + abs(others - values[1])
            c, d = c + abs(others - values[2]), d + abs(others - values[3])
    else:
        for feature in range(len(tile)):
            others, values = simd.load(tile, (feature, first), LANES), queries[feature, lane:]
            a, b = _add_square(others - values[0], a), _add_square(others - values[1], b)
            c, d = _add_square(others - values[2], c), _add_square(others - values[3], d)
    return a, b, c, d


@helper
def _add_square(gap: Vector, total: Vector) -> Vector:
    return simd.fma(gap, gap, total)


@helper
def _store(lines: np.ndarray, q: int, j: int, sums: Vector, kind: int) -> None:
    simd.store(lines, (q, j), simd.sqrt(sums) if kind == EUCLIDEAN else sums)
