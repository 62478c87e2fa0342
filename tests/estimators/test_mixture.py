"""GaussianMixture gives scikit-learn's model, and the right one where scikit-learn does not."""

import re

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import FitCallback
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import fastml
from fastml.mixture import GaussianMixture
from tests.reference import mixture as twin

KINDS = ["full", "tied", "diag", "spherical"]
INITS = ["kmeans", "k-means++", "random", "random_from_data"]
ARRAYS = ["weights_", "means_", "covariances_", "precisions_cholesky_", "precisions_"]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning:fastml", "ignore::sklearn.exceptions.ConvergenceWarning"
)


@pytest.fixture(scope="module", autouse=True)
def serial_scikit_learn():
    with threadpool_limits(1):  # on data this small, its threads only spin
        yield


def blobs(n=400, d=3, seed=0):
    return make_blobs(n, d, centers=3, cluster_std=[1, 2, 3], random_state=seed)[0]


def make(kind, k=3, library=fastml.mixture, **parameters):
    return library.GaussianMixture(k, covariance_type=kind, **{"random_state": 0, **parameters})


def fit_both(X, kind, k=3, **parameters):
    return [
        make(kind, k, library, **parameters).fit(X) for library in (fastml.mixture, sklearn.mixture)
    ]


def assert_close(actual, expected, tolerance=1e-8):
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


def assert_same_model(ours, theirs, tolerance=1e-8):
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    for name in ARRAYS:
        assert_close(getattr(ours, name), getattr(theirs, name), tolerance)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, rtol=tolerance)
    assert_allclose(ours.lower_bound_, theirs.lower_bound_, rtol=tolerance)


def start_at(means, kind, variance=1.0):
    k, d = np.shape(means)
    unit = {
        "full": [np.eye(d)] * k,
        "tied": np.eye(d),
        "diag": np.ones((k, d)),
        "spherical": np.ones(k),
    }
    precisions = np.array(unit[kind]) / variance
    return {"weights_init": np.ones(k) / k, "means_init": means, "precisions_init": precisions}


def matrices(model, name="covariances_"):
    return twin.as_matrices(getattr(model, name), model.covariance_type, *model.means_.shape)


def assert_follows_the_twin(X, kind, means, tolerance, variance=1.0, reg_covar=1e-6, n_steps=3):
    (k, d), start = np.shape(means), start_at(means, kind, variance)
    model = make(kind, k, max_iter=n_steps, tol=0, reg_covar=reg_covar, **start).fit(X)
    X = X.astype(np.float64)
    parameters = np.ones(k) / k, np.array(means), np.tile(variance * np.eye(d), (k, 1, 1))
    for _ in range(n_steps):
        parameters = twin.maximise(X, twin.expect(X, *parameters)[0], kind, reg_covar)
    assert_close(model.means_, parameters[1], tolerance)
    for found, expected in zip(
        matrices(model, "precisions_"), np.linalg.inv(parameters[2]), strict=True
    ):
        assert_close(found, expected, tolerance)


@each_kind
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize(("seed", "d", "n_init"), [(0, 1, 1), (1, 3, 3), (2, 11, 1)])
def test_same_model_and_answers(kind, init, seed, d, n_init):
    X, Q = blobs(d=d, seed=seed), blobs(77, d, seed)
    ours, theirs = fit_both(X, kind, init_params=init, n_init=n_init, random_state=seed)
    assert_same_model(ours, theirs, 1e-6)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    for method in ("predict_proba", "score_samples", "score", "bic", "aic"):
        assert_close(getattr(ours, method)(Q), getattr(theirs, method)(Q), 1e-6)
    for found, expected in zip(ours.sample(40), theirs.sample(40), strict=True):
        assert found.dtype == expected.dtype
        assert_close(found, expected, 1e-6)


@each_kind
def test_same_model_on_wide_data_with_constant_columns(kind):
    X = load_digits().data[:900]
    assert_same_model(*fit_both(X, kind, 5, max_iter=4, reg_covar=1e-3), 1e-6)


@each_kind
@pytest.mark.parametrize("k", [1, 120])
def test_same_model_with_one_or_many_components(kind, k):
    assert_same_model(*fit_both(blobs(2500, 2), kind, k, max_iter=3), 1e-6)


