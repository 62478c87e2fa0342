"""Finding the best cut of one feature from its histogram.

Idea. A leaf whose gradients sum to G and hessians to H takes Newton's step -G / (H + l2), which
lowers the loss by G^2 / (H + l2) (Chen and Guestrin, XGBoost, 2016). A cut's *score* is the sum of
that over both sides. Missing values are tried on each side.

Ties go to the first feature, then to missing values on the right, then to the lowest bin.

Cost. One vector division for a register's worth of bins; two under monotonic constraints.
"""

from typing import TypeAlias

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.histogram.integers import CELL, as_floats, hessian_in, rows_in
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.simd import Vector

MIN_HESSIAN = 1e-3  # of a leaf; scikit-learn's constant

Cell: TypeAlias = Vector  # a gradient and a mass


@helper
def newton_step(gradient: int, mass: int, bud: Record, rules: Record) -> float:
    """Return the value of a child of `bud`."""
    step = -gradient * rules.gradient_unit / (hessian_in(mass, rules) + rules.damping)
    return min(max(step, bud.lowest), bud.highest)


@helper
def is_better(score: float, j: Integer, best: Record) -> bool:
    """Compare cuts so that the order in which features are searched does not matter."""
    return score > best.score or (score == best.score and j < best.feature)


@helper
def cut_numbers(
    j: Integer,
    feature: Record,
    entries: np.ndarray,
    bud: Record,
    rules: Record,
    scores: np.ndarray,
    best: Record,
) -> None:
    """Overwrite `best` if numeric feature j has a better cut. `entries` begins with its own."""
    missing = cell_at(entries, feature.n_bins)
    if rows_in(entries[1] + missing[1], rules) < rules.min_rows:  # nearly all are in bin 0
        return
    for missing_left in range(2 if missing[1] else 1):
        extra = missing * (1 - missing_left)
        n_cuts = feature.n_bins - int(extra[1] == 0)  # the last parts missing values from others
        score = score_cuts(entries, n_cuts, extra, bud, rules, feature.direction, scores)
        if is_better(score, j, best):
            best.bin, best.missing_left = place_of(score, scores), missing_left == 1
            note_cut(best, score, j, cell_at(entries, best.bin) + extra)


@helper
def score_cuts(
    entries: np.ndarray,
    n_cuts: int,
    extra: Cell,
    bud: Record,
    rules: Record,
    direction: Integer,
    scores: np.ndarray,
) -> float:
    """Overwrite `scores`, and return the highest. Right sides are `entries` plus `extra`."""
    # Copies, as the compiler cannot know that writing a score leaves the records alone.
    gradient_unit, hessian_unit, row_bits = rules.gradient_unit, rules.hessian_unit, rules.row_bits
    damping, is_monotonic = rules.damping, rules.is_monotonic
    least_rows, most_rows = rules.min_rows, rows_in(bud.mass, rules) - rules.min_rows
    gradient, hessian = bud.gradient * gradient_unit, hessian_in(bud.mass, rules)
    lane, top = simd.arange(entries), simd.splat(-np.inf)
    for t in range(0, n_cuts, simd.lanes(entries)):
        cells = simd.load(entries, CELL * t, simd.lanes(entries, CELL))
        mass = simd.lookup(cells, CELL * lane + 1) + extra[1]
        right_gradient = as_floats(simd.lookup(cells, CELL * lane) + extra[0], gradient_unit)
        right_hessian = as_floats(mass >> row_bits, hessian_unit)
        left_gradient, left_hessian = gradient - right_gradient, hessian - right_hessian
        rows = mass & ((1 << row_bits) - 1)
        valid = (rows >= least_rows) & (rows <= most_rows) & (lane < n_cuts - t)
        valid &= simd.minimum(right_hessian, left_hessian) >= MIN_HESSIAN
        left_hessian, right_hessian = left_hessian + damping, right_hessian + damping
        if is_monotonic:
            left = _clip(-left_gradient / left_hessian, bud)
            right = _clip(-right_gradient / right_hessian, bud)
            valid &= (right - left) * direction >= 0.0
            score = -(left_gradient * left + right_gradient * right)
        else:
            score = left_gradient * left_gradient * right_hessian
            score += right_gradient * right_gradient * left_hessian
            score /= left_hessian * right_hessian
        score = simd.where(valid, score, -np.inf)
        simd.store(scores, t, score)
        top = simd.maximum(score, top)
    return simd.largest(top)


@helper
def _clip(values: Vector, bud: Record) -> Vector:
    return simd.minimum(simd.maximum(values, bud.lowest), bud.highest)


@helper
def place_of(score: float, scores: np.ndarray) -> int:
    """Return the first cut that has this score."""
    for t in range(0, len(scores), simd.lanes(scores)):
        found = simd.bits(simd.load(scores, t) == score)
        if found:
            break
    return t + simd.lowest_one(found)


@helper
def note_cut(best: Record, score: float, j: Integer, right: Cell) -> None:
    """Make a cut of feature j the best, with these sums on its right."""
    best.score, best.feature, best.right_gradient, best.right_mass = score, j, right[0], right[1]


@helper
def cell_at(entries: np.ndarray, entry: int) -> Cell:
    """Return one entry of a histogram."""
    return simd.load(entries, CELL * entry, CELL)
