"""The silhouette's sums, and the blocks of distances behind them, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

from fastml.metrics import _measured
from fastml.metrics._clusters import Clusters
from fastml.metrics._measured import measured_sums
from fastml.metrics._precomputed import precomputed_sums
from fastml.neighbors._blocks import blocks_of, panels_of
from fastml.neighbors._metrics import make_space
from tests.neighbors import normal
from tests.reference import silhouette as twin

# Panels have 256 rows here. Clusters end inside them, at their edges, and span several.
SIZES = [[1, 2], [255, 1, 256, 1], [256, 256, 256], [3, 700, 5], [2] * 300, [1] * 300 + [33]]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "precomputed"])
@pytest.mark.parametrize("sizes", SIZES, ids=lambda sizes: str(sizes[:4]))
def test_sums(sizes, metric):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = normal(len(labels), 3)
    if metric == "precomputed":
        distances = abs(normal(len(X), len(X))) * (1 - np.eye(len(X)))  # not symmetric
        found = precomputed_sums(distances, Clusters.of(labels))
    else:
        distances, found = cdist(X, X, metric), measured_sums(X, Clusters.of(labels), metric, {})
    assert_allclose(found, twin.sums(distances, labels), rtol=1e-13)


def assembled(X, metric):
    n = X.shape[0]
    blocks, matrix = blocks_of(X, np.arange(n)[::-1].copy(), make_space(metric, {}, X)), []
    for ours in blocks.panels:
        parts = [[block for _, block in blocks.between(ours, theirs)] for theirs in blocks.panels]
        matrix.append([np.vstack(part) for part in parts])
    return np.block(matrix)[::-1, ::-1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("apart", [0, 30, 1e9])
def test_products_give_way_where_they_cancel(apart, metric, form):
    X = normal(300, 70) * (normal(300, 70, seed=1) > 1)
    X[::2, 0] += apart
    X[5], X[280] = X[7], X[9] * (1 + 1e-9)
    assert_allclose(assembled(form(X), metric), cdist(X, X, metric), rtol=1e-11)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean"])
@pytest.mark.parametrize(("offset", "dtype"), [(0, float), (1e6, float), (0, np.float32)])
def test_products_of_a_few_long_rows(offset, dtype, metric):
    X = (normal(40, 2500) + offset * (metric != "cosine")).astype(dtype)
    X[5] = X[7]
    assert_allclose(
        assembled(X, metric), squareform(pdist(X.astype(float), metric)), rtol=1e-9, atol=1e-15
    )


@pytest.mark.parametrize("n_threads", [1, 2, 3, 16])
def test_each_panel_meets_all_others_in_order(n_threads, monkeypatch):
    panels, rounds = panels_of(11, 1), []
    monkeypatch.setattr(_measured, "run_tasks", lambda task, pairs: rounds.append(list(pairs)))
    monkeypatch.setattr(_measured, "thread_count", lambda: n_threads)
    _measured._meet_in_order(panels, None)
    for panel in panels:
        meetings = [[pair for pair in pairs if panel in pair] for pairs in rounds]
        assert max(map(len, meetings)) == 1
        assert [b if a == panel else a for pairs in meetings for a, b in pairs] == panels


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_products_of_whole_numbers_are_exact(form):
    X = np.random.default_rng(0).integers(0, 17, (100, 70)).astype(np.uint8)
    assert_array_equal(assembled(form(X), "euclidean"), cdist(X, X))
