"""Summing a node's gradients, hessians and rows by bin.

Idea. Gradients and hessians become whole multiples of a *unit*, so all sums are exact: none
depends on the order of rows or the number of threads, and a parent's sums less one child's are
the other child's. The hessian shares its integer with the count of rows. So a bin's *cell* is 16
bytes, one vector addition updates it, and four columns of cells fill half of the first cache.

A gradient's unit is 2^-50 of the sum of all their sizes. A hessian's is too, or 2^-62 of the sum
times the rows if that is more. Hessians round up, so rounding never lengthens a Newton step.

Layout. A *strip* is four columns of bytes. Rows are fetched a *tile* at a time, for a *panel* of
strips, and then each strip passes over the tile. Fetching widens a *band* of 16 bytes at once into
the places of their cells. In a finished histogram, a feature's entry t covers its bins above t,
and entry `n_bins` its missing values. Bin 0 is never read, which spares sparse bundles most work.

Cost. Two loads, an addition and a store for each row and column.
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.histogram.state import Layout, Scratch, Work
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.windows import window

CELL = 2  # words: gradient and mass
COLUMN_CELLS = 260  # a cache line more than needed, or equal bins would share a cache set
STRIP_COLUMNS = 4
BAND_COLUMNS = 16
PANEL = 16  # strips
TILE = 4096  # rows
LOOK_AHEAD = 24  # rows
PAIR_LANES = 16  # on every CPU, so that each adds in the same order
# This many units, plus a number of under 2^51 units, is a float whose last bit is one unit.
ANCHOR = 1.5 * 2.0**52


@helper
def measure(pairs: np.ndarray, start: int, stop: int, sizes: np.ndarray) -> None:
    """Overwrite `sizes` (2,) with the sums of some rows' absolute gradients and hessians."""
    totals = simd.splat(0.0, PAIR_LANES)
    for at in range(2 * start, 2 * stop, PAIR_LANES):
        some = simd.load_first(pairs, at, 2 * stop - at, PAIR_LANES)
        totals += simd.convert(abs(some), np.float64)
    is_hessian = (simd.convert(simd.arange(pairs, PAIR_LANES), np.int64) & 1) == 1
    sizes[0] = simd.total(simd.where(is_hessian, 0.0, totals))
    sizes[1] = simd.total(simd.where(is_hessian, totals, 0.0))


@helper
def choose_units(sizes: np.ndarray, rules: Record) -> bool:
    """Set the units from `sizes` (blocks, 2). Return False if those are not finite."""
    gradients = hessians = 0.0
    for block in range(len(sizes)):
        gradients, hessians = gradients + sizes[block, 0], hessians + sizes[block, 1]
    hessian_bits = min(50, 62 - int(rules.row_bits))
    rules.gradient_unit = math.ldexp(1.0, math.frexp(gradients)[1] - 50)
    rules.hessian_unit = math.ldexp(1.0, math.frexp(hessians)[1] - hessian_bits)
    return gradients + hessians < np.inf


@helper
def as_floats(counts: Vector, unit: float) -> Vector:
    """Multiply integers by their unit. Only AVX-512 has an instruction that converts them."""
    anchor = simd.splat(ANCHOR * unit)
    return simd.from_bits(counts + simd.to_bits(anchor)) - anchor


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
            _fetch(layout, pairs, window(order, start, count + LOOK_AHEAD), strips, scratch, n_held)
            n_held, n_done = n_held + count, n_done + count
            if start + count == end:
                block, n_done = block + 1, 0
        _round_terms(scratch, n_held, work.rules[0])
        for strip in range(first, stop):
            if work.is_needed[strip]:
                band, column = divmod(STRIP_COLUMNS * (strip - first), BAND_COLUMNS)
                places = window(scratch.places[band], column, BAND_COLUMNS * n_held)
                _add_strip(places, scratch.terms, cells[strip % PANEL])


@helper
def _fetch(
    layout: Layout,
    pairs: np.ndarray,
    rows: np.ndarray,
    strips: tuple[int, int],
    scratch: Scratch,
    n_held: int,
) -> None:
    """Append rows to the tile. The last LOOK_AHEAD are only asked for."""
    n_rows, width = len(rows) - LOOK_AHEAD, STRIP_COLUMNS * (len(layout.strips) - 1)
    for i in range(n_rows):
        simd.prefetch(pairs, 2 * int(rows[i + LOOK_AHEAD]))
        simd.store(scratch.pairs, 2 * (n_held + i), simd.load(pairs, 2 * int(rows[i]), 2))
    for band in range((STRIP_COLUMNS * (strips[1] - strips[0]) - 1) // BAND_COLUMNS + 1):
        column = STRIP_COLUMNS * strips[0] + BAND_COLUMNS * band
        codes = window(layout.packed, column, len(layout.packed) - column)
        places = window(scratch.places[band], BAND_COLUMNS * n_held, BAND_COLUMNS * n_rows)
        for i in range(n_rows):
            simd.prefetch(codes, width * int(rows[i + LOOK_AHEAD]))
            own = simd.load(codes, width * int(rows[i]), BAND_COLUMNS)
            simd.store(places, BAND_COLUMNS * i, simd.convert(own, np.uint16) * CELL)


@helper
def _round_terms(scratch: Scratch, n_rows: int, rules: Record) -> None:
    """Turn the tile's pairs into what each row adds to a cell."""
    terms, row_bits = scratch.terms, rules.row_bits
    is_hessian = (simd.arange(terms) & 1) == 1
    anchor = simd.where(is_hessian, rules.hessian_unit, simd.splat(rules.gradient_unit)) * ANCHOR
    for at in range(0, CELL * n_rows, simd.lanes(terms)):
        exact = simd.convert(simd.load(scratch.pairs, at, simd.lanes(terms)), np.float64)
        rounded = exact + anchor
        counts = simd.to_bits(rounded) - simd.to_bits(anchor)
        masses = (simd.where(rounded - anchor < exact, counts + 1, counts) << row_bits) + 1
        simd.store(terms, at, simd.where(is_hessian, masses, counts))


@helper
def _add_strip(places: np.ndarray, terms: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(places) // BAND_COLUMNS):
        term = simd.load(terms, CELL * i, CELL)
        for column in range(STRIP_COLUMNS):
            at = CELL * COLUMN_CELLS * column + int(places[np.uint64(BAND_COLUMNS * i + column)])
            simd.store(cells, at, simd.load(cells, at, CELL) + term)


@helper
def unbundle(links: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    """Add the cells of bundles' codes to the entries of their members' bins."""
    for link in range(len(links)):
        code, entry = CELL * int(links[link, 0]), CELL * int(links[link, 1])
        simd.store(sums, entry, simd.load(sums, entry, CELL) + simd.load(cells, code, CELL))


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
