"""LinearSVC reaches liblinear's optimum, by the primal or the dual."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastml
from fastml.linear_model._solvers import small, support_vectors
from fastml.svm import LinearSVC
from tests.reference.linear import examples, judge, signs

each_kind = pytest.mark.parametrize("kind", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)


@pytest.fixture(autouse=True, params=["as small", "as large"])
def size(request, monkeypatch):
    """Small problems have a solver of their own, which would hide the others from these tests."""
    if request.param == "as large":
        monkeypatch.setattr(small, "MOST_VALUES", 0)


def verdict(model, X, y, weights=1.0):
    penalties = (1 / model.C, 0) if model.penalty == "l2" else (0, 1 / model.C)
    bias = model.intercept_scaling * model.fit_intercept
    return judge(model, X, y, model.loss, *penalties, weights, bias)


def assert_optimal(ours, X, y, weights=1.0, sample_weight=None):
    close = {**ours.get_params(), "tol": 1e-6, "max_iter": 10**5, "random_state": 0}
    theirs = sklearn.svm.LinearSVC(**close).fit(X, y, sample_weight)
    value, slope = verdict(ours, X, y, weights)
    assert value == pytest.approx(verdict(theirs, X, y, weights)[0], rel=1e-4)
    assert ours.loss == "hinge" or slope < 1e-3


@each_kind
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("shape", [(120, 6, 1.0), (50, 700, 1.0), (300, 1000, 0.02)])
@pytest.mark.parametrize("more", [{"intercept_scaling": 3}, {"fit_intercept": False}], ids=str)
def test_reaches_the_optimum(more, shape, n_classes, kind):
    X, y = examples(*shape[:2], n_classes, seed=n_classes, density=shape[2])
    X = sparse.csr_array(X) if shape[2] < 1 else X
    given = np.random.default_rng(0).integers(0, 3, len(y))
    model = LinearSVC(C=0.2, class_weight={1: 2.5}, **kind, **more).fit(X, y, given)
    is_boosted = (y == 1)[:, None] & (signs(y, len(model.coef_)) > 0)
    assert_optimal(model, X, y, given[:, None] * np.where(is_boosted, 2.5, 1), given)
    assert isinstance(model.n_iter_, int)
    assert np.shape(model.intercept_) == ((len(model.coef_),) if model.fit_intercept else ())


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_primal_finishes_what_the_dual_began(loss, monkeypatch):
    monkeypatch.setattr(support_vectors, "MOST_DUAL_ITERATIONS", 2)
    X, y = examples(40, 330)
    assert_optimal(LinearSVC(loss=loss).fit(X, y), X, y)


@each_kind
def test_weights_drop_and_repeat_rows(kind):
    X, y = examples(n_classes=3)
    counts, model = np.arange(len(y)) % 3, LinearSVC(tol=1e-10, **kind)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).coef_
    assert_allclose(model.fit(X, y, counts).coef_, expected, atol=1e-6)


@each_kind
def test_the_form_of_the_data_changes_nothing(kind):
    X, y = examples(n_classes=3, density=0.5)
    X, model = np.round(4 * X), LinearSVC(tol=1e-10, **kind)
    expected = model.fit(X, y).coef_
    for held in X.astype(np.int8), X.astype("f4"), np.asfortranarray(X), sparse.csc_array(X):
        assert_allclose(model.fit(held, y).coef_, expected, atol=1e-6)


@each_kind
@pytest.mark.parametrize("shift", [0, 1e4])
def test_converges_on_columns_of_any_units_and_offset(shift, kind):
    X, y = examples(300)
    plain = LinearSVC(**kind).fit(X, y).score(X, y)
    X = np.column_stack([X * np.logspace(0, 5, 6) + shift, X[:, 0], np.full(300, 7.0)])
    model = LinearSVC(intercept_scaling=1 + shift, **kind).fit(X, y)
    assert model.score(X, y) > plain - 0.03
    tight = LinearSVC(**{**model.get_params(), "tol": 1e-7}).fit(X, y)
    assert verdict(model, X, y)[0] == pytest.approx(verdict(tight, X, y)[0], rel=1e-4)


def test_a_class_without_weight_is_never_predicted():
    X, y = [[0], [1], [5], [6], [10], [11]], [0, 0, 1, 1, 2, 2]
    assert_array_equal(
        LinearSVC(C=100).fit(X, y, [0, 0, 1, 1, 1, 1]).predict(X), [1, 1, 1, 1, 2, 2]
    )


@each_kind
def test_a_fit_that_is_cut_short_warns(kind):
    X, y = examples()
    with pytest.warns(ConvergenceWarning, match="Column 5 has large values"):
        LinearSVC(max_iter=1, **kind).fit(X * np.logspace(0, 5, 6), y)


def test_crammer_singer_falls_back():
    with pytest.raises(fastml.FallbackWarning, match="Crammer"):
        LinearSVC(multi_class="crammer_singer").fit(*examples())


def test_the_hinge_takes_no_l1_penalty():
    with pytest.raises(ValueError, match="Unsupported set of arguments"):
        LinearSVC(penalty="l1", loss="hinge").fit(*examples())


@pytest.mark.parametrize("shape", [(60, 70), (30, 40), (4, 17)])
def test_few_rows_in_the_margin_do_not_end_the_search_early(shape):
    for seed in range(12):
        X, y = examples(*shape, seed=seed)
        model = LinearSVC(C=1000).fit(X, y)
        strict = LinearSVC(C=1000, tol=1e-10).fit(X, y)
        assert verdict(model, X, y)[0] == pytest.approx(verdict(strict, X, y)[0], rel=1e-3)
