import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml.neighbors import KernelDensity
from tests.gpu.helpers import Foreign, blobs, on_cpu, size


def assert_same_scores(model, queries, given=None):
    with on_cpu():
        expected = model.score_samples(queries)
    scores = model.score_samples(queries if given is None else given)
    assert_allclose(scores, expected, 1e-12, 1e-12, strict=True)
    return scores


@pytest.mark.parametrize(
    "kernel", ["gaussian", "exponential", "epanechnikov", "linear", "cosine", "tophat"]
)
def test_each_kernel_near_and_far_from_the_data(card, kernel):
    X, queries = blobs(size(70, 20_000), 2), blobs(size(6, 2000), 2, seed=1)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    queries[:3] = [[1e4, 0], [1e200, 0], [-500, 0]]
    X[0], weights[0] = queries[2], 0
    model = KernelDensity(kernel=kernel, bandwidth=1.5).fit(X, sample_weight=weights)
    assert np.isfinite(assert_same_scores(model, queries)[3:]).any()
    assert "sum_bumps" in card


@pytest.mark.parametrize("kernel", ["epanechnikov", "cosine", "tophat"])
def test_a_row_at_exactly_one_bandwidth_is_outside(card, kernel):
    model = KernelDensity(kernel=kernel, bandwidth=5).fit([[3, 4]])
    assert assert_same_scores(model, [[0, 0], [1, 1]])[0] == -np.inf


def test_a_bandwidth_for_each_feature_leaves_the_queries_on_the_card(card):
    X = blobs(20, 3, np.float32) + 1000
    assert_same_scores(KernelDensity(bandwidth=[1, 2, 0.3]).fit(X), X[:4], Foreign(X[:4]))
    assert "standardise" in card
    assert "flatten" not in card


def test_the_batch_changes_no_bit(card, request):
    X = blobs(35, 3)
    model = KernelDensity().fit(X)
    whole = model.score_samples(X[:20])
    request.getfixturevalue("small_batches")
    assert_array_equal(model.score_samples(X[:20]), whole)
    assert card.count("sum_bumps") > 2


def test_other_metrics_stay_on_the_cpu(card):
    X = blobs(9, 2)
    assert_same_scores(KernelDensity(metric="manhattan").fit(X), X, Foreign(X))
    assert "sum_bumps" not in card
