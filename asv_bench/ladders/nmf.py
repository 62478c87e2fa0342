"""Twenty iterations of coordinate descent with 32 components, on digits in 16 x 16 frames."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

from fastml._kernels.decomposition.hals import sweep
from fastml._kernels.decomposition.tiles import empty_tiles
from fastml.decomposition import NMF
from ladders import Step
from tests.reference import decomposition as twin

N_ROWS, COUNT, ITERATIONS = 10_000, 32, 20
ORDER = np.arange(COUNT)


def sweep_by_columns(W, products, gram):
    W[:] = twin.sweep(W, products, gram, ORDER)[0]


def sweep_by_tiles(W, products, gram):
    sweep(W, products, gram, ORDER, np.empty(len(W)), empty_tiles(2, COUNT, float))


def steps():
    rng, digits, frames = np.random.default_rng(0), load_digits().images, np.zeros((N_ROWS, 16, 16))
    for frame, (top, left) in zip(frames, rng.integers(9, size=(N_ROWS, 2)), strict=True):
        frame[top : top + 8, left : left + 8] = rng.choice(digits)
    X = frames.reshape(N_ROWS, -1)
    first_W, first_H = rng.random((N_ROWS, COUNT)) / 2, rng.random((COUNT, X.shape[1])) / 2

    def descend(improve):
        W, Ht = first_W.copy(), first_H.T.copy()
        for _ in range(ITERATIONS):
            improve(W, X @ Ht, Ht.T @ Ht)
            improve(Ht, X.T @ W, W.T @ W)
        return W

    def fit():
        model = NMF(COUNT, init="custom", max_iter=ITERATIONS, tol=0)
        return model.fit_transform(X, W=first_W, H=first_H)

    return [
        Step("The twin, and BLAS's products", lambda: descend(sweep_by_columns)),
        Step("Lanes across rows", lambda: descend(sweep_by_tiles)),
        Step("Only the nonzeros of X", fit),
        Step("Two threads", fit, threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, atol=1e-7)
