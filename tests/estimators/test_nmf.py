"""NMF against scikit-learn, whose steps it takes."""

import re

import numpy as np
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import fastml
from fastml.decomposition import NMF
from tests.reference import decomposition as twin

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SOLVERS = [("cd", 2), ("mu", 2), ("mu", 1), ("mu", 0.5), ("mu", 1.5), ("mu", 3)]
each_solver = pytest.mark.parametrize(("solver", "beta"), SOLVERS)


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    with threadpool_limits(1):  # BLAS's threads spin, and crawl beside other tests
        yield


def mixtures(n_rows=50, n_features=20, density=0.7, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.gamma(1, size=(n_rows, 4)) @ rng.gamma(1, size=(4, n_features))
    return X * (rng.random(X.shape) < density)


def assert_agrees(X, tolerance=1e-6, count=3, start=None, **parameters):
    parameters = {"max_iter": 40, "random_state": 0} | parameters
    ours, theirs = (kind(count, **parameters) for kind in (NMF, sklearn.decomposition.NMF))
    W, expected = (model.fit_transform(X, **(start or {})) for model in (ours, theirs))
    assert ours.n_iter_ == theirs.n_iter_
    assert W.dtype == ours.components_.dtype == X.dtype
    assert_allclose(W, expected, atol=tolerance * expected.max())
    assert_allclose(ours.components_, theirs.components_, atol=tolerance * theirs.components_.max())
    assert_allclose(ours.reconstruction_err_, theirs.reconstruction_err_, rtol=tolerance)
    return ours, theirs


@each_solver
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", [{}, {"alpha_W": 0.02, "alpha_H": 0.005, "l1_ratio": 0.4}])
def test_takes_the_same_steps(penalty, form, solver, beta):
    assert_agrees(form(mixtures()), solver=solver, beta_loss=beta, tol=0.01, **penalty)


@each_solver
def test_compressed_columns_give_what_dense_gives(solver, beta):
    """scikit-learn's multiplicative updates pair a CSC matrix's values with the wrong cells."""
    model = NMF(3, solver=solver, beta_loss=beta, max_iter=20, random_state=0)
    W = model.fit_transform(sparse.csc_matrix(mixtures()))
    assert_allclose(W, model.fit_transform(mixtures()), atol=1e-9)


@pytest.mark.parametrize("beta", ["itakura-saito", -0.5])
def test_losses_that_need_positive_data(beta):
    assert_agrees(mixtures() + 0.1, solver="mu", beta_loss=beta)
    with pytest.raises(ValueError, match="contains zeros"):
        NMF(2, solver="mu", beta_loss=beta).fit(mixtures())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [(50, 20), (20, 50), (30, 6)])
@pytest.mark.parametrize("init", [None, "random", "nndsvd", "nndsvda", "nndsvdar"])
def test_every_start_and_shuffling(init, shape, seed):
    assert_agrees(mixtures(*shape, seed=seed), init=init, random_state=seed, shuffle=bool(seed))


@pytest.mark.parametrize(("solver", "beta"), SOLVERS[:3])
@pytest.mark.parametrize("density", [0.2, 1])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 2e-3)])
def test_large_data_on_any_number_of_threads(dtype, tolerance, density, solver, beta):
    X = mixtures(3000, 120, density).astype(dtype)
    with fastml.config_context(n_threads=3):
        model, _ = assert_agrees(X, tolerance, solver=solver, beta_loss=beta, max_iter=3)
    shared = model.components_
    with fastml.config_context(n_threads=1):
        assert_array_equal(model.fit(X).components_, shared)


def test_a_custom_start_is_used_and_left_alone():
    W, H = mixtures(50, 3, 1), mixtures(3, 20, 1)
    NMF(init="custom", solver="mu").fit(mixtures(), W=W, H=H)
    assert_array_equal(W, mixtures(50, 3, 1))
    assert_array_equal(H, mixtures(3, 20, 1))
    with pytest.raises(ValueError, match="second dimension"):
        NMF(init="custom").fit(mixtures(), W=W[:, :2], H=H)
    with pytest.raises(ValueError, match="W is missing"):
        NMF(init="custom").fit(mixtures(), H=H)
    assert_agrees(mixtures(), count="auto", start={"W": W, "H": H}, init="custom")


def test_transform_solves_non_negative_least_squares():
    model, queries = NMF(3, tol=1e-10, max_iter=999).fit(mixtures()), mixtures(9, seed=1)
    expected = [optimize.nnls(model.components_.T, row)[0] for row in queries]
    assert_allclose(model.transform(queries), expected, atol=1e-7)


