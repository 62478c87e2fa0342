"""Setting a team of threads to grow one tree at a time."""

import copy
from collections.abc import Callable

import numpy as np

from fastml._kernels.histogram import state
from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.partition import add_leaves, list_rows
from fastml._kernels.histogram.state import Layout, Work
from fastml._kernels.histogram.team import announce, grow
from fastml._kernels.primitives.board import IS_OVER, new_board
from fastml._support.team import run_team
from fastml._support.threads import run_blocks
from fastml.ensemble._histogram.buffers import new_ranking, new_scratch, new_work
from fastml.ensemble._histogram.constraints import keep_monotonic
from fastml.ensemble._histogram.trees import NO_TREES, Trees, join

ROWS_PER_UPDATE = 2**17

# Returns the best step for each group of rows: see `Loss.best_constants`.
StepSearch = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Grower:
    def __init__(self, layout: Layout, rules: np.ndarray, limits: Limits, n_threads: int) -> None:
        self._layout, self._work = layout, new_work(layout, rules, n_threads)
        self._limits = copy.deepcopy(limits)
        # Two variants of the kernel are enough: with both limits and categories, or with neither.
        is_plain = not (limits.is_binding or layout.features["is_categorical"].any())
        self._shared = layout, None if is_plain else self._limits, self._work
        self._buffers = [
            (new_scratch(layout), None if is_plain else new_ranking()) for _ in range(n_threads)
        ]
        self._board = new_board(n_threads)
        self._progress = self._work.progress[0]

    def grow(
        self, pairs: np.ndarray, seed: int, raw: np.ndarray, search: StepSearch | None
    ) -> Trees:
        """Fit a tree to `pairs` (rows, 2), and add its values to `raw` (rows,)."""
        work, n_blocks = self._work, len(self._work.sizes)
        self._limits.random_state[0] = seed
        self._grow_together(pairs.reshape(-1))
        nodes = grown_nodes(work)
        if search:
            self._search_steps(nodes, search)
        arguments = nodes, work.buds, work.order, work.spans
        block = n_blocks * ROWS_PER_UPDATE // len(raw) + 1
        run_blocks(lambda first, stop: add_leaves(*arguments, first, stop, raw), n_blocks, block)
        return finished_tree(nodes, work)

    def _grow_together(self, pairs: np.ndarray) -> None:
        shared, board = self._shared, self._board
        self._progress["stage"], self._progress["cost"] = state.MEASURE, 0
        self._progress["n_parts"] = len(self._work.sizes)
        announce(board, len(self._work.sizes), len(self._buffers))
        board[IS_OVER] = False

        def work(thread: int) -> None:
            grow(*shared, *self._buffers[thread], pairs, board, thread)

        run_team(work, board, len(self._buffers))

    def _search_steps(self, nodes: np.ndarray, search: StepSearch) -> None:
        """Replace the leaves' Newton steps."""
        work, rules = self._work, self._work.rules[0]
        leaves, rows = np.flatnonzero(nodes["left"] == 0), np.empty(nodes["n_rows"][0], np.uint32)
        list_rows(leaves, work.buds, work.order, work.spans, rows)
        stops = np.cumsum(sizes := nodes["n_rows"][leaves], dtype=np.int64)
        steps = search(rows, np.column_stack([stops - sizes, stops]))
        nodes["value"][leaves] = rules["learning_rate"] * steps
        if rules["is_monotonic"]:
            keep_monotonic(nodes, self._layout.features["direction"])


def grown_nodes(work: Work) -> np.ndarray:
    nodes = work.nodes[: work.progress[0]["n_nodes"]]
    if len(nodes) == 0:
        raise ValueError(
            "The gradients of the loss overflow float32, as the fit diverges. Lower "
            "learning_rate or raise l2_regularization."
        )
    return nodes


def finished_tree(nodes: np.ndarray, work: Work) -> Trees:
    """Copy the tree out of the buffers."""
    starts = np.array([0, len(nodes)])
    if len(work.subsets):
        return join([Trees(nodes, starts, work.subsets[: len(nodes)][nodes["subset"] >= 0])])
    return Trees(nodes.view(np.uint8).copy().view(state.NODE), starts, NO_TREES.subsets)
