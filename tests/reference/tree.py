"""Decision trees by their definitions, in plain NumPy: try every split, and measure it afresh."""

import numpy as np


def weighted_median(y, weights):
    order = np.argsort(y)
    y, below = y[order], np.cumsum(weights[order])
    half = below[-1] / 2
    return (
        y[np.argmax(below >= half * (1 - 1e-13))] + y[np.argmax(below > half * (1 + 1e-13))]
    ) / 2


def loss(criterion, y, weights):
    """Return the impurity of some rows times their weight. `y` is (rows, outputs)."""
    return np.mean([_loss_of_output(criterion, column, weights) for column in y.T])


def _loss_of_output(criterion, y, weights):
    total = weights.sum()
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y.astype(int), weights) / total
        shares = shares[shares > 0]
        return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    if criterion == "absolute_error":
        return weights @ np.abs(y - weighted_median(y, weights))
    if criterion == "squared_error":
        y = y - y[0]
        return weights @ (y - weights @ y / total) ** 2
    mean = weights @ y / total
    return weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)) if mean > 0 else np.inf


def goes_left(values, threshold, missing_left):
    return np.where(np.isnan(values), missing_left, values.astype(np.float64) <= threshold)


def least_loss_after_a_split(criterion, X, y, weights):
    """Return the least total loss of two children; infinity if the rows cannot be split."""
    least = np.inf
    for values in X.T:
        for threshold in np.unique(values[~np.isnan(values)]):
            for missing_left in {False, bool(np.isnan(values).any())}:
                left = goes_left(values, threshold, missing_left)
                if not left.all():
                    sides = (loss(criterion, y[side], weights[side]) for side in (left, ~left))
                    least = min(least, sum(sides))
    return least


def entries(values, rows):
    """Pack float32 values and their rows into integers that order as the pairs do."""
    magnitudes = np.abs(values).view(np.int32).astype(np.int64)
    return np.where(values < 0, -1 - magnitudes, magnitudes) * 2**32 + rows


def sorted_column(values, rows):
    """Return the values and rows that a presorted column lists."""
    if not np.isnan(values).any():
        rows = rows[values[rows] != 0]
    rows = rows[np.argsort(values[rows], kind="stable")]
    return np.nan_to_num(values[rows], nan=np.inf), rows


def path(nodes, row):
    """Return the nodes that one row visits."""
    visited = [0]
    while nodes.children[at := visited[-1], 0] >= 0:
        left = goes_left(row[nodes.feature[at]], nodes.threshold[at], nodes.missing_left[at])
        visited.append(nodes.children[at, 0 if left else 1])
    return visited


def cheapest_subtree(nodes, alpha, at=0):
    """Return the least of risk + alpha * leaves over all prunings, with its risk and leaves."""
    risk = nodes.weight[at] * nodes.impurity[at] / nodes.weight[0]
    as_leaf = np.array([risk + alpha, risk, 1])
    if nodes.children[at, 0] < 0:
        return as_leaf
    as_branch = sum(cheapest_subtree(nodes, alpha, child) for child in nodes.children[at])
    return as_leaf if as_leaf[0] <= as_branch[0] else as_branch
