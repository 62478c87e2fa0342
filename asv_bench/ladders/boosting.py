"""One tree of histogram boosting: 31 leaves, on 200,000 binned rows of 28 features."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification

from fastml.ensemble import HistGradientBoostingClassifier
from fastml.ensemble._histogram.bins import Bins, find_edges
from fastml.ensemble._histogram.constraints import read_limits, read_rules
from fastml.ensemble._histogram.grower import Grower
from fastml.ensemble._histogram.layout import lay_out
from fastml.ensemble._histogram.units import Units
from ladders import Step
from tests.reference import histogram as twin

N_ROWS, N_FEATURES, N_LEAVES = 200_000, 28, 31


@numba.njit
def histograms(bins_by_row, gradients, hessians, rows):
    sums = np.zeros((N_FEATURES, 256, 3))
    for row in rows:
        gradient, hessian = gradients[row], hessians[row]
        for feature in range(N_FEATURES):
            code = bins_by_row[row, feature]
            sums[feature, code, 0] += gradient
            sums[feature, code, 1] += hessian
            sums[feature, code, 2] += 1
    return sums.transpose(2, 0, 1)


def grow(bins, bins_by_row, gradients, hessians, subtracts):
    """The twin's loop, around the compiled histograms."""

    def offer(rows, sums=None):
        sums = histograms(bins_by_row, gradients, hessians, rows) if sums is None else sums
        return *twin.best_cut(sums), rows, sums

    leaves = [offer(np.arange(N_ROWS))]
    while len(leaves) < N_LEAVES:
        _, feature, last, rows, sums = leaves.pop(np.argmax([leaf[0] for leaf in leaves]))
        is_left = bins[feature, rows] <= last
        small, large = sorted([rows[is_left], rows[~is_left]], key=len)
        leaves.append(offer(small))
        leaves.append(offer(large, sums - leaves[-1][-1] if subtracts else None))
    values = np.empty(N_ROWS)
    for *_, rows, sums in leaves:
        values[rows] = -sums[0, 0].sum() / sums[1, 0].sum()
    return values


def with_kernels(bins, n_bins, pairs, n_threads):
    """Return a call of fastml's grower, whose layout is made once for all trees."""
    model = HistGradientBoostingClassifier(learning_rate=1, max_leaf_nodes=N_LEAVES)
    model.n_features_in_, no_feature = N_FEATURES, np.zeros(N_FEATURES, bool)
    layout = lay_out(bins, N_ROWS, n_bins, is_categorical=no_feature, directions=no_feature)
    rules = read_rules(model, N_ROWS, no_feature, Units())
    grower = Grower(layout, rules, read_limits(model), n_threads)

    def run():
        grower.grow(pairs, 0, values := np.zeros(N_ROWS), None)
        return values

    return run


def steps():
    X, y = make_classification(N_ROWS, N_FEATURES, n_informative=14, random_state=0)
    binning = Bins(*find_edges(X, None, None, {}, 255, 0))
    padded, chances = binning.assign(X), np.random.default_rng(0).uniform(0.3, 0.7, N_ROWS)
    pairs = np.column_stack([chances - y, chances * (1 - chances)]).astype(np.float32)
    bins, terms = padded[:, :N_ROWS], pairs.T.astype(np.float64, order="C")
    by_row = bins.T.copy()
    return [
        Step("NumPy's bincount", lambda: twin.grow_by_histograms(bins, *terms, N_LEAVES)),
        Step("One compiled pass over rows", lambda: grow(bins, by_row, *terms, subtracts=False)),
        Step("Subtract the smaller child", lambda: grow(bins, by_row, *terms, subtracts=True)),
        Step("Integer cells, all in one kernel", with_kernels(padded, binning.n_bins, pairs, 1)),
        Step("Two threads", with_kernels(padded, binning.n_bins, pairs, 2), threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-7)
