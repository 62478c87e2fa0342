"""The kernels of the linear classifiers against their NumPy twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from fastml._kernels.linear import losses
from fastml._kernels.linear.active_set import empty_system, minimise_model
from fastml._kernels.linear.coordinates import Model, Moves, sweep_columns, sweep_hessian
from fastml._kernels.linear.curvature import sample_rows
from fastml._kernels.linear.history import Ring, remove_known, restore_known
from fastml._kernels.linear.line_search import best_length
from fastml.linear_model._solvers.design import Design, as_rows
from fastml.linear_model._solvers.preconditioners import Blocks, curved_products
from fastml.linear_model._solvers.problem import Penalty, Problem
from fastml.linear_model._solvers.small import SmallNewton
from tests.reference import linear as twin

FORMS = {"dense": np.array, "single": lambda X: X.astype("f4"), "sparse": sparse.csr_array}


def pose(kind, form, n_rows, n_features, n_outputs, bias=np.inf):
    rng = np.random.default_rng(n_rows)
    X = twin.examples(n_rows, n_features, density=0.6)[0].astype("f4").astype(float)
    labels, weights = rng.integers(0, max(n_outputs, 2), n_rows), rng.dirichlet(np.ones(n_rows))
    boosts = np.ones(n_outputs) if kind == "softmax" else rng.uniform(0.5, 2, n_outputs)
    design, code = Design(FORMS[form](X), weights, ""), getattr(losses, kind.upper())
    problem = Problem(design, code, labels, weights, boosts, Penalty(0.1, 0.0, bias))
    problem.loss.shares[:] = rng.random(problem.loss.shares.shape)
    weights = weights[:, None] * np.where(twin.signs(labels, n_outputs) > 0, boosts, 1)
    return problem, np.column_stack([X, np.ones(n_rows)]), labels, weights


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["logistic", "squared_hinge", "rounded_hinge", "softmax"])
@pytest.mark.parametrize("shape", [(5, 1, 1), (37, 33, 1), (50, 9, 3), (19, 70, 6)])
def test_one_pass_gives_the_value_and_the_gradient(kind, form, shape):
    if kind == "softmax":
        shape = (*shape[:2], max(shape[2], 2))
    problem, X, labels, weights = pose(kind, form, *shape)
    point = np.random.default_rng(1).normal(size=problem.shape)
    shares = problem.loss.shares[:, : len(X)].T if kind == "rounded_hinge" else 0.0
    values, slopes = twin.loss_and_slopes(kind, X @ point.T, labels, shares)
    value, gradient = problem.evaluate(point)
    assert value == pytest.approx((weights * values).sum() + 0.05 * (point[:, :-1] ** 2).sum())
    assert_allclose(gradient, (weights * slopes).T @ X + problem.l2 * point, atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_moments_are_weighted(form):
    problem, X, _, _ = pose("logistic", form, 41, 35, 1)
    weights = problem.loss.weights[:41]
    assert_allclose(problem.design.means, weights @ X[:, :-1])
    assert_allclose(
        problem.design.variances, np.diag(np.cov(X[:, :-1].T, aweights=weights, ddof=0))
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["logistic", "squared_hinge", "rounded_hinge"])
@pytest.mark.parametrize("bias", [np.inf, 2.0, 0.0])
def test_the_blocks_invert_the_hessian(kind, form, bias):
    problem, X, _, _ = pose(kind, form, 60, 5, 3, bias)
    point, nudge = np.random.default_rng(1).normal(0, 0.2, (2, *problem.shape))
    nudge[:, -1] *= bool(bias)
    change = (problem.evaluate(point + 1e-7 * nudge)[1] - problem.evaluate(point)[1]) / 1e-7
    assert_allclose(
        Blocks(
            problem, len(X), lambda k: curved_products(problem, problem.design.means, len(X), k)
        ).solve(change),
        nudge,
        atol=1e-5,
    )


def test_a_sample_keeps_the_heavy_rows_and_the_total():
    curvatures = np.random.default_rng(0).exponential(size=1000) ** 3
    unit, chosen, masses = curvatures.sum() / 100, np.empty(101, np.int64), np.empty(101)
    count = sample_rows(curvatures, unit, chosen, masses)
    assert set(np.flatnonzero(curvatures > unit)) < set(chosen[:count])
    assert masses[:count].sum() == pytest.approx(curvatures.sum(), abs=unit)


@pytest.mark.parametrize("n_seen", [1, 3, 5])
def test_the_two_loops_apply_the_bfgs_update(n_seen):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(n_seen, 45))
    changes, vector = steps * rng.uniform(1, 3, 45), rng.normal(size=45)
    ring = Ring(*np.zeros((2, 3, 45)), *np.zeros((2, 3)))
    for seen, (step, change) in enumerate(zip(steps, changes, strict=True)):
        ring.steps[seen % 3], ring.changes[seen % 3] = step, change
        ring.bends[seen % 3] = step @ change
    expected = twin.inverse_hessian(0.5 * np.eye(45), steps[-3:], changes[-3:]) @ vector
    remove_known(ring, n_seen, vector)
    vector *= 0.5
    restore_known(ring, n_seen, vector)
    assert_allclose(vector, expected)


@pytest.mark.parametrize("kind", ["squared_hinge", "rounded_hinge"])
def test_the_best_length_is_the_lowest_point_of_the_line(kind):
    problem = pose(kind, "dense", 70, 5, 1)[0]
    gradient = problem.evaluate(np.zeros(problem.shape))[1]
    before, step = problem.loss.shortfalls[0].copy(), -20 * gradient
    problem.evaluate(step)
    length = best_length(
        problem.loss, 0, before, np.vdot(gradient, step), step[0] ** 2 @ problem.l2
    )
    best = optimize.minimize_scalar(lambda t: problem.evaluate(t * step)[0], bounds=(0, 1)).x
    assert 0 < best < 0.9
    assert length == pytest.approx(best, rel=0.05)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_both_sweeps_solve_the_lasso(n_outputs):
    rng = np.random.default_rng(0)
    X, count = twin.examples(30, 4, density=0.7)[0], 4 * n_outputs
    shares = rng.dirichlet(np.ones(3), 30)[:, :n_outputs]
    bends = shares[:, :, None] * (np.eye(n_outputs) - shares[:, None, :] * (n_outputs > 1))
    hessian = np.einsum("ikl,ia,ib->kalb", bends, X, X).reshape(count, count) + np.eye(count)
    start, slopes = rng.normal(size=(2, count))
    expected = twin.lasso(hessian, slopes, start, 5.0, 500)
    assert 0 < np.count_nonzero(expected) < count
    models = [Model(start.copy(), slopes.copy(), np.full(count, 5.0), np.ones(count)) for _ in "ab"]
    sweep_hessian(models[0], hessian, 200, 0.0)
    outputs, features = np.divmod(np.arange(count), 4)
    size, curvatures = 30 * (n_outputs > 1), shares.T.copy()
    moves = Moves(curvatures, np.zeros_like(curvatures), np.zeros(size), np.ones(size))
    transposed = as_rows(sparse.csr_array(X.T))
    for _ in range(200):
        sweep_columns(transposed, features, outputs, np.arange(count), models[1], moves, 1.5)
    for model in models:
        assert_allclose(model.weights, expected, atol=1e-7)


@pytest.mark.parametrize("l1", [0.0, 5.0])
@pytest.mark.parametrize("count", [1, 7, 40])
def test_jumps_solve_the_lasso_on_correlated_columns(count, l1):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(60, count)) + rng.normal(size=(60, 1))
    hessian, (start, slopes) = X.T @ X + 10 * np.eye(count), rng.normal(size=(2, count))
    model = Model(start.copy(), slopes.copy(), np.full(count, l1), np.zeros(count))
    for _ in range(3):
        minimise_model(model, hessian, empty_system(count))
    assert_allclose(model.weights, twin.lasso(hessian, slopes, start, l1, 6000), atol=1e-7)
    assert_allclose(model.slopes, slopes + hessian @ (model.weights - start), atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["logistic", "squared_hinge", "rounded_hinge"])
@pytest.mark.parametrize("bias", [np.inf, 2.0, 0.0])
def test_small_steps_reach_the_optimum_of_the_large_pass(kind, form, bias):
    problem = pose(kind, form, 37, 5, 3, bias)[0]
    solver = SmallNewton(problem, np.zeros(problem.shape), 1e-10)
    assert any(solver.iterate() for _ in range(10))
    value, gradient = problem.evaluate(solver.point)
    assert solver.value == pytest.approx(value)
    assert_allclose(gradient, 0, atol=1e-9)
