"""Each isolation kernel equals its plain twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml._kernels.isolation import growth, sampling, sweep, walk
from fastml._kernels.isolation.columns import as_columns
from tests.reference import isolation as plain


def awkward_rows(n_rows=400, n_features=19, missing=0.0, seed=0):
    """Mostly zeros, with a full, a constant, an empty and a rarely set column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)).round(2) * (rng.random((n_rows, n_features)) < 0.2)
    X[:, :4] = np.c_[rng.normal(size=n_rows), [[3, 0]] * n_rows, rng.random(n_rows) < 0.02]
    return np.where(rng.random(X.shape) < missing, np.nan, X).astype(np.float32)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (10, 3), (11, 4), (500, 296), (990, 297), (1000, 300)])
def test_draw_sample(size, bootstrap, weighted):
    shape, weights = (1000, 300), np.random.default_rng(0).random(1000)
    chances = weights / weights.sum() if weighted else np.empty(0)
    population = sampling.Population(*shape, bootstrap, chances, chances.cumsum())
    urn = sampling.new_urn(population)
    for seed in range(3):
        rows, features = (np.empty(count, np.uint32) for count in size)
        seeds = sampling.draw_sample(population, seed, urn, features, rows)
        expected = plain.draw_sample(seed, shape, size, bootstrap, chances if weighted else None)
        assert_array_equal(rows, expected[0])
        assert_array_equal(features, expected[1])
        for parent, child in zip((seed, seeds[0]), seeds, strict=True):
            assert child == np.random.RandomState(parent).randint(2**31 - 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("missing", "side_first"), [(0, False), (0.2, False), (0.2, True)])
@pytest.mark.parametrize("n_drawn", [1, 2, 20, 300])
def test_grow(n_drawn, missing, side_first, form):
    X, rng = awkward_rows(missing=missing), np.random.default_rng(n_drawn)
    targets, rows = rng.random(len(X)), np.sort(rng.integers(len(X), size=n_drawn))
    features = np.r_[3, 2, 1, 0, 4 + rng.permutation(15)[:8]]
    grower = growth.new_grower(n_drawn, len(features), 12, side_first)
    for seed in (1, 99, 2**31 - 2):
        grower.rows[:], grower.features[:], grower.stream[0] = rows, features, seed
        n_nodes, n_waiting = growth.grow(as_columns(form(X)), targets, grower, 0, 0)
        expected = plain.grow_tree(X, targets, rows, features, 12, seed, side_first)
        assert n_waiting == 0
        for field in growth.NODE.names:
            assert_allclose(grower.nodes[field][:n_nodes], expected[field], 1e-14, err_msg=field)


@pytest.mark.parametrize("depths", [[5], [8, 1, 2, 3, 4, 5, 6, 7], [8] * 9 + [0, 3], [0]], ids=str)
def test_path_lengths(depths):
    X, rng = awkward_rows(60, missing=0.1), np.random.default_rng(0)
    trees = [
        plain.grow_tree(X, np.zeros(60), range(60), range(19), depth, seed + 1, False)
        for seed, depth in enumerate(depths)
    ]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])])
    nodes["threshold"][::5] = rng.choice([0.0, -0.0, 1e-50, -1e-50, 0.5], len(nodes[::5]))
    # Queries at, and next to, the thresholds.
    near = rng.choice(nodes["threshold"], X.shape).astype(np.float32)
    extremes = rng.choice(np.float32([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]), X.shape)
    queries = np.vstack([X, extremes, near, np.nextafter(near, 9), np.nextafter(near, -9)])
    assert_all_scorers_agree(nodes, roots, queries)


def test_path_lengths_in_a_full_tree():
    def full_tree(low, high, depth, first):
        node = np.zeros(1, growth.NODE)
        node["depth"], node["feature"] = depth, growth.LEAF if high == low + 1 else 0
        if high == low + 1:
            return node
        middle, right = (low + high) // 2, first + high - low
        node["threshold"], node["right"] = middle - 0.5, right
        halves = (low, middle, depth + 1, first + 1), (middle, high, depth + 1, right)
        return np.concatenate([node, *(full_tree(*half) for half in halves)])

    queries = np.arange(256, dtype=np.float32)[:, None]
    assert_all_scorers_agree(full_tree(0, 256, 0, 0), np.array([0]), queries)


def assert_all_scorers_agree(nodes, roots, queries):
    lengths, n_features = np.random.default_rng(0).random(len(nodes)), queries.shape[1]
    walked, walked_sparse, swept = np.zeros((3, len(queries)))
    maze = walk.lay_out(nodes, roots, lengths, n_features)
    walk.walk_dense(maze, queries, walk.new_tile(7, n_features), walked)
    stored = sparse.csr_array(queries)
    parts = stored.data, stored.indices.astype(np.uint32), stored.indptr.astype(np.int64)
    walk.walk_sparse(maze, walk.SparseRows(*parts), walk.new_tile(7, n_features), walked_sparse)
    forest = sweep.lay_out(nodes, roots, lengths)
    sweep.sweep_dense(forest, queries, *sweep.new_buffers(n_features), swept)

    expected = [sum(lengths[r + plain.find_leaf(nodes[r:], row)] for r in roots) for row in queries]
    assert_allclose(walked, expected, 1e-14)
    assert_array_equal(walked_sparse, walked)
    assert_array_equal(swept, walked)
