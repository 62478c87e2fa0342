"""The lines of a matrix of distances, each measured when the chain first needs it.

Idea. A single point takes a line that a merged cluster has left, so most of the matrix is never
touched. Its distances to clusters that have lines are read from those, and the rest measured.

Threads. A line takes less time than waking a thread. So *helpers* wait inside the kernel, and claim
parts of each line from its end while the chain's own thread works from its start. Each then meets
the same tiles again and again, in its own cache. No helper need ever turn up.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import atomics, simd
from fastml._kernels.primitives.board import (
    IS_OVER,
    PATIENCE,
    SPARE,
    UNFINISHED,
    claim_part,
    open_stage,
)
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, tile_distances

UNMEASURED = STARTED = -1
PART_TILES = 24
LAST_PART = SPARE  # on the board: the helpers have taken the parts from there on


class Matrix(NamedTuple):
    """The distances among m clusters, whose names are their columns."""

    lines: np.ndarray  # (n, n); a cluster is infinitely far from itself and from those that went
    n_seen: np.ndarray  # (m,) by name, the merges that its line has seen, or STARTED
    places: np.ndarray  # (m,) by name, or UNMEASURED
    line_at: np.ndarray  # (n,) by place, a permutation of the lines: those in use come first
    name_at: np.ndarray  # (n,) by place
    n_used: np.ndarray  # (1,)


class Source(NamedTuple):
    """What new lines are measured from."""

    points: np.ndarray  # (m, d) by name
    tiles: np.ndarray  # the same
    metric: Metric
    to_newest: np.ndarray  # (m,) scratch by place: each line's entry for the newest point
    board: np.ndarray


@helper
def line_of(matrix: Matrix, name: int) -> np.ndarray:
    """Return the line of a cluster that has one."""
    return matrix.lines[matrix.line_at[matrix.places[name]], : len(matrix.places)]


@helper
def release_line(matrix: Matrix, name: int) -> None:
    """Take a cluster's line back. The last line in use moves into its place."""
    place, last, line_at = matrix.places[name], matrix.n_used[0] - 1, matrix.line_at
    line_at[place], line_at[last] = line_at[last], line_at[place]
    matrix.name_at[place] = matrix.name_at[last]
    matrix.places[matrix.name_at[place]], matrix.n_used[0] = place, last


@helper
def start_line(matrix: Matrix, source: Source, sizes: np.ndarray, name: int) -> None:
    """Give a single point its line, and measure the parts that no helper claims."""
    n_others, n_parts, board = matrix.n_used[0], _count_parts(source), source.board
    matrix.places[name], matrix.name_at[n_others], matrix.n_used[0] = n_others, name, n_others + 1
    atomics.write(board, LAST_PART, n_parts)
    open_stage(board, n_parts)
    part = np.int64(0)
    while claim_part(board) >= 0:
        _measure_part(matrix, source, sizes, part)
        part += 1
    matrix.n_seen[name] = STARTED


@helper
def finish_line(matrix: Matrix, source: Source, name: int, n_merged: int) -> bool:
    """Complete that line, unless a helper is late. Tell whether it is now up to date."""
    waited = 0
    while atomics.read(source.board, UNFINISHED):
        if waited == PATIENCE:
            return False
        atomics.pause()
        waited += 1
    line = line_of(matrix, name)
    for place in range(matrix.n_used[0] - 1):
        line[np.uint64(matrix.name_at[place])] = source.to_newest[place]
    line[name], matrix.n_seen[name] = np.inf, n_merged
    return True


@helper
def help_to_measure(matrix: Matrix, source: Source, sizes: np.ndarray) -> None:
    """Measure parts until the job is over, or for long none has come."""
    board, waited = source.board, 0
    while waited < PATIENCE and not atomics.read(board, IS_OVER):
        if claim_part(board) >= 0:
            _measure_part(matrix, source, sizes, atomics.count_down(board, LAST_PART))
            waited = 0
        else:
            atomics.pause()
            waited += 1


@helper
def _count_parts(source: Source) -> int:
    return -(-len(source.tiles) // PART_TILES)


@subroutine
def _measure_part(matrix: Matrix, source: Source, sizes: np.ndarray, part: int) -> None:
    """Fill some tiles' entries of the newest line, and fetch its entry from as many other lines."""
    n_others, tiles = matrix.n_used[0] - 1, source.tiles
    name, per_tile = matrix.name_at[n_others], -(-n_others // len(tiles))
    line, others = line_of(matrix, name), matrix.line_at[:n_others]
    start, stop = part * PART_TILES, min((part + 1) * PART_TILES, len(tiles))
    for t in range(start, stop):
        for other in others[t * per_tile : (t + 1) * per_tile]:
            simd.prefetch(matrix.lines, (other, name))  # memory works while the tiles do
        first = t * TILE_ROWS
        is_alive = simd.load_first(sizes, first, len(line) - first, TILE_ROWS) > 0
        distances = tile_distances(tiles[t], source.points[name], source.metric)
        simd.store_first(line, first, len(line) - first, simd.where(is_alive, distances, np.inf))
    for place in range(start * per_tile, min(stop * per_tile, n_others)):
        source.to_newest[place] = matrix.lines[others[place], name]
    atomics.count_down(source.board, UNFINISHED)
