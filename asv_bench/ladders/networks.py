"""One epoch of Adam on 48,000 blurred digits: 64 inputs, 48 hidden units, batches of 96."""

import warnings
from unittest import mock

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastml.neural_network import MLPClassifier, _steps
from fastml.neural_network._network import Parameters
from ladders import Step
from tests.reference.network import adam, backpropagate

SIZES, BATCH = [64, 48, 10], 96


def twin(X, y):
    generator, start, order = np.random.RandomState(0), Parameters(SIZES, float), np.arange(len(X))
    start.randomise("relu", generator)
    generator.shuffle(order)
    parts, moments = start.coefs + start.intercepts, [[0, 0] for _ in range(4)]
    targets, shares = np.eye(10)[y], np.full(BATCH, 1 / BATCH)
    for t, rows in enumerate(order.reshape(-1, BATCH), start=1):
        batch = X[rows], targets[rows], shares
        _, for_coefs, for_intercepts = backpropagate(
            parts[:2], parts[2:], "relu", "softmax", *batch
        )
        rate = 1e-3 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        for k, gradient in enumerate(for_coefs + for_intercepts):
            parts[k], moments[k] = adam(parts[k], gradient, moments[k], rate, 0.9, 0.999, 1e-8)
    return parts[0]


def steps():
    rng, (digits, labels) = np.random.default_rng(0), load_digits(return_X_y=True)
    chosen = rng.integers(len(digits), size=500 * BATCH)
    X, y = (digits[chosen] + rng.normal(size=(len(chosen), 64))) / 16, labels[chosen]

    def ours():
        model = MLPClassifier(SIZES[1], alpha=0, batch_size=BATCH, max_iter=1, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(X, y).coefs_[0]

    def with_blas():
        with mock.patch.object(_steps, "WIDEST_LAYER", 0):
            return ours()

    return [
        Step("The twin", lambda: twin(X, y)),
        Step("Fused passes between BLAS's products", with_blas),
        Step("The whole epoch in one kernel", ours),
        Step("Two threads", ours, threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, atol=1e-9)
