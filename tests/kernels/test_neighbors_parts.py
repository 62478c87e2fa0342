"""The parts that searches are made of: sorting, metrics, the kd-tree and the integer codes."""

import numpy as np
import pytest

from fastml._kernels._jit import kernel
from fastml._kernels.neighbors.codes import CODE_RADIUS, encode
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.quicksort import STACK_SIZE, select_keys, select_pairs, sort_pairs
from fastml._kernels.primitives.simd.lane_pairs import lane_count, pair_products, shift_in
from fastml._kernels.spatial import metrics
from fastml._kernels.spatial.embedding import project_rows, scale_to_unit_length
from fastml._kernels.spatial.kd_tree import LEAF_SIZE
from fastml._kernels.spatial.pairwise import STRETCH, measure_rows, scratch_for
from fastml.neighbors._kd_tree import build_kd_tree
from tests.reference import neighbors as twin


@kernel
def use_lane_pairs(words, out):
    first = simd.load(words, 0, 16)
    second = simd.load(words, 16, lane_count(first))
    simd.store(out, (0, 0), shift_in(first, second))
    simd.store(out, (1, 0), pair_products(first, words[16]))


def test_lane_pairs():
    halves = np.random.default_rng(0).integers(-32000, 32000, (32, 2), np.int16)
    words, out = halves.view(np.int32).ravel(), np.empty((2, 16), np.int32)
    for function in use_lane_pairs, getattr(use_lane_pairs, "py_func", use_lane_pairs):
        function(words, out)
        assert (out[0] == words[15:31]).all()
        assert (out[1] == halves[:16].astype(int) @ halves[16]).all()


@kernel
def select_and_sort(keys, tags, distinct, rank, stack):
    select_keys(distinct, rank)
    select_pairs(keys[0], tags[0], rank)
    sort_pairs(keys[1], tags[1], stack)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 13, 100, 3000])
@pytest.mark.parametrize("arrange", [np.sort, np.flip, np.zeros_like, lambda keys: keys % 3])
def test_select_and_sort(n, arrange):
    rng = np.random.default_rng(n)
    keys, tags = arrange(rng.integers(0, n, n)).astype(float), rng.permutation(n)
    order = np.lexsort((tags, keys))
    for rank in {0, n // 3, n - 1}:
        two_keys, two_tags, distinct = np.tile(keys, (2, 1)), np.tile(tags, (2, 1)), tags.copy()
        select_and_sort(two_keys, two_tags, distinct, rank, np.empty(STACK_SIZE, np.int64))
        assert sorted(distinct[:rank]) == list(range(rank))
        assert sorted(distinct[rank:]) == list(range(rank, n))
        assert set(two_tags[0, :rank]) == set(tags[order[:rank]])
        assert two_tags[0, rank] == tags[order[rank]]
        assert (two_keys[1] == keys[order]).all()
        assert (two_tags[1] == tags[order]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("kind", "p"),
    [*((k, 3.0) for k in (*metrics.BOXED_KINDS, *metrics.UNBOXED_KINDS)), (metrics.POWERS, 0.7)],
)
def test_distances_equal_the_twin(kind, p, dtype):
    rng = np.random.default_rng(kind)
    d = 2 * STRETCH + 19
    rows, scales = rng.normal(size=(80, d)).round(1) / 2, rng.random(d)
    if kind == metrics.JACCARD:
        rows, scales = rows > 0.5, np.ones(d)
    elif kind == metrics.NAN_EUCLIDEAN:
        rows[rng.random(rows.shape) < 0.5] = np.nan
    elif kind == metrics.SIGNED_SQUARES:
        scales = np.sign(scales - 0.5)
    points, queries = rows[:75].astype(dtype), rows[70:].astype(float)
    metric, out = metrics.quick_to_compile(metrics.Metric(kind, p, scales)), np.empty((10, 75))
    measure_rows(points, np.arange(75)[None], np.array([75]), queries, metric, scratch_for(10), out)
    rounding = 1e-14 if kind == metrics.POWERS else 0
    np.testing.assert_allclose(out, twin.kernel_distances(queries, points, metric), rtol=rounding)


def test_embeddings():
    rng = np.random.default_rng(0)
    rows, matrix, out = rng.normal(size=(5, 9)), rng.normal(size=(9, 11)), np.zeros((5, 11))
    project_rows(rows, matrix, out)
    np.testing.assert_allclose(out, rows @ matrix)
    sized = rows * np.array([[1], [0], [1e300], [1e-300], [7]])
    scale_to_unit_length(sized.reshape(-1), np.arange(6) * 9)
    expected = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    expected[1] = 0
    np.testing.assert_allclose(sized, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 32, 33, 1000, 40_000])
def test_kd_tree_holds_each_point_in_tight_boxes(n, dtype):
    points = (np.random.default_rng(n).normal(size=(n, 3)) * [1, 50, 1]).astype(dtype)
    tree = build_kd_tree(points, np.ones(3))
    assert (np.sort(tree.rows) == np.arange(n)).all()
    assert (tree.tiles.transpose(0, 2, 1).reshape(-1, 3)[:n] == points[tree.rows]).all()
    for node in range(1, len(tree.lower)):
        level_start = 1 << (node.bit_length() - 1)
        span = LEAF_SIZE * len(tree.lower) // 2 // level_start
        owned = points[tree.rows[(node - level_start) * span :][:span]]
        assert (tree.lower[node] == owned.min(axis=0, initial=np.inf)).all()
        assert (tree.upper[node] == owned.max(axis=0, initial=-np.inf)).all()
    if n > LEAF_SIZE:
        assert tree.upper[2, 1] <= tree.lower[3, 1]  # the root splits the widest feature


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 16, 37])
def test_codes_equal_the_twin_and_keep_their_bound(d, dtype):
    rng = np.random.default_rng(d)
    rows = (rng.normal(size=(200, d)) * rng.lognormal(sigma=3, size=(200, 1))).astype(dtype)
    origin, zoom = rng.normal(size=d), np.full(d, 500.0)
    codes, norms = np.zeros((200, d), np.int16), np.zeros(200, np.int64)
    error = encode(rows, origin, zoom, codes, norms)
    assert (codes == twin.codes(rows, origin, zoom, CODE_RADIUS)).all()
    assert (norms == (codes.astype(int) ** 2).sum(axis=1)).all()
    assert (twin.euclidean(codes, codes) <= 500 * twin.euclidean(rows, rows) + 2 * error).all()
    assert (d / 12) ** 0.5 < error <= d**0.5 / 2
