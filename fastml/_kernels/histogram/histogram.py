"""Summing a node's gradients, hessians and rows by bin.

Idea. Sums are exact integers (`integers`), so a parent's less one child's are the other child's.
A bin's *cell* is 16 bytes, one vector addition updates it, and four columns of cells fill half of
the first cache.

Layout. A *strip* is four columns of bytes, which a row holds in one uint32. Rows are fetched a
*tile* at a time, for a *panel* of strips, in *bands* of four. Then each strip passes over the tile.
In a finished histogram, a feature's entry t covers its bins above t, and entry `n_bins` its
missing values. Bin 0 is never read, which spares sparse bundles most work.

Cost. A load, an addition and a store for each row and column.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.histogram.integers import CELL, round_terms
from fastml._kernels.histogram.state import Layout, Scratch, Work
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.windows import window

COLUMN_CELLS = 260  # a cache line more than needed, or equal bins would share a cache set
STRIP_COLUMNS = 4
BAND = 4  # strips
PANEL = 16  # strips
TILE = 4096  # rows
LOOK_AHEAD = 32  # rows


@helper
def accumulate(
    layout: Layout,
    work: Work,
    scratch: Scratch,
    pairs: np.ndarray,
    spans: np.ndarray,
    strips: tuple[int, int],
    cells: np.ndarray,
) -> None:
    """Add the small child's rows in `spans` (blocks, 2) to `cells[strip % PANEL]`, for the needed
    ones of a range of `strips`. `pairs` has two float32 for each row.
    """
    order, (first, stop) = work.order[work.buds[work.progress[0].small].side], strips
    block, n_done = 0, 0
    while block < len(spans):
        n_held = 0
        while block < len(spans) and n_held < TILE:
            start, end = spans[block, 0] + n_done, spans[block, 1]
            count = min(end - start, TILE - n_held)
            for i in range(0, count, simd.lanes(order)):
                simd.store(scratch.rows, n_held + i, simd.load(order, start + i))
            n_held, n_done = n_held + count, n_done + count
            if start + count == end:
                block, n_done = block + 1, 0
        _fetch(layout, pairs, n_held, strips, scratch)
        round_terms(scratch.pairs, n_held, work.rules[0], scratch.terms)
        for strip in range(first, stop):
            if work.is_needed[strip]:
                band, place = divmod(strip - first, BAND)
                codes = window(scratch.codes[band], place, BAND * n_held)
                _add_strip(codes, scratch.terms, cells[strip % PANEL])


@helper
def _fetch(
    layout: Layout, pairs: np.ndarray, n_rows: int, strips: tuple[int, int], scratch: Scratch
) -> None:
    """Copy the pairs and a range of strips into the tile, for the first of `scratch.rows`."""
    width, n_strips = len(layout.strips) - 1, strips[1] - strips[0]
    codes = window(layout.packed, strips[0], len(layout.packed) - strips[0])
    for i in range(n_rows):
        row, later = int(scratch.rows[i]), int(scratch.rows[np.uint64(i + LOOK_AHEAD)])
        simd.prefetch(pairs, 2 * later)
        simd.prefetch(codes, width * later)
        simd.prefetch(codes, width * later + n_strips - 1)
        simd.store(scratch.pairs, 2 * i, simd.load(pairs, 2 * row, 2))
        for band in range((n_strips - 1) // BAND + 1):
            own = simd.load(codes, width * row + BAND * band, BAND)
            simd.store(scratch.codes, (band, BAND * i), own)


@helper
def _add_strip(codes: np.ndarray, terms: np.ndarray, cells: np.ndarray) -> None:
    """Add each row's term to one cell of each column. Shifts are cheaper than four more loads."""
    for i in range(len(codes) // BAND):
        term, four = simd.load(terms, CELL * i, CELL), int(codes[np.uint64(BAND * i)])
        _add_to_cell(cells, four & 255, term)
        _add_to_cell(cells, COLUMN_CELLS + (four >> 8 & 255), term)
        _add_to_cell(cells, 2 * COLUMN_CELLS + (four >> 16 & 255), term)
        _add_to_cell(cells, 3 * COLUMN_CELLS + (four >> 24), term)


@helper
def _add_to_cell(cells: np.ndarray, cell: int, term: Vector) -> None:
    simd.store(cells, CELL * cell, simd.load(cells, CELL * cell, CELL) + term)


@helper
def unbundle(links: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    """Add the cells of bundles' codes to the entries of their members' bins."""
    for link in range(len(links)):
        _add_to_cell(sums, int(links[link, 1]), simd.load(cells, CELL * int(links[link, 0]), CELL))


@helper
def cumulate(cells: np.ndarray, n_bins: int, entries: np.ndarray) -> None:
    """Overwrite each of `entries` with the sum of the `cells` above it. They may be one array."""
    above = simd.zeros(cells, CELL)
    for done in range(n_bins):
        at = CELL * (n_bins - 1 - done)
        own = simd.load(cells, at, CELL)
        simd.store(entries, at, above)
        above += own


@helper
def add_multiple(target: np.ndarray, sign: int, source: np.ndarray) -> None:
    """Add or subtract whole vectors."""
    for at in range(0, len(target), simd.lanes(target)):
        simd.store(target, at, simd.load(target, at) + sign * simd.load(source, at))


@helper
def clear(words: np.ndarray) -> None:
    """Overwrite whole vectors with zeros."""
    for at in range(0, len(words), simd.lanes(words)):
        simd.store(words, at, simd.zeros(words))
