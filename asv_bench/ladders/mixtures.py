"""Ten steps of EM from a given start: 16 full covariances, on 30,000 rows with 12 features."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from fastml.mixture._em import EM, FLOAT64, density_sharer
from fastml.mixture._parameters import Mixture
from ladders import Step
from tests.reference import mixture as twin

N_ROWS, N_FEATURES, N_COMPONENTS, N_STEPS, REG_COVAR = 30_000, 12, 16, 10, 1e-6


def with_twin(X, *parameters):
    for _ in range(N_STEPS):
        parameters = twin.maximise(X, twin.expect(X, *parameters)[0], "full", REG_COVAR)
    return parameters[1]


@numba.njit
def one_pass(X, means, factors, heights):
    """Share each row and add it to the sums at once. Both steps keep to triangles."""
    k, d = means.shape
    counts, gaps, scatters = np.zeros(k), np.zeros((k, d)), np.zeros((k, d, d))
    shares, gap = np.empty(k), np.empty((k, d))
    for row in X:
        for c in range(k):
            shares[c] = heights[c]
            for j in range(d):
                gap[c, j], whitened = row[j] - means[c, j], 0.0
                for i in range(j + 1):
                    whitened += gap[c, i] * factors[c, i, j]
                shares[c] -= whitened * whitened / 2
        densities = np.exp(shares - shares.max())
        for c, share in enumerate(densities / densities.sum()):
            counts[c] += share
            for j in range(d):
                weighted = share * gap[c, j]
                gaps[c, j] += weighted
                for i in range(j + 1):
                    scatters[c, j, i] += weighted * gap[c, i]
    return counts, gaps, scatters


def with_loops(X, weights, means, covariances):
    for _ in range(N_STEPS):
        factors = np.linalg.inv(np.linalg.cholesky(covariances)).mT.copy()
        heights = np.log(weights) - np.linalg.slogdet(covariances)[1] / 2
        counts, gaps, lower = one_pass(X, means, factors, heights)
        weights, shifts = counts / len(X), gaps / counts[:, None]
        squares = (lower + np.tril(lower, -1).mT) / counts[:, None, None]
        covariances = squares - shifts[:, :, None] * shifts[:, None]
        means, covariances = means + shifts, covariances + REG_COVAR * np.eye(N_FEATURES)
    return means


def with_kernels(X, weights, means, covariances, drops_shares):
    em = EM(X, "full", N_COMPONENTS, REG_COVAR)
    mixture = Mixture("full", weights, means, em.factorise(covariances))
    for _ in range(N_STEPS):
        if drops_shares:
            mixture = em.step(mixture)[0].mixture
        else:
            new = em.estimate(density_sharer(mixture, FLOAT64, 0, None), mixture.means)
            mixture = Mixture("full", new.counts / len(X), new.means, em.factorise(new.covariances))
    return mixture.means


def steps():
    X, _ = make_blobs(N_ROWS, N_FEATURES, centers=N_COMPONENTS, cluster_std=2, random_state=0)
    spheres = np.tile(4 * np.eye(N_FEATURES), (N_COMPONENTS, 1, 1))
    job = X, np.full(N_COMPONENTS, 1 / N_COMPONENTS), X[:N_COMPONENTS], spheres
    return [
        Step("NumPy", lambda: with_twin(*job)),
        Step("One compiled pass, on triangles", lambda: with_loops(*job)),
        Step("Tiles and vectors", lambda: with_kernels(*job, drops_shares=False)),
        Step("Drop negligible shares", lambda: with_kernels(*job, drops_shares=True)),
        Step("Two threads", lambda: with_kernels(*job, drops_shares=True), threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-8)