@each_kind
@pytest.mark.parametrize("max_iter", [0, 5])
@pytest.mark.parametrize("given", ["weights", "means", "precisions", "weights means precisions"])
def test_starting_values(kind, given, max_iter):
    X = blobs()
    start = start_at(X[:3], kind, variance=4.0)
    if kind in ("full", "tied"):
        start["precisions_init"] += 0.1
    start = {f"{name}_init": start[f"{name}_init"].tolist() for name in given.split()}
    ours = make(kind, max_iter=max_iter, **start).fit(X)
    assert all(getattr(ours, name) is value for name, value in start.items())
    if max_iter == 0 and "precisions" in given:  # scikit-learn has no covariances to report here
        assert_close(ours.precisions_, start["precisions_init"])
        assert_close(matrices(ours), np.linalg.inv(matrices(ours, "precisions_")))
    else:
        assert_same_model(ours, make(kind, 3, sklearn.mixture, max_iter=max_iter, **start).fit(X))


@pytest.mark.parametrize("init", INITS)
def test_no_iterations_keep_the_last_start(init):
    assert_same_model(*fit_both(blobs(), "diag", max_iter=0, n_init=3, init_params=init), 1e-6)


@each_kind
def test_warm_start(kind):
    X = blobs()
    ours, theirs = fit_both(X, kind, warm_start=True, max_iter=2, n_init=2, init_params="random")
    for data in (X, X[:300], X[:300]):
        assert_same_model(ours.fit(data), theirs.fit(data))


@pytest.mark.parametrize(
    ("change", "n_features", "cause"),
    [
        ({"n_components": 4}, 3, "n_components"),
        ({"covariance_type": "diag"}, 3, "shape"),
        ({}, 2, "2 features"),
    ],
)
def test_warm_start_refuses_another_shape(change, n_features, cause):
    model = make("full", warm_start=True).fit(blobs()).set_params(**change)
    with pytest.raises(ValueError, match=cause):
        model.fit(blobs(d=n_features))


@each_kind
@pytest.mark.parametrize("n", [200, 6000])
def test_float32_stays_float32_and_close_to_float64(kind, n):
    X = blobs(n).astype(np.float32)
    single, double = (make(kind, max_iter=5, tol=0).fit(data) for data in (X, X.astype(float)))
    assert_same_model(single, double, 1e-4)
    results = [getattr(single, name) for name in [*ARRAYS, "lower_bound_"]]
    results += [single.score_samples(X), single.predict_proba(X)]
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    assert_close(single.score_samples(X), double.score_samples(X), 1e-5)
    assert double.score_samples(X).dtype == single.score_samples(X.astype(float)).dtype == float


@each_kind
@each_dtype
def test_threads_and_batches_change_no_bit(kind, dtype):
    X = blobs(30_000, 9).astype(dtype)
    fits = []
    for n_threads in (1, 3):
        with fastml.config_context(n_threads=n_threads):
            model = make(kind, 20, max_iter=2, init_params="random_from_data")
            fits.append((model.fit_predict(X), model.covariances_, model.predict_proba(X)))
    for one, three in zip(*fits, strict=True):
        assert_array_equal(one, three)
    assert_array_equal(model.predict(X), fits[0][0])
    for part in (slice(1), slice(12_345, 12_444)):
        assert_array_equal(model.predict_proba(X[part]), fits[0][2][part])


@each_kind
@pytest.mark.parametrize("repeats", [1, 4000])
def test_distant_float32_clusters_keep_their_variance(kind, repeats):
    X = np.tile(np.float32([-1, 0, 1, 19999, 20000, 20001]), repeats)[:, None]
    assert_allclose(make(kind, 2).fit(X).covariances_, 2 / 3, rtol=1e-5)


@each_kind
@pytest.mark.parametrize("init", ["kmeans", "random"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e5), (np.float64, 1.7e9)])
def test_a_shift_changes_nothing(kind, init, dtype, offset):
    shifted = (blobs(4000) + offset).astype(dtype)
    parameters = {"init_params": init, "max_iter": 5, "tol": 0}
    far, near = (make(kind, **parameters).fit(X) for X in (shifted, shifted - dtype(offset)))
    assert_close(far.covariances_, near.covariances_, 1e-5)
    assert_close(far.weights_, near.weights_, 1e-5)


