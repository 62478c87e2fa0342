"""Three Guttman transforms of a map of the 1,797 digits."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from fastml.manifold._smacof import Guttman
from ladders import Step
from tests.reference import scaling as twin


@numba.njit(error_model="numpy")
def by_loop(targets, points, each_pair_once):
    sums = np.zeros_like(points)
    for i in range(len(points)):
        sum_x = sum_y = 0.0
        for j in range(i if each_pair_once else len(points)):
            x, y = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
            ratio = targets[i, j] / np.sqrt(x * x + y * y + 1e-280)
            sum_x, sum_y = sum_x + ratio * x, sum_y + ratio * y
            if each_pair_once:
                sums[j, 0] -= ratio * x
                sums[j, 1] -= ratio * y
        sums[i] = sum_x, sum_y
    return sums / len(points)


def steps():
    X = load_digits().data
    targets, start = cdist(X, X), np.random.default_rng(0).normal(size=(len(X), 2))
    guttman = Guttman(2, len(X))

    def repeat(transform):
        points = start
        for _ in range(3):
            points = transform(points)
        return points

    def by_kernel():
        return repeat(lambda points: guttman(targets, points.T)[1].T)

    return [
        Step("The twin", lambda: repeat(lambda points: twin.guttman(targets, points))),
        Step("A compiled loop", lambda: repeat(lambda points: by_loop(targets, points, False))),
        Step("Each pair once", lambda: repeat(lambda points: by_loop(targets, points, True))),
        Step("Vectors", by_kernel),
        Step("Two threads", by_kernel, threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-8)
