"""Prediction with many trees, one row and one tree at a time."""

import numpy as np

from tests.reference.tree import path


def find_leaves(trees, X):
    return np.array([[path(tree, row)[-1] for tree in trees] for row in X])


def add_values(trees, values, first_outputs, weights, X, sums):
    for t, leaves in enumerate(find_leaves(trees, X).T):
        outputs = slice(first_outputs[t], first_outputs[t] + values[t].shape[1])
        sums[:, outputs] += weights[t] * values[t][leaves]
    return sums


def bootstrap_counts(seed, n_rows, n_draws, chances):
    return np.bincount(np.random.RandomState(seed).choice(n_rows, n_draws, p=chances), None, n_rows)
