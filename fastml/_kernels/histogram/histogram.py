"""Summing a node's gradients, hessians and rows by bin.

Idea. Gradients and hessians become whole multiples of a *unit*, so all sums are exact: none
depends on the order of rows or the number of threads, and a parent's sums less one child's are
the other child's. The hessian shares its integer with the count of rows. So a bin's *cell* is 16
bytes, one vector addition updates it, and four columns of cells fill half of the first cache.

A gradient's unit is 2^-50 of the sum of all their sizes. A hessian's is too, or 2^-62 of the sum
times the rows if that is more. Hessians round up, so rounding never lengthens a Newton step.

Layout. A *strip* is four columns of bytes. Rows are fetched a *tile* at a time, for a *panel* of
strips, and then each strip passes over the tile. In a finished histogram, a feature's entry t
covers its bins above t, and entry `n_bins` its missing values. Bin 0 is never read, which spares
sparse bundles most of their work.

Cost. One load, addition and store for each row and column.
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.histogram.state import Scratch
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.windows import window

CELL = 2  # words: gradient and mass
COLUMN_CELLS = 260  # a cache line more than needed, or equal bins would share a cache set
STRIP_COLUMNS = 4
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
    packed: np.ndarray,
    strips: np.ndarray,
    first: int,
    pairs: np.ndarray,
    rules: Record,
    order: np.ndarray,
    spans: np.ndarray,
    scratch: Scratch,
    cells: np.ndarray,
) -> None:
    """Add the rows in `spans` (blocks, 2) of `order` to `cells[(first + k) % PANEL]`, for each k
    of `strips`. `pairs` has two float32 for each row.
    """
    block, n_done = 0, 0
    while block < len(spans):
        n_held = 0
        while block < len(spans) and n_held < TILE:
            start, stop = spans[block, 0] + n_done, spans[block, 1]
            count = min(stop - start, TILE - n_held)
            _fetch(packed, strips, pairs, window(order, start, count + LOOK_AHEAD), scratch, n_held)
            n_held, n_done = n_held + count, n_done + count
            if start + count == stop:
                block, n_done = block + 1, 0
        _round_terms(scratch, n_held, rules)
        for k in range(len(strips)):
            words = window(scratch.codes[k], 0, n_held)
            _add_strip(words, scratch.terms, cells[(first + k) % PANEL])


@helper
def _fetch(
    packed: np.ndarray,
    strips: np.ndarray,
    pairs: np.ndarray,
    rows: np.ndarray,
    scratch: Scratch,
    n_held: int,
) -> None:
    """Append rows to the tile. The last LOOK_AHEAD are only asked for."""
    for i in range(len(rows) - LOOK_AHEAD):
        row, soon, place = rows[i], rows[i + LOOK_AHEAD], np.uint64(n_held + i)
        simd.prefetch(packed, (soon, strips[0]))
        simd.prefetch(packed, (soon, strips[len(strips) - 1]))
        simd.prefetch(pairs, 2 * int(soon))
        simd.store(scratch.pairs, 2 * (n_held + i), simd.load(pairs, 2 * int(row), CELL))
        for k in range(len(strips)):
            scratch.codes[k, place] = packed[row, strips[k]]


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
def _add_strip(words: np.ndarray, terms: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(words)):
        term, word = simd.load(terms, CELL * i, CELL), int(words[i])
        for column in range(STRIP_COLUMNS):
            at = CELL * (column * COLUMN_CELLS + (word >> 8 * column & 255))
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
