"""Many trees packed for prediction, and the steering of rows through them.

X is an array of real numbers in any layout, or a sound CSR matrix without NaN. It is read a tile
at a time, so the memory that a batch takes does not grow with the number of trees. Infinity in an
array is refused as its tile is read, so a caller need not look for it first.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from fastml._kernels.forest.keys import fill_dense, fill_sparse, with_missing_as_least
from fastml._kernels.forest.layout import FIRST_OUTPUT, STRIDE
from fastml._kernels.forest.leaves import add_leaves, keep_undecided, list_leaves
from fastml._kernels.forest.serving import average_row
from fastml._kernels.forest.walk import new_flight
from fastml._support.config import thread_count
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.ensemble._packing import pack, point_at
from fastml.tree._nodes import Nodes

# Work is counted in steps of a walk, which take from half a nanosecond to, in a huge tree, five.
LEAST_STEPS_PER_TASK, MOST_STEPS_PER_TASK = 200_000, 20_000_000
STEPS_TO_START_AND_ARRIVE = 5
WORDS_PER_TILE = 1 << 17  # half a megabyte, to stay in the second cache
MOST_ROWS_PER_TILE = 4096
ALL_ROWS = np.arange(MOST_ROWS_PER_TILE, dtype=np.uint32)
LEAST_ROWS_TO_CALL_EARLY = 64
TREES_BETWEEN_COUNTS = 6


class PackedTrees:
    """Trees, and what each leaf adds to a row of sums.

    `values[t]` is (nodes of tree t, width), and only its leaves are read. Tree t adds them to the
    sums from column `first_outputs[t]` on. They are not copied, and must not change.
    """

    def __init__(
        self,
        trees: Sequence[Nodes],
        values: Sequence[np.ndarray],
        n_features: int,
        first_outputs: Any = 0,
    ) -> None:
        self._tables = [np.require(table, np.float64, ["C", "ALIGNED"]) for table in values]
        self._forest, self._column_of, self._holds_shares = pack(trees, self._tables, n_features)
        self._features = np.flatnonzero(self._column_of).astype(np.uint32)
        self._forest.trees[:, FIRST_OUTPUT] = first_outputs
        self.n_trees, self.n_features = len(trees), n_features
        self.n_outputs = int(np.max(first_outputs)) + values[0].shape[1]
        self._ones = np.ones(len(trees))
        self._for_one_row = *self._forest, self._features, self._ones, ALL_ROWS[:1]
        self._steps_per_tree = int(self._forest.trees[:, STRIDE].mean()) + STEPS_TO_START_AND_ARRIVE

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy must point at its own tables."""
        vars(self).update(state)
        point_at(self._forest, self._tables)

    def add_values(self, X: Any, sums: np.ndarray, weights: Any = None, first: int = 0) -> None:
        """Add the leaf values of tree `first + t`, times `weights[t]`, to `sums`, tree by tree.

        `sums` is C-ordered float64, (rows, outputs). Without weights, all trees from `first` count.
        """
        weights = self._ones[first:] if weights is None else np.ascontiguousarray(weights, float)
        self._check_range(first, first + len(weights))
        if sums.ndim != 2 or len(sums) != X.shape[0] or sums.shape[1] < self.n_outputs:
            raise ValueError(f"The trees have {self.n_outputs} outputs, but sums is {sums.shape}.")

        def add_tile(start: int, stop: int) -> None:
            keys = self._read_tile(X, start, stop)
            rows, part = ALL_ROWS[: stop - start], sums[start:stop]
            add_leaves(self._forest, first, weights, keys, rows, new_flight(), part)

        self._run_tiles(add_tile, X, len(weights))

    def add_values_where(
        self, X: Any, sums: np.ndarray, masks: Sequence[np.ndarray], first: int
    ) -> None:
        """Like `add_values`, but tree `first + t` adds only to the rows that `masks[t]` flags."""
        self._check_range(first, first + len(masks))

        def add_tile(start: int, stop: int) -> None:
            keys = self._read_tile(X, start, stop)
            flight, part = new_flight(), sums[start:stop]
            for t, mask in enumerate(masks, first):
                rows = ALL_ROWS[: stop - start].compress(mask[start:stop])
                add_leaves(self._forest, t, self._ones[:1], keys, rows, flight, part)

        self._run_tiles(add_tile, X, len(masks))

    def mean_values(self, X: Any) -> np.ndarray:
        """Return (rows, outputs): the leaf values, averaged over the trees."""
        sums = np.zeros((X.shape[0], self.n_outputs))
        if X.shape == (1, self.n_features) and type(X) is np.ndarray:
            row, keys = X.astype(np.float32), np.empty((1, self._forest.n_keys), np.uint32)
            if average_row(self._for_one_row, row, keys, new_flight(), sums):
                return sums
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
            keys = self._read_tile(X, start, stop)
            rows, part = ALL_ROWS[: stop - start], numbers[start:stop]
            list_leaves(self._forest, first, keys, rows, new_flight(), part)

        self._run_tiles(list_tile, X, stop - first)
        return numbers

    def elect(self, X: Any) -> np.ndarray:
        """Return the output with the greatest mean for each row; the first, if they tie.

        A tree adds from 0 to 1 to a class, so a row that leads by more than the number of trees
        still to come is decided, and skips them.
        """
        if X.shape[0] < LEAST_ROWS_TO_CALL_EARLY:
            return self.mean_values(X).argmax(1)
        winners, n_trees = np.empty(X.shape[0], np.intp), self.n_trees

        def elect_tile(start: int, stop: int) -> None:
            keys = self._read_tile(X, start, stop)
            sums, flight = np.zeros((stop - start, self.n_outputs)), new_flight()
            rows, n_done, n_next = ALL_ROWS[: stop - start].copy(), 0, n_trees // 2 + 2
            while n_done < n_trees:
                is_worth_counting = self._holds_shares and len(rows) >= LEAST_ROWS_TO_CALL_EARLY
                weights = self._ones[n_done : n_done + n_next if is_worth_counting else None]
                add_leaves(self._forest, n_done, weights, keys, rows, flight, sums)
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
        n_keys = self._forest.n_keys
        steps_per_row = n_trees * self._steps_per_tree + n_keys
        wanted = max(-(-n_rows // (2 * thread_count())), LEAST_STEPS_PER_TASK // steps_per_row)
        n_read = max(n_keys, X.size // n_rows // 8)  # a tile is first copied whole, as float32
        n_words = n_read + 2 * self._forest.width  # with the sums that each tree passes over
        limits = MOST_ROWS_PER_TILE, WORDS_PER_TILE // n_words, MOST_STEPS_PER_TASK // steps_per_row
        run_blocks(task, n_rows, max(1, min(wanted, *limits)))
        return None

    def _read_tile(self, X: Any, start: int, stop: int) -> np.ndarray:
        """Return the keys of some rows."""
        keys = np.empty((stop - start, self._forest.n_keys), np.uint32)
        if isinstance(X, np.ndarray):
            rows = X[start:stop].astype(np.float32, order="C")
            if fill_dense(rows.view(np.int32), self._features, keys):
                return keys
            if np.isinf(rows).any():
                assert_all_finite(rows, allow_nan=True, input_name="X")
            return with_missing_as_least(keys)
        indptr = X.indptr[start : stop + 1].astype(np.int64)
        stored = slice(indptr[0], indptr[-1])
        values, indices = X.data[stored].astype(np.float32), X.indices[stored].astype(np.uint32)
        fill_sparse((values.view(np.int32), indices, indptr), self._column_of, keys)
        return keys
