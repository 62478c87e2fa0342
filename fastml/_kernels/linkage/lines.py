"""The lines of a matrix of distances, each measured when the chain first needs it.

Idea. A single point takes a line that a merged cluster has left, so most of the matrix is never
touched. Its distances to clusters that have lines are read from those, and the rest measured.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, tile_distances

UNMEASURED = -1


class Matrix(NamedTuple):
    """The distances among m clusters, whose names are their columns."""

    lines: np.ndarray  # (n, n); a cluster is infinitely far from itself and from those that went
    n_seen: np.ndarray  # (m,) by name, the merges that its line has seen
    places: np.ndarray  # (m,) by name, or UNMEASURED
    line_at: np.ndarray  # (n,) by place, a permutation of the lines: those in use come first
    name_at: np.ndarray  # (n,) by place
    n_used: np.ndarray  # (1,)


class Source(NamedTuple):
    """What new lines are measured from."""

    points: np.ndarray  # (m, d) by name
    tiles: np.ndarray  # the same
    metric: Metric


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
def measure_line(matrix: Matrix, source: Source, sizes: np.ndarray, name: int) -> None:
    """Give a single point its line, which is then up to date."""
    n_others, (points, tiles, metric) = matrix.n_used[0], source
    matrix.places[name], matrix.name_at[n_others], matrix.n_used[0] = n_others, name, n_others + 1
    line, others = line_of(matrix, name), matrix.line_at[:n_others]
    per_tile = -(-n_others // len(tiles))
    for t in range(len(tiles)):
        for other in others[t * per_tile : (t + 1) * per_tile]:
            simd.prefetch(matrix.lines, (other, name))  # memory works while the tiles do
        first = t * TILE_ROWS
        is_alive = simd.load_first(sizes, first, len(line) - first, TILE_ROWS) > 0
        distances = simd.where(is_alive, tile_distances(tiles[t], points[name], metric), np.inf)
        simd.store_first(line, first, len(line) - first, distances)
    for place, other in enumerate(others):
        line[np.uint64(matrix.name_at[place])] = matrix.lines[np.uint64(other), name]
    line[name] = np.inf
