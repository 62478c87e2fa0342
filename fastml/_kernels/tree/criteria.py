"""What a node and a cut are worth, by every criterion that needs only sums over rows.

A cut puts some of a node's rows on one *side*; the *rest* are on the other. For each output a
group of rows has a sum of weights for each class, or one sum of weighted targets.

The last bit of a score decides between equally good cuts, so the formulas here round as
scikit-learn's do: where the sums are exact, the same cut wins. They cost O(classes) and are used
only for the few cuts that pass the `screens`.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.tree.entries import row_of
from fastml._kernels.tree.records import record_type

GINI, ENTROPY, SQUARED_ERROR, POISSON, ABSOLUTE_ERROR = range(5)
EPSILON = 2.0**-52
LN2 = math.log(2.0)

# `copies` is the row's weight, if all weights are small whole numbers.
VOTE = record_type(label="u4", copies="u4")


class Targets(NamedTuple):
    """What a tree learns. Of `votes` and `y`, one has no columns."""

    criterion: int
    votes: np.ndarray  # (outputs, rows) of VOTE
    y: np.ndarray  # (outputs, rows)
    weights: np.ndarray
    counted: bool  # whether votes have their copies: integers add up faster than floats
    x_log_x: np.ndarray  # x log2(x) for x from 0 to the total weight, for counted entropy
    rounding: float  # of one addition; infinite if negative weights void all error bounds


class Sums(NamedTuple):
    """Working memory for the current node."""

    node: np.ndarray  # (outputs, classes); regression has one "class"
    side: np.ndarray  # likewise
    rest: np.ndarray
    centres: np.ndarray  # (outputs,): taken from each target before it is added
    node_counts: np.ndarray  # `node` as int64, if counted
    counts: np.ndarray  # (classes,) of int64
    unsplit: np.ndarray  # (outputs,): the sum over classes that a screen starts from


class Summary(NamedTuple):
    """The current node."""

    n_rows: int
    weight: float
    squares: float  # the sum of weighted squared targets, over all outputs
    impurity: float
    perfect: float  # the score of a cut into pure children
    slack: float  # the most that rounding can take from a screen's estimate


class Verdict(NamedTuple):
    """A cut. Its score is higher, the less impurity is left."""

    score: float
    side_impurity: float
    rest_impurity: float
    side_value: float  # the first of the values that the child would predict
    rest_value: float


@subroutine
def add_rows(
    targets: Targets, sums: Sums, entries: np.ndarray, totals: np.ndarray
) -> tuple[float, float]:
    """Add rows to `totals`. Return their weight, and their `squares` as in `Summary`."""
    weight = squares = 0.0
    for output in range(len(totals)):
        weight, total = 0.0, totals[output]
        if targets.criterion >= SQUARED_ERROR:
            y, centre, amount = targets.y[output], sums.centres[output], 0.0
            for entry in entries:
                w, target = targets.weights[row_of(entry)], y[row_of(entry)] - centre
                weight += w
                amount += w * target
                squares += w * target * target
            total[0] += amount
        elif targets.counted:
            votes, counts = targets.votes[output], sums.counts
            counts[:] = 0
            for entry in entries:
                vote = votes[row_of(entry)]
                counts[vote.label] += vote.copies
            for label in range(len(counts)):
                total[label] += counts[label]
                weight += counts[label]
        else:
            for entry in entries:
                w = targets.weights[row_of(entry)]
                total[targets.votes[output, row_of(entry)].label] += w
                weight += w
    return weight, squares


@subroutine
def impurity_of(criterion: int, totals: np.ndarray, weight: float, squares: float) -> float:
    """Return the Gini index, the entropy in bits, or else the variance: a mean over outputs."""
    impurity = squares / weight
    for output in range(len(totals)):
        total = totals[output]
        if criterion == GINI:
            same_class = 0.0
            for label in range(len(total)):
                same_class += total[label] * total[label]
            impurity += 1.0 - same_class / (weight * weight)
        elif criterion == ENTROPY:
            for label in range(len(total)):
                share = total[label] / weight if total[label] > 0 else 0.0
                if share > 0:
                    impurity -= share * (math.log(share) / LN2)
        else:
            impurity -= (total[0] / weight) * (total[0] / weight)
    return impurity / len(totals)


@subroutine
def poisson_gain(amount: float, weight: float, centre: float, least: float) -> float:
    """Return a group's log-likelihood in bits, up to terms that all cuts share.

    A group whose targets sum to `least` or less would predict zero, which Poisson forbids.
    """
    baseline = centre * weight
    if weight <= 0 or baseline + amount <= max(least, 0.0):
        return -np.inf
    if centre == 0:
        return amount * (math.log(amount / weight) / LN2)
    return ((baseline + amount) * math.log1p(amount / baseline) - amount) / LN2


@helper
def judge(criterion: int, sums: Sums, node: Summary, weight: float, squares: float) -> Verdict:
    """Judge the cut whose side has `sums.side`, `weight` and `squares`."""
    side, rest, rest_weight = sums.side, sums.rest, node.weight - weight
    for output in range(len(side)):
        for label in range(side.shape[1]):
            rest[output, label] = sums.node[output, label] - side[output, label]
    side_impurity = impurity_of(criterion, side, weight, squares)
    rest_impurity = impurity_of(criterion, rest, rest_weight, node.squares - squares)
    score = -rest_weight * rest_impurity - weight * side_impurity
    side_gain = rest_gain = 0.0
    if criterion == SQUARED_ERROR:
        for output in range(len(side)):
            side_gain += side[output, 0] * side[output, 0]
            rest_gain += rest[output, 0] * rest[output, 0]
        score = side_gain / weight + rest_gain / rest_weight
    elif criterion == POISSON:
        unsplit = 0.0
        for output in range(len(side)):
            centre, least = sums.centres[output], node.n_rows * EPSILON * sums.node[output, 0]
            side_gain += poisson_gain(side[output, 0], weight, centre, 0.0)
            rest_gain += poisson_gain(rest[output, 0], rest_weight, centre, least)
            unsplit += sums.unsplit[output]
        score = side_gain + rest_gain
        # Each child's own deviance would take a pass over its rows; their mean serves as well.
        decrease = max(score - unsplit, 0.0) * LN2 / (node.weight * len(side))
        side_impurity = rest_impurity = node.impurity - decrease
    side_value = sums.centres[0] + side[0, 0] / weight
    rest_value = sums.centres[0] + rest[0, 0] / rest_weight
    return Verdict(score, side_impurity, rest_impurity, side_value, rest_value)
