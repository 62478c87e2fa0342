"""LogisticRegression reaches scikit-learn's optimum, also where scikit-learn does not."""

import pickle
import tracemalloc

import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastml
from fastml._support import memory
from fastml._support.sklearn_compat.linear import HAS_ALPHA
from fastml.linear_model import LogisticRegression
from fastml.linear_model._solvers import small
from tests.reference.linear import examples, judge, newton

pytestmark = pytest.mark.filterwarnings("ignore:.*was deprecated in version:FutureWarning")
PENALTIES = [{}, {"C": np.inf}, *({"solver": "saga", "l1_ratio": ratio} for ratio in (0.5, 1))]
each_penalty = pytest.mark.parametrize("penalty", PENALTIES, ids=str)
each_loss = pytest.mark.parametrize("n_classes", [2, 4])


@pytest.fixture(autouse=True, params=["as small", "as large"])
def size(request, monkeypatch):
    """Small problems have a solver of their own, which would hide the others from these tests."""
    if request.param == "as large":
        monkeypatch.setattr(small, "MOST_VALUES", 0)


def fit(X, y, weights=None, **parameters):
    return LogisticRegression(**{"tol": 1e-10, **parameters}).fit(X, y, weights)


def verdict(model, X, y, weights=1.0):
    strength, ratio = 1 if model.C == "deprecated" else 1 / model.C, model.l1_ratio
    bias = model.intercept_scaling if model.solver == "liblinear" else np.inf
    kind = "logistic" if len(model.coef_) == 1 else "softmax"
    penalties = strength * (1 - ratio), strength * ratio
    return judge(model, X, y, kind, *penalties, weights, bias if model.fit_intercept else 0)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        *((n, penalty) for n in (2, 4) for penalty in PENALTIES),
        *((3, {"solver": s, "C": 0.1}) for s in ("newton-cg", "newton-cholesky", "sag")),
        *((2, {"solver": "liblinear", "l1_ratio": r, "intercept_scaling": 0.3}) for r in (0, 1)),
        (2, {"solver": "liblinear", "dual": True, "intercept_scaling": 5}),
    ],
    ids=str,
)
def test_reaches_the_objective_of_each_solver(n_classes, parameters, fit_intercept, seed):
    X, y = examples(n_classes=n_classes, seed=seed)
    weights, class_weight = np.random.default_rng(seed).uniform(0.5, 1.5, len(y)), {0: 2.0}
    parameters = {"fit_intercept": fit_intercept, "class_weight": class_weight, **parameters}
    theirs = sklearn.linear_model.LogisticRegression(max_iter=10**4, random_state=0, **parameters)
    ours = LogisticRegression(**parameters).fit(X, y, weights)
    theirs.fit(X, y, weights)
    weights = (weights * np.where(y == 0, 2, 1))[:, None]
    value, slope = verdict(ours, X, y, weights)
    assert value <= verdict(theirs, X, y, weights)[0] * (1 + 1e-6)
    assert slope < 2e-4
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.01)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X), atol=1e-12)


@each_loss
@pytest.mark.parametrize("penalty", [PENALTIES[0], *PENALTIES[2:]], ids=str)
@pytest.mark.parametrize("shape", [(60, 400, 1.0), (400, 700, 0.01)])
def test_wide_data_is_optimal_whether_sparse_or_dense(shape, penalty, n_classes):
    X, y = examples(*shape[:2], n_classes, density=shape[2])
    for held in X, sparse.csr_array(X):
        assert verdict(fit(held, y, tol=1e-7, **penalty), X, y)[1] < 1e-6


@each_loss
def test_tall_data_with_rare_columns_is_optimal_on_any_threads(n_classes):
    X, y = examples(120_000, 36, n_classes)
    X[:, :6] = np.arange(len(X))[:, None] // 5 == np.arange(6)
    model = fit(X, y, tol=1e-7)
    assert verdict(model, X, y)[1] < 1e-6
    with fastml.config_context(n_threads=1):
        assert_array_equal(fit(X, y, tol=1e-7).coef_, model.coef_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_offset_of_1e4_leaves_the_slope(dtype):
    X = examples(200, 1, seed=3)[0]
    y = X[:, 0] + np.random.default_rng(0).logistic(size=200) > 0.5
    X = np.round(X * 256).astype(dtype) / 256
    plain, shifted = (LogisticRegression().fit(X + dtype(offset), y) for offset in (0, 1e4))
    assert shifted.coef_.dtype == shifted.predict_proba(X).dtype == dtype
    assert abs(plain.coef_) > 0.5
    assert_allclose(shifted.coef_, plain.coef_, rtol=1e-5)


@each_loss
@each_penalty
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_timestamp_sized_offset_changes_nothing(form, penalty, n_classes):
    X, y = examples(n_classes=n_classes)
    moved = X + np.array([1.7e9, 0, -50, 0, 1e4, 0])
    expected = fit(X, y, **penalty).predict_proba(X)
    assert_allclose(fit(form(moved), y, **penalty).predict_proba(moved), expected, atol=1e-5)


@each_loss
@pytest.mark.parametrize("units", [1e-9, 1e9, np.logspace(-8, 8, 6)], ids=["small", "large", "mix"])
def test_units_change_nothing_without_a_penalty(units, n_classes):
    X, y = examples(n_classes=n_classes)
    expected = fit(X, y, C=np.inf).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(X * units, y)
    assert_allclose(model.predict_proba(X * units), expected, atol=2e-3)


@each_loss
@each_penalty
def test_weights_drop_and_repeat_rows(penalty, n_classes):
    X, y = examples(n_classes=n_classes)
    counts = np.arange(len(y)) % 3
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), **penalty)
    assert_allclose(fit(X, y, counts, **penalty).predict_proba(X), repeated.predict_proba(X), 1e-6)


