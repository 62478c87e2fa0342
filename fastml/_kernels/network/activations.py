"""A layer's bias and activation on the way forward, and their derivatives on the way back.

Layout. A batch is (rows, units or more), and vectors run along the units.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp
from fastml._kernels.primitives.simd import Vector

ACTIVATIONS = ("identity", "relu", "logistic", "tanh", "exp", "softmax")
IDENTITY, RELU, LOGISTIC, TANH, EXP, SOFTMAX = range(6)


@compact_kernel
def activate(kind: int, batch: np.ndarray, biases: np.ndarray) -> None:
    """Add the biases to each row of `batch`, and apply the activation in place."""
    width = len(biases)
    for i in range(len(batch)):
        for j in range(0, width, simd.lanes(batch)):
            inputs = simd.load_first(batch, (i, j), width - j)
            inputs += simd.load_first(biases, j, width - j)
            simd.store_first(batch, (i, j), width - j, _activation(kind, inputs))
    if kind == SOFTMAX:
        for i in range(len(batch)):
            _softmax(batch[i, :width])


@helper
def _activation(kind: int, x: Vector) -> Vector:
    if kind == RELU:
        return simd.maximum(0.0, x)
    if kind == IDENTITY or kind == SOFTMAX:  # noqa: SIM109
        return x
    exponent = x if kind == EXP else x * (-1.0 if kind == LOGISTIC else -2.0)
    power = simd.where(exponent > (88.0 if simd.is_single(x) else 709.0), np.inf, exp(exponent))
    if kind == EXP:
        return power
    logistic = 1.0 / (power + 1.0)
    return logistic if kind == LOGISTIC else simd.fma(logistic, 2.0, -1.0)


@helper
def _softmax(row: np.ndarray) -> None:
    width, peak = len(row), row[0]
    for j in range(width):
        peak = max(peak, row[j])
    totals = simd.zeros(row)
    for j in range(0, width, simd.lanes(row)):
        powers = exp(simd.load_first(row, j, width - j) - peak)
        simd.store_first(row, j, width - j, powers)
        totals += simd.where(simd.arange(row) < width - j, powers, 0.0)
    total = simd.total(totals)
    for j in range(0, width, simd.lanes(row)):
        simd.store_first(row, j, width - j, simd.load_first(row, j, width - j) / total)


@compact_kernel
def pull_back(kind: int, outputs: np.ndarray, errors: np.ndarray, sums: np.ndarray) -> None:
    """Multiply `errors` by the activation's slope, and write each unit's total into `sums`.

    That is the gradient of its bias. Each slope follows from the activation's own `outputs`.
    """
    width = len(sums)
    for j in range(0, width, simd.lanes(errors)):
        total = simd.zeros(errors)
        for i in range(len(errors)):
            error = simd.load_first(errors, (i, j), width - j)
            output = simd.load_first(outputs, (i, j), width - j)
            if kind == RELU:
                error = simd.where(output == 0.0, 0.0, error)
            elif kind == LOGISTIC:
                error *= output * (1.0 - output)
            elif kind == TANH:
                error *= 1.0 - output * output
            simd.store_first(errors, (i, j), width - j, error)
            total += error
        simd.store_first(sums, j, width - j, total)
