"""The kernels of PCA and NMF, and the products built on them, against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml._kernels.decomposition.hals import sweep
from fastml._kernels.decomposition.multiplicative import Rule
from fastml._kernels.decomposition.repeated import N_TILES, repeat_updates
from fastml._kernels.decomposition.tiles import empty_tiles
from fastml._kernels.primitives.narrow_product import narrow_product, padded
from fastml.decomposition._nmf.loss import Penalty, row_losses
from fastml.decomposition._nmf.multiplicative import MultiplicativeUpdates
from fastml.decomposition._products import (
    compressed,
    gram_multiplier,
    multiply,
    product_at_nonzeros,
    transposed,
)
from fastml.decomposition._randomized import Sketch, sketched_svd
from tests.reference import decomposition as twin

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-11}


def with_zeros(shape, dtype=float, seed=0):
    X = np.random.default_rng(seed).normal(size=shape).clip(min=0).astype(dtype)
    X[1::7] = 0
    return X


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (5, 3), (64, 8), (131, 19)])
def test_sweep(n_rows, k, dtype):
    rng = np.random.default_rng(0)
    W, H = with_zeros((n_rows, k), dtype), with_zeros((k, 30), dtype, seed=1)
    products, gram, order = rng.random((n_rows, 30), dtype) @ H.T, H @ H.T, rng.permutation(k)
    expected, expected_violations = twin.sweep(W, products, gram, order)
    violations = np.empty(n_rows, dtype)
    total = sweep(W, products, gram, order, violations, empty_tiles(2, k, dtype))
    assert_allclose(total, expected_violations.sum(), rtol=TOLERANCE[dtype])
    assert_allclose(W, expected, atol=TOLERANCE[dtype])
    assert_allclose(violations, expected_violations, rtol=TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("k", [1, 2, 16, 23, 117])
@pytest.mark.parametrize("shape", [(1, 1), (9, 4), (2000, 90), (90, 2000)])
def test_products(shape, k, dtype):
    A, rng = with_zeros(shape, dtype), np.random.default_rng(1)
    left, right = (rng.random((size, k), dtype) for size in shape)
    for form in (A, compressed(A)):
        assert_allclose(multiply(form, right), A @ right, rtol=TOLERANCE[dtype])
        assert_allclose(multiply(transposed(form), left), A.T @ left, rtol=TOLERANCE[dtype])
    samples = product_at_nonzeros(compressed(A), left, right)
    assert_allclose(samples, (left @ right.T)[A != 0], rtol=TOLERANCE[dtype])


def test_a_product_in_panels_takes_unsorted_columns():
    A, B = with_zeros((70, 2000)), np.random.default_rng(1).random((2000, 37))
    backwards = compressed(A[:, ::-1])
    backwards.indices = 1999 - backwards.indices
    assert_allclose(multiply(backwards, B), A @ B, rtol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, compressed])
@pytest.mark.parametrize("shape", [(1, 1), (9, 4), (4000, 90)])
def test_gram_multiplier(shape, form):
    A, vector = with_zeros(shape), np.random.default_rng(1).random(shape[1])
    assert_allclose(gram_multiplier(form(A))(vector), A.T @ (A @ vector), rtol=1e-11)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("k", [1, 9, 25, 70])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[:5, 3:], np.s_[::-2, ::3], np.s_[1::2, :1]])
def test_narrow_product_reads_any_strides(view, k, dtype):
    rng = np.random.default_rng(0)
    X = rng.random((23, 1100), dtype)
    for A in (X[view], X[view].T, np.broadcast_to(X[0], X.shape)[view]):
        B, product = rng.random((A.shape[1], k), dtype), np.empty((len(A), k), dtype)
        narrow_product(A, padded(B), product)
        assert_allclose(product, A @ B, rtol=TOLERANCE[dtype])


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_matrix])
@pytest.mark.parametrize("X", [with_zeros((40, 13)), np.zeros((3, 2)), np.ones((3, 2))])
def test_compressed_rows_hold_just_the_nonzeros(X, form):
    rows = compressed(form(X))
    assert rows.nnz == np.count_nonzero(X)
    assert_array_equal(rows.toarray(), X)


@pytest.mark.parametrize("decay", [0.9, 0.1])  # the second is too steep for Cholesky's factor
def test_sketched_svd(decay):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 40)) * decay ** np.arange(40)) @ rng.normal(size=(40, 40))
    sketch = Sketch(rng.normal(size=(40, 11)), rounds=2)
    left, values, right = sketched_svd(X, X.T, sketch)
    assert_allclose(values, twin.sketched_singular_values(X, *sketch), atol=1e-13 * values[0])
    assert_allclose(left.T @ left, np.eye(11), atol=1e-13)
    assert_allclose(X.T @ left, right * values, atol=1e-13 * values[0])


@pytest.mark.parametrize("form", [np.asarray, compressed])
@pytest.mark.parametrize("beta", [-0.5, 0, 0.5, 1, 1.5, 2, 3])
@pytest.mark.parametrize("shape", [(7, 5), (2000, 70)])
def test_multiplicative_updates_and_losses(shape, beta, form):
    rng = np.random.default_rng(0)
    X = with_zeros(shape) + 0.1 * (beta <= 0)
    X[:, 0] = X[0] = 1
    W, Ht = (rng.random((size, 3)) + 0.1 for size in shape)
    losses = row_losses(form(X), W, Ht, beta)
    assert_allclose(losses, twin.divergences(X, W @ Ht.T, beta), rtol=1e-9)

    next_W = twin.multiplicative_update(X, W, Ht.T, beta, 0.1, 0.2)
    next_Ht = twin.multiplicative_update(X.T, Ht, next_W.T, beta, 0.3, 0.4)
    solver, penalties = MultiplicativeUpdates(0, 1, 0, beta), (Penalty(0.1, 0.2), Penalty(0.3, 0.4))
    next(solver.fit(form(X), transposed(form(X)), W, Ht, penalties))
    assert_allclose(W, next_W, rtol=1e-11)
    assert_allclose(Ht, next_Ht, rtol=1e-11)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("beta", [0, 1, 2])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (70, 9, 3), (5, 2, 6)])
def test_repeated_updates_and_their_losses(n, d, k, beta, dtype):
    rng = np.random.default_rng(0)
    X, W, H = (rng.random(shape, dtype) + 0.1 for shape in [(n, d), (n, k), (k, d)])
    X[1::2, 1::2] = 0 if beta else 1
    expected = W.astype(float)
    for _ in range(3):
        expected = twin.multiplicative_update(X, expected, H, beta, 0.1, 0.2)
    data, parts = (X @ H.T, H @ H.T) if beta == 2 else (X, H)
    rule, losses = Rule(float(beta), 0.1, 0.2, 0.0), np.empty(n)
    tiles = empty_tiles(N_TILES, max(d, k), dtype)
    repeat_updates(data, W, parts.T.copy(), parts, rule, 3, losses, tiles)
    assert_allclose(W, expected, rtol=TOLERANCE[dtype])
    losses += (beta == 2) * (X**2).sum(axis=1) / 2
    assert_allclose(losses, twin.divergences(X, expected @ H, beta), atol=TOLERANCE[dtype])
