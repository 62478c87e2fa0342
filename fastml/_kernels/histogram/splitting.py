"""Finding the best cut of one feature from its histogram.

Idea. A leaf whose gradients sum to G and hessians to H takes Newton's step -G / (H + l2), which
lowers the loss by G^2 / (H + l2) (Chen and Guestrin, XGBoost, 2016). A cut's *score* is the sum of
that over both sides. Missing values are tried on each side. Categories are sorted by their steps,
and then cut like numbers (Fisher, On Grouping for Maximum Homogeneity, 1958).

Ties go to the first feature, then to missing values on the right, then to the lowest bin.

Cost. One vector division for a register's worth of bins; two under monotonic constraints.
"""

from typing import TypeAlias

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.histogram.histogram import CELL, as_floats
from fastml._kernels.histogram.state import SUBSET_BYTES, Scratch
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.simd import Vector

# scikit-learn's constants.
MIN_HESSIAN = 1e-3  # of a leaf
CATEGORY_SUPPORT = 10.0  # rarer categories always go right; it also shrinks each one's step

Cell: TypeAlias = Vector  # a gradient and a mass


@helper
def rows_in(mass: int, rules: Record) -> int:
    """Return the count of rows in a mass."""
    return mass & ((1 << rules.row_bits) - 1)


@helper
def hessian_in(mass: int, rules: Record) -> float:
    """Return the sum of hessians in a mass."""
    return (mass >> rules.row_bits) * rules.hessian_unit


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
    missing = _cell(entries, feature.n_bins)
    if rows_in(entries[1] + missing[1], rules) < rules.min_rows:  # nearly all are in bin 0
        return
    for missing_left in range(2 if missing[1] else 1):
        extra = missing * (1 - missing_left)
        n_cuts = feature.n_bins - int(extra[1] == 0)  # the last parts missing values from others
        score = _score_cuts(entries, n_cuts, extra, bud, rules, feature.direction, scores)
        if is_better(score, j, best):
            best.bin, best.missing_left = _place_of(score, scores), missing_left == 1
            _note(best, score, j, _cell(entries, best.bin) + extra)


@subroutine
def cut_categories(
    j: Integer,
    feature: Record,
    entries: np.ndarray,
    bud: Record,
    rules: Record,
    scratch: Scratch,
    best: Record,
    subset: np.ndarray,
) -> None:
    """Like `cut_numbers`, and with `best` overwrite `subset`: up to half, from either end."""
    sides, ranked, nothing = scratch.sides, scratch.categories[1], simd.zeros(entries, CELL)
    sides[0], sides[1] = bud.gradient, bud.mass
    whole = simd.load(sides, 0, CELL)
    n_ranked = _rank_categories(feature, entries, whole, rules, scratch)
    for descending in range(2 if n_ranked > 1 else 0):
        n_cuts, right = (n_ranked + 1) // 2 - descending, whole
        first, stride = (n_ranked - 1) * descending, 1 - 2 * descending
        for t in range(n_cuts):
            right -= _category(feature, entries, whole, ranked[first + stride * t])
            simd.store(sides, CELL * t, right)
        score = _score_cuts(sides, n_cuts, nothing, bud, rules, np.int64(0), scratch.scores)
        if not is_better(score, j, best):
            continue
        last = _place_of(score, scratch.scores)
        _note(best, score, j, _cell(sides, last))
        best.bin, best.missing_left = 0, False
        for byte in range(SUBSET_BYTES):
            subset[byte] = 0
        for t in range(last + 1):
            category = int(ranked[first + stride * t])
            if category == feature.n_bins:
                best.missing_left = True
            else:
                subset[category >> 3] |= 1 << (category & 7)


@helper
def _score_cuts(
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
def _place_of(score: float, scores: np.ndarray) -> int:
    for t in range(0, len(scores), simd.lanes(scores)):
        found = simd.bits(simd.load(scores, t) == score)
        if found:
            break
    return t + simd.lowest_one(found)


@helper
def _note(best: Record, score: float, j: Integer, right: Cell) -> None:
    best.score, best.feature, best.right_gradient, best.right_mass = score, j, right[0], right[1]


@helper
def _cell(entries: np.ndarray, entry: int) -> Cell:
    return simd.load(entries, CELL * entry, CELL)


@helper
def _category(feature: Record, entries: np.ndarray, whole: Cell, category: int) -> Cell:
    """Return the sums of one bin. Bin `n_bins` holds the missing values."""
    missing = _cell(entries, feature.n_bins)
    if category == feature.n_bins:
        return missing
    from_here = _cell(entries, category - 1) if category else whole - missing
    return from_here - _cell(entries, category)


@helper
def _rank_categories(
    feature: Record, entries: np.ndarray, whole: Cell, rules: Record, scratch: Scratch
) -> int:
    """Sort the categories with enough support into `scratch.categories[1]`, and count them."""
    rows_per_hessian = rows_in(whole[1], rules) / hessian_in(whole[1], rules)
    steps, count = scratch.steps, 0
    for category in range(feature.n_bins + 1):
        own = _category(feature, entries, whole, category)
        hessian = hessian_in(own[1], rules)
        steps[count] = own[0] * rules.gradient_unit / (abs(hessian) + CATEGORY_SUPPORT)
        scratch.categories[0, count] = category
        count += int(hessian * rows_per_hessian >= CATEGORY_SUPPORT)
    simd.store(steps, count, simd.splat(np.inf))
    # For 256 values at most, counting the smaller ones is quicker than a sort that branches.
    for i in range(count):
        rank = 0
        for t in range(0, count, simd.lanes(steps)):
            others, is_later = simd.load(steps, t), simd.arange(steps) > i - t
            is_before = (others < steps[i]) | ((others == steps[i]) & is_later)
            rank += simd.count_ones(simd.bits(is_before))
        scratch.categories[1, rank] = scratch.categories[0, i]
    return count
