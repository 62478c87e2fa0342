import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastml
from fastml._kernels.network import updates
from fastml._kernels.network.activations import ACTIVATIONS, activate
from fastml.neural_network import MLPClassifier, MLPRegressor, _network, _steps
from fastml.neural_network._backpropagation import Backpropagation, Data
from fastml.neural_network._network import Network, Parameters
from tests.reference import network as reference

pytestmark = pytest.mark.parametrize("dtype", [np.float64, np.float32])
ROUNDING = {np.float64: 1e-12, np.float32: 3e-5}


def momentum_rule(inertia, looks_ahead):
    return updates.Rule(False, inertia, 0.0, 0.0, looks_ahead)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("width", [1, 16, 21])
def test_activations_hold_far_into_their_tails(dtype, name, width):
    rng = np.random.default_rng(0)
    batch = (rng.normal(size=(5, width)) * [[1e-3], [1], [10], [1e5], [1e30]]).astype(dtype)
    biases = rng.normal(size=width).astype(dtype)
    with np.errstate(over="ignore"):
        expected = reference.ACTIVATIONS[name](batch + biases)
    activate(ACTIVATIONS.index(name), batch, biases)
    assert_allclose(batch, expected, ROUNDING[dtype], 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("block", [512, 30, 4])
@pytest.mark.parametrize(
    ("hidden", "last", "sizes"),
    [
        ("relu", "softmax", [7, 70, 19]),
        ("tanh", "logistic", [7, 5, 16, 1]),
        ("logistic", "exp", [1, 9, 2]),
        ("identity", "identity", [7, 1, 3]),
        ("relu", "logistic", [7, 3]),
    ],
)
def test_the_gradient_equals_the_twin(dtype, form, block, hidden, last, sizes, monkeypatch):
    monkeypatch.setattr(_network, "MOST_ROWS", block)
    rng = np.random.RandomState(0)
    X = (rng.normal(size=(120, sizes[0])) * (rng.rand(120, sizes[0]) < 0.6)).astype(dtype)
    targets = rng.randint(2 if last == "logistic" else 4, size=(120, sizes[-1])).astype(dtype)
    if last == "softmax":
        targets = np.eye(sizes[-1], dtype=dtype)[rng.randint(sizes[-1], size=120)]
    weights, rows = rng.rand(120).astype(dtype), rng.permutation(120)[:101]
    parameters = Parameters(sizes, dtype)
    parameters.randomise(hidden, rng)
    kinds = [ACTIVATIONS.index(name) for name in [hidden] * (len(sizes) - 2) + [last]]
    network = Network(parameters.coefs, parameters.intercepts, kinds)
    backpropagate = Backpropagation(network, Data(form(X), targets, weights), sizes, 110)

    backpropagate(np.arange(110))  # which must leave no trace
    sums = backpropagate(rows)
    loss, coefs, intercepts = reference.backpropagate(
        *network[:2], hidden, last, X[rows].astype(float), targets[rows], weights[rows]
    )
    assert_allclose(sums, [loss, weights[rows].sum()], ROUNDING[dtype])
    gradient = backpropagate.gradient
    for found, expected in zip(
        gradient.coefs + gradient.intercepts, coefs + intercepts, strict=True
    ):
        assert_allclose(found, expected, ROUNDING[dtype], ROUNDING[dtype])


@pytest.mark.parametrize(
    ("name", "options"),
    [("adam", (0.9, 0.99, 1e-3)), ("momentum", (0.8, True)), ("momentum", (0.8, False))],
)
def test_a_step_equals_the_twin(dtype, name, options):
    rng = np.random.default_rng(0)
    parameters, gradient = rng.normal(size=(2, 48)).astype(dtype)
    moments = rng.random((2 if name == "adam" else 1, 48)).astype(dtype)
    weights = parameters * (np.arange(48) < 32)
    expected = getattr(reference, name)(
        parameters, (gradient + 0.3 * weights) / 4, moments, 0.1, *options
    )
    step = updates.Step(32, 0.3, 1 / 4, 0.1)
    rule = updates.Rule(True, *options, False) if name == "adam" else momentum_rule(*options)
    squares = sum(
        updates.update(parameters, gradient, moments, *part, step, rule)
        for part in [(0, 16), (16, 48)]
    )
    assert_allclose(squares, weights @ weights, ROUNDING[dtype])
    assert_allclose(parameters, expected[0], atol=ROUNDING[dtype])
    assert_allclose(moments, expected[1], atol=ROUNDING[dtype])


def test_a_decaying_weight_never_becomes_subnormal(dtype):
    parameters, gradient, moments = (
        np.ones(16, dtype),
        np.zeros(16, dtype),
        np.zeros((1, 16), dtype),
    )
    step, rule = updates.Step(16, 1.0, 1.0, 0.9), momentum_rule(0.0, False)
    for _ in range(330):
        updates.update(parameters, gradient, moments, 0, 16, step, rule)
        assert parameters[0] == 0 or parameters[0] >= np.finfo(dtype).tiny
    assert parameters[0] == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("n_features", "model"),
    [
        (150, MLPClassifier(70, batch_size=140)),
        (1, MLPClassifier((5, 50, 1), "tanh", solver="sgd", batch_size=1)),
        (49, MLPRegressor(hidden_layer_sizes=(133, 17), activation="logistic", batch_size=25)),
        (7, MLPRegressor("poisson", hidden_layer_sizes=(), solver="sgd", alpha=0.5)),
    ],
)
def test_an_epoch_in_the_kernel_equals_one_with_blas(dtype, n_features, model, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(301, n_features)).astype(dtype), rng.integers(3, size=301)
    weights = rng.integers(3, size=301)

    def fit(n_threads):
        with fastml.config_context(n_threads=n_threads):
            model.set_params(max_iter=2, random_state=0).fit(X, y, weights)
        return np.concatenate([*map(np.ravel, model.coefs_), *model.intercepts_, model.loss_curve_])

    monkeypatch.setattr(_steps, "PRODUCTS_PER_THREAD", 1)
    found = fit(1)
    assert_array_equal(fit(3), found)
    monkeypatch.setattr(_steps, "WIDEST_LAYER", 0)
    assert_allclose(found, fit(1), ROUNDING[dtype], ROUNDING[dtype])
