"""Scoring rows by walking them down each tree, and summing the lengths of their paths.

Idea. A walk is a chain of dependent loads and unpredictable branches. So a row walks eight trees
at once, and no step branches: siblings are neighbours, a step adds the outcome of a comparison
to the index of the left one, and a leaf leads to itself until the deepest tree is done.

Layout. Rows become *keys*, unsigned integers that order as the floats do, since a CPU compares
those sooner. A row has two keys for each feature, which differ only for NaN: it is the least key
in the first half of the row and the greatest in the second. A node reads the half that sends NaN
its way. The keys of a tile of rows stay in the cache while the trees pass over them.

Cost. Four loads for each row, tree and level.
(Asadi, Lin and de Vries, Runtime Optimizations for Tree-Based Machine Learning Models, 2014.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.isolation.growth import LEAF
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

TREES_IN_FLIGHT = 8
GREATEST_KEY = 2**32 - 1
ZERO_KEY = 2**31
KEYS_PER_TILE = 1 << 16


class Maze(NamedTuple):
    """A forest laid out for walking. The roots come first, padded to whole groups by leaves."""

    column: np.ndarray  # which key a node reads
    limit: np.ndarray  # a greater key goes right
    left: np.ndarray
    length: np.ndarray  # what a path that ends here adds to the sum
    n_steps: np.ndarray  # the depth of each group of trees


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix."""

    values: np.ndarray  # float32
    features: np.ndarray  # uint32
    starts: np.ndarray  # int64


def lay_out(nodes: np.ndarray, roots: np.ndarray, lengths: np.ndarray, n_features: int) -> Maze:
    """Renumber the nodes of all trees, whose first nodes are `roots`, so that siblings adjoin."""
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    own_roots = roots[np.searchsorted(roots, splits, "right") - 1]
    n_roots = len(roots) + -len(roots) % TREES_IN_FLIGHT
    size = n_roots + 2 * len(splits)
    place = np.empty(len(nodes), np.intp)
    place[roots] = np.arange(len(roots))
    place[splits + 1] = np.arange(n_roots, size, 2)
    place[own_roots + nodes["right"][splits]] = place[splits + 1] + 1

    maze = Maze(
        column=np.zeros(size, np.uint32),
        limit=np.full(size, GREATEST_KEY, np.uint32),
        left=np.arange(size, dtype=np.uint32),
        length=np.zeros(size),
        n_steps=np.maximum.reduceat(nodes["depth"], roots[::TREES_IN_FLIGHT]),
    )
    at = place[splits]
    maze.column[at] = nodes["feature"][splits] + n_features * ~nodes["missing_left"][splits]
    thresholds = round_down(nodes["threshold"][splits])
    magnitudes = abs(thresholds).view(np.uint32)
    maze.limit[at] = np.where(thresholds < 0, ZERO_KEY - magnitudes, ZERO_KEY + magnitudes)
    maze.left[at] = place[splits + 1]
    maze.length[place] = lengths
    return maze


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return float32 thresholds that part float32 values as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.nextafter(nearest, np.float32(-np.inf), out=nearest, where=nearest > thresholds)


def new_tile(n_rows: int, n_features: int) -> np.ndarray:
    """Allocate the keys of as many all-zero rows as suit the cache."""
    height = min(n_rows, max(1, KEYS_PER_TILE // (2 * n_features)))
    return np.full((height, 2 * n_features), ZERO_KEY, np.uint32)


@kernel
def walk_dense(maze: Maze, X: np.ndarray, keys: np.ndarray, sums: np.ndarray) -> None:
    """Add the path lengths of float32 rows (n, d) to `sums` (n,). `keys` is overwritten."""
    n_features = X.shape[1]
    for first in range(0, len(X), len(keys)):
        rows = X[first : first + len(keys)]
        for i in range(len(rows)):
            for j in range(0, n_features, simd.lanes(X)):
                low, high = _both_keys(simd.load_first(rows, (i, j), n_features - j))
                simd.store_first(keys, (i, j), n_features - j, low)
                simd.store_first(keys, (i, n_features + j), n_features - j, high)
        _walk_tile(maze, keys, sums[first : first + len(keys)])


@kernel
def walk_sparse(maze: Maze, X: SparseRows, keys: np.ndarray, sums: np.ndarray) -> None:
    """Like `walk_dense`. `keys` must be those of zeros, and are so again afterwards."""
    n_features = keys.shape[1] // 2
    for first in range(0, len(sums), len(keys)):
        starts = X.starts[first : first + len(keys) + 1]
        for i in range(len(starts) - 1):
            for k in range(starts[i], starts[i + 1]):
                low, high = _both_keys(simd.load(X.values, k, 1))
                keys[i, X.features[k]], keys[i, n_features + X.features[k]] = low[0], high[0]
        _walk_tile(maze, keys, sums[first : first + len(keys)])
        for i in range(len(starts) - 1):
            for feature in X.features[starts[i] : starts[i + 1]]:
                keys[i, feature] = keys[i, n_features + feature] = ZERO_KEY


@helper
def _both_keys(values: Vector) -> tuple[Vector, Vector]:
    magnitude = simd.to_bits(abs(values))
    key = simd.convert(simd.where(values < 0, -magnitude, magnitude), np.uint32) + ZERO_KEY
    is_number = values == values
    return simd.where(is_number, key, 0), simd.where(is_number, key, GREATEST_KEY)


@subroutine
def _walk_tile(maze: Maze, keys: np.ndarray, sums: np.ndarray) -> None:
    length = maze.length
    for group in range(len(maze.n_steps)):
        root = group * TREES_IN_FLIGHT
        for i in range(len(sums)):
            row = keys[i]
            a, b, c, d = _four_from(root)
            e, f, g, h = _four_from(root + 4)
            for _ in range(maze.n_steps[group]):
                a, b = _step(maze, row, a), _step(maze, row, b)
                c, d = _step(maze, row, c), _step(maze, row, d)
                e, f = _step(maze, row, e), _step(maze, row, f)
                g, h = _step(maze, row, g), _step(maze, row, h)
            first_four = (length[a] + length[b]) + (length[c] + length[d])
            sums[i] += first_four + ((length[e] + length[f]) + (length[g] + length[h]))


@helper
def _four_from(node: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    return np.uint32(node), np.uint32(node + 1), np.uint32(node + 2), np.uint32(node + 3)


@helper
def _step(maze: Maze, row: np.ndarray, node: np.uint32) -> np.uint32:
    return np.uint32(maze.left[node] + np.uint32(row[maze.column[node]] > maze.limit[node]))
