"""MinCovDet and EllipticEnvelope: agreement with scikit-learn, hard cases and singular data."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.covariance
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fastml
from fastml.covariance import EllipticEnvelope, MinCovDet
from tests.reference import covariance as reference

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATES = ["raw_location_", "raw_covariance_", "location_", "covariance_", "dist_"]


def contaminated(n=120, d=3, seed=0):
    """The first fifth of the rows are outliers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[: n // 5] = 3 * X[: n // 5] + 12
    return X @ (np.eye(d) + rng.normal(size=(d, d)) / d / 2)


def fit(X, **parameters):
    return MinCovDet(random_state=0, **parameters).fit(X)


def assert_same_model(ours, theirs):
    assert_array_equal(ours.raw_support_, theirs.raw_support_)
    assert_array_equal(ours.support_, theirs.support_)
    for name in ESTIMATES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9, 1e-12, err_msg=name)
    assert_allclose(ours.get_precision(), theirs.get_precision(), 1e-9, 1e-12)


PARAMETERS = [
    {},
    {"assume_centered": True, "store_precision": False},
    {"support_fraction": 0.7},
    {"support_fraction": 1.0},
]


@pytest.mark.parametrize("parameters", PARAMETERS, ids=str)
@pytest.mark.parametrize("shape", [(101, 1), (40, 2), (500, 9)])
@pytest.mark.parametrize("seed", range(2))
def test_a_seed_gives_sklearns_model(shape, seed, parameters):
    X, parameters = contaminated(*shape, seed), {"random_state": seed, **parameters}
    theirs = sklearn.covariance.MinCovDet(**parameters).fit(X)
    assert_same_model(MinCovDet(**parameters).fit(X), theirs)


@pytest.mark.parametrize("shape", [(501, 4), (1250, 2), (2000, 6)])
def test_the_search_in_subsets_gives_sklearns_model(shape):
    X = contaminated(*shape)
    assert_same_model(fit(X), sklearn.covariance.MinCovDet(random_state=0).fit(X))


def test_subsets_too_small_for_the_features_still_reach_sklearns_determinant():
    X, parameters = contaminated(900, 35), {"support_fraction": 0.1, "random_state": 0}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs = sklearn.covariance.MinCovDet(**parameters).fit(X)
    ours = MinCovDet(**parameters).fit(X)
    found, expected = (reference.log_determinant(X, m.raw_support_) for m in (ours, theirs))
    assert found < expected


def test_the_support_is_the_best_of_all_on_tiny_data():
    X = contaminated(12, 2)
    best = min(map(list, itertools.combinations(range(12), 8)),
               key=lambda rows: reference.log_determinant(X, rows))  # fmt: skip
    assert_array_equal(np.flatnonzero(fit(X).raw_support_), best)


def test_threads_change_no_support():
    X = contaminated(20_000, 4)
    with fastml.config_context(n_threads=1):
        alone = fit(X)
    with fastml.config_context(n_threads=3):
        assert_same_model(fit(X), alone)


@pytest.mark.parametrize("n", [120, 40_000])
def test_float32_gives_what_the_same_float64_gives(n):
    X = (contaminated(n, 2) + 1e4).astype(np.float32)
    assert_same_model(fit(X), fit(X.astype(float)))


def test_correction_and_reweighting_can_be_repeated():
    X = contaminated()
    ours, theirs = fit(pd.DataFrame(X)), sklearn.covariance.MinCovDet(random_state=0).fit(X)
    assert_allclose(ours.correct_covariance(X), theirs.correct_covariance(X))
    assert_allclose(ours.dist_, theirs.dist_)
    found = ours.reweight_covariance(pd.DataFrame(X))
    for part, expected in zip(found, theirs.reweight_covariance(X), strict=True):
        assert_allclose(part, expected)
    assert_same_model(ours, theirs)
    with pytest.raises(ValueError, match="50 rows, but the fit had 120"):
        ours.reweight_covariance(X[:50])


@pytest.mark.parametrize("contamination", [0.01, 0.2, 0.5])
def test_the_envelope_equals_sklearns(contamination):
    X, queries = contaminated(), contaminated(50, seed=1)
    parameters = {"contamination": contamination, "random_state": 0}
    ours, theirs = EllipticEnvelope(**parameters), sklearn.covariance.EllipticEnvelope(**parameters)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), 1e-9)
    assert_array_equal(ours.score_samples(X), -ours.dist_)
    labelled = queries, np.ones(50), np.arange(50)
    assert ours.score(*labelled) == theirs.score(*labelled)


def test_tiny_units():
    X = np.random.default_rng(0).normal(size=(60, 2))
    assert_allclose(fit(X * 1e-5).covariance_, fit(X).covariance_ * 1e-10, 1e-10)


@pytest.mark.parametrize("n", [120, 1600])
@pytest.mark.parametrize("units", [1e-100, 1e100, [1e-9, 1, 1e9]], ids=str)
def test_units_change_nothing(n, units):
    X = contaminated(n)
    scaled, plain = fit(X * units), fit(X)
    assert_array_equal(scaled.raw_support_, plain.raw_support_)
    assert_allclose(scaled.dist_, plain.dist_, 1e-9)


