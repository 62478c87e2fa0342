"""The buffers for growing one tree at a time, and the threads that do it."""

import time
from collections.abc import Callable

import numpy as np

from fastml._kernels.histogram import state
from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.histogram import (
    BAND_COLUMNS,
    CELL,
    COLUMN_CELLS,
    LOOK_AHEAD,
    PANEL,
    STRIP_COLUMNS,
    TILE,
)
from fastml._kernels.histogram.partition import add_leaves, list_rows
from fastml._kernels.histogram.state import SUBSET_BYTES, Layout, Scratch, Work
from fastml._kernels.histogram.team import IS_OVER, UNCLAIMED, UNFINISHED, grow
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks, run_tasks
from fastml.ensemble._histogram.constraints import keep_monotonic
from fastml.ensemble._histogram.trees import NO_TREES, Trees, join

ROWS_PER_BLOCK, MOST_BLOCKS = 8192, 64
ROWS_PER_UPDATE = 2**17
NAP_SECONDS = 1e-4
SPARE = 16  # elements that a vector may read or write beyond the last

# Returns the best step for each group of rows: see `Loss.best_constants`.
StepSearch = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Grower:
    def __init__(self, layout: Layout, rules: np.ndarray, limits: Limits, n_threads: int) -> None:
        self._layout, self._work = layout, _new_work(layout, rules, n_threads)
        self._limits = limits._replace(
            on_path=limits.on_path.copy(), random_state=limits.random_state.copy()
        )
        self._scratches = [_new_scratch(layout) for _ in range(n_threads)]
        self._board = aligned_zeros((8,), np.int64)  # a cache line of its own
        self._progress = self._work.progress[0]

    def grow(
        self, pairs: np.ndarray, seed: int, raw: np.ndarray, search: StepSearch | None
    ) -> Trees:
        """Fit a tree to `pairs` (rows, 2), and add its values to `raw` (rows,)."""
        work, n_blocks = self._work, len(self._work.sizes)
        self._limits.random_state[0] = seed
        self._run_team(pairs.reshape(-1))
        nodes = work.nodes[: self._progress["n_nodes"]]
        if len(nodes) == 0:
            raise ValueError(
                "The gradients of the loss overflow float32, as the fit diverges. Lower "
                "learning_rate or raise l2_regularization."
            )
        if search:
            self._search_steps(nodes, search)
        arguments = nodes, work.buds, work.order, work.spans
        block = n_blocks * ROWS_PER_UPDATE // len(raw) + 1
        run_blocks(lambda first, stop: add_leaves(*arguments, first, stop, raw), n_blocks, block)
        starts = np.array([0, len(nodes)])
        if len(work.subsets):
            return join([Trees(nodes, starts, work.subsets[: len(nodes)][nodes["subset"] >= 0])])
        return Trees(nodes.view(np.uint8).copy().view(state.NODE), starts, NO_TREES.subsets)

    def _run_team(self, pairs: np.ndarray) -> None:
        shared, board = (self._layout, self._limits, self._work), self._board
        self._progress["stage"], self._progress["cost"] = state.MEASURE, 0
        board[UNCLAIMED] = board[UNFINISHED] = len(self._work.sizes)
        board[IS_OVER] = False

        def join_in(thread: int) -> None:
            try:
                while not grow(*shared, self._scratches[thread], pairs, board, thread):
                    # On a crowded machine, spinning on would keep the core from whoever works.
                    while board[UNCLAIMED] <= 0 and not board[IS_OVER]:
                        time.sleep(NAP_SECONDS)
            finally:
                board[IS_OVER] = True  # after Ctrl-C, the rest of the team stops too

        run_tasks(join_in, range(len(self._scratches)))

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


def bytes_needed(layout: Layout, rules: np.ndarray) -> int:
    """Return the memory that one grower may come to use."""
    n_nodes, n_blocks, n_slots, n_words = _dimensions(layout, rules)
    node_bytes = state.NODE.itemsize + state.BUD.itemsize + 8 * n_blocks
    return 12 * layout.n_rows + n_nodes * node_bytes + 8 * n_slots * n_words


def _dimensions(layout: Layout, rules: np.ndarray) -> tuple[int, int, int, int]:
    """Return the most nodes, the blocks, the slots, and the words of one slot."""
    n_rows, n_leaves = layout.n_rows, int(rules["max_leaves"][0])
    # Each node has a span in each block, so huge trees get few blocks.
    n_blocks = min(-(-n_rows // ROWS_PER_BLOCK), MOST_BLOCKS, max(n_rows // (2 * n_leaves), 2))
    n_slots = min(n_leaves, n_rows // (2 * int(rules["min_rows"][0])) + 1)
    if not rules["best_first"][0]:
        n_slots = min(n_slots, n_rows.bit_length() + 1)
    return 2 * n_leaves - 1, n_blocks, n_slots, CELL * int(layout.strips["first_sum"][-1]) + SPARE


def _new_work(layout: Layout, rules: np.ndarray, n_threads: int) -> Work:
    n_nodes, n_blocks, n_slots, n_words = _dimensions(layout, rules)
    n_rows, n_strips = layout.n_rows, len(layout.strips) - 1
    order = np.zeros((3, n_rows + LOOK_AHEAD), np.uint32)
    order[-1, :n_rows] = np.arange(n_rows, dtype=np.uint32)
    spans = np.zeros((n_nodes, n_blocks, 2), np.int32)
    bounds = np.arange(n_blocks + 1) * n_rows // n_blocks
    spans[0, :, 0], spans[0, :, 1] = bounds[:-1], bounds[1:]
    n_subsets = n_nodes if layout.features["is_categorical"].any() else 0
    strip_words = STRIP_COLUMNS * COLUMN_CELLS * CELL
    return Work(
        rules=rules.copy(),
        progress=aligned_zeros((1,), state.PROGRESS),
        sizes=np.zeros((n_blocks, 2)),
        nodes=np.zeros(n_nodes, state.NODE),
        buds=np.zeros(n_nodes, state.BUD),
        subsets=np.zeros((n_subsets, SUBSET_BYTES), np.uint8),
        open_nodes=np.zeros(n_slots, np.int64),
        free_slots=np.zeros(n_slots, np.int64),
        order=order,
        spans=spans,
        goes_left=np.zeros(256, np.uint8),
        sums=aligned_zeros((n_slots, n_words), np.int64),
        allowed=np.ones((2, len(layout.features)), np.bool_),
        is_needed=np.ones(n_strips, np.bool_),
        cells=aligned_zeros((n_threads, min(PANEL, n_strips), strip_words), np.int64),
        has_summed=np.zeros(n_threads, np.bool_),
        cuts=np.zeros((n_threads, 2), state.CUT),
        cut_subsets=np.zeros((n_threads, 2, SUBSET_BYTES), np.uint8),
    )


def _new_scratch(layout: Layout) -> Scratch:
    n_bands = -(-min(PANEL, len(layout.strips) - 1) * STRIP_COLUMNS // BAND_COLUMNS)
    tile = min(layout.n_rows, TILE) + SPARE
    return Scratch(
        pairs=aligned_zeros((2 * tile,), np.float32),
        terms=aligned_zeros((CELL * tile,), np.int64),
        places=aligned_zeros((n_bands, BAND_COLUMNS * tile), np.uint16),
        scores=aligned_zeros((256 + SPARE,), np.float64),
        steps=aligned_zeros((256 + SPARE,), np.float64),
        categories=np.zeros((2, 256), np.int64),
        sides=aligned_zeros((CELL * (256 + SPARE),), np.int64),
    )
