"""Boosting's losses against their NumPy twin, and the twin against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn._loss import loss as theirs

from fastml import config_context
from fastml.ensemble._losses import Loss
from tests.reference import losses as twin

LOSSES = {
    Loss("squared_error"): theirs.HalfSquaredError(),
    Loss("absolute_error"): theirs.AbsoluteError(),
    Loss("quantile", 1, 0.3): theirs.PinballLoss(quantile=0.3),
    Loss("huber", 1, 0.7): theirs.HuberLoss(delta=0.7),
    Loss("binomial"): theirs.HalfBinomialLoss(),
    Loss("multinomial", 4): theirs.HalfMultinomialLoss(n_classes=4),
    Loss("exponential"): theirs.ExponentialLoss(),
    Loss("poisson"): theirs.HalfPoissonLoss(),
    Loss("gamma"): theirs.HalfGammaLoss(),
}
CLASSES = {"binomial": 2, "exponential": 2, "multinomial": 4}
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
either_way = pytest.mark.parametrize("is_weighted", [False, True])


def sample(loss, n_rows, is_weighted=False, spread=3):
    rng = np.random.default_rng(n_rows)
    y = rng.gamma(2, size=n_rows)
    if loss.name in CLASSES:
        y = rng.integers(CLASSES[loss.name], size=n_rows).astype(float)
    raw = spread * rng.normal(size=(loss.n_outputs, n_rows))
    raw[0, ::7] = y[::7]  # on the kink
    weights = rng.integers(4, size=n_rows).astype(float)
    weights[0] = 1.5
    return y, raw, weights if is_weighted else None


@every_loss
@either_way
def test_twin_and_links_match_scikit_learn(loss, is_weighted):
    y, raw, weights = sample(loss, 100, is_weighted)
    other, scores = LOSSES[loss], np.ascontiguousarray(raw.T)
    assert_allclose(twin.values(loss.name, loss.parameter, y, raw), other.loss(y, scores))
    gradients, hessians = twin.derivatives(loss.name, loss.parameter, y, raw)
    expected = other.gradient_hessian(y, scores)
    assert_allclose(gradients.T.squeeze(), expected[0], atol=1e-15)
    if not loss.has_kink:
        assert_allclose(hessians.T.squeeze(), expected[1], atol=1e-15)
    assert_allclose(loss.baseline(y, weights), other.fit_intercept_only(y, weights), atol=1e-14)
    if loss.name in CLASSES:
        assert_allclose(loss.probabilities(scores), other.predict_proba(scores), atol=1e-15)
    else:
        assert_allclose(loss.means(raw), other.link.inverse(raw))


@every_loss
@either_way
@pytest.mark.parametrize(("n_rows", "spread"), [(1, 3), (67, 15), (70_001, 3)])
def test_kernels_match_the_twin(loss, is_weighted, n_rows, spread):
    y, raw, weights = sample(loss, n_rows, is_weighted, spread)
    expected = np.average(twin.values(loss.name, loss.parameter, y, raw), weights=weights)
    assert loss.mean(y, raw, weights) == pytest.approx(expected, rel=1e-12)
    with config_context(n_threads=1):
        alone = loss.mean(y, raw, weights)
    assert alone == loss.mean(y, raw, weights)

    gradients, hessians = twin.derivatives(loss.name, loss.parameter, y, raw)
    descent, pairs = np.empty_like(raw), np.empty((*raw.shape, 2), np.float32)
    loss.negative_gradients(y, raw, descent)
    assert_allclose(descent, -gradients, rtol=1e-13, atol=1e-14)
    loss.gradient_pairs(y, raw, weights, pairs)
    expected = np.stack([gradients, hessians], 2) * (1 if weights is None else weights[:, None])
    assert_allclose(pairs, expected, rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize("score", [-1e4, -50.0, 50.0, 1e4])
def test_binomial_loss_keeps_its_digits_far_out(score):
    y, raw, descent = np.ones(1), np.full((1, 1), score), np.empty((1, 1))
    assert_allclose(Loss("binomial").mean(y, raw, None), twin.values("binomial", 0, y, raw)[0])
    Loss("binomial").negative_gradients(y, raw, descent)
    assert_allclose(descent, -twin.derivatives("binomial", 0, y, raw)[0])


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss.has_kink])
@either_way
@pytest.mark.parametrize("decimals", [0, 9])
def test_best_constants_match_the_twin(loss, is_weighted, decimals):
    y, raw, weights = sample(loss, 3000, is_weighted)
    y, raw = y.round(decimals), raw[0].round(decimals)
    rows = np.random.default_rng(0).permutation(3000).astype(np.uint32)
    edges = np.append(np.arange(40).cumsum(), 3000)
    spans = np.stack([edges[:-1], edges[1:]], axis=1)
    for step, span in zip(loss.best_constants(y, raw, weights, rows, spans), spans, strict=True):
        group = rows[slice(*span)]
        masses = weights[group] if is_weighted else None
        expected = 0
        if masses is None or masses.any():
            expected = twin.best_constant(loss.name, loss.parameter, (y - raw)[group], masses)
        assert step == pytest.approx(expected, abs=1e-12)


def test_a_median_of_nan_or_infinity_ends():
    for y in np.full(50, np.nan), np.full(50, -np.inf), np.tile([np.inf, np.nan], 25):
        assert not np.isfinite(Loss("absolute_error").baseline(y, np.ones(50))).any()
