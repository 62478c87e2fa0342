"""A regression tree of depth 8 on 50,000 rows of 24 features, and its predictions for them."""

import numba
import numpy as np
from numpy.testing import assert_allclose

from fastml.tree import DecisionTreeRegressor
from ladders import Step
from tests.reference import tree as twin

DEPTH = 8


@numba.njit(error_model="numpy")
def best_cut(columns, y, lists):
    """Return the best feature, and how many rows of its sorted list go left."""
    n_rows, mean = lists.shape[1], y[lists[0]].mean()
    best_gain, best = -1.0, (0, 0)
    for feature, rows in enumerate(lists):
        excess = 0.0
        for n_left in range(1, n_rows):
            excess += y[rows[n_left - 1]] - mean
            gain = excess * excess / (n_left * (n_rows - n_left))
            values = columns[feature]
            if gain > best_gain and values[rows[n_left - 1]] < values[rows[n_left]]:
                best_gain, best = gain, (feature, n_left)
    return best


@numba.njit
def keep_order(lists, is_member, count):
    """Return each list's members, which are then sorted too."""
    kept = np.empty(len(lists) * count + 1, lists.dtype)
    at = 0
    for row in lists.ravel():
        kept[at] = row
        at += is_member[row]
    return kept[:-1].reshape(len(lists), count)


def grow(X, y, sorts_once):
    columns, fitted = np.ascontiguousarray(X.T), np.empty(len(y))

    def sorted_lists(rows):
        return rows[np.argsort(columns.take(rows, axis=1))]

    def visit(lists, depth):
        feature, n_left = best_cut(columns, y, lists)
        for rows in lists[feature, :n_left], lists[feature, n_left:]:
            if depth == DEPTH or len(rows) == 1:
                fitted[rows] = y[rows].mean()
            elif sorts_once:
                is_member = np.zeros(len(y), bool)
                is_member[rows] = True
                visit(keep_order(lists, is_member, len(rows)), depth + 1)
            else:
                visit(sorted_lists(rows), depth + 1)

    visit(sorted_lists(np.arange(len(y), dtype=np.uint32)), 1)
    return fitted


def steps():
    rng = np.random.default_rng(0)
    X = 4 + rng.random((50_000, 24), np.float32)  # unequal values then differ by over 1e-7
    y = np.sin(3 * X[:, :6]).sum(axis=1) + rng.normal(size=len(X))

    def fit():
        return DecisionTreeRegressor(max_depth=DEPTH).fit(X, y).predict(X)

    X = X.astype(np.float64)
    return [
        Step("NumPy", lambda: twin.fitted_values(X, y[:, None], DEPTH)[:, 0]),
        Step("A compiled scan, by column", lambda: grow(X, y, sorts_once=False)),
        Step("Sort once, then partition", lambda: grow(X, y, sorts_once=True)),
        Step("Entries, vectors and the screen", fit),
        Step("Two threads", fit, threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-9)