@pytest.mark.parametrize("init", ["k-means++", "random_from_data"])
def test_tied_start_from_rows_survives_an_offset(init):
    X = blobs() + 1e12
    model = make("tied", init_params=init).fit(X)
    assert model.score(X) > make("tied", 1).fit(X).score(X) - 0.01


@each_kind
@pytest.mark.parametrize(
    ("dtype", "unit"),
    [(np.float32, 2.0**-50), (np.float32, 2.0**50), (float, 2.0**-400), (float, 2.0**400)],
)
def test_a_change_of_units_changes_nothing(kind, dtype, unit):
    X = blobs(4000).astype(dtype)
    parameters = {"reg_covar": 0, "max_iter": 4, "tol": 0}
    plain, scaled = make(kind, **parameters).fit(X), make(kind, **parameters).fit(X * unit)
    assert_close(scaled.covariances_ / unit**2, plain.covariances_, 1e-5)
    assert_close(scaled.predict_proba(X * unit), plain.predict_proba(X), 1e-4)


@each_kind
def test_a_mean_that_jumps_far_keeps_its_variance(kind):
    X = blobs() + 1e5
    assert_follows_the_twin(X, kind, [[0.0, 0, 0]], 1e-10, n_steps=1)


@each_kind
def test_distant_float64_clusters_keep_their_covariance(kind):
    X = np.r_[blobs(seed=0), blobs(seed=1) + 1e9]
    assert_follows_the_twin(X, kind, [[0.0] * 3, [1e9] * 3], 1e-6)


@each_kind
def test_tiny_shares_count_where_a_component_has_no_others(kind):
    X = np.random.default_rng(0).normal(size=(4000, 4)).astype(np.float32)
    assert_follows_the_twin(X, kind, [[0.0] * 4, [9.0, 0, 0, 0]], 1e-6, n_steps=1)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_tiny_shares_count_where_a_component_collapses(kind):
    X = np.r_[np.zeros(50), np.linspace(9, 11, 50)][:, None]
    assert_follows_the_twin(X, kind, [[0.0], [10.0]], 1e-9, reg_covar=1e-25, n_steps=1)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_nearly_collinear_float32_features(kind):
    X = blobs(4000)
    X = np.c_[X, X[:, 0] + X[:, 1]].astype(np.float32)
    assert_follows_the_twin(X, kind, X[:3].astype(float), 1e-5, variance=9.0)


@each_kind
@pytest.mark.parametrize("distance", [11, 12, 13, 1000])
def test_a_starved_component_goes_where_scikit_learn_puts_it(kind, distance):
    X = np.random.default_rng(0).normal(size=(200, 2)) + 5
    start = start_at([[5.0, 5.0], [5.0 + distance, 5.0]], kind)
    assert_same_model(*fit_both(X, kind, 2, max_iter=1, **start), 1e-6)


@each_kind
@each_dtype
def test_collapsed_components_need_regularisation(kind, dtype):
    X = np.repeat([[0.1, 0.7], [3.3, 1e3]], 30, axis=0).astype(dtype)
    assert_allclose(matrices(make(kind, 2).fit(X)), [1e-6 * np.eye(2)] * 2, atol=1e-12)
    with pytest.raises(ValueError, match="ill-defined empirical covariance"):
        make(kind, 2, reg_covar=0).fit(X)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_lone_rows_fit_without_regularisation_as_in_scikit_learn(kind):
    X = np.r_[blobs(), [[500, 500, 500]]]
    ours, theirs = fit_both(X, kind, 2, reg_covar=0)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_close(ours.covariances_, theirs.covariances_)


@each_kind
@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e25), (np.float64, 1e200)])
def test_overflow_is_named(kind, dtype, size):
    X = blobs().astype(dtype) * size
    for start in ({"init_params": "random"}, start_at(np.eye(3), kind)):
        with pytest.raises(ValueError, match=f"overflow {np.dtype(dtype)}"):
            make(kind, **start).fit(X)


