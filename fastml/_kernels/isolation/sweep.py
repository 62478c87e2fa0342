"""Scoring many rows on small trees, by trying every split on all of them.

Idea. A walk visits few nodes, but one row at a time. A tree of the default depth has only some
70 splits, and one vector comparison tries a split on many rows. So go through a tree from the
bottom up, and for each split work out the leaf that each row *would* reach from there: that of
the left child or that of the right one. A leaf is a byte: its rank from the left below the split.

Layout. `tile[j, r]` is feature j of row r. `ranks` has one line of bytes for each tree of a group,
two for each level (left and right), and one of zeros, which stands for any leaf. It is flat, as
is a group's table of lengths: constant offsets spare the registers that 16 pointers would need.

Cost. Six vector loads for each split and 64 rows, with AVX-512.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.isolation.growth import LEAF
from fastml._kernels.isolation.walk import TREES_IN_FLIGHT, round_down
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros

MAX_DEPTH = 8  # so that a byte can rank the leaves
MAX_LEAVES = 2**MAX_DEPTH
TILE_ROWS = 256
ZEROS = TREES_IN_FLIGHT + 2 * MAX_DEPTH
SPLIT = np.dtype(
    [
        ("feature", "u4"),
        ("threshold", "f4"),
        ("missing_left", "?"),
        ("n_left_leaves", "u1"),
        *((line, "u1") for line in ("left", "right", "own")),  # lines of `ranks`
    ],
    align=True,
)


class Sweep(NamedTuple):
    """A forest laid out for sweeping, in groups of trees."""

    splits: np.ndarray  # depth first, so backwards each comes after its children
    group_starts: np.ndarray  # the first split of each group, and the end
    length: np.ndarray  # (n_groups, 8 * MAX_LEAVES) what a path to each leaf adds to the sum


def lay_out(nodes: np.ndarray, roots: np.ndarray, lengths: np.ndarray) -> Sweep:
    """Arrange trees no deeper than MAX_DEPTH, whose first nodes are `roots`."""
    is_leaf = nodes["feature"] == LEAF
    at, leaves_before = np.flatnonzero(~is_leaf), np.cumsum(is_leaf) - is_leaf
    tree = np.repeat(np.arange(len(roots)), np.diff(roots, append=len(nodes)))
    right = roots[tree[at]] + nodes["right"][at]
    line = TREES_IN_FLIGHT - 2 + 2 * nodes["depth"]
    line[right] += 1
    line[roots] = np.arange(len(roots)) % TREES_IN_FLIGHT
    line[is_leaf] = ZEROS

    splits = np.empty(len(at), SPLIT)
    splits["feature"], splits["missing_left"] = nodes["feature"][at], nodes["missing_left"][at]
    splits["threshold"] = round_down(nodes["threshold"][at])
    splits["n_left_leaves"] = leaves_before[right] - leaves_before[at]
    splits["left"], splits["right"], splits["own"] = line[at + 1], line[right], line[at]
    group_starts = np.searchsorted(at, [*roots[::TREES_IN_FLIGHT], len(nodes)])

    length = np.zeros((len(group_starts) - 1, TREES_IN_FLIGHT * MAX_LEAVES))
    of_tree = length.reshape(-1, MAX_LEAVES)
    rank = leaves_before - leaves_before[roots][tree]
    of_tree[tree[is_leaf], rank[is_leaf]] = lengths[is_leaf]
    stumps = np.flatnonzero(is_leaf[roots])  # no split writes their line, so any rank must do
    of_tree[stumps] = of_tree[stumps, :1]
    return Sweep(splits, group_starts, length)


def new_buffers(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate a tile and its ranks."""
    # One more cache line a feature, or all features of a row would compete for one cache set.
    tile = aligned_zeros((n_features, TILE_ROWS + 16), np.float32)
    return tile, aligned_zeros(((ZEROS + 1) * TILE_ROWS,), np.uint8)


@kernel
def sweep_dense(
    sweep: Sweep, X: np.ndarray, tile: np.ndarray, ranks: np.ndarray, sums: np.ndarray
) -> None:
    """Add the path lengths of float32 rows (n, d) to `sums` (n,), rounding as a walk does."""
    for first in range(0, len(X), TILE_ROWS):
        has_missing = _transpose(X[first : first + TILE_ROWS], tile)
        for group in range(len(sweep.length)):
            for k in range(sweep.group_starts[group + 1] - 1, sweep.group_starts[group] - 1, -1):
                _try_split(sweep.splits[np.uint64(k)], tile, has_missing, ranks)
            _add_group(sweep.length[group], ranks, sums[first : first + TILE_ROWS])


@helper
def _transpose(rows: np.ndarray, tile: np.ndarray) -> bool:
    """Fill the tile, and tell whether it has NaN."""
    has_missing = False
    for j in range(len(tile)):
        for r in range(len(rows)):
            tile[j, r] = rows[r, j]
            has_missing |= rows[r, j] != rows[r, j]
    return has_missing


@helper
def _try_split(split: np.void, tile: np.ndarray, has_missing: bool, ranks: np.ndarray) -> None:
    feature, threshold, n_left_leaves = split["feature"], split["threshold"], split["n_left_leaves"]
    left, right, own = np.int64(split["left"]), np.int64(split["right"]), np.int64(split["own"])
    missing_left = split["missing_left"] | (not has_missing)  # a branch that the CPU can predict
    for r in range(0, TILE_ROWS, REGISTER_BYTES):
        values = simd.load(tile, (feature, r), REGISTER_BYTES)
        goes_right = values > threshold if missing_left else ~(values <= threshold)
        if_left = simd.load(ranks, left * TILE_ROWS + r)
        if_right = simd.load(ranks, right * TILE_ROWS + r) + n_left_leaves
        simd.store(ranks, own * TILE_ROWS + r, simd.where(goes_right, if_right, if_left))


@helper
def _add_group(length: np.ndarray, ranks: np.ndarray, sums: np.ndarray) -> None:
    for r in range(len(sums)):
        first_four = _two_trees(length, ranks, 0, r) + _two_trees(length, ranks, 2, r)
        sums[r] += first_four + (_two_trees(length, ranks, 4, r) + _two_trees(length, ranks, 6, r))


@helper
def _two_trees(length: np.ndarray, ranks: np.ndarray, tree: int, r: int) -> float:
    one, other = np.int64(ranks[tree * TILE_ROWS + r]), np.int64(ranks[(tree + 1) * TILE_ROWS + r])
    return length[tree * MAX_LEAVES + one] + length[(tree + 1) * MAX_LEAVES + other]
