"""The kernels of histogram boosting, against their plain twin."""

import itertools
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastml
from fastml._kernels.histogram.histogram import PANEL, STRIP_COLUMNS
from fastml._kernels.histogram.team import _claim, announce, grow
from fastml._kernels.primitives.board import QUEUES, new_board
from fastml.ensemble import HistGradientBoostingRegressor
from fastml.ensemble._histogram import grower as team
from fastml.ensemble._histogram.bins import Bins, find_edges
from fastml.ensemble._histogram.constraints import read_limits, read_rules
from fastml.ensemble._histogram.grower import Grower
from fastml.ensemble._histogram.layout import lay_out
from fastml.ensemble._histogram.trees import Trees
from fastml.ensemble._histogram.units import Units
from tests.histograms import mixed_rows
from tests.reference import histogram as twin


def test_each_value_gets_its_bin():
    rng = np.random.default_rng(0)
    edges = [np.sort(rng.normal(size=count)) for count in (0, 1, 2, 15, 16, 17, 32, 100, 240, 254)]
    X = rng.normal(size=(700, len(edges)))
    X[:4] = np.array([[np.nan], [np.inf], [-np.inf], [edges[1][0]]])
    X[4:258, -1] = edges[-1]
    binning = Bins(np.concatenate(edges), np.array([*map(len, edges)], np.uint8))
    assert_array_equal(binning.assign(X)[:, :700], twin.bin_values(X, edges))


def grow_both(X, y, n_threads=1, max_bins=16, **parameters):
    """Return the layout, and each row's value in a tree from the kernels and from the twin."""
    categorical = parameters.get("categorical_features", ())
    binning = Bins(*find_edges(X, None, None, dict.fromkeys(categorical, 12), max_bins, 0))
    bins, features = binning.assign(X), np.arange(X.shape[1])
    directions = np.array(parameters.get("monotonic_cst", 0 * features))
    layout = lay_out(bins, len(X), binning.n_bins, np.isin(features, categorical), directions)
    model = HistGradientBoostingRegressor(learning_rate=1, **parameters)
    model.n_features_in_ = X.shape[1]
    rules = read_rules(model, len(X), directions, Units())
    grower = Grower(layout, rules, read_limits(model), n_threads)
    pairs = np.column_stack([-y, np.random.default_rng(1).uniform(0.5, 2, len(y))]).astype("f4")
    with fastml.config_context(n_threads=n_threads):
        grower.grow(pairs[::-1].copy(), 0, np.zeros(len(X)), None)  # must leave no trace
        grower.grow(pairs, 0, values := np.zeros(len(X)), None)
    return (
        layout,
        values,
        twin.Grower(bins[:, : len(X)], *pairs.T.astype(float), **parameters).grow(),
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 12},
        {"max_leaf_nodes": None, "min_samples_leaf": 60},
        {"max_depth": 3, "l2_regularization": 30.0, "min_samples_leaf": 1},
        {"max_leaf_nodes": 12, "categorical_features": (3, 4)},
        {"max_leaf_nodes": 12, "monotonic_cst": (1, -1, -1, 0, 1, 0, 0, 0, 0)},
        {"max_leaf_nodes": 12, "interaction_cst": ((0, 2, 5), (0, 1), (3, 4, 6, 7, 8))},
    ],
    ids=str,
)
def test_grows_the_twins_tree(parameters):
    layout, values, expected = grow_both(*mixed_rows(1100), **parameters)
    assert len(layout.links)  # some features are bundled
    assert len(np.unique(expected)) >= 7
    assert_allclose(values, expected, atol=1e-9)


def test_histograms_lose_no_cut():
    rng = np.random.default_rng(0)
    bins, hessians = rng.integers(0, 12, (4, 600)), rng.uniform(0.5, 2, 600)
    gradients = np.sin(bins[0]) * bins[1] + rng.normal(size=600)
    expected = twin.Grower(bins, gradients, hessians, max_leaf_nodes=9).grow()
    assert len(np.unique(expected)) == 9
    assert_allclose(twin.grow_by_histograms(bins, gradients, hessians, 9), expected)


def test_a_team_divides_many_rows():
    _, values, expected = grow_both(*mixed_rows(26_000), n_threads=3, max_bins=4, max_leaf_nodes=5)
    assert_allclose(values, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("n_parts", "expected"), [(1, [0]), (2, [0, 1]), (7, [2, 3, 4, 5, 6, 0, 1])]
)
def test_a_thread_empties_its_own_queue_and_then_the_others(n_parts, expected):
    board, progress = new_board(3), types.SimpleNamespace(n_parts=n_parts)
    work = types.SimpleNamespace(cells=range(3), progress=[progress])
    announce(board, n_parts, 3)
    assert [_claim(board, 1, work) for _ in range(n_parts + 1)] == [*expected, -1]


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("groups", [None, [(1, 50, 132), [*range(2, 50), 0, *range(51, 132)]]])
def test_a_team_divides_many_features(n_threads, groups):
    X = np.random.default_rng(0).normal(size=(150, 2 * PANEL * STRIP_COLUMNS + 5))
    y = X[:, -1] + X[:, 50] + X[:, 1] + X[:, 70] / 2
    _, values, expected = grow_both(X, y, n_threads, 3, max_leaf_nodes=4, interaction_cst=groups)
    assert_allclose(values, expected, atol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 7, 8, 300])
@pytest.mark.parametrize("max_leaf_nodes", [128, 129])  # the largest that is swept, and one more
def test_rows_reach_the_twins_leaves(n_rows, max_leaf_nodes):
    model = HistGradientBoostingRegressor(
        max_iter=2, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=3, categorical_features=[3]
    ).fit(*mixed_rows(2000))
    trees, queries = Trees(*model._trees), mixed_rows(n_rows, seed=1, missing=0.2)[0]
    assert len(trees.subsets)
    bins = twin.bin_values(
        queries, np.split(model._edges, np.cumsum(model._n_edges[:-1], dtype=int))
    )
    expected = model._baseline
    for start, stop in itertools.pairwise(trees.starts):
        expected = expected + twin.leaf_values(trees.nodes[start:stop], trees.subsets, bins)
    assert_array_equal(model.predict(queries), expected)


def test_a_thread_that_waits_long_sleeps_until_there_is_work(monkeypatch):
    model, (X, y) = HistGradientBoostingRegressor(max_iter=1), mixed_rows(300)
    expected, boards, naps = model.fit(X, y).predict(X), [], []

    def grow_after_a_stall(*arguments):
        boards.append(board := arguments[-2])
        if len(boards) == 1:
            board[QUEUES] = 0  # as if a thread had lost its core while it held the only part
        return grow(*arguments)

    def nap():
        naps.append(None)
        boards[0][QUEUES] = len(naps) == 5

    monkeypatch.setattr(team, "grow", grow_after_a_stall)
    monkeypatch.setattr("fastml._support.team.nap", nap)
    with fastml.config_context(n_threads=1):
        assert_array_equal(model.fit(X, y).predict(X), expected)
    assert (len(boards), len(naps)) == (2, 5)
