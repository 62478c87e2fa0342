"""Writing trees into the layout that `_kernels.forest` walks."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastml._kernels.forest.layout import (
    ADDRESS,
    LEFT,
    LIMIT,
    N_VALUES,
    ROOT,
    TREE_FIELDS,
    WORDS_PER_PAIR,
    WORDS_PER_SUBSET,
    Forest,
    Source,
    flag_features,
    pack_tree,
)
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.tree.routes import NUMERIC, SUBSET
from fastml._support.threads import run_blocks
from fastml.tree._nodes import Nodes

NODES_PER_TASK = 50_000
_read_source = operator.attrgetter(*Source._fields)


class _Routed(NamedTuple):
    splits: np.ndarray
    kinds: np.ndarray
    limits: np.ndarray


def pack(
    trees: Sequence[Nodes], tables: Sequence[np.ndarray], n_features: int
) -> tuple[Forest, np.ndarray, bool]:
    """Return the forest, the key of each feature (0 if unused), and whether leaves hold shares.

    The forest points into `tables`: C-ordered float64 arrays, which the caller must keep.
    """
    sizes, width = np.array([len(tree.feature) for tree in trees]), tables[0].shape[1]
    if [table.shape for table in tables] != [(size, width) for size in sizes.tolist()]:
        raise ValueError("All trees must predict the same classes or outputs.")
    roots = np.cumsum([1, *(sizes // 2 + 1)]) * WORDS_PER_PAIR
    if roots[-1] >= 2**32:
        raise MemoryError(f"{sizes.sum():,} nodes are too many to predict with. Use fewer trees.")

    is_read = _features_to_read(trees, n_features)
    column_of = (np.cumsum(is_read) * is_read).astype(np.uint32)
    can_vote = width > 1 and int(sizes.max()) << width.bit_length() <= 2**32
    subsets, routed = _gather_routes(trees)
    forest = Forest(
        words=aligned_zeros((int(roots[-1]),), np.uint32),
        trees=np.zeros((len(trees), len(TREE_FIELDS)), np.int64),
        n_keys=int(is_read.sum()) + 1,
        width=width,
        vote_bits=width.bit_length() if can_vote else 0,
        subsets=subsets,
    )
    forest.trees[:, ROOT], forest.trees[:, N_VALUES] = roots[:-1], sizes * width
    point_at(forest, tables)

    def write(t: int) -> bool:
        source, scratch = Source(*_read_source(trees[t])), np.zeros((2, sizes[t]), np.uint32)
        holds_shares = pack_tree(source, tables[t], column_of, forest, t, scratch)
        if t in routed:
            _write_routes(forest.words, scratch[0], routed[t])
        return holds_shares

    block = len(trees) * NODES_PER_TASK // int(sizes.sum()) + 1
    written = run_blocks(lambda start, stop: [*map(write, range(start, stop))], len(trees), block)
    return forest, column_of, all(map(all, written))


def point_at(forest: Forest, tables: Sequence[np.ndarray]) -> None:
    forest.trees[:, ADDRESS] = [table.ctypes.data for table in tables]


def _gather_routes(trees: Sequence[Nodes]) -> tuple[np.ndarray | None, dict[int, _Routed]]:
    """Return the words of all subsets, and the categorical splits of each tree that has any."""
    subsets, routed = [np.zeros(WORDS_PER_SUBSET, np.uint32)], {}  # other splits read these
    n_words = WORDS_PER_SUBSET
    for t, tree in enumerate(trees):
        if tree.routes is not None:
            splits = np.flatnonzero((tree.routes[:, 0] != NUMERIC) & (tree.children[:, 0] >= 0))
            kinds, limits = tree.routes[splits, 0], tree.routes[splits, 1]
            subsets.append(tree.routes[splits[kinds == SUBSET], 1:].ravel())
            first, n_words = n_words, n_words + len(subsets[-1])
            limits[kinds == SUBSET] = np.arange(first, n_words, WORDS_PER_SUBSET)
            routed[t] = _Routed(splits, kinds, limits)
    return np.concatenate(subsets) if routed else None, routed


def _write_routes(words: np.ndarray, places: np.ndarray, routed: _Routed) -> None:
    is_reached = places[routed.splits] > 0  # a user may have cut a branch off
    splits, kinds, limits = (field[is_reached] for field in routed)
    words[places[splits] + LIMIT] = limits
    words[places[splits] + LEFT] += 2 * kinds


def _features_to_read(trees: Sequence[Nodes], n_features: int) -> np.ndarray:
    """Picking features out of a row is slower than taking all, unless it leaves most behind."""
    is_used = np.zeros(n_features, np.bool_)
    for tree in trees:
        flag_features(tree.children, tree.feature, is_used)
        if 4 * np.count_nonzero(is_used) > n_features:
            return np.ones(n_features, np.bool_)
    return is_used
