"""Summing up a node: its prediction, its impurity, and what the search for a cut starts from.

Squares of targets with a large offset lose the digits that matter. So a node measures its own
offset, and where that is a danger, it sums again around one of its own targets. Other nodes are
left alone, because centring changes the rounding that decides ties.
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.tree.criteria import (
    ENTROPY,
    GINI,
    LN2,
    POISSON,
    SQUARED_ERROR,
    Summary,
    Sums,
    Targets,
    add_rows,
    impurity_of,
    poisson_gain,
)
from fastml._kernels.tree.entries import row_of

# Beyond this, rounding would reach 2^-12 of the variance.
DANGEROUS_OFFSET = 2.0**40


@helper
def summarise(targets: Targets, sums: Sums, rows: np.ndarray, value: np.ndarray) -> Summary:
    """Fill `sums` for a node, and overwrite `value`, (outputs, classes), with its prediction."""
    criterion, centred = targets.criterion, False
    sums.centres[:] = 0.0
    while True:
        sums.node[:] = 0.0
        weight, squares = add_rows(targets, sums, rows, sums.node)
        impurity = impurity_of(criterion, sums.node, weight, squares)
        if centred or criterion < SQUARED_ERROR:
            break
        if len(rows) * squares / weight <= DANGEROUS_OFFSET * impurity:
            break
        for output in range(len(value)):
            mean = sums.node[output, 0] / weight
            sums.centres[output] = _nearest(targets.y[output], rows, mean)
        centred = True
    for output in range(len(value)):
        for label in range(value.shape[1]):
            value[output, label] = sums.centres[output] + sums.node[output, label] / weight

    perfect, magnitude = squares, squares
    if criterion < SQUARED_ERROR:
        _prepare_screens(targets, sums, weight)
        magnitude = 32 * len(value) * weight
    elif criterion == POISSON and squares != 0:
        impurity = _poisson_impurity(targets, sums, rows, weight)
        perfect, magnitude = np.inf, 32 * math.sqrt(abs(len(value) * weight * squares))
    if targets.rounding == np.inf:
        return Summary(len(rows), weight, squares, impurity, np.inf, np.inf)
    slack = 8 * len(rows) * targets.rounding * magnitude
    return Summary(len(rows), weight, squares, impurity, perfect, slack)


@helper
def _nearest(y: np.ndarray, rows: np.ndarray, mean: float) -> float:
    """Return the target nearest the mean. Unlike the mean, it keeps whole numbers whole."""
    nearest = y[row_of(rows[0])]
    for row in rows:
        if abs(y[row_of(row)] - mean) < abs(nearest - mean):
            nearest = y[row_of(row)]
    return nearest


@helper
def _prepare_screens(targets: Targets, sums: Sums, weight: float) -> None:
    for output in range(len(sums.node)):
        unsplit = 0.0
        for label in range(sums.node.shape[1]):
            total = sums.node[output, label]
            if targets.counted:
                sums.node_counts[output, label] = np.int64(total)
            if targets.criterion == GINI:
                unsplit += total * total
            elif targets.criterion == ENTROPY and targets.counted:
                unsplit += targets.x_log_x[np.uint64(total)]
            elif total / weight > 0:
                unsplit += total * math.log2(total / weight)
        sums.unsplit[output] = unsplit


@helper
def _poisson_impurity(targets: Targets, sums: Sums, rows: np.ndarray, weight: float) -> float:
    """Return half the mean deviance, and fill `sums.unsplit`."""
    loss = 0.0
    for output in range(len(sums.node)):
        total, centre = sums.node[output, 0], sums.centres[output]
        sums.unsplit[output] = poisson_gain(total, weight, centre, 0.0)
        mean = centre + total / weight
        if not mean > 0:
            return np.inf
        for row in rows:
            target = targets.y[output, row_of(row)]
            # Around the mean, no digits cancel. A target of zero has a finite limit.
            gain = poisson_gain(target - mean, 1.0, mean, 0.0) * LN2
            loss += targets.weights[row_of(row)] * (gain if gain > -np.inf else mean)
    return loss / (weight * len(sums.node))
