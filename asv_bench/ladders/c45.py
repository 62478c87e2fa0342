"""The gain of the best threshold in each of 3 columns, at a node of 4,000 cases in 8 classes."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import xlogy
from sklearn.datasets import make_classification

from fastml._kernels._jit import kernel
from fastml._kernels.c45.selection import MOST_SIDE
from fastml._kernels.c45.thresholds import SIDES, best_cut
from fastml.tree._c45.cases import read_cases
from fastml.tree._c45.coding import code_columns
from ladders import Step
from tests.reference.c45 import C45

N_CASES, N_CLASSES = 4000, 8
LEAST_SIDE = int(MOST_SIDE)
N_CUTS = N_CASES - 2 * LEAST_SIDE + 1  # no two values are equal
NATS_PER_GAIN = N_CASES * np.log(2)


def by_running_totals(column, y):
    def information(counts):
        return -xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)

    low = np.eye(N_CLASSES)[y[column.argsort()]].cumsum(axis=0)
    whole, low = low[-1], low[LEAST_SIDE - 1 : -LEAST_SIDE]
    least = (information(low) + information(whole - low)).min()
    return (information(whole) - least - np.log(N_CUTS)) / NATS_PER_GAIN


@numba.njit
def information(counts, weight):
    total = 0.0
    for count in counts:
        if count:
            total -= count * np.log(count / weight)
    return total


@numba.njit
def measure_every_cut(labels):
    low, high = np.zeros(N_CLASSES), np.bincount(labels).astype(np.float64)
    whole, least = information(high, N_CASES), np.inf
    for n_low, label in enumerate(labels[:-LEAST_SIDE], 1):
        low[label] += 1
        high[label] -= 1
        if n_low >= LEAST_SIDE:
            least = min(least, information(low, n_low) + information(high, N_CASES - n_low))
    return (whole - least - np.log(N_CUTS)) / NATS_PER_GAIN


@kernel
def measure_few_cuts(entries, cases, sides):
    return best_cut(entries, cases, sides, MOST_SIDE, False).merit / NATS_PER_GAIN


def steps():
    shape = {"n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(N_CASES, 3, n_classes=N_CLASSES, random_state=0, **shape)
    columns, (cases, _), sides = X.T.copy(), read_cases(y, None, 2), np.zeros(N_CLASSES, SIDES)
    sides["known"] = np.bincount(y)
    twin, everyone = C45([], max_depth=0).fit(X, y), (np.arange(N_CASES), np.ones(N_CASES))

    def sort():
        return code_columns(columns, {}, N_CASES)[1]

    def search(lists):
        return [measure_few_cuts(entries, cases, sides) for entries in lists]

    lists = sort()
    return [
        Step("NumPy, a table for each cut", lambda: [twin.rate(j, *everyone)[0] for j in range(3)]),
        Step("Running totals", lambda: [by_running_totals(column, y) for column in columns]),
        Step("A compiled loop", lambda: [measure_every_cut(y[c.argsort()]) for c in columns]),
        Step("A bound without logarithms", lambda: search(sort())),
        Step("Lists that stay sorted", lambda: search(lists)),
    ]


def check(first, other):
    assert_allclose(other, first, rtol=1e-9)
