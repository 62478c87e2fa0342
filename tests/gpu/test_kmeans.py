import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml.cluster import KMeans
from tests.gpu.helpers import Foreign, blobs, on_cpu, size


def assert_same_fit(model, X, given=None, **weights):
    with on_cpu():
        expected = clone(model).fit(X, **weights)
    model.fit(X if given is None else given, **weights)
    assert_array_equal(model.labels_, expected.labels_, strict=True)
    rtol = 1e-6 if X.dtype == np.float32 else 1e-11
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol, 1e-12, strict=True)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-6)
    assert model.n_iter_ == expected.n_iter_


@pytest.mark.parametrize(("dtype", "init"), [(np.float32, "k-means++"), (np.float64, "random")])
def test_the_same_seed_gives_the_cpus_clusters(card, monkeypatch, dtype, init):
    monkeypatch.setattr("fastml._cuda.seeding.CHUNK_ROWS", 16)
    monkeypatch.setattr("fastml._cuda.kmeans.LEAST_CHUNK_ROWS", 16)
    X = blobs(size(50, 50_000), 2, dtype)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    assert_same_fit(KMeans(3, init=init, n_init=1, random_state=0), X, sample_weight=weights)
    assert {"label_rows", "sum_clusters"} <= set(card)
    assert ("try_candidates" in card) == (init == "k-means++")


def test_more_candidates_than_one_group_of_registers(card):
    """A fit draws so many only for more than a thousand clusters."""
    from fastml._cuda.card import launch, upload
    from fastml._kernels.cuda.kmeans import TRIALS, try_candidates

    X, candidates = blobs(7, 3), blobs(TRIALS + 1, 3, seed=1)
    before = np.random.default_rng(0).uniform(0, 50, (len(candidates), len(X)))
    closest = upload(before)
    launch(try_candidates, len(X), upload(X.T), upload(candidates.T), 2, closest)
    expected = np.minimum(before[2], np.square(X - candidates[:, None]).sum(axis=2))
    assert_allclose(closest.copy_to_host(), expected, 1e-14)


def test_an_offset_costs_no_digits_and_tol_zero_ends_when_labels_settle(card):
    X = blobs(30, 2) + 1e9
    assert_same_fit(KMeans(2, init=X[:2], tol=0), X)


def test_an_empty_cluster_gets_the_farthest_row(card):
    X = blobs(20, 2)
    assert_same_fit(KMeans(3, init=np.array([X[0], X[1], [99, 99]]), max_iter=2), X)


def test_fewer_distinct_rows_than_clusters(card):
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        assert_same_fit(KMeans(3, random_state=0), np.tile([[0.0], [1.0]], (4, 1)))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_go_to_the_cpu(card, scale):
    X = blobs(20, 2) * scale
    assert_same_fit(model := KMeans(2, random_state=0), X, Foreign(X))
    assert_array_equal(model.predict(Foreign(X)), model.labels_)


@pytest.mark.parametrize("init", ["k-means++", lambda X, k, random_state: X[:k]])
def test_rows_on_the_card_stay_there_unless_a_function_needs_them(card, init):
    wide = np.rint(blobs(24, 4)).astype(np.int32)
    model = KMeans(2, init=init, n_init=1, max_iter=2, random_state=0)
    assert_same_fit(model, wide[:, ::2], Foreign(wide, np.s_[:, ::2]))
    assert ("flatten" in card) == callable(init)
    assert b"cuda" not in pickle.dumps(model.set_params(init="random"))


def test_queries_meet_more_centres_than_a_tile_holds(card, small_batches):
    X, queries = blobs(80, 2), blobs(size(30, 3000), 2, np.float32, seed=1)
    with on_cpu():
        model = KMeans(35, random_state=0).fit(X)
        model.cluster_centers_[[7, 34]] = queries[0]  # of a tie, the first wins
        expected = model.predict(queries), model.transform(queries[:15]), model.score(queries[:3])
    assert_array_equal(model.predict(Foreign(queries)), expected[0], strict=True)
    assert_allclose(model.transform(queries[:15]), expected[1], 1e-14, strict=True)
    assert model.score(queries[:3]) == pytest.approx(expected[2], rel=1e-12)
    assert card.count("measure_centres") > 1
    assert "flatten" not in card
