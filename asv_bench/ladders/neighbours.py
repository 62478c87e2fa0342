"""The nearest of 8,000 patches of a photograph, for 128 others. A patch has 300 values."""

from unittest import mock

import numba
import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from fastml._kernels.neighbors.found import empty_lists
from fastml._kernels.spatial.metrics import EUCLIDEAN, Metric, quick_to_compile
from fastml._support.threads import run_blocks
from fastml.neighbors import _filter
from fastml.neighbors._searchers import Scan
from ladders import Step
from tests.reference import neighbors as twin

K, N_QUERIES, BLOCK = 1, 128, 64


@numba.njit
def nearest_by_loops(queries, points, k):
    """Measure one pair at a time, and keep only the k best in a sorted list."""
    distances, rows = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int64)
    for q in range(len(queries)):
        for row in range(len(points)):
            total, place = 0.0, k - 1
            for j in range(points.shape[1]):
                total += (points[row, j] - queries[q, j]) ** 2
            if total < distances[q, place]:
                while place > 0 and total < distances[q, place - 1]:
                    distances[q, place] = distances[q, place - 1]
                    rows[q, place] = rows[q, place - 1]
                    place -= 1
                distances[q, place], rows[q, place] = total, row
    return np.sqrt(distances), rows


def nearest_by(searcher, queries, k):
    """Run one of fastml's searchers on blocks of queries, for a k whose lists stay sorted."""

    def search(start, stop):
        found = empty_lists(k, np.full(stop - start, np.inf))
        searcher.search(queries[start:stop], found)
        return found.distances[:, :k], found.rows[:, :k]

    return tuple(map(np.vstack, zip(*run_blocks(search, len(queries), BLOCK), strict=True)))


def euclidean(n_features):
    return quick_to_compile(Metric(EUCLIDEAN, 2.0, np.ones(n_features)))


def steps():
    photo = load_sample_image("flower.jpg")
    patches = extract_patches_2d(photo, (10, 10), max_patches=8000 + N_QUERIES, random_state=0)
    queries, points = np.split(patches.reshape(len(patches), -1).astype(float), [N_QUERIES])
    metric = euclidean(points.shape[1])
    scan, grid = Scan(points, metric), _filter.Grid(points, metric.scales, queries)
    coded = _filter.FilteredSearch(points, metric, grid, lambda k: scan)

    def in_numpy():
        return twin.k_nearest(np.vstack([twin.euclidean([q], points) for q in queries]), K)

    def without_stopping():
        """Make all that a query has not yet shown seem so large that no tile is left early."""
        huge = np.full((points.shape[1], BLOCK), 2**29, np.int32)
        with mock.patch.object(_filter, "_unseen_squares", return_value=huge):
            return nearest_by(coded, queries, K)

    return [
        Step("NumPy: all distances, then a sort", in_numpy),
        Step("Compiled loops and a short list", lambda: nearest_by_loops(queries, points, K)),
        Step("Tiles and vectors", lambda: nearest_by(scan, queries, K)),
        Step("A shortlist from 16-bit codes", without_stopping),
        Step("Leaving tiles early", lambda: nearest_by(coded, queries, K)),
        Step("Two threads", lambda: nearest_by(coded, queries, K), threads=2),
    ]


def check(first, other):
    np.testing.assert_array_equal(other, first)
