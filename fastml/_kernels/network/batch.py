"""The two stages of a step on a dense batch, each cut into parts that threads can share.

Idea. Rows are independent on the way forward and back, so the first stage takes a few rows through
all layers. Weights are independent in the update, so the second takes a few inputs of one layer:
it sums their gradient over the batch, and moves them while that is still in the cache. No part
adds to another's sums, so threads change no bit.

Layout. Parameters lie as in `updates`. Outputs and errors are (layers, batch, widest layer).
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.network.activations import IDENTITY, activate, pull_back
from fastml._kernels.network.losses import compare
from fastml._kernels.network.products import Scattered, Strided, multiply
from fastml._kernels.network.updates import PADDING, Rule, Step, update

ROWS_PER_PART = 24
INPUTS_PER_PART = 3 * PADDING  # whole tiles of the product, and whole vectors of the update
# The columns of the table of layers. The last two are offsets into the parameters.
N_INPUTS, N_UNITS, KIND, WEIGHTS, BIASES = range(5)


class Examples(NamedTuple):
    values: np.ndarray  # the rows of X, end to end
    targets: np.ndarray  # (n, outputs)
    weights: np.ndarray  # (n,)
    order: np.ndarray  # the rows of an epoch
    starts: np.ndarray  # uint64: where those begin in `values`


class Net(NamedTuple):
    layers: np.ndarray  # (layers, 5)
    parameters: np.ndarray
    gradient: np.ndarray
    moments: np.ndarray
    transposed: np.ndarray  # like `parameters`, with the weights after the first layer transposed


class Signals(NamedTuple):
    """What a batch sends through the layers."""

    outputs: np.ndarray
    errors: np.ndarray
    flat_outputs: np.ndarray  # (layers, batch * widest): the same memory
    flat_errors: np.ndarray
    starts: np.ndarray  # uint64: where each row begins in those
    units: np.ndarray  # uint64: 0, 1, 2 ...
    bias_slopes: np.ndarray  # (parts of rows, biases), laid out like the end of the parameters


@helper
def propagate(
    examples: Examples, first: int, size: int, part: int, net: Net, signals: Signals
) -> tuple[float, float]:
    """Take a part of the batch of `size` rows from `first` forward and back, as `compare` sums."""
    a, b = part * ROWS_PER_PART, min((part + 1) * ROWS_PER_PART, size)
    layers, outputs, errors, step = net.layers, signals.outputs, signals.errors, _step(signals)
    for k in range(len(layers)):
        n_units, out = layers[k, N_UNITS], Strided(signals.flat_outputs[k, a * step :], step)
        values, starts = _inputs(examples, first, signals, k)
        left = Scattered(values, starts[a:b], signals.units[: layers[k, N_INPUTS]])
        multiply(left, Strided(net.parameters[layers[k, WEIGHTS] :], n_units), n_units, out)
        activate(layers[k, KIND], outputs[k][a:b], net.parameters[layers[k, BIASES] :][:n_units])

    last, rows = len(layers) - 1, examples.order[first + a : first + b]
    targets, weights = examples.targets, examples.weights
    sums = compare(
        layers[last, KIND], outputs[last][a:b], targets, weights, rows, errors[last][a:b]
    )
    for k in range(last, -1, -1):
        n_inputs, n_units = layers[k, N_INPUTS], layers[k, N_UNITS]
        slopes = signals.bias_slopes[part, layers[k, BIASES] - layers[0, BIASES] :][:n_units]
        pull_back(
            layers[k, KIND] if k < last else IDENTITY, outputs[k][a:b], errors[k][a:b], slopes
        )
        if k > 0:
            left = Scattered(signals.flat_errors[k], signals.starts[a:b], signals.units[:n_units])
            out = Strided(signals.flat_errors[k - 1, a * step :], step)
            multiply(left, Strided(net.transposed[layers[k, WEIGHTS] :], n_inputs), n_inputs, out)
    return sums


@helper
def move_weights(
    examples: Examples,
    first: int,
    size: int,
    part: np.ndarray,
    net: Net,
    signals: Signals,
    step: Step,
    rule: Rule,
) -> float:
    """Update the weights of layer `part[0]` from input `part[1]`. Return their former squares."""
    k, a = part[0], part[1]
    n_inputs, n_units, origin = (
        net.layers[k, N_INPUTS],
        net.layers[k, N_UNITS],
        net.layers[k, WEIGHTS],
    )
    b = min(a + INPUTS_PER_PART, n_inputs)
    start, stop = origin + a * n_units, origin + b * n_units
    values, starts = _inputs(examples, first, signals, k)
    left = Scattered(values, signals.units[a:b], starts[:size])
    right = Strided(signals.flat_errors[k], _step(signals))
    multiply(left, right, n_units, Strided(net.gradient[start:], n_units))
    squares = update(net.parameters, net.gradient, net.moments, start, stop, step, rule)
    for j in range(n_units if k > 0 else 0):
        for i in range(a, b):
            net.transposed[origin + j * n_inputs + i] = net.parameters[origin + i * n_units + j]
    return squares


@helper
def move_biases(n_parts: int, net: Net, signals: Signals, step: Step, rule: Rule) -> None:
    start = net.layers[0, BIASES]
    for j in range(signals.bias_slopes.shape[1]):
        net.gradient[start + j] = signals.bias_slopes[0, j]
    for part in range(1, n_parts):
        for j in range(signals.bias_slopes.shape[1]):
            net.gradient[start + j] += signals.bias_slopes[part, j]
    update(net.parameters, net.gradient, net.moments, start, len(net.parameters), step, rule)


@helper
def _inputs(
    examples: Examples, first: int, signals: Signals, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs of layer k, and where each row of the batch begins in them."""
    if k == 0:
        return examples.values, examples.starts[first:]
    return signals.flat_outputs[k - 1], signals.starts


@helper
def _step(signals: Signals) -> int:
    return signals.outputs.shape[2]
