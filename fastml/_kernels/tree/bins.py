"""Bounding what a feature can gain for the Gini index, without sorting it.

Each feature's values are cut once into at most 256 *bins* of about as many rows. A node tallies
its classes by bin, in O(rows), which gives the exact gain of a cut between two bins. A cut inside
a bin moves only some of that bin's rows, so its gain has a bound. Most features of a large node
fall short of the best one by more than that, and are never sorted. So the bins choose no split,
and the tree is exact (Alsabti, Ranka and Singh, CLOUDS, 1998). See `shares` for the formula.

Bins run from the highest values down. So if the lowest value has a bin to itself, as the zeros of
counts and pixels do, its rows are on no cut's side and need no tally.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.simd.running_sums import running_sums
from fastml._kernels.primitives.simd.segregate import segregate
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.columns import Columns, locate
from fastml._kernels.tree.criteria import Summary
from fastml._kernels.tree.entries import ROW_LANES, first_lanes, row_of, value_of
from fastml._kernels.tree.shares import CUTS

MOST_BINS = 256
# Rounding changes a sum or a gain by less than this share of the node's weight.
ROUNDING = 2.0**-15


class Bins(NamedTuple):
    counts: np.ndarray  # for each feature; 0 if it has no bins
    codes: np.ndarray  # uint8 (features, rows); never touched where X has codes of its own
    of_code: np.ndarray  # uint8 (features, MOST_BINS): the bin of each code
    ranges: np.ndarray  # float32 (features, 2, MOST_BINS): each bin's lowest and highest value


class Tallies(NamedTuple):
    """The current node, as `place_votes` describes it, and room for its sums."""

    votes: np.ndarray  # int32 (2, rows + PADDING); the second is scratch
    shares: np.ndarray
    sums: np.ndarray  # int32, MOST_BINS for each class; zeros between uses


@compact_kernel
def fill_bins(entries: np.ndarray, spans: np.ndarray, columns: Columns, bins: Bins) -> None:
    """Bin the features of some sorted lists of all rows, unless they have missing values.

    `bins.counts` comes with the most that each may have, which is at least 3.
    """
    for span in spans:
        column, feature = window(entries, span.start, span.length), span.feature
        ranges, most, bins.counts[feature] = bins.ranges[feature], bins.counts[feature], 0
        if len(column) == 0 or value_of(column[-1]) == np.inf:
            continue
        n_bins = _cut_into_bins(column, len(column) < columns.n_rows, most, ranges)
        highest, bin_of = window(ranges[1], 0, n_bins), bins.of_code[feature]
        if columns.profiles[feature].is_coded:
            _place_levels(columns.levels[feature], highest, bin_of)
        else:
            _write_codes(column, highest, bins.codes[feature])
            _place_levels(highest, highest, bin_of)
        for i in range(n_bins >> 1):
            j = n_bins - 1 - i
            ranges[0, i], ranges[0, j] = ranges[0, j], ranges[0, i]
            ranges[1, i], ranges[1, j] = ranges[1, j], ranges[1, i]
        bins.counts[feature] = n_bins


@helper
def _place_levels(levels: np.ndarray, highest: np.ndarray, bin_of: np.ndarray) -> None:
    """Number each level's bin from the top, given the bins' highest values as they rise."""
    for code in range(len(levels)):
        place = 0
        while place < len(highest) - 1 and highest[place] < levels[code]:
            place += 1
        bin_of[code] = len(highest) - 1 - place


@helper
def _cut_into_bins(column: np.ndarray, has_zeros: bool, most: int, ranges: np.ndarray) -> int:
    """Zero and each value that is frequent get a bin of their own, where a bound is exact."""
    n_values = 1
    for i in range(1, len(column)):
        n_values += int(column[i] >> 32 != column[i - 1] >> 32)
    n_bins = end = size = 0
    for i in range(len(column)):
        value, n_free = value_of(column[i]), most - n_bins - 2 * has_zeros
        if has_zeros and value > 0:
            ranges[0, n_bins] = ranges[1, n_bins] = 0
            n_bins, has_zeros, end = n_bins + 1, False, i
        if i == 0 or value != ranges[1, n_bins - 1]:
            is_frequent = value == value_of(column[min(i + size, len(column) - 1)])
            if n_free > 0 and (i >= end or is_frequent or n_values <= n_free):
                size = (len(column) - i) // n_free + 1
                ranges[0, n_bins], n_bins, end = value, n_bins + 1, i + size
            ranges[1, n_bins - 1], n_values = value, n_values - 1
    if has_zeros:
        ranges[0, n_bins] = ranges[1, n_bins] = 0
    return n_bins + has_zeros


@helper
def _write_codes(column: np.ndarray, highest: np.ndarray, codes: np.ndarray) -> None:
    code = 0
    while len(column) < len(codes) and highest[code] < 0:
        code += 1
    for row in range(len(codes)):
        codes[row] = code
    code = 0
    for entry in column:
        while highest[code] < value_of(entry):
            code += 1
        codes[row_of(entry)] = code


@on_demand
def bound_score(
    columns: Columns,
    bins: Bins,
    feature: int,
    tallies: Tallies,
    n_classes: int,
    rows: np.ndarray,
    node: Summary,
) -> float:
    """Bound a feature's best score. Return infinity unless its values surely vary."""
    profile, codes, step = columns.profiles[feature], bins.codes[feature], np.uint64(1)
    if profile.is_coded:
        codes, step = locate(columns, columns.codes, columns.codes_by_row, feature, len(rows))
    ranges, n_bins, bin_of = bins.ranges[feature], bins.counts[feature], bins.of_code[feature]
    votes, places, count = tallies.votes[0], tallies.votes[1], 0
    # In one loop, each read of a code would wait for the sum before it, and miss the cache alone.
    for i in range(len(rows)):
        places[i] = bin_of[codes[rows[i] * step]]
    n_tallied = n_bins - int(ranges[0, n_bins - 1] == ranges[1, n_bins - 1])
    for i in range(0, len(rows), ROW_LANES):
        some = simd.load(places, i, ROW_LANES)
        chosen = simd.bits(some < n_tallied) & first_lanes(len(rows) - i)
        simd.store(places, count, segregate(simd.load(votes, i, ROW_LANES) | some << 8, chosen))
        count += simd.count_ones(chosen)
    for i in range(count):
        tallies.sums[np.uint32(places[i] >> 8)] += places[i] & 255
    shares, whole = window(tallies.shares, 0, n_classes), np.float32(node.weight)
    gain, low, high = _bound_gain(tallies.sums, ranges, n_tallied, shares, whole)
    varies = high > (ranges[1, n_bins - 1] if count < len(rows) else low) + profile.gap
    return np.float64(gain) + (ROUNDING - node.impurity) * node.weight if varies else np.inf


