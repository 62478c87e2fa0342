"""The loss of a batch, and the errors that back-propagation starts from.

Each output activation has the loss whose gradient, before that activation, is output - target:
squared error for the identity, Poisson deviance for exp, and cross-entropy for the other two.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.network.activations import EXP, IDENTITY, LOGISTIC
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.primitives.simd import Vector


@compact_kernel
def compare(
    kind: int,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    errors: np.ndarray,
) -> tuple[float, float]:
    """Write the weighted `errors` of a batch. Returns the sums of its losses and of its weights.

    `outputs` and `errors` are (len(rows), units or more). `targets` and `weights` cover all X.
    """
    width, loss, weight_sum = targets.shape[1], 0.0, 0.0
    for i in range(len(rows)):
        weight, losses = weights[rows[i]], simd.zeros(outputs)
        for j in range(0, width, simd.lanes(outputs)):
            output = simd.load_first(outputs, (i, j), width - j)
            target = simd.load_first(targets, (rows[i], j), width - j)
            simd.store_first(errors, (i, j), width - j, (output - target) * weight)
            losses += simd.where(simd.arange(outputs) < width - j, _loss(kind, output, target), 0.0)
        loss += np.float64(simd.total(losses)) * weight
        weight_sum += np.float64(weight)
    return loss, weight_sum


@helper
def _loss(kind: int, output: Vector, target: Vector) -> Vector:
    if kind == IDENTITY:
        return (output - target) * (output - target) * 0.5
    if kind == EXP:
        tiny = 1e-37 if simd.is_single(output) else 1e-307
        ratio = simd.minimum(1.0 / tiny, simd.maximum(target / output, tiny))
        return target * log(ratio) - target + output
    # A sure but wrong answer costs no more than one that leaves a rounding error of doubt.
    doubt = 2.0**-23 if simd.is_single(output) else 2.0**-52
    output = simd.minimum(1.0 - doubt, simd.maximum(doubt, output))
    surprise = -log(simd.where(target > 0.0, output, 1.0 - output))
    return surprise if kind == LOGISTIC else surprise * target
