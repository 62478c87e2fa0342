"""KernelDensity gives scikit-learn's densities, and the true ones where those are off."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastml
from fastml.neighbors import KernelDensity
from tests.neighbors import UNCOVERED_METRIC
from tests.reference import density as plain

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")
each_kernel = pytest.mark.parametrize("kernel", plain.LOG_HEIGHTS)


def rows(n_rows=500, n_features=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_features))


def both(X, weights=None, **parameters):
    """In one large leaf, scikit-learn sums all pairs. Its tree would add errors of its own."""
    return [
        estimator(**{"leaf_size": len(X), **parameters}).fit(X, sample_weight=weights)
        for estimator in (KernelDensity, sklearn.neighbors.KernelDensity)
    ]


def scores(X, queries, weights=None, **parameters):
    return KernelDensity(**parameters).fit(X, sample_weight=weights).score_samples(queries)


def assert_same_densities(ours, theirs, queries):
    expected = np.exp(theirs.score_samples(queries))
    assert expected.any()
    assert_allclose(np.exp(ours.score_samples(queries)), expected, 1e-10, 1e-13 * expected.max())


@each_kernel
@pytest.mark.parametrize(
    ("bandwidth", "dtype"),
    [(0.3, np.float32), (2, np.float64), ("scott", np.float64), ("silverman", np.float32)],
)
def test_same_densities(bandwidth, dtype, kernel):
    X, queries = rows().astype(dtype), rows(15, seed=1).astype(dtype)
    for weights in (None, np.arange(500) % 4):
        ours, theirs = both(X, weights, kernel=kernel, bandwidth=bandwidth)
        assert ours.bandwidth_ == theirs.bandwidth_
        assert_same_densities(ours, theirs, queries)
        assert ours.score(X[1:4]) == pytest.approx(theirs.score(X[1:4]))


@each_kernel
@pytest.mark.parametrize(
    ("metric", "params", "bandwidth"),
    [
        ("euclidean", None, 5),
        ("manhattan", None, 3),
        ("chebyshev", None, 2),
        ("minkowski", {"p": 3}, 2.5),
        ("minkowski", {"p": 1.5, "w": np.array([1, 2, 0.5])}, 2.5),
        ("seuclidean", {"V": np.array([1, 4, 0.3])}, 2.5),
        ("mahalanobis", {"V": np.eye(3) + 0.5}, 2.5),
        ("hamming", None, 2 / 3),
        ("jaccard", None, 0.5),
    ],
)
def test_metrics_on_a_grid_with_points_at_the_edge(metric, params, bandwidth, kernel):
    X, queries = (rows(1100) * 2).round(), (rows(30, seed=1) * 3).round()
    models = both(X, kernel=kernel, bandwidth=bandwidth, metric=metric, metric_params=params)
    assert_same_densities(*models, queries)


def test_rounding_at_the_edge_of_a_tophat_goes_as_in_scikit_learn():
    X = (rows(2000, 2) * 5).round() * 0.1
    assert_same_densities(*both(X, kernel="tophat", bandwidth=0.5), X[:100])


@each_kernel
@pytest.mark.parametrize("spread", [3, 300])
def test_tails_are_exact(spread, kernel):
    X, queries = rows(500, 2), rows(200, 2, seed=1) * spread
    expected = plain.log_density(cdist(queries, X), kernel, 0.1, 2)
    assert_allclose(scores(X, queries, kernel=kernel, bandwidth=0.1), expected, 1e-14, 1e-11)


@pytest.mark.parametrize(("d", "expected"), [(2, -0.3740), (4, -0.3800)])
def test_cosine_kernel_is_normalised(d, expected):
    point = np.zeros((1, d))
    assert scores(point, point, kernel="cosine") == pytest.approx([expected], abs=5e-5)


@each_kernel
def test_many_dimensions(kernel):
    X = rows(70, 800)
    found = scores(X, X[:5], kernel=kernel, bandwidth=45)
    heights = plain.log_mean_height(cdist(X[:5], X), kernel, 45)
    assert np.isfinite(found).all()
    assert_allclose(found - found[0], heights - heights[0], 0, 1e-10)


@each_kernel
@pytest.mark.parametrize(("rtol", "atol"), [(1e-8, 0), (0.05, 0), (0, 1e-4), (0.01, 1e-2), (9, 0)])
def test_tolerances_bound_the_error(rtol, atol, kernel):
    X, queries = rows(20_000, 1), rows(200, 1, seed=1) * 3
    parameters = {"kernel": kernel, "bandwidth": 0.3, "weights": rows(20_000, 1, 2)[:, 0] ** 4}
    exact = np.exp(scores(X, queries, **parameters))
    found = np.exp(scores(X, queries, rtol=rtol, atol=atol, **parameters))
    assert_allclose(found, exact, rtol + 1e-13, atol)
    if rtol >= 0.05 and kernel != "tophat":
        assert not np.allclose(found, exact, 1e-9, 0), "the tolerance bought nothing"


@each_kernel
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e200])
def test_units_only_scale_the_density(unit, metric, kernel):
    X, parameters = rows(), {"kernel": kernel, "metric": metric}
    found = scores(X * unit, X[:20] * unit, bandwidth=unit, **parameters)
    assert_allclose(found + 3 * np.log(unit), scores(X, X[:20], **parameters), 0, 1e-11)


@each_kernel
def test_a_shift_changes_nothing(kernel):
    X = (rows() * 1024).round() / 1024
    shifted = X + np.array([1.7e9, 0, -1e6])
    assert_allclose(scores(shifted, shifted, kernel=kernel), scores(X, X, kernel=kernel), 1e-13)


@each_kernel
@pytest.mark.parametrize("unit", [1, 1e-300, 1e307])
def test_weights_are_repeats(unit, kernel):
    X, counts = rows(), np.arange(500) % 3
    expected = scores(X.repeat(counts, axis=0), X, kernel=kernel)
    assert_allclose(scores(X, X, counts * unit, kernel=kernel), expected, 1e-12)


def test_a_near_point_without_weight_does_not_hide_the_far_ones():
    X, weights = np.r_[rows(100), rows(100, seed=1) + 50], np.repeat([0, 1], 100)
    assert_allclose(scores(X, X[:9], weights), scores(X[100:], X[:9]), 1e-14)


def test_weights_of_very_different_sizes():
    X, queries = rows(1500, 2), rows(100, 2, seed=1) * 2
    weights = np.exp(-100 * abs(X).sum(axis=1))
    expected = plain.log_density(cdist(queries, X), "gaussian", 0.05, 2, weights)
    assert_allclose(scores(X, queries, weights, bandwidth=0.05), expected, 1e-13, 1e-11)


@each_kernel
def test_duplicates(kernel):
    X, queries = np.array([[1.0, 5.0], [2.0, 5.0]]), np.array([[1.0, 5.0], [1.7, 5.5], [9, 9]])
    found = scores(X.repeat(3000, axis=0), queries, kernel=kernel)
    assert_allclose(found, scores(X, queries, kernel=kernel), 1e-12)


@each_kernel
@pytest.mark.parametrize("bandwidth", [1e-300, 1e-12, 1e12, 1e300])
def test_extreme_bandwidths_and_queries(bandwidth, kernel):
    X = rows(1100)
    found = scores(X, [X[7], [1e308, -1e308, 0]], kernel=kernel, bandwidth=bandwidth)
    share = 1 / 1100 if bandwidth < 1 else 1
    assert found[0] == pytest.approx(np.log(share) - plain.log_volume(kernel, bandwidth, 3))
    assert found[1] == -np.inf


@each_kernel
@pytest.mark.parametrize("rtol", [0, 0.01])
def test_threads_and_batches_change_no_bit(rtol, kernel):
    X, queries = rows(35_000, 2), rows(300, 2, seed=1)
    with fastml.config_context(n_threads=1):
        alone = scores(X, queries, kernel=kernel, bandwidth=0.1, rtol=rtol)
    with fastml.config_context(n_threads=3):
        model = KernelDensity(kernel=kernel, bandwidth=0.1, rtol=rtol).fit(X)
        assert_array_equal(model.score_samples(queries[::-1]), alone[::-1])
        assert_array_equal(model.score_samples(queries[5:6]), alone[5:6])


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("weights", [None, np.arange(500) % 4])
def test_same_samples(weights, kernel):
    ours, theirs = both(rows(), weights, kernel=kernel, bandwidth=0.4)
    assert_allclose(ours.sample(50, 3), theirs.sample(50, 3), 0, 1e-14)


def test_sample_refuses_what_it_cannot_draw():
    with pytest.raises(NotImplementedError, match="linear"):
        KernelDensity(kernel="linear").fit(rows()).sample()
    with pytest.raises(MemoryError, match="GB"):
        KernelDensity().fit(rows()).sample(10**15)


@pytest.mark.parametrize(
    "parameters",
    [
        {"leaf_size": 40},
        {"metric": "chebyshev", "leaf_size": 1},
        {"algorithm": "ball_tree", "leaf_size": 7},
        {"metric": "haversine", "leaf_size": 40},
    ],
)
@pytest.mark.parametrize("n", [3, 80, 81, 513])
def test_tree_answers_as_scikit_learns(n, parameters):
    X, queries = rows(n, 2) / 3, rows(20, 2) / 4
    ours, theirs = both(X, np.arange(n) + 1.0, **parameters)
    assert [a.shape for a in ours.tree_.get_arrays()] == [
        a.shape for a in theirs.tree_.get_arrays()
    ]
    assert_array_equal(ours.tree_.query(queries, 3), theirs.tree_.query(queries, 3))
    for ask in (
        lambda t: t.query_radius(X, 0.3, count_only=True),
        lambda t: t.kernel_density(X, 1),
    ):
        assert_allclose(ask(ours.tree_), ask(theirs.tree_), rtol=1e-6)
    assert ours.tree_.get_n_calls() < 1.5 * theirs.tree_.get_n_calls()
    assert type(ours.tree_) is type(theirs.tree_)
    assert_array_equal(ours.tree_.data, theirs.tree_.data)
    assert ours.tree_.sum_weight == theirs.tree_.sum_weight


@pytest.mark.parametrize(
    ("parameters", "weights", "cause"),
    [
        ({"metric": "haversine", "algorithm": "kd_tree"}, None, "invalid metric"),
        ({"metric": "haversine"}, None, "2 dimensions"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, 2]}}, None, "3 features"),
        ({}, np.arange(500) - 1, "Negative values"),
        ({}, np.zeros(500), "non-zero"),
        ({}, np.ones(7), "shape"),
    ],
)
def test_bad_settings_are_refused(parameters, weights, cause):
    with pytest.raises(ValueError, match=cause):
        KernelDensity(**parameters).fit(rows(), sample_weight=weights)


@pytest.mark.parametrize(("name", "value"), [("kernel", "box"), ("atol", -1), ("rtol", np.nan)])
def test_bad_settings_after_the_fit_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        KernelDensity().fit(rows()).set_params(**{name: value}).score(rows())


def test_an_unlisted_metric_falls_back(monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    X = rows(50)
    with pytest.warns(fastml.FallbackWarning, match=UNCOVERED_METRIC):
        ours, theirs = both(X, metric=UNCOVERED_METRIC)
    for ask in (lambda m: m.score_samples(X), lambda m: m.score(X), lambda m: m.sample(3, 0)):
        with pytest.warns(fastml.FallbackWarning, match=UNCOVERED_METRIC):
            assert_array_equal(ask(ours), ask(theirs))
    assert_array_equal(ours.set_params(metric="l2").fit(X).score_samples(X), scores(X, X))