@subroutine
def _bound_gain(
    tallies: np.ndarray, ranges: np.ndarray, n_bins: int, shares: np.ndarray, whole: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    """Bound the gain of any cut, and clear the tallies.

    Also return two values such that one row is at most the first, and one at least the second.
    """
    zero = side = pull = best = simd.splat(np.float32(0), CUTS)
    lows, highs, purity = zero + np.inf, zero - np.inf, np.float32(0)
    for one in shares:
        purity, one.moved = purity + one.share * one.share, 0
    for first in range(0, n_bins, CUTS):
        lowest, highest = simd.load(ranges, (0, first), CUTS), simd.load(ranges, (1, first), CUTS)
        weights = pulls = squares = zero
        for one in shares:
            own = _load(tallies, one.label * MOST_BINS + first)
            weights, pulls = weights + own, pulls + own * (1 + purity - 2 * one.share)
        side, pull = running_sums(weights) + side[CUTS - 1], running_sums(pulls) + pull[CUTS - 1]
        is_wide = lowest < highest
        inside = simd.where(is_wide, weights, 0)
        for one in shares:
            own = _load(tallies, one.label * MOST_BINS + first)
            simd.store(tallies, one.label * MOST_BINS + first, simd.zeros(tallies, CUTS))
            moved = running_sums(own) + one.moved
            one.moved, excess = moved[CUTS - 1], moved - side * one.share
            own = simd.where(is_wide, own, 0)  # a cut inside the bin leaves some of it behind
            most = simd.maximum(excess + (inside - own) * one.share, own * (1 - one.share) - excess)
            squares += most * most
        before = side - inside
        gains = squares * whole / simd.minimum(side * (whole - side), before * (whole - before))
        # Near the ends that divides by almost nothing. But a child gains at most its rows' pulls:
        # each row's squared distance from the node's shares.
        rest_pull = whole * (1 - purity + ROUNDING) - (pull - simd.where(is_wide, pulls, 0))
        gains = simd.minimum(gains, whole * simd.minimum(pull / (whole - side), rest_pull / before))
        is_filled = weights > 0
        best = simd.where(is_filled & (before < whole), simd.maximum(gains, best), best)
        lows = simd.where(is_filled, simd.minimum(highest, lows), lows)
        highs = simd.where(is_filled, simd.maximum(lowest, highs), highs)
    return simd.largest(best), simd.smallest(lows), simd.largest(highs)


@helper
def _load(tallies: np.ndarray, start: int) -> simd.Vector:
    return simd.convert(simd.load(tallies, start, CUTS), np.float32)
