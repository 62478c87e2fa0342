"""Gradients and hessians as integers.

Idea. Both become whole multiples of a *unit*, so all sums are exact: none depends on the order of
rows or the number of threads. A gradient's unit is 2^-50 of the sum of all their sizes. A hessian's
is too, or 2^-62 of the sum times the rows if that is more. Hessians round up, so rounding never
lengthens a Newton step.

Layout. A *cell* is two int64: a sum of gradients, and a *mass*, which holds a sum of hessians in
its high bits and a count of rows in its low ones.
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.simd import Vector

CELL = 2  # words: gradient and mass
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
def round_terms(pairs: np.ndarray, n_rows: int, rules: Record, terms: np.ndarray) -> None:
    """Overwrite `terms` with what each row of `pairs` adds to a cell, in whole vectors."""
    row_bits = rules.row_bits
    is_hessian = (simd.arange(terms) & 1) == 1
    anchor = simd.where(is_hessian, rules.hessian_unit, simd.splat(rules.gradient_unit)) * ANCHOR
    for at in range(0, CELL * n_rows, simd.lanes(terms)):
        exact = simd.convert(simd.load(pairs, at, simd.lanes(terms)), np.float64)
        rounded = exact + anchor
        counts = simd.to_bits(rounded) - simd.to_bits(anchor)
        masses = (simd.where(rounded - anchor < exact, counts + 1, counts) << row_bits) + 1
        simd.store(terms, at, simd.where(is_hessian, masses, counts))


@helper
def rows_in(mass: int, rules: Record) -> int:
    """Return the count of rows in a mass."""
    return mass & ((1 << rules.row_bits) - 1)


@helper
def hessian_in(mass: int, rules: Record) -> float:
    """Return the sum of hessians in a mass."""
    return (mass >> rules.row_bits) * rules.hessian_unit
