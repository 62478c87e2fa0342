"""KthNeighborDistance, LocalOutlierProbability and the simplified LocalOutlierFactor."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from fastml import FallbackWarning
from fastml.neighbors import (
    KthNeighborDistance,
    LocalOutlierFactor,
    LocalOutlierProbability,
    NearestNeighbors,
)
from tests.reference import neighbor_outliers as twin
from tests.samples import blobs

X, NEW = blobs(80)[0], 2 * blobs(25, seed=1)[0]
Simplified = functools.partial(LocalOutlierFactor, simplified=True)
TWINS = {
    KthNeighborDistance: twin.kth_distances,
    LocalOutlierProbability: twin.outlier_probabilities,
    Simplified: twin.simplified_factors,
}
each_detector = pytest.mark.parametrize("detector", TWINS, ids=["kth", "loop", "simplified"])
each_addition = pytest.mark.parametrize("detector", [KthNeighborDistance, LocalOutlierProbability])


def scores(model, X, new):
    model.set_params(novelty=True).fit(X)
    return np.r_[model.negative_outlier_factor_, model.score_samples(new)]


def twin_scores(detector, X, new, k, metric="euclidean", **options):
    among = cdist(X, X, metric)
    each = [TWINS[detector](among, to, k, **options) for to in (None, cdist(new, X, metric))]
    return -np.concatenate(each)


@each_detector
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("k", [1, 6, 79])
def test_equals_its_twin(detector, metric, k):
    new = np.vstack([NEW, X[:3]]) if k > 1 else NEW
    expected = twin_scores(detector, X, new, k, metric)
    assert_allclose(scores(detector(k, metric=metric), X, new), expected, 1e-6, 1e-12)


@each_detector
def test_float32_sparse_and_precomputed_rows(detector):
    expected = scores(detector(), X, NEW)
    for form in (np.float32, sparse.csr_array):
        assert_allclose(scores(detector(), form(X), form(NEW)), expected, 1e-6)
    model = detector(metric="precomputed")
    assert_allclose(scores(model, cdist(X, X), cdist(NEW, X)), expected)
    search = NearestNeighbors(n_neighbors=21).fit(X)
    graphs = [search.kneighbors_graph(rows, mode="distance") for rows in (X, NEW)]
    assert_allclose(scores(model, *graphs), expected)


@each_detector
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_only_scale_distances(detector, unit):
    found = scores(detector(), X * unit, NEW * unit)
    found /= unit if detector is KthNeighborDistance else 1
    assert_allclose(found, scores(detector(), X, NEW), 1e-6)


@each_detector
def test_the_two_modes(detector):
    outliers, novelties = detector(contamination=0.1), detector(contamination=0.1, novelty=True)
    labels = outliers.fit_predict(X)
    assert set(np.flatnonzero(labels == -1)) == set(outliers.negative_outlier_factor_.argsort()[:8])
    assert_array_equal(novelties.fit(X).predict(), labels)
    margins = novelties.decision_function(NEW)
    assert_array_equal(margins, novelties.score_samples(NEW) - outliers.offset_)
    assert_array_equal(novelties.predict(NEW), np.sign(margins))
    assert set(novelties.predict(NEW)) == {-1, 1}
    assert not hasattr(novelties, "fit_predict")
    assert not any(hasattr(outliers, m) for m in ("predict", "decision_function", "score_samples"))


@each_detector
@pytest.mark.filterwarnings("ignore")
def test_check_estimator_in_outlier_mode(detector):
    check_estimator(detector(), on_skip=None)


def test_automatic_thresholds():
    lower, upper = np.percentile(twin.kth_distances(cdist(X, X), None, 20), [25, 75])
    assert KthNeighborDistance().fit(X).offset_ == pytest.approx(1.5 * lower - 2.5 * upper)
    assert LocalOutlierProbability().fit(X).offset_ == -0.5


def test_extent_and_blocks(monkeypatch):
    monkeypatch.setattr("fastml.neighbors._lists.ENTRIES_PER_TASK", 50)
    expected = twin_scores(LocalOutlierProbability, X, NEW, 6, extent=1.5)
    assert_allclose(scores(LocalOutlierProbability(6, extent=1.5), X, NEW), expected)


@each_detector
@pytest.mark.parametrize("shape", ["ring", "point"])
def test_even_rows_hold_no_outlier(detector, shape):
    angles = np.arange(200) * (np.pi / 100 if shape == "ring" else 0)
    rows = np.c_[np.cos(angles), np.sin(angles)]
    model = detector(4, novelty=True).fit(rows)
    assert (model.predict() == 1).all()
    assert model.predict([rows[0], [3, 3]]).tolist() == [1, -1]


def test_a_row_beside_duplicates_leaves_the_other_probabilities():
    rows = np.r_[np.zeros(8), 0.1, 10 + np.arange(20) / 10, 30][:, None]
    with pytest.warns(UserWarning, match="Duplicate values"):
        chances = -LocalOutlierProbability(5).fit(rows).negative_outlier_factor_
    assert chances[:9].tolist() == [0] * 8 + [1]
    assert 0.9 < chances[-1] < 1


@each_addition
def test_too_few_rows(detector):
    with pytest.warns(UserWarning, match="greater than the total number of samples"):
        assert detector().fit(X[:6]).n_neighbors_ == 5
    with pytest.raises(ValueError, match="1 sample"):
        detector().fit(X[:1])


@each_detector
def test_bad_queries(detector):
    with pytest.raises(NotFittedError):
        detector(novelty=True).score_samples(X)
    model = detector(novelty=True, metric="nan_euclidean").fit(X)
    bad = {"3 features": X[:, :3], "X is None": None, "undefined": np.full((1, 4), np.nan)}
    for cause, rows in bad.items():
        with pytest.raises(ValueError, match=cause):
            model.score_samples(rows)


@pytest.mark.parametrize(
    ("detector", "name", "value"),
    [
        (KthNeighborDistance, "n_neighbors", 0),
        (KthNeighborDistance, "n_neighbors", None),
        (KthNeighborDistance, "contamination", 0.7),
        (LocalOutlierProbability, "metric", "far"),
        (LocalOutlierProbability, "extent", 0),
        (LocalOutlierFactor, "simplified", "yes"),
    ],
)
def test_bad_parameters(detector, name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        detector(**{name: value}).fit(X)


def manhattan(a, b):
    return abs(a - b).sum()


@each_addition
def test_a_callable_metric_falls_back_aloud(detector, monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    with pytest.warns(FallbackWarning, match="callable metric"):
        found = scores(detector(metric=manhattan), X, NEW)
    assert_allclose(found, scores(detector(p=1), X, NEW))


def test_the_simplified_form_cannot_fall_back():
    with pytest.raises(ValueError, match="simplified=True cannot be combined with a callable"):
        Simplified(metric=manhattan).fit(X)


def test_the_simplified_form_is_cloned_saved_and_kept_until_the_next_fit():
    model = clone(Simplified(novelty=True)).fit(X)
    loaded = pickle.loads(pickle.dumps(model)).set_params(simplified=False)
    assert_allclose(loaded.score_samples(NEW), twin_scores(Simplified, X, NEW, 20)[len(X) :])
    assert_array_equal(scores(loaded, X, NEW), scores(LocalOutlierFactor(), X, NEW))