@each_loss
@each_penalty
def test_constant_and_repeated_columns_are_harmless(penalty, n_classes):
    X, y = examples(n_classes=n_classes)
    X = np.column_stack([X, X[:, 0], X[:, 1] + 1e-9 * X[:, 2], 0 * y, 0 * y + 0.1])
    model = fit(X, y, tol=1e-8, **penalty)
    assert verdict(model, X, y)[1] < 1e-7
    assert abs(model.coef_).max() < 100


def test_the_weights_are_the_twins():
    X, y = examples()
    model = fit(X, y, C=0.5)
    assert_allclose([*model.coef_[0], *model.intercept_], newton(X, y, 2.0, 1e-12), atol=1e-9)


def test_integers_give_what_floats_give():
    X, y = examples()
    X = np.round(3 * X)
    assert_array_equal(fit(X.astype(np.int8), y).coef_, fit(X, y).coef_)


@each_loss
@each_penalty
def test_a_warm_start_resumes(penalty, n_classes):
    X, y = examples(n_classes=n_classes)
    model = fit(X + 1e3, y, warm_start=True, **penalty)
    before = model.predict_proba(X + 1e3)
    assert model.n_iter_ > 1
    assert model.set_params(tol=1e-6).sparsify().fit(X + 1e3, y).n_iter_ == 1
    assert_allclose(model.predict_proba(X + 1e3), before, atol=1e-7)
    with pytest.raises(ValueError, match="same classes and features"):
        model.fit(X[:, :2], y)


def test_separable_classes_get_finite_weights_without_a_penalty():
    X = examples()[0]
    model = LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) == 1
    assert np.isfinite(model.predict_log_proba(100 * X)).all()


@pytest.mark.parametrize(
    ("scale", "shift", "cause"),
    [(1, 0, "Increase the number"), (1e4, 0, "Column 2 has large"), (1, 1e5, "Column 2 lies near")],
)
def test_a_fit_that_is_cut_short_names_a_cause(scale, shift, cause):
    X, y = examples()
    X[:, 2] = X[:, 2] * scale + shift
    with pytest.warns(ConvergenceWarning, match=cause):
        LogisticRegression(max_iter=1, fit_intercept=False).fit(X, y)


@pytest.mark.parametrize(
    ("value", "weight", "cause"),
    [(np.nan, 0, "NaN"), (np.inf, 1, "infinity"), (1e200, 1, "overflow"), (0, -1, "Negative")],
)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_bad_values_are_refused(form, value, weight, cause):
    X, y = examples()
    X[-1, -1] = value
    with pytest.raises(ValueError, match=cause):
        fit(form(X), y, np.append(np.ones(len(y) - 1), weight))


def test_a_model_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e9)
    X = sparse.csr_array(([1.0], ([0], [5])), shape=(4, 10**8))
    with pytest.raises(MemoryError, match=r"100,000,000 features needs \d"):
        fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("penalty", [PENALTIES[0], PENALTIES[3]], ids=str)
def test_sparse_rows_stay_sparse(penalty):
    X = sparse.random_array((10_000, 10_000), density=5e-4, rng=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=10_000) > 0
    fit(X, y, tol=1e-3, **penalty)
    tracemalloc.start()
    fit(X, y, tol=1e-3, **penalty).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7  # dense, X takes 8e8


@pytest.mark.skipif(not HAS_ALPHA, reason="scikit-learn 1.9 has the old parameters")
def test_a_model_saved_beside_sklearn_1_9_refits_alike():
    X, y = examples()
    model = fit(X, y, C=0.1, solver="saga", l1_ratio=1)
    del model.alpha
    vars(model).update(penalty="l1", l1_ratio=0.0, n_jobs=None, dual=False, intercept_scaling=1)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.alpha == 10
    assert_allclose(loaded.fit(X, y).coef_, model.coef_)


def test_a_narrow_fit_holds_few_numbers_for_each_row():
    X, y = examples(40_000, 4, 3)
    LogisticRegression().fit(X[:99], y[:99])
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9 * 8 * len(X)
