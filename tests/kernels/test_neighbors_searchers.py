"""Every searcher lists what measuring all pairs lists, to the bit, on easy and on nasty data."""

import numpy as np
import pytest
from scipy import sparse

import fastml
from fastml._kernels.neighbors.found import LONGEST_SORTED, empty_lists
from fastml._kernels.neighbors.results import sort_by_distance, sort_by_row
from fastml._kernels.neighbors.tree_search import search_tree
from fastml._kernels.primitives.quicksort import STACK_SIZE
from fastml._kernels.spatial import metrics
from fastml._kernels.spatial.metrics import Metric, quick_to_compile
from fastml.neighbors._filter import FilteredSearch, Grid
from fastml.neighbors._index import Index
from fastml.neighbors._metrics import make_space
from fastml.neighbors._product_search import ProductSearch
from fastml.neighbors._searchers import Scan, TreeSearch
from fastml.neighbors._sparse_search import SparseSearch
from tests.reference import neighbors as twin

N_ROWS, N_QUERIES = 1100, 11
DATA = {
    "normal": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "offset": lambda x: x + np.eye(x.shape[1])[0] * 1.7e9,
    "grid": lambda x: np.round(x) / 10,
    "equal": np.ones_like,
    "sorted": lambda x: np.sort(x, axis=0),
    "heavy tails": lambda x: x * np.exp(4 * x[:, :1]),
    "far clusters": lambda x: x + 1e7 * (x[:, :1] > 0),
    "far queries": lambda x: x + 100 * (np.arange(len(x)) >= N_ROWS)[:, None],
    "counts": np.trunc,
    "large counts": lambda x: np.trunc(x) + 2.0**30,
    "mostly zero": lambda x: np.where(abs(x) > 1.3, x, 0),
}


def sample(name, d):
    rows = DATA[name](np.random.default_rng(d).normal(size=(N_ROWS + N_QUERIES, d)))
    return rows[:N_ROWS], rows[N_ROWS - 4 :]


def euclidean(d):
    return quick_to_compile(Metric(metrics.EUCLIDEAN, 2.0, np.ones(d)))


def filtered(points, metric):
    grid = Grid(points, metric.scales, points)
    return FilteredSearch(points, metric, grid, lambda k: Scan(points, metric))


def by_products(points, metric):
    return ProductSearch(points, metric, lambda k: Scan(points, metric))


def never(k):
    pytest.fail("fell back")