@each_solver
def test_transform_is_as_good_and_ignores_the_batch(solver, beta):
    ours, theirs = assert_agrees(mixtures(), solver=solver, beta_loss=beta, max_iter=200)
    queries = mixtures(30, seed=1)
    W = ours.transform(queries)
    mine, original = (
        twin.divergences(queries, rebuilt.clip(min=1e-30), beta).sum()
        for rebuilt in (ours.inverse_transform(W), theirs.transform(queries) @ theirs.components_)
    )
    assert mine < original * (1 + ours.tol)
    assert_allclose(ours.transform(queries[7:8]), W[7:8], atol=1e-12)
    assert_allclose(ours.transform(sparse.csr_array(queries)), W, atol=1e-12)


@pytest.mark.parametrize("beta", [0, 1, 2])
@pytest.mark.parametrize("n_features", [20, 130])  # on tiles, and by BLAS
def test_transform_takes_max_iter_steps_on_every_block(n_features, beta, monkeypatch):
    monkeypatch.setattr("fastml.decomposition._nmf.multiplicative.STEPS_PER_TASK", 1)
    X = np.asfortranarray(mixtures(150, n_features) + 0.1)
    model = NMF(3, solver="mu", beta_loss=beta, tol=0, max_iter=13, random_state=0).fit(X)
    expected = np.sqrt(X.mean(axis=1, keepdims=True) / 3).repeat(3, axis=1)
    for _ in range(13):
        expected = twin.multiplicative_update(X, expected, model.components_, beta)
    assert_allclose(model.transform(X), expected, rtol=1e-9, atol=1e-15)


@each_solver
@pytest.mark.parametrize(("dtype", "unit"), [(float, 1e-12), (float, 1e40), (np.float32, 1e20)])
def test_extreme_units_give_as_good_a_fit(dtype, unit, solver, beta):
    X = mixtures(density=1).astype(dtype)
    options = {"solver": solver, "beta_loss": beta, "init": "random", "random_state": 0}
    plain, scaled = NMF(3, **options).fit(X), NMF(3, **options).fit(X * unit)
    assert_allclose(
        scaled.reconstruction_err_ / unit ** (beta / 2), plain.reconstruction_err_, 1e-2
    )
    assert_allclose(scaled.transform(X * unit) / unit**0.5, plain.transform(X), atol=0.02)


def test_sparse_float32_in_small_units_stays_float32():
    X = sparse.csr_array(mixtures() * 1e-30, dtype=np.float32)
    assert NMF(3, max_iter=5).fit_transform(X).dtype == np.float32


def test_a_penalty_follows_the_unit():
    X, options = mixtures(), {"init": "random", "random_state": 0, "l1_ratio": 1}
    plain = NMF(3, alpha_W=0.1, **options).fit(X)
    small = NMF(3, alpha_W=0.1 * 1e-18, **options).fit(X * 1e-12)
    assert_allclose(small.components_ * 1e6, plain.components_, atol=1e-8)


@each_solver
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("X", [np.zeros((6, 4)), np.ones((6, 4)), np.eye(6, 4) * [1, 0, 0, 2]])
def test_degenerate_data_is_rebuilt(X, form, solver, beta):
    model = NMF(3, solver=solver, beta_loss=beta, random_state=0)
    assert_allclose(model.fit_transform(form(X)) @ model.components_, X, atol=0.05)
    assert np.isfinite(model.transform(form(X))).all()


def test_the_error_of_an_exact_sparse_fit_does_not_cancel():
    X = np.outer([1, 0, 2, 3], [0, 1e4, 3e4])
    assert NMF(1, tol=0).fit(sparse.csr_array(X)).reconstruction_err_ < 1e-9


@pytest.mark.parametrize("solver", ["cd", "mu"])
def test_verbose_and_the_warning_of_max_iter(solver, capsys):
    printed = []
    for kind in (NMF, sklearn.decomposition.NMF):
        with pytest.warns(ConvergenceWarning, match="iterations 13 reached"):
            kind(3, solver=solver, verbose=1, max_iter=13, random_state=0).fit(mixtures())
        printed.append(re.sub(r"\d+\.\d+", "#", capsys.readouterr().out))
    assert printed[0] == printed[1] != ""


def test_refuses_negative_values_and_what_cannot_fit():
    with pytest.raises(ValueError, match="Negative"):
        NMF(2, init="custom").fit(-mixtures(), W=np.ones((50, 2)), H=np.ones((2, 20)))
    with pytest.raises(MemoryError, match="GB"):
        NMF().fit(sparse.eye_array(10**6, format="csr"))


def test_penalties_that_overflow_are_named():
    with pytest.raises(ValueError, match="penalties overflow"):
        NMF(2, solver="mu", beta_loss=3, alpha_W=0.1).fit(np.eye(4) * 1e-200)
