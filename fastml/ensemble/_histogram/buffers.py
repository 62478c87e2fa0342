"""The memory in which a tree grows."""

import numpy as np

from fastml._kernels.histogram import state
from fastml._kernels.histogram.categories import Ranking
from fastml._kernels.histogram.histogram import (
    BAND,
    COLUMN_CELLS,
    LOOK_AHEAD,
    PANEL,
    STRIP_COLUMNS,
    TILE,
)
from fastml._kernels.histogram.integers import CELL
from fastml._kernels.histogram.state import SUBSET_BYTES, Layout, Scratch, Work
from fastml._kernels.primitives.machine import aligned_zeros

ROWS_PER_BLOCK, MOST_BLOCKS = 8192, 64
SPARE = 16  # elements that a vector may read or write beyond the last


def bytes_needed(layout: Layout, rules: np.ndarray) -> int:
    """Return the memory that one grower may come to use."""
    n_nodes, n_blocks, n_slots, n_words = _dimensions(layout, rules)
    node_bytes = state.NODE.itemsize + state.BUD.itemsize + 8 * n_blocks
    return 12 * _rows_held(layout) + n_nodes * node_bytes + 8 * n_slots * n_words


def _rows_held(layout: Layout) -> int:
    """A layout has no bins if its rows lie on other machines."""
    return layout.n_rows if layout.bins.size else 0


def _dimensions(layout: Layout, rules: np.ndarray) -> tuple[int, int, int, int]:
    """Return the most nodes, the blocks, the slots, and the words of one slot."""
    n_rows, n_leaves = layout.n_rows, int(rules["max_leaves"][0])
    # Each node has a span in each block, so huge trees get few blocks.
    n_blocks = min(
        -(-_rows_held(layout) // ROWS_PER_BLOCK) or 1, MOST_BLOCKS, max(n_rows // (2 * n_leaves), 2)
    )
    n_slots = min(n_leaves, n_rows // (2 * int(rules["min_rows"][0])) + 1)
    if not rules["best_first"][0]:
        n_slots = min(n_slots, n_rows.bit_length() + 1)
    return 2 * n_leaves - 1, n_blocks, n_slots, CELL * int(layout.strips["first_sum"][-1]) + SPARE


def new_work(layout: Layout, rules: np.ndarray, n_threads: int) -> Work:
    """Return the buffers that a team shares."""
    n_nodes, n_blocks, n_slots, n_words = _dimensions(layout, rules)
    n_rows, n_strips = _rows_held(layout), len(layout.strips) - 1
    order = np.zeros((3, n_rows + SPARE), np.uint32)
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


def new_scratch(layout: Layout) -> Scratch:
    """Return the buffers of one thread."""
    n_bands = -(-min(PANEL, len(layout.strips) - 1) // BAND)
    tile = min(layout.n_rows, TILE) + SPARE
    return Scratch(
        rows=aligned_zeros((tile + LOOK_AHEAD,), np.uint32),
        pairs=aligned_zeros((2 * tile,), np.float32),
        terms=aligned_zeros((CELL * tile,), np.int64),
        codes=aligned_zeros((n_bands, BAND * tile), np.uint32),
        scores=aligned_zeros((256 + SPARE,), np.float64),
    )


def new_ranking() -> Ranking:
    """Return one thread's buffers for categories."""
    return Ranking(
        scores=aligned_zeros((256 + SPARE,), np.float64),
        steps=aligned_zeros((256 + SPARE,), np.float64),
        categories=np.zeros((2, 256), np.int64),
        sides=aligned_zeros((CELL * (256 + SPARE),), np.int64),
    )
