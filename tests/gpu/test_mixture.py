import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastml.mixture import GaussianMixture
from tests.gpu.helpers import Foreign, blobs, on_cpu, size

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def assert_same_fit(model, X, given=None, **weights):
    with on_cpu():
        expected = clone(model).fit(X, **weights)
    model.fit(X if given is None else given, **weights)
    tolerance = 1e-4 if X.dtype == np.float32 else 1e-7
    for name in "weights_", "means_", "covariances_", "lower_bounds_":
        ours, theirs = getattr(model, name), getattr(expected, name)
        assert_allclose(ours, theirs, tolerance, tolerance / 100, strict=True)


@pytest.mark.parametrize(
    ("kind", "init", "dtype"),
    [
        ("full", "kmeans", np.float64),
        ("tied", "random", np.float64),
        ("diag", "k-means++", np.float32),
        ("spherical", "random_from_data", np.float64),
    ],
)
def test_em_takes_the_cpus_steps_and_leaves_x_on_the_card(card, monkeypatch, kind, init, dtype):
    monkeypatch.setattr("fastml._cuda.mixture.MOST_SHARES", size(32, 20_000))
    monkeypatch.setattr("fastml._cuda.mixture.LEAST_LANE_ROWS", 8)
    X = blobs(size(24, 24_000), 4, dtype)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    model = GaussianMixture(2, covariance_type=kind, init_params=init, max_iter=2, random_state=0)
    assert_same_fit(model, X, Foreign(X), sample_weight=weights)
    assert "share_rows" in card
    assert "flatten" not in card


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_thin_components_far_apart_keep_their_covariances(card, kind):
    X = blobs(16, 2) + np.repeat([[0.0], [1e7]], 8, axis=0)
    means = X[[0, -1]] + 1e4  # so far off that the sums are taken twice
    precisions = np.tile(np.eye(2), (2, 1, 1)) if kind == "full" else np.eye(2)
    start = {"means_init": means, "weights_init": [0.5, 0.5], "precisions_init": precisions}
    assert_same_fit(GaussianMixture(2, covariance_type=kind, max_iter=2, **start), X)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_queries_get_the_cpus_answers(card, small_batches, kind):
    X, methods = blobs(60, 9), ("predict", "predict_proba", "score_samples")
    queries = X[: size(7, 60)]
    with on_cpu():
        model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
        expected = [getattr(model, method)(queries) for method in methods]
    assert_array_equal(model.predict(queries), expected[0], strict=True)
    assert_allclose(model.predict_proba(queries), expected[1], 1e-8, 1e-200, strict=True)
    assert_allclose(model.score_samples(Foreign(queries)), expected[2], 1e-10, strict=True)
    assert card.count("share_rows") > 3


def test_a_row_whose_distances_overflow(card):
    with on_cpu():
        model = GaussianMixture(2, random_state=0).fit(blobs(30, 2))
    assert model.score_samples([[1e308, -1e308]]).tolist() == [-np.inf]
    with pytest.raises(ValueError, match="Row 1 of X is too far"):
        model.predict([[0, 0], [1e200, 0]])
