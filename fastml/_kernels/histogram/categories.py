"""Finding the best subset of one feature's categories from its histogram.

Idea. Sort the categories by their Newton steps, and then cut them like numbers: the best subset is
one end of that order (Fisher, On Grouping for Maximum Homogeneity, 1958).

Cost. For k categories, k^2 / lanes comparisons, and then as for numbers.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.histogram.integers import CELL, hessian_in, rows_in
from fastml._kernels.histogram.splitting import (
    Cell,
    cell_at,
    is_better,
    note_cut,
    place_of,
    score_cuts,
)
from fastml._kernels.histogram.state import SUBSET_BYTES
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Integer, Record

# scikit-learn's constant. Rarer categories always go right; it also shrinks each one's step.
CATEGORY_SUPPORT = 10.0


class Ranking(NamedTuple):
    """One thread's buffers for the categories of a feature."""

    steps: np.ndarray
    categories: np.ndarray  # (2, 256): those with enough rows, and the same in order of step
    sides: np.ndarray  # like a feature's entries of `sums`, for the ordered categories
    scores: np.ndarray


@subroutine
def cut_categories(
    j: Integer,
    feature: Record,
    entries: np.ndarray,
    bud: Record,
    rules: Record,
    ranking: Ranking,
    best: Record,
    subset: np.ndarray,
) -> None:
    """Like `cut_numbers`, and with `best` overwrite `subset`: up to half, from either end."""
    sides, ranked, nothing = ranking.sides, ranking.categories[1], simd.zeros(entries, CELL)
    sides[0], sides[1] = bud.gradient, bud.mass
    whole = simd.load(sides, 0, CELL)
    n_ranked = _rank_categories(feature, entries, whole, rules, ranking)
    for descending in range(2 if n_ranked > 1 else 0):
        n_cuts, right = (n_ranked + 1) // 2 - descending, whole
        first, stride = (n_ranked - 1) * descending, 1 - 2 * descending
        for t in range(n_cuts):
            right -= _category(feature, entries, whole, ranked[first + stride * t])
            simd.store(sides, CELL * t, right)
        score = score_cuts(sides, n_cuts, nothing, bud, rules, np.int64(0), ranking.scores)
        if not is_better(score, j, best):
            continue
        last = place_of(score, ranking.scores)
        note_cut(best, score, j, cell_at(sides, last))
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
def _category(feature: Record, entries: np.ndarray, whole: Cell, category: int) -> Cell:
    """Return the sums of one bin. Bin `n_bins` holds the missing values."""
    missing = cell_at(entries, feature.n_bins)
    if category == feature.n_bins:
        return missing
    from_here = cell_at(entries, category - 1) if category else whole - missing
    return from_here - cell_at(entries, category)


@helper
def _rank_categories(
    feature: Record, entries: np.ndarray, whole: Cell, rules: Record, ranking: Ranking
) -> int:
    """Sort the categories with enough support into `ranking.categories[1]`, and count them."""
    rows_per_hessian = rows_in(whole[1], rules) / hessian_in(whole[1], rules)
    steps, count = ranking.steps, 0
    for category in range(feature.n_bins + 1):
        own = _category(feature, entries, whole, category)
        hessian = hessian_in(own[1], rules)
        steps[count] = own[0] * rules.gradient_unit / (abs(hessian) + CATEGORY_SUPPORT)
        ranking.categories[0, count] = category
        count += int(hessian * rows_per_hessian >= CATEGORY_SUPPORT)
    simd.store(steps, count, simd.splat(np.inf))
    # For 256 values at most, counting the smaller ones is quicker than a sort that branches.
    for i in range(count):
        rank = 0
        for t in range(0, count, simd.lanes(steps)):
            others, is_later = simd.load(steps, t), simd.arange(steps) > i - t
            is_before = (others < steps[i]) | ((others == steps[i]) & is_later)
            rank += simd.count_ones(simd.bits(is_before))
        ranking.categories[1, rank] = ranking.categories[0, i]
    return count
