"""Many trees packed for prediction, and the steering of rows through them.

X is a float array of any layout, or a CSR matrix, that has passed validation. It is read a tile
at a time, so the memory that a batch takes does not grow with the number of trees.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastml._kernels.forest import layout
from fastml._kernels.forest.keys import fill_dense, fill_sparse
from fastml._kernels.forest.layout import FIRST_OUTPUT, ROOT, STRIDE, WORDS_PER_PAIR, Forest, Source
from fastml._kernels.forest.leaves import add_leaves, keep_undecided, list_leaves
from fastml._kernels.forest.walk import new_flight
from fastml._support.config import thread_count
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.tree._nodes import Nodes

# Work is counted in steps of a walk, which take from half a nanosecond to, in a huge tree, five.
LEAST_STEPS_PER_TASK, MOST_STEPS_PER_TASK = 200_000, 20_000_000
STEPS_TO_START_AND_ARRIVE = 5
NODES_PER_TASK = 50_000
KEYS_PER_TILE = 1 << 17  # half a megabyte, to stay in the second cache
MOST_ROWS_PER_TILE = 4096
ALL_ROWS = np.arange(MOST_ROWS_PER_TILE, dtype=np.uint32)
LEAST_ROWS_TO_CALL_EARLY = 64
TREES_BETWEEN_COUNTS = 6


class PackedTrees:
    """Trees, and what each leaf adds to a row of sums.

    `values[t]` is (nodes of tree t, width), and only its leaves are read. Tree t adds them to the
    sums from column `first_outputs[t]` on.
    """

    def __init__(
        self,
        trees: Sequence[Nodes],
        values: Sequence[np.ndarray],
        n_features: int,
        first_outputs: Any = 0,
    ) -> None:
        self._forest, self._features, self._column_of = _pack(trees, values, n_features)
        self._forest.trees[:, FIRST_OUTPUT] = first_outputs
        self.n_trees, self.n_features = len(trees), n_features
        self.n_outputs = int(np.max(first_outputs)) + values[0].shape[1]
        self._ones = np.ones(len(trees))
        self._steps_per_tree = int(self._forest.trees[:, STRIDE].mean()) + STEPS_TO_START_AND_ARRIVE
        table = self._forest.values
        self._holds_shares = table.min(initial=0) >= 0 and table.max(initial=0) <= 1

    def add_values(self, X: Any, sums: np.ndarray, weights: Any = None, first: int = 0) -> None:
        """Add the leaf values of tree `first + t`, times `weights[t]`, to `sums`, tree by tree.

        `sums` is C-ordered float64, (rows, outputs). Without weights, all trees from `first` count.
        """
        weights = self._ones[first:] if weights is None else np.ascontiguousarray(weights, float)
        self._check_range(first, first + len(weights))
        if sums.ndim != 2 or len(sums) != X.shape[0] or sums.shape[1] < self.n_outputs:
            raise ValueError(f"The trees have {self.n_outputs} outputs, but sums is {sums.shape}.")

        def add_tile(start: int, stop: int) -> None:
            keys, is_plain = self._read_tile(X, start, stop)
            rows, part = ALL_ROWS[: stop - start], sums[start:stop]
            add_leaves(self._forest, first, weights, keys, rows, is_plain, new_flight(), part)

        self._run_tiles(add_tile, X, len(weights))

    def add_values_where(
        self, X: Any, sums: np.ndarray, masks: Sequence[np.ndarray], first: int
    ) -> None:
        """Like `add_values`, but tree `first + t` adds only to the rows that `masks[t]` flags."""
        self._check_range(first, first + len(masks))

        def add_tile(start: int, stop: int) -> None:
            keys, is_plain = self._read_tile(X, start, stop)
            flight, part = new_flight(), sums[start:stop]
            for t, mask in enumerate(masks, first):
                rows = ALL_ROWS[: stop - start].compress(mask[start:stop])
                add_leaves(self._forest, t, self._ones[:1], keys, rows, is_plain, flight, part)

        self._run_tiles(add_tile, X, len(masks))

    def mean_values(self, X: Any) -> np.ndarray:
        """Return (rows, outputs): the leaf values, averaged over the trees."""
        sums = np.zeros((X.shape[0], self.n_outputs))
        self.add_values(X, sums)
        sums /= self.n_trees
        return sums

    def find_leaves(self, X: Any, first: int = 0, stop: int | None = None) -> np.ndarray:
        """Return (rows, trees): the number of each row's leaf in the trees `first:stop`."""
        stop = self.n_trees if stop is None else stop
        self._check_range(first, stop)
        shape = X.shape[0], stop - first
        require_memory(8 * shape[0] * shape[1], "apply", "Ask for fewer rows at a time.")
        numbers = np.empty(shape, np.intp)

        def list_tile(start: int, stop: int) -> None:
            keys, is_plain = self._read_tile(X, start, stop)
            rows, part = ALL_ROWS[: stop - start], numbers[start:stop]
            list_leaves(self._forest, first, keys, rows, is_plain, new_flight(), part)

        self._run_tiles(list_tile, X, stop - first)
        return numbers

    def elect(self, X: Any) -> np.ndarray:
        """Return the output with the greatest mean for each row; the first, if they tie.

        A tree adds from 0 to 1 to a class, so a row that leads by more than the number of trees
        still to come is decided, and skips them.
        """
        winners, n_trees = np.empty(X.shape[0], np.intp), self.n_trees

        def elect_tile(start: int, stop: int) -> None:
            keys, is_plain = self._read_tile(X, start, stop)
            sums, flight = np.zeros((stop - start, self.n_outputs)), new_flight()
            rows, n_done, n_next = ALL_ROWS[: stop - start].copy(), 0, n_trees // 2 + 2
            while n_done < n_trees:
                is_worth_counting = self._holds_shares and len(rows) >= LEAST_ROWS_TO_CALL_EARLY
                weights = self._ones[n_done : n_done + n_next if is_worth_counting else None]
                add_leaves(self._forest, n_done, weights, keys, rows, is_plain, flight, sums)
                n_done, n_next = n_done + len(weights), max(TREES_BETWEEN_COUNTS, n_trees // 32)
                if n_done < n_trees:
                    rows = rows[: keep_undecided(sums, n_trees - n_done, rows)]
            sums /= n_trees  # which may round two sums to one mean
            sums.argmax(1, winners[start:stop])

        self._run_tiles(elect_tile, X, n_trees)
        return winners

    def _check_range(self, first: int, stop: int) -> None:
        if not 0 <= first <= stop <= self.n_trees:
            raise ValueError(f"There are {self.n_trees} trees, so none from {first} to {stop}.")

    def _run_tiles(self, task: Callable[[int, int], None], X: Any, n_trees: int) -> None:
        n_rows, n_features = X.shape
        if n_features != self.n_features:
            raise ValueError(f"X has {n_features} features, but the trees take {self.n_features}.")
        if n_rows == 1:
            return task(0, 1)
        n_keys = len(self._features) + 1
        steps_per_row = n_trees * self._steps_per_tree + n_keys
        wanted = max(-(-n_rows // (2 * thread_count())), LEAST_STEPS_PER_TASK // steps_per_row)
        n_read = max(n_keys, X.size // n_rows // 8)  # a tile is first copied whole, as float32
        limits = MOST_ROWS_PER_TILE, KEYS_PER_TILE // n_read, MOST_STEPS_PER_TASK // steps_per_row
        run_blocks(task, n_rows, max(1, min(wanted, *limits)))
        return None

    def _read_tile(self, X: Any, start: int, stop: int) -> tuple[np.ndarray, bool]:
        """Return the keys of some rows, and whether plain comparisons route them all."""
        keys = np.empty((stop - start, len(self._features) + 1), np.uint32)
        if isinstance(X, np.ndarray):
            rows = np.ascontiguousarray(X[start:stop], np.float32)
            return keys, not fill_dense(rows.view(np.int32), self._features, keys)
        indptr = X.indptr[start : stop + 1].astype(np.int64)
        stored = slice(indptr[0], indptr[-1])
        values, indices = X.data[stored].astype(np.float32), X.indices[stored].astype(np.uint32)
        return keys, not fill_sparse(
            (values.view(np.int32), indices, indptr), self._column_of, keys
        )


def _pack(
    trees: Sequence[Nodes], values: Sequence[np.ndarray], n_features: int
) -> tuple[Forest, np.ndarray, np.ndarray]:
    """Return the forest, the feature of each key after the first, and the key of each feature."""
    sources = [Source(*(getattr(tree, field) for field in Source._fields)) for tree in trees]
    sizes = [len(tree.feature) for tree in trees]
    width, is_used = values[0].shape[1], np.zeros(n_features, np.bool_)
    if [table.shape for table in values] != [(size, width) for size in sizes]:
        raise ValueError("All trees must predict the same classes or outputs.")
    first_pairs = np.cumsum([1, *(size // 2 + 1 for size in sizes)])
    if (n_pairs := int(first_pairs[-1])) * WORDS_PER_PAIR >= 2**32:
        raise MemoryError(f"{sum(sizes):,} nodes are too many to predict with. Use fewer trees.")

    def for_each_tree(task: Callable[[int], Any]) -> list[Any]:
        block = len(trees) * NODES_PER_TASK // sum(sizes) + 1
        done = run_blocks(lambda start, stop: [*map(task, range(start, stop))], len(trees), block)
        return [result for results in done for result in results]

    def survey(t: int) -> tuple[np.ndarray, np.ndarray]:
        payloads, kept = np.empty(sizes[t], np.uint32), np.empty(sizes[t], np.uint32)
        table = np.ascontiguousarray(values[t], np.float64)
        return payloads, kept[: layout.survey(sources[t], table, is_used, payloads, kept)].copy()

    payloads, kept = zip(*for_each_tree(survey), strict=True)
    first_values = np.cumsum([0, *map(len, kept)]).tolist()
    # Picking features out of a row is slower than taking all, unless it leaves most behind.
    features = np.flatnonzero(is_used | (4 * is_used.sum() > n_features)).astype(np.uint32)
    column_of = np.zeros(n_features, np.uint32)
    column_of[features] = np.arange(1, len(features) + 1)
    forest = Forest(
        words=np.zeros(n_pairs * WORDS_PER_PAIR, np.uint32),
        notes=np.zeros(2 * n_pairs, np.uint32),
        trees=np.zeros((len(trees), 3), np.int64),
        values=np.empty((first_values[-1], width)),
    )
    forest.trees[:, ROOT] = first_pairs[:-1] * WORDS_PER_PAIR

    def write(t: int) -> float:
        start, root = first_values[t], int(forest.trees[t, ROOT])
        forest.values[start : first_values[t + 1]] = values[t].take(kept[t], axis=0)
        scratch = np.zeros((2, sizes[t]), np.uint32)
        return layout.pack_tree(sources[t], payloads[t], start, column_of, root, forest, scratch)

    forest.trees[:, STRIDE] = np.ceil(np.clip(for_each_tree(write), 0, sizes))
    return forest, features, column_of
