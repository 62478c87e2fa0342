"""Twenty of Lloyd's steps from given centres: 32 clusters of 16,000 rows with 100 features."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from fastml.cluster._lloyd import Lloyd
from fastml.cluster._rows import as_rows
from ladders import Step
from tests.reference import cluster as twin

N_ROWS, N_FEATURES, N_CLUSTERS, N_STEPS = 16_000, 100, 32, 20


@numba.njit
def one_step(X, centres):
    sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1))
    for i in range(len(X)):
        label, least = 0, np.inf
        for k in range(len(centres)):
            distance = 0.0
            for j in range(X.shape[1]):
                distance += (X[i, j] - centres[k, j]) ** 2
            if distance < least:
                label, least = k, distance
        counts[label, 0] += 1
        for j in range(X.shape[1]):
            sums[label, j] += X[i, j]
    return sums / counts


def with_loops(X, centres):
    for _ in range(N_STEPS):
        centres = one_step(X, centres)
    return centres


def with_kernels(X, centres, keeps_slack):
    lloyd = Lloyd(as_rows(X), np.ones(len(X)), centres)
    for _ in range(N_STEPS):
        if not keeps_slack:
            lloyd._assignment.slack[:] = 0  # which puts every row in doubt
        lloyd.step()
    return lloyd.centres


def steps():
    X, _ = make_blobs(N_ROWS, N_FEATURES, centers=100, cluster_std=3, random_state=0)
    start = X[:N_CLUSTERS]
    return [
        Step("NumPy", lambda: twin.lloyd(X, start, N_STEPS)[1]),
        Step("Compiled loops", lambda: with_loops(X, start)),
        Step("Sketches in vectors, running sums", lambda: with_kernels(X, start, False)),
        Step("Skip the rows with slack", lambda: with_kernels(X, start, True)),
        Step("Two threads", lambda: with_kernels(X, start, True), threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-10)
