"""Each pass of k-means equals its plain twin, on dense and on sparse rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastml
from fastml._kernels.cluster.bounds import new_assignment, note_steps
from fastml._kernels.cluster.distances import STRIP, squared_steps
from fastml._kernels.cluster.means import NO_CLUSTER, Moves, average, new_sums
from fastml._kernels.cluster.neighbourhoods import (
    confirm_labels,
    empty_neighbourhoods,
    list_neighbours,
)
from fastml.cluster._rows import as_rows
from fastml.cluster._seeding import kmeans_plusplus
from tests.reference import cluster as reference

# Rows, features and clusters on both sides of every vector width.
SHAPES = [(7, 1, 2), (203, 2, 16), (331, 5, 17), (130, 16, 33), (97, 131, 20), (1501, 3, 70)]
DISTORTIONS = {
    "plain": lambda X: X,
    "offset": lambda X: X + 1.7e9 * (np.arange(X.shape[1]) == 0),
    "tiny": lambda X: X * 1e-30,
    "huge": lambda X: X * 1e30,
    "far groups": lambda X: X + 1e6 * (np.arange(len(X)) % 2)[:, None],
    "outlier": lambda X: X * np.where(np.arange(len(X)) == 1, 1e25, 1)[:, None],
}


@pytest.fixture(params=["float64", "float32", "sparse"])
def kind(request):
    return request.param


def sample(shape, kind, distortion="plain"):
    """Return X as an array and in the container under test, and centres close to some rows."""
    n_rows, n_features, n_clusters = shape
    random = np.random.default_rng(n_rows)
    X = random.normal(size=(n_rows, n_features))
    X[:, 1:] *= random.random((n_rows, n_features - 1)) < 0.7
    centres = DISTORTIONS[distortion](X[:n_clusters] + 0.01 * X[-n_clusters:])
    X = DISTORTIONS[distortion](X).astype(np.float32 if kind == "float32" else np.float64)
    return X, contain(X, kind), centres


def contain(X, kind):
    return sparse.csr_array(X) if kind == "sparse" else X.astype(kind)


@pytest.mark.parametrize("distortion", ["plain", "offset", "tiny", "far groups"])
@pytest.mark.parametrize("shape", SHAPES)
def test_distances(shape, kind, distortion):
    X, data, centres = sample(shape, kind, distortion)
    expected, labels = reference.squared_distances(X, centres), np.arange(len(X)) % len(centres)
    own = as_rows(data).own_distances(centres, labels.astype(np.int32))
    assert_allclose(own, expected[np.arange(len(X)), labels], rtol=1e-9)
    measured = np.empty(expected.shape, X.dtype)
    as_rows(data).measure_all(centres, measured)
    assert_allclose(measured, np.sqrt(expected), rtol=1e-6 if kind == "float32" else 1e-9)


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_labels_stay_exact_and_slack_stays_a_lower_bound_as_centres_move(shape, kind, distortion):
    X, data, centres = sample(shape, kind, distortion)
    rows, assignment = as_rows(data), as_rows(data).new_assignment(len(centres))
    for _ in range(5):
        rows.assign(centres, assignment, len(X))
        assert_array_equal(assignment.labels, reference.nearest(X, centres))
        assert not (assignment.slack > reference.slack(X, centres) * rows.scale).any()
        counts = np.bincount(assignment.labels, minlength=len(centres))[:, None]
        sums = np.eye(len(centres))[assignment.labels].T @ X
        moved = np.where(counts > 0, sums / counts.clip(1), centres)
        shift = note_steps(squared_steps(centres, moved), rows.scale, assignment)
        assert shift == pytest.approx(((moved - centres) ** 2).sum(), rel=1e-12, abs=0)
        centres = moved


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("shape", [*SHAPES, (61, 19, 8), (5, 40, 3), (50, 40, 45)])
def test_nearest(shape, kind, distortion):
    X, data, exact = sample(shape, kind, distortion)
    for centres in (exact, exact.astype(X.dtype).astype(np.float64)):
        expected = reference.nearest(X, centres)
        assert_array_equal(as_rows(data).nearest(centres), expected)
        assert_array_equal(as_rows(data[2:3]).nearest(centres), expected[2:3])


def test_a_tie_in_float32_is_decided_in_float64():
    X = np.tile(np.float32([1000, 0]), (20, 1))
    assert as_rows(X).nearest(np.array([[0, 2.0**-6], [0, 2.0**-7]])).all()


def test_leads_spare_the_rows_that_one_restless_centre_cannot_take():
    X, _, centres = sample((1000, 128, 20), "float64")
    centres[0] += 100
    rows, assignment = as_rows(X), as_rows(X).new_assignment(len(centres))
    rows.assign(centres, assignment, len(X))
    for step, fewest, most in ((1, 0, 10), (-101, len(X) / 2, len(X))):
        old, centres = centres, centres + step * (np.arange(len(centres)) == 0)[:, None]
        note_steps(squared_steps(old, centres), rows.scale, assignment)
        assert fewest <= rows.assign(centres, assignment, len(X)) <= most
        assert_array_equal(assignment.labels, reference.nearest(X, centres))
    assert not assignment.labels.all()


def test_neighbourhoods_confirm_most_labels():
    X, _, centres = sample((3000, 2, 80), "float64")
    around, assignment = empty_neighbourhoods(centres, 1.0), new_assignment(len(X), len(centres))
    list_neighbours(around, np.empty(STRIP, np.uint32), np.empty(STRIP), 0, len(centres))
    between = reference.squared_distances(centres, centres)
    members = between.argsort(axis=1)[:, 1 : STRIP + 1]
    assert_array_equal(around.tiles, centres[members].transpose(0, 2, 1))
    assert_allclose(around.reaches**2, np.sort(between)[:, STRIP], rtol=1e-5)
    assignment.labels[100:] = reference.nearest(X, centres)[100:]
    doubtful = np.arange(len(X), dtype=np.uint64)
    left = doubtful[: confirm_labels(X, around, assignment, doubtful)]
    assert set(np.flatnonzero(assignment.labels != reference.nearest(X, centres))) <= set(left)
    assert len(left) < len(X) / 2


def test_a_small_step_leaves_few_rows_in_doubt(kind):
    X, data, centres = sample((3000, 4, 20), kind)
    rows, assignment = as_rows(data), new_assignment(len(X), len(centres))
    assert rows.assign(centres, assignment, len(X)) == len(X)
    note_steps(squared_steps(centres, centres + 1e-3), rows.scale, assignment)
    assert 0 < rows.assign(centres + 1e-3, assignment, len(X)) < len(X) / 20


@pytest.mark.parametrize("n_bystanders", [0, 10])
@pytest.mark.parametrize("gap", [1e-5, 1e-7, 1e-9])
def test_rows_closer_to_a_boundary_than_float32_can_tell(gap, n_bystanders):
    random = np.random.default_rng(0)
    centres = random.normal(size=(2, 30))
    axis, sides = centres[1] - centres[0], random.integers(2, size=500)
    along = random.normal(size=(500, 30))
    along -= np.outer(along @ axis, axis) / (axis @ axis)
    X = centres.mean(axis=0) + along + np.outer(sides - 0.5, axis) * gap
    centres = np.vstack([centres, 5 * random.normal(size=(n_bystanders, 30))])
    assert_array_equal(as_rows(X).nearest(centres), sides)


@pytest.mark.parametrize("n_clusters", [6, 40])
def test_the_first_of_equally_near_centres_wins(kind, n_clusters):
    random = np.random.default_rng(0)
    X, centres = random.integers(7, size=(500, 2)), random.integers(7, size=(n_clusters, 2)) * 1.0
    assert_array_equal(
        as_rows(contain(X * 1.0, kind)).nearest(centres), reference.nearest(X, centres)
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_means_forget_the_heavy_rows_that_passed_through(shape, kind):
    X, data, centres = sample(shape, kind)
    rows, everyone = as_rows(data), np.arange(len(X), dtype=np.uintp)
    weights = np.random.default_rng(0).random(len(X), rows.weight_dtype)
    weights[0] = 1e15
    sums, labels = new_sums(len(centres), rows.frame.origin), np.full(len(X), NO_CLUSTER, np.int32)
    for turn in range(3):
        targets = ((np.arange(len(X)) + turn) % len(centres)).astype(np.int32)
        rows.move(Moves(everyone, labels, targets, weights), sums)
        labels = targets
        average(sums, centres)
        assert_allclose(
            centres, reference.means(X, weights.astype(float), labels, len(centres)), atol=1e-13
        )


@pytest.mark.parametrize("distortion", ["plain", "offset"])
def test_variance(kind, distortion):
    X, data, _ = sample((20_000, 5, 2), kind, distortion)
    assert as_rows(data).variance() == pytest.approx(X.var(axis=0, dtype=np.float64).mean())


@pytest.mark.parametrize("distortion", ["plain", "offset"])
@pytest.mark.parametrize("shape", [*SHAPES[1:], (1500, 4, 410)])
def test_seeding(shape, kind, distortion):
    X, data, centres = sample(shape, kind, distortion)
    weights = np.random.default_rng(0).random(len(X)) * (np.arange(len(X)) % 5 > 0)
    weights = weights.astype(as_rows(data).weight_dtype)
    assert_array_equal(
        kmeans_plusplus(data, len(centres), np.random.RandomState(0), weights),
        reference.kmeans_plusplus(X, len(centres), np.random.RandomState(0), weights.astype(float)),
    )


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(30_000, 20), (3000, 450)])
def test_threads_that_share_the_seeding_choose_the_twins_rows(n_rows, n_clusters, kind):
    X, data, _ = sample((n_rows, 3, 1), kind)  # 450 clusters take two passes for each
    with fastml.config_context(n_threads=3):
        chosen = kmeans_plusplus(data, n_clusters, np.random.RandomState(0))
    expected = reference.kmeans_plusplus(X, n_clusters, np.random.RandomState(0), np.ones(n_rows))
    assert_array_equal(chosen, expected)
