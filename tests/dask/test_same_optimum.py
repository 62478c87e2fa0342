"""Logistic regression, whose optimum from chunks is the one from memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastml.dask
from fastml.dask import _problem
from fastml.linear_model import LogisticRegression
from fastml.linear_model._solvers import quasi_newton
from tests.dask.clusters import (
    FEWER,
    assert_same_attributes,
    chunked,
    fit_both_ways,
    groups,
    some_weights,
)

pytestmark = [
    pytest.mark.usefixtures("in_this_process"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]
X, Y = groups()


def assert_same_optimum(data, y, weights=None, tolerance=1e-5, **parameters):
    model = LogisticRegression(tol=1e-10, max_iter=300, **parameters)
    ours, expected = fit_both_ways(model, data, y, weights, FEWER)
    assert_same_attributes(ours, expected, tolerance, but=["n_iter_"])
    return ours, expected


@pytest.mark.parametrize("weights", [None, some_weights()], ids=["even", "weighted"])
@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3}},
        {"l1_ratio": 0.5, "solver": "saga"},
    ],
    ids=str,
)
def test_the_optimum_is_the_same(parameters, y, weights):
    assert_same_optimum(X, y, weights, **parameters)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(l1_ratio):
    assert_same_optimum(X, Y == 1, solver="liblinear", l1_ratio=l1_ratio)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_offsets_and_units_do_no_harm(wrap):
    awkward = np.column_stack([X * [1, 1e4, 1, 1, 1] + [1e9, 0, 0, 0, 0], np.full(len(X), 0.1)])
    assert_same_optimum(wrap(awkward), Y)


def test_float32_stays_float32():
    assert_same_optimum(X.astype(np.float32), Y, tolerance=1e-4)


def test_many_features_need_no_hessian(monkeypatch):
    monkeypatch.setattr(quasi_newton, "MOST_BLOCK_FEATURES", 0)
    assert_same_optimum(sparse.csr_array(X), Y, tolerance=1e-4)


@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
def test_many_weights_under_an_l1_penalty_need_no_hessian(y, monkeypatch):
    monkeypatch.setattr(_problem, "MOST_HESSIAN_WEIGHTS", 0)
    faint = np.column_stack([X, 0.02 * np.random.default_rng(0).normal(size=(len(X), 9))])
    ours, expected = assert_same_optimum(faint, y, tolerance=1e-4, l1_ratio=0.9, solver="saga")
    assert not expected.coef_.all()
    assert_array_equal(ours.coef_ == 0, expected.coef_ == 0)


def test_a_warm_start_begins_at_the_last_optimum():
    model = LogisticRegression(warm_start=True).fit(X, Y)
    before = model.coef_
    assert fastml.dask.fit(model, chunked(X), Y).n_iter_ == 1
    assert_allclose(model.coef_, before, atol=1e-2)
