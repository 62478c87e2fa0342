"""Estimating the score of every cut of a column, in O(1) for each.

Rows move one by one from the rest to the side. A row changes the sums of its own class only, so
a running total over classes needs one correction, however many classes there are. The estimates
round differently from `criteria`, but fall short by no more than the node's `slack`: a cut whose
estimate is below `bar_for` a score cannot reach that score.

`estimates[i]` is for the cut with `entries[: i + 1]` on the side, summed over outputs.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.tree.criteria import (
    ENTROPY,
    EPSILON,
    GINI,
    LN2,
    POISSON,
    SQUARED_ERROR,
    Summary,
    Sums,
    Targets,
    poisson_gain,
)
from fastml._kernels.tree.entries import row_of, value_of

TINY = 1e-300
ENTROPY_TERMS = 8


@helper
def bar_for(score: float, criterion: int, node: Summary, n_outputs: int) -> float:
    """Return the least estimate that a cut with this score can have."""
    if criterion == GINI:
        score += node.weight
    if criterion != SQUARED_ERROR and criterion != POISSON:
        score *= n_outputs
    return score - node.slack


@helper
def highest(estimates: np.ndarray, run: np.ndarray, first: int, stop: int) -> float:
    """Return the highest estimate from `first` to `stop`, of cuts between different values."""
    top = simd.zeros(estimates) - np.inf
    for i in range(first, stop, simd.lanes(estimates)):
        differ = (simd.load_first(run, i, stop - i) ^ simd.load_first(run, i + 1, stop - i)) >> 32
        top = simd.where(differ != 0, simd.maximum(simd.load(estimates, i), top), top)
    return simd.largest(top)


@helper
def screen_counted_gini(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    """Estimate, for both children, the sum over classes of count^2 / weight."""
    votes, totals, counts = targets.votes[output], sums.node_counts[output], sums.counts
    counts[:] = 0
    side_squares, rest_squares, moved = 0, np.int64(sums.unsplit[output]), 0
    for i in range(len(out)):
        vote = votes[row_of(run[i])]
        label, copies = vote.label, np.int64(vote.copies)
        before = counts[label]
        counts[label] = before + copies
        growth = copies * (2 * before + copies)
        side_squares += growth
        rest_squares += growth - 2 * copies * totals[label]
        moved += copies
        side, rest = np.float64(moved), node.weight - moved
        estimate = (side_squares * rest + rest_squares * side) / (side * rest)
        out[i] = out[i] + estimate if output else estimate


@helper
def screen_weighted_gini(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    votes, totals, moved = targets.votes[output], sums.node[output], sums.side[output]
    moved[:] = 0.0
    # The rest's squares shrink by subtraction, so they start higher by all that rounding can take.
    rest_squares = sums.unsplit[output] + 8 * node.n_rows * EPSILON * node.weight * node.weight
    side_squares = side = 0.0
    for i in range(len(out)):
        label, weight = votes[row_of(run[i])].label, targets.weights[row_of(run[i])]
        before = moved[label]
        moved[label] = before + weight
        growth = weight * (2 * before + weight)
        side_squares += growth
        rest_squares += growth - 2 * weight * totals[label]
        side += weight
        rest = node.weight - side
        estimate = side_squares / side + min(rest_squares / rest, rest)
        out[i] = out[i] + estimate if output else estimate


@helper
def screen_counted_entropy(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    """Estimate, for both children, the sum over classes of count log2(count / weight)."""
    votes, totals, counts = targets.votes[output], sums.node_counts[output], sums.counts
    counts[:] = 0
    table, terms = targets.x_log_x, sums.unsplit[output]
    side, weight = np.uint64(0), np.uint64(node.weight)
    for i in range(len(out)):
        vote = votes[row_of(run[i])]
        before, total = np.uint64(counts[vote.label]), np.uint64(totals[vote.label])
        after = before + vote.copies
        side += vote.copies
        counts[vote.label] = after
        terms += (table[after] - table[before]) + (table[total - after] - table[total - before])
        estimate = terms - (table[side] + table[weight - side])
        out[i] = out[i] + estimate if output else estimate


@helper
def screen_weighted_entropy(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    """No table fits, so one vector takes the logarithms of all eight terms that a row changes."""
    votes, totals, moved = targets.votes[output], sums.node[output], sums.side[output]
    moved[:] = 0.0
    lane = simd.arange(run, ENTROPY_TERMS)
    is_after, is_rest, is_class = lane & 1 != 0, lane & 2 != 0, lane & 4 != 0
    ones = simd.splat(1.0, ENTROPY_TERMS)
    to_bits = simd.where(is_after ^ is_class, -ones, ones) * (node.weight / LN2)
    estimate, side, to_share = sums.unsplit[output], 0.0, 1 / node.weight
    for i in range(len(out)):
        label, weight = votes[row_of(run[i])].label, targets.weights[row_of(run[i])]
        terms = simd.where(is_class, ones * moved[label], side)
        terms = simd.where(is_after, terms + weight, terms)
        wholes = simd.where(is_class, ones * totals[label], node.weight)
        shares = simd.maximum(simd.where(is_rest, wholes - terms, terms) * to_share, TINY)
        estimate += simd.total(shares * to_bits * log(shares))
        moved[label] += weight
        side += weight
        out[i] = out[i] + estimate if output else estimate


@helper
def screen_squared_error(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    """Estimate, for both children, sum^2 / weight."""
    y, centre, total = targets.y[output], sums.centres[output], sums.node[output, 0]
    moved = side = 0.0
    for i in range(len(out)):
        weight = targets.weights[row_of(run[i])]
        moved += weight * (y[row_of(run[i])] - centre)
        side += weight
        unmoved, rest = total - moved, node.weight - side
        estimate = (moved * moved * rest + unmoved * unmoved * side) / (side * rest)
        out[i] = out[i] + estimate if output else estimate


@helper
def screen_poisson(
    targets: Targets, sums: Sums, node: Summary, output: int, run: np.ndarray, out: np.ndarray
) -> None:
    y, centre, total = targets.y[output], sums.centres[output], sums.node[output, 0]
    moved = side = estimate = 0.0
    for i in range(len(out)):
        weight = targets.weights[row_of(run[i])]
        moved += weight * (y[row_of(run[i])] - centre)
        side += weight
        if value_of(run[i]) != value_of(run[i + 1]):  # logarithms are worth a branch
            estimate = poisson_gain(moved, side, centre, 0.0)
            estimate += poisson_gain(total - moved, node.weight - side, centre, 0.0)
        out[i] = out[i] + estimate if output else estimate


@helper
def screen(targets: Targets, sums: Sums, node: Summary, run: np.ndarray, out: np.ndarray) -> None:
    """Overwrite `out` with the estimates of the first cuts of `run`, which is longer."""
    criterion = targets.criterion
    for output in range(len(sums.node)):
        if criterion == GINI and targets.counted:
            screen_counted_gini(targets, sums, node, output, run, out)
        elif criterion == GINI:
            screen_weighted_gini(targets, sums, node, output, run, out)
        elif criterion == ENTROPY and targets.counted:
            screen_counted_entropy(targets, sums, node, output, run, out)
        elif criterion == ENTROPY:
            screen_weighted_entropy(targets, sums, node, output, run, out)
        elif criterion == SQUARED_ERROR:
            screen_squared_error(targets, sums, node, output, run, out)
        else:
            screen_poisson(targets, sums, node, output, run, out)
