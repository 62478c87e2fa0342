"""Prediction with many trees, one row and one tree at a time."""

import numpy as np


def leaf_of(tree, row):
    node = 0
    while tree.children[node, 0] >= 0:
        value = float(np.float32(row[tree.feature[node]]))
        goes_left = tree.missing_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.children[node, 0 if goes_left else 1]
    return node


def find_leaves(trees, X):
    return np.array([[leaf_of(tree, row) for tree in trees] for row in X])


def add_values(trees, values, first_outputs, weights, X, sums):
    for t, leaves in enumerate(find_leaves(trees, X).T):
        outputs = slice(first_outputs[t], first_outputs[t] + values[t].shape[1])
        sums[:, outputs] += weights[t] * values[t][leaves]
    return sums


def bootstrap_counts(seed, n_rows, n_draws, chances):
    return np.bincount(np.random.RandomState(seed).choice(n_rows, n_draws, p=chances), None, n_rows)