def assert_lists_all_that_matters(searcher, queries, distances):
    stack = np.empty(STACK_SIZE, np.int64)
    for k in (1, 10, LONGEST_SORTED, LONGEST_SORTED + 1, distances.shape[1]):
        found = empty_lists(k, np.full(len(distances), np.inf))
        searcher.search(queries, found)
        sort_by_distance(found, stack)
        nearest, rows = twin.k_nearest(distances, k)
        np.testing.assert_array_equal(found.rows[:, :k], rows)
        np.testing.assert_array_equal(found.distances[:, :k], nearest)
    if isinstance(searcher, ProductSearch):
        return

    radii = np.sort(distances)[:, 7]
    found = empty_lists(0, radii, distances.shape[1])
    searcher.search(queries, found)
    sort_by_row(found, stack, np.zeros(N_ROWS // 64 + 1, np.int64), np.empty(N_ROWS))
    for rows, count, is_inside in zip(
        found.rows, found.counts, distances <= radii[:, None], strict=True
    ):
        np.testing.assert_array_equal(rows[:count], np.flatnonzero(is_inside))


@pytest.mark.parametrize("make", [Scan, TreeSearch, filtered, by_products])
@pytest.mark.parametrize("d", [1, 3, 21])
@pytest.mark.parametrize("data", DATA)
def test_euclidean(data, d, make):
    points, queries = sample(data, d)
    searcher = make(points, euclidean(d))
    assert_lists_all_that_matters(searcher, queries, twin.euclidean(queries, points))


@pytest.mark.parametrize("make", [Scan, filtered, by_products])
def test_wide_rows(make):
    rows = np.random.default_rng(0).normal(size=(150, 1001))
    distances = twin.euclidean(rows[140:], rows[:145])
    assert_lists_all_that_matters(make(rows[:145], euclidean(1001)), rows[140:], distances)


@pytest.mark.parametrize("n", [257, 513, 1100])  # the top group starts at each of three levels
@pytest.mark.parametrize("kind", metrics.BOXED_KINDS)
def test_tree_under_each_bounded_metric(kind, n):
    points, queries = (np.round(2 * rows) for rows in sample("normal", 4))
    metric = Metric(kind, 3.0, np.array([1, 0.5, 0, 4]))
    distances = twin.kernel_distances(queries, points[:n], metric)
    assert_lists_all_that_matters(TreeSearch(points[:n], metric), queries, distances)


@pytest.mark.parametrize("data", ["normal", "mostly zero", "offset"])
@pytest.mark.parametrize("name", ["cosine", "sqeuclidean", "seuclidean"])
@pytest.mark.parametrize("make", [filtered, by_products])
def test_shortlists_under_other_metrics(make, name, data):
    space = make_space(name, None, sample(data, 9)[0])
    points, queries = map(space.embed, sample(data, 9))
    distances = twin.kernel_distances(queries, points, space.metric)
    assert_lists_all_that_matters(make(points, space.metric), queries, distances)


@pytest.mark.parametrize(
    "data", ["mostly zero", "offset", "grid", "equal", "counts", "large counts"]
)
@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
def test_sparse(name, data):
    space = make_space(name, None, sample(data, 12)[0])
    points, queries = map(space.embed, sample(data, 12))
    searcher = SparseSearch(sparse.csr_array(points), space.metric)
    distances = twin.kernel_distances(queries, points, space.metric)
    assert_lists_all_that_matters(searcher, sparse.csr_array(queries), distances)


@pytest.mark.parametrize("data", ["normal", "offset", "float32", "far queries"])
def test_codes_settle_ordinary_queries_alone(data):
    points, queries = sample(data, 21)
    metric = euclidean(21)
    found = empty_lists(10, np.full(len(queries), np.inf))
    grid = Grid(points, metric.scales, queries)
    assert not grid.is_too_coarse(points, metric)
    FilteredSearch(points, metric, grid, never).search(queries, found)
    assert (found.rows[:, :10] == twin.k_nearest(twin.euclidean(queries, points), 10)[1]).all()


@pytest.mark.parametrize("d", [64, 65, 127, 128, 129, 300])
def test_codes_that_stop_early_miss_no_row(d):
    """Tight groups let tiles be left after a stretch. Their members differ in all features."""
    rng = np.random.default_rng(d)
    centres = rng.normal(size=(60, d)) * rng.lognormal(size=d)
    rows = centres[rng.integers(0, 60, N_ROWS + N_QUERIES)]
    rows += rng.normal(size=rows.shape) / 3
    points, queries = rows[:N_ROWS], rows[N_ROWS:]
    distances, metric = twin.euclidean(queries, points), euclidean(d)
    assert_lists_all_that_matters(filtered(points, metric), queries, distances)
    found = empty_lists(3, np.full(len(queries), np.inf))
    FilteredSearch(points, metric, Grid(points, metric.scales, queries), never).search(
        queries, found
    )
    np.testing.assert_array_equal(found.rows[:, :3], twin.k_nearest(distances, 3)[1])


@pytest.mark.parametrize(("n", "d", "apart"), [(1500, 100, 1e4), (100, 20_000, 0)])
def test_products_settle_what_codes_cannot_tell_apart(n, d, apart):
    rows = np.random.default_rng(0).normal(size=(n + 200, d))
    rows += apart * (rows[:, :1] > 0)
    points, queries = rows[:n], rows[n:]
    index = Index(points, "euclidean", {}, try_tree=False)
    assert isinstance(index.searcher(1, queries), ProductSearch)
    found = empty_lists(2, np.full(5, np.inf))
    ProductSearch(points, euclidean(d), never).search(queries[:5], found)
    nearest, expected = twin.k_nearest(twin.euclidean(queries[:5], points), 2)
    np.testing.assert_array_equal(found.rows[:, :2], expected)
    np.testing.assert_array_equal(found.distances[:, :2], nearest)


def test_codes_serve_rare_matches_that_a_sample_misses():
    rng = np.random.default_rng(0)
    points = np.eye(600)[rng.integers(0, 600, 3000)]
    assert not Grid(points, np.ones(600), points).is_too_coarse(points, euclidean(600))


@pytest.mark.parametrize("size", [1e-170, 1e-160, 1e153, 1e200])
def test_products_give_way_where_squares_leave_the_range(size):
    points, queries = sample("normal", 21)
    if size > 1:
        points = np.vstack([points[1:], np.full(21, size)])
    else:
        points, queries = points * size, queries * size
    with np.errstate(over="ignore"):
        nearest, rows = twin.k_nearest(twin.euclidean(queries, points), 3)
    found = empty_lists(3, np.full(len(queries), np.inf))
    by_products(points, euclidean(21)).search(queries, found)
    np.testing.assert_array_equal(found.rows[:, :3], rows)
    np.testing.assert_array_equal(found.distances[:, :3], nearest)


def test_threads_share_the_rows_of_a_scan(monkeypatch):
    monkeypatch.setattr("fastml.neighbors._searchers.SCAN_VALUES", 500)
    points, queries = sample("grid", 3)
    with fastml.config_context(n_threads=3):
        scan = Scan(points, euclidean(3))
        assert_lists_all_that_matters(scan, queries, twin.euclidean(queries, points))


@pytest.mark.parametrize("n_values", [1, 3, 10**6])
def test_tree_opens_few_nodes_even_among_duplicates(n_values):
    points = np.random.default_rng(0).integers(0, n_values, (50_000, 2)) + 1.7e9
    tree = TreeSearch(points, euclidean(2))
    found = empty_lists(5, np.full(100, np.inf))
    assert tree.count_opened_nodes(points[:100] + 0.25, found) < 100 * 40


def test_tree_returns_to_python_amid_costly_queries(monkeypatch):
    """No box can be ruled out from the centre of a sphere."""
    points = np.random.default_rng(0).normal(size=(20_000, 15))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    queries, calls = points[:1500] / 100, []

    def noted(*arguments):
        calls.append(search_tree(*arguments))
        return calls[-1]

    monkeypatch.setattr("fastml.neighbors._searchers.search_tree", noted)
    found = empty_lists(1, np.full(len(queries), np.inf))
    TreeSearch(points, euclidean(15)).search(queries, found)
    assert len(calls) > 1
    np.testing.assert_array_equal(found.rows[:, 0], np.arange(len(queries)))
