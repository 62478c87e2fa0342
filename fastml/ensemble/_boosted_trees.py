"""Predicting with the trees of boosting, which are mostly shallow enough to be swept.

X is float32 and has passed validation. Deep trees and CSR rows take the forests' walk, which gives
the same sums to the bit.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastml._kernels.boosting import sweep
from fastml._kernels.boosting.sweep import LEAF, SPLIT, TILE, TREE
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.ensemble._packed import PackedTrees
from fastml.tree._nodes import Nodes

# A sweep's cost for each node falls with the width of a vector. At this size it nears a walk's.
MOST_NODES_PER_TREE = 2 * TILE
# A tree takes each row about as long as sweeping so many nodes.
NODES_PER_ARRIVAL = 40
NODES_PER_TASK = 10_000_000
LEAVES_AT_ONCE = 2**16


def are_shallow(trees: Sequence[Nodes]) -> bool:
    return sum(len(tree.feature) for tree in trees) <= MOST_NODES_PER_TREE * len(trees)


class Sweeper:
    """The splits of some trees, for a dense X that is contiguous in either order."""

    def __init__(self, trees: Sequence[Nodes], n_features: int) -> None:
        fields = zip(
            *((tree.children, tree.feature, tree.threshold) for tree in trees), strict=True
        )
        children, feature, threshold = map(np.concatenate, fields)
        self.trees, self._splits = np.empty(len(trees), TREE), np.empty(len(feature), SPLIT)
        self.trees["n_nodes"] = [len(tree.feature) for tree in trees]
        scratch = np.empty_like(feature), np.zeros(n_features, np.uint32)
        self._n_slots = sweep.list_splits(
            children, feature, threshold, *scratch, self.trees, self._splits
        )
        self._n_features, self._tree_cost = (
            n_features,
            len(feature) // len(trees) + NODES_PER_ARRIVAL,
        )

    def find_leaves(self, X: np.ndarray, first: int, stop: int) -> np.ndarray:
        """Return (rows, trees): the number of each row's leaf in the trees `first:stop`."""
        trees = self.trees[first:stop]
        numbers = np.empty((len(X), len(trees)), np.intp)
        self.run(sweep.list_leaves, trees, X, (), numbers)
        return numbers

    def run(
        self, kernel: Callable[..., None], trees: np.ndarray, X: np.ndarray, extras: Any, out: Any
    ) -> None:
        """Call a kernel of `sweep` on blocks of the rows of X and `out`."""
        n_rows, n_features = X.shape
        if n_features != self._n_features:
            raise ValueError(f"X has {n_features} features, but the trees take {self._n_features}.")
        values = X.ravel("A")
        row_step, column_step = (1, n_rows) if X.flags.f_contiguous else (n_features, 1)

        def sweep_block(start: int, stop: int) -> None:
            rows = values[start * row_step :], row_step, column_step
            scratch = np.empty((self._n_slots, TILE), np.float32), np.zeros(self._n_slots, np.int64)
            kernel(trees, self._splits, rows, *scratch, *extras, out[start:stop])

        block = TILE * (NODES_PER_TASK // (TILE * len(trees) * self._tree_cost) + 1)
        if n_rows <= block:
            sweep_block(0, n_rows)
        else:
            run_blocks(sweep_block, n_rows, block)


class BoostedTrees:
    """Like `PackedTrees`, where a leaf's `values` are one number, or a one among zeros."""

    def __init__(
        self, trees: list[Nodes], values: list[np.ndarray], n_features: int, first_outputs: Any = 0
    ) -> None:
        self.trees, self.values, self.n_trees = trees, values, len(trees)
        self._n_features, self._first_outputs = n_features, first_outputs
        self._n_outputs = int(np.max(first_outputs)) + values[0].shape[1]
        self._sweeper = Sweeper(trees, n_features) if are_shallow(trees) else None

    def add_values(self, X: Any, sums: np.ndarray, weights: np.ndarray) -> None:
        """Add the leaf values of tree t, times `weights[t]`, to `sums`: (rows, outputs)."""
        if self._sweeper is None or not isinstance(X, np.ndarray):
            return self._packed.add_values(X, sums, weights)
        if len(weights) > self.n_trees or sums.shape[1] < self._n_outputs:
            raise ValueError("The trees do not match the model's weights, classes or outputs.")
        extras = self._leaves, weights
        return self._sweeper.run(sweep.add_leaves, self._sweeper.trees, X, extras, sums)

    def find_leaves(self, X: Any, first: int = 0, stop: int | None = None) -> np.ndarray:
        """Return (rows, trees): the number of each row's leaf in the trees `first:stop`."""
        stop = self.n_trees if stop is None else min(stop, self.n_trees)
        if self._sweeper is None or not isinstance(X, np.ndarray):
            return self._packed.find_leaves(X, first, stop)
        require_memory(8 * len(X) * (stop - first), "apply", "Ask for fewer rows at a time.")
        return self._sweeper.find_leaves(X, first, stop)

    def staged_values(self, X: Any) -> Iterator[np.ndarray]:
        """Yield (rows, width) for each tree: the values of the rows' leaves.

        Several trees share a pass over X, as long as their leaves are few or far smaller than X.
        """
        n_at_once = max(LEAVES_AT_ONCE // X.shape[0], X.size // X.shape[0] // 4, 1)
        for first in range(0, self.n_trees, n_at_once):
            leaves = self.find_leaves(X, first, first + n_at_once)
            for table, column in zip(self.values[first : first + n_at_once], leaves.T, strict=True):
                yield table.take(column, axis=0)

    @functools.cached_property
    def _packed(self) -> PackedTrees:
        return PackedTrees(self.trees, self.values, self._n_features, self._first_outputs)

    @functools.cached_property
    def _leaves(self) -> np.ndarray:
        table, sizes = np.concatenate(self.values), [len(part) for part in self.values]
        leaves = np.empty(len(table), LEAF)
        leaves["amount"] = table.max(axis=1)
        firsts = np.broadcast_to(self._first_outputs, self.n_trees)
        leaves["output"] = table.argmax(axis=1) + firsts.repeat(sizes)
        return leaves