@pytest.mark.parametrize("shape", [(120, 3), (1600, 3)])
def test_an_offset_changes_nothing(shape):
    shifted = contaminated(*shape) + 1.7e9
    ours, plain = fit(shifted), fit(shifted - 1.7e9)
    assert_array_equal(ours.raw_support_, plain.raw_support_)
    assert_allclose(ours.covariance_, plain.covariance_, atol=1e-12)


def test_a_nearly_dependent_column_changes_no_support():
    X = contaminated()
    mixed = np.c_[X[:, :2], X[:, 0] + 1e-5 * X[:, 2]]
    assert_array_equal(fit(mixed).raw_support_, fit(X).raw_support_)


@pytest.mark.parametrize("n", [120, 1600])
@pytest.mark.parametrize("code", [999_999_999, -1e30, 1e140])
def test_rows_of_a_missing_value_code_are_outliers(n, code):
    X = contaminated(n)
    X[: n // 5] = code
    model = fit(X)
    assert not model.support_[: n // 5].any()
    assert model.support_[n // 5 :].mean() > 0.9


@pytest.mark.parametrize("n", [120, 1600])
@pytest.mark.parametrize("weights", [[0, 0, 0], [0.3, -0.7, 0]], ids=str)
def test_rank_deficient_data_warns_and_is_fitted_in_its_subspace(n, weights):
    X = contaminated(n)
    with pytest.warns(UserWarning, match="not full rank"):
        model = fit(np.c_[X, X @ weights + 0.1], support_fraction=0.6)
    plain = fit(X, support_fraction=0.6)
    found, expected = (reference.log_determinant(X, m.raw_support_) for m in (model, plain))
    assert found == pytest.approx(expected, abs=0.02)
    assert_allclose(model.dist_, reference.squared_distances(X, *estimates(model, 3)), 1e-8)


def estimates(model, n_features):
    return model.location_[:n_features], model.covariance_[:n_features, :n_features]


@pytest.mark.parametrize("n", [120, 1600])
def test_an_oblique_exact_fit_warns_and_keeps_only_rows_on_its_hyperplane(n):
    X = contaminated(n)
    X[n // 3 :, 2] = X[n // 3 :, :2] @ [0.3, -0.7] + 0.1
    with pytest.warns(RuntimeWarning, match="lie on a hyperplane"):
        model = fit(X)
    assert not model.support_[: n // 3].any()
    assert model.support_[n // 3 :].mean() > 0.9


def mostly_zero(n, seed=0):
    """Two columns are mostly zero, as a census's capital gains and losses are."""
    X = contaminated(n, 5, seed)
    X[:, 3:] *= np.random.default_rng(seed).random((n, 2)) < [0.3, 0.1]
    return X


@pytest.mark.parametrize(("n", "seed"), [(120, 0), (120, 1), (400, 2), (700, 3), (1600, 4)])
def test_columns_that_mostly_hold_one_value_give_sklearns_model(n, seed):
    X = mostly_zero(n, seed)
    with pytest.warns(RuntimeWarning, match="lie on a hyperplane"):
        ours = fit(X)
    with warnings.catch_warnings(action="ignore"):
        assert_same_model(ours, sklearn.covariance.MinCovDet(random_state=0).fit(X))


def test_standardising_changes_no_exact_fit():
    X = mostly_zero(400)
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(fit((X - X.mean(axis=0)) / X.std(axis=0)).support_, fit(X).support_)


@pytest.mark.parametrize("shape", [(2, 2), (10, 30), (20, 20)])
def test_wide_data_keeps_all_rows_at_one_distance(shape):
    X = contaminated(*shape)
    with pytest.warns(UserWarning, match="not full rank"):
        model = fit(X)
    assert model.raw_support_.all()
    assert_allclose(model.dist_, model.dist_[0])


@pytest.mark.parametrize("d", [1, 3])
def test_a_majority_of_equal_rows_is_refused(d):
    X = contaminated(100, d)
    X[20:] = 0.1
    with pytest.raises(ValueError, match="equal to 0, try to increase support_fraction"):
        fit(X)


def test_a_minority_of_equal_rows_is_fitted():
    X = np.repeat(contaminated(40), 5, axis=0)
    theirs = sklearn.covariance.MinCovDet(random_state=0).fit(X)
    assert_allclose(fit(X).raw_covariance_, theirs.raw_covariance_)


@pytest.mark.parametrize(
    ("unit", "parameters", "cause"),
    [
        (1e160, {}, "overflow"),
        (1e-160, {}, "underflow"),
        (1, {"support_fraction": 1e-3}, "none of"),
    ],
)
def test_impossible_fits_name_their_cause(unit, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        fit(contaminated() * unit, **parameters)


def test_a_search_too_large_for_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("fastml._support.memory.memory_limit", lambda: 1e7)
    with pytest.raises(MemoryError, match="550 rows of 100 features needs"):
        fit(contaminated(550, 100))


def test_a_long_column_gets_sklearns_estimates_without_a_full_sort():
    X = np.random.default_rng(0).standard_t(2, (40_000, 1))
    ours, theirs = MinCovDet().fit(X), sklearn.covariance.MinCovDet().fit(X)
    assert ours.raw_support_.sum() == theirs.raw_support_.sum()
    assert np.count_nonzero(ours.raw_support_ != theirs.raw_support_) <= 2  # the run's two ends
    for name in ESTIMATES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-9)
