"""Prediction with many trees, one tree at a time, and the rows that each is grown on."""

import numpy as np

from tests.reference.tree import path


def find_leaves(trees, X):
    return np.array([[path(tree, row)[-1] for tree in trees] for row in X])


def add_values(trees, values, first_outputs, weights, X, sums):
    for t, leaves in enumerate(find_leaves(trees, X).T):
        outputs = slice(first_outputs[t], first_outputs[t] + values[t].shape[1])
        sums[:, outputs] += weights[t] * values[t][leaves]
    return sums


def mean_shares(trees, X):
    """Average the class shares of numeric trees, with all rows descending a level at a time."""
    sums = np.zeros((len(X), trees[0].value.shape[2]))
    for tree in trees:
        at = np.zeros(len(X), int)
        while len(rows := np.flatnonzero(tree.children[at, 0] >= 0)):
            goes_right = X[rows, tree.feature[at[rows]]] > tree.threshold[at[rows]]
            at[rows] = tree.children[at[rows], goes_right.astype(int)]
        sums += tree.value[at, 0]
    return sums / len(trees)


def bootstrap_counts(seed, n_rows, n_draws, chances):
    return np.bincount(np.random.RandomState(seed).choice(n_rows, n_draws, p=chances), None, n_rows)
