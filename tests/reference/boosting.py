"""The steps of AdaBoost and exact gradient boosting in plain NumPy."""

import numpy as np


def subset(draws, size):
    chosen = []
    for row, draw in enumerate(draws):
        chosen.append(draw < (size - sum(chosen)) / (len(draws) - row))
    return np.array(chosen)


def weighted_medians(values, weights):
    """Return for each row the least value that at least half of the weight does not exceed."""
    up_to = (values[:, :, None] >= values[:, None, :]) @ weights
    return np.where(up_to >= weights.sum() / 2, values, np.inf).min(axis=1)


def sums_by_leaf(values, weights, leaves, n_nodes):
    return np.array([(weights * values)[leaves == node].sum() for node in range(n_nodes)])


def samme_says(misses, n_classes):
    """Return the weight of each member, given the rows that it gets wrong."""
    weights, says = np.ones(len(misses[0])), []
    for missed in misses:
        odds = weights[~missed].sum() / weights[missed].sum() * (n_classes - 1)
        weights[missed] *= odds
        says.append(np.log(odds))
    return np.array(says)


def logistic_descent(y, leaves, rate):
    """Return the raw scores of two classes, given each row's leaves: (rows, stages)."""
    raw = np.full(len(y), np.log(y.mean() / (1 - y.mean())))
    for leaf in leaves.T:
        chance, is_together = 1 / (1 + np.exp(-raw)), leaf[:, None] == leaf
        raw += rate * (is_together @ (y - chance)) / (is_together @ (chance * (1 - chance)))
    return raw
