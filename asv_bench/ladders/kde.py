"""A Gaussian density of 20,000 points in the plane, at 2,000 others."""

import math

import numba
import numpy as np
from sklearn.datasets import make_blobs

from fastml._kernels.density.summation import Tolerance
from fastml.neighbors._density_sums import build_cloud, make_bump, sum_bumps
from fastml.neighbors._kernel_density import ROUNDING
from fastml.neighbors._metrics import make_space
from ladders import Step
from tests.reference import density as twin
from tests.reference.neighbors import euclidean

BANDWIDTH = 0.25


@numba.njit
def by_loops(queries, points, bandwidth):
    out, scale = np.empty(len(queries)), -0.5 / bandwidth**2
    for q in range(len(queries)):
        total = 0.0
        for row in range(len(points)):
            squares = 0.0
            for j in range(points.shape[1]):
                squares += (points[row, j] - queries[q, j]) ** 2
            total += math.exp(squares * scale)
        out[q] = math.log(total / len(points))
    return out


def steps():
    queries, points = np.split(make_blobs(22_000, centers=8, random_state=0)[0], [2000])
    space = make_space("euclidean", None, points)
    cloud = build_cloud(points, None, space.metric.scales)
    bump = make_bump("gaussian", BANDWIDTH, space, on_sphere=False)

    def in_numpy():
        blocks = (euclidean(block, points) for block in np.split(queries, 250))
        return np.concatenate([twin.log_mean_height(d, "gaussian", BANDWIDTH) for d in blocks])

    def within(error):
        return lambda: sum_bumps(cloud, bump, Tolerance(error, -math.inf), space, queries)

    return [
        Step("NumPy: all distances, then all heights", in_numpy),
        Step("One compiled loop", lambda: by_loops(queries, points, BANDWIDTH)),
        Step("Tiles and a vector exp", within(-1.0)),  # no box is within a negative error
        Step("Skipping boxes below rounding", within(ROUNDING)),
        Step("Two threads", within(ROUNDING), threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, rtol=1e-12)