@each_kind
def test_very_distant_queries(kind):
    model = make(kind).fit(blobs().astype(np.float32))
    Q = np.float32([[1, 2, 3], [1e30, 0, 0]])
    assert_array_equal(model.predict(Q), model.predict(Q.astype(float)))
    assert np.isfinite(model.predict_proba(Q)).all()
    assert model.score_samples(Q)[1] == model.score_samples([[1e200, 0, 0]])[0] == -np.inf
    with pytest.raises(ValueError, match="Row 1 of X is too far"):
        model.predict([[0, 0, 0], [1e200, 0, 0]])


@each_kind
def test_integer_queries_score_as_the_same_floats(kind):
    model, Q = make(kind).fit(blobs()), blobs().astype(int)
    assert_array_equal(model.score_samples(Q), model.score_samples(Q.astype(float)), strict=True)


def test_equal_components_tie_to_the_first():
    model = make("diag", max_iter=0, **start_at(np.zeros((3, 3)), "diag")).fit(blobs())
    assert not model.predict(blobs()).any()


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_attributes_set_by_hand_with_a_lower_triangular_factor(kind):
    X = blobs()
    fitted, by_hand = make(kind).fit(X), make(kind)
    by_hand.weights_, by_hand.means_ = fitted.weights_.tolist(), np.asfortranarray(fitted.means_)
    by_hand.precisions_cholesky_ = np.linalg.cholesky(fitted.precisions_)
    assert_close(by_hand.score_samples(X), fitted.score_samples(X))


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"n_components": 500}, "n_samples >= n_components"),
        ({"weights_init": [0.5, 0.5, 0.5]}, "should be normalized"),
        ({"means_init": np.zeros((3, 2))}, "'means' should have the shape"),
        ({"means_init": np.full((3, 3), np.nan)}, "NaN"),
        ({"precisions_init": np.zeros((3, 3, 3))}, "positive-definite"),
    ],
)
def test_bad_parameters(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        make("full").set_params(**parameters).fit(blobs())


@pytest.mark.parametrize(("kind", "cause"), [("diag", "has shape"), ("round", "must be one of")])
def test_a_covariance_type_changed_after_the_fit_is_named(kind, cause):
    model = make("full").fit(blobs()).set_params(covariance_type=kind)
    with pytest.raises(ValueError, match=cause):
        model.predict(blobs())
    with pytest.raises(ValueError, match=cause):
        model.sample()


def test_a_huge_constant_column_adds_no_distance():
    X = np.c_[blobs(), np.full(400, 1.7e18)]
    start = start_at(X[:3], "diag")
    model = make("diag", **start).fit(X)
    plain = make("diag", **start_at(X[:3, :3], "diag")).fit(X[:, :3])
    assert_close(model.predict_proba(X), plain.predict_proba(X[:, :3]))


def test_impossible_sizes_are_refused():
    with pytest.raises(MemoryError, match="GB"):
        make("full", 2).fit(np.zeros((2, 10**6)))
    model = make("diag").fit(blobs())
    with pytest.raises(MemoryError, match="GB"):
        model.sample(10**13)
    with pytest.raises(ValueError, match="at least one sample"):
        model.sample(0)


def test_warns_unless_converged():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        GaussianMixture(3, max_iter=1).fit(blobs())


@pytest.mark.parametrize("verbose", [0, 1, 2])
@pytest.mark.parametrize("max_iter", [0, 4, 100])
def test_verbose_prints_what_scikit_learn_prints(verbose, max_iter, capsys):
    parameters = {"verbose": verbose, "verbose_interval": 2, "n_init": 2, "max_iter": max_iter}
    printed = []
    for library in (fastml.mixture, sklearn.mixture):
        make("full", 4, library, **parameters).fit(blobs())
        printed.append(re.sub(r"lapse [\d.]+s", "", capsys.readouterr().out))
    assert printed[0] == printed[1]


class StopAfterTwoIterations(FitCallback):
    def __init__(self):
        self.models = []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        if context.task_name == "iteration":
            self.models.append(fitted_estimator)
            return len(self.models) == 2
        return False


def test_callbacks_see_each_model_and_can_stop_the_fit():
    X, callback = blobs(), StopAfterTwoIterations()
    stopped = make("full", tol=0).set_callbacks(callback).fit(X)
    assert_same_model(stopped, make("full", tol=0, max_iter=2).fit(X))
    assert_same_model(callback.models[0], make("full", tol=0, max_iter=1).fit(X))
