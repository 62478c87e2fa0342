"""The steps of a multiplicative update of NMF that lie between its matrix products.

Idea. The gradient of the loss is the difference of two positive parts, `push` less `pull`. Scaling
a weight by their quotient keeps it positive and never raises the loss. (Fevotte and Idier,
Algorithms for Nonnegative Matrix Factorization with the Beta-Divergence, 2011.)

Layout. All arrays are flat. Cost: one division per value of X, and one per weight.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

# The least divisor, as in scikit-learn.
FLOOR = float(np.finfo(np.float32).eps)


class Rule(NamedTuple):
    beta: float
    l1: float
    l2: float
    least: float  # a smaller weight becomes zero


@compact_kernel
def divide_by_model(values: np.ndarray, model: np.ndarray, ratios: np.ndarray, beta: float) -> None:
    """Write x m^(beta - 2) into `ratios`, for a beta of 0 or 1, and 1 / m over the `model` m.

    If the latter is not needed, `ratios` may be `model` itself.
    """
    for i in range(0, len(values), simd.lanes(values)):
        count = len(values) - i
        x, m = simd.load_first(values, i, count), simd.load_first(model, i, count)
        ratio, inverse = ratio_to_model(x, m, beta)
        simd.store_first(model, i, count, inverse)
        simd.store_first(ratios, i, count, ratio)


@compact_kernel
def divide_parts(
    weights: np.ndarray, pull: np.ndarray, push: np.ndarray, l1: float, l2: float
) -> None:
    """Overwrite `push` with the quotient of `pull` and `push`, to which the penalty adds."""
    for i in range(0, len(weights), simd.lanes(weights)):
        count = len(weights) - i
        weight, up = simd.load_first(weights, i, count), simd.load_first(pull, i, count)
        down = simd.load_first(push, i, count)
        simd.store_first(push, i, count, quotient_of(weight, up, down, l1, l2))


@compact_kernel
def scale_weights(weights: np.ndarray, quotients: np.ndarray, least: float) -> None:
    """Multiply `weights` by `quotients`. What falls below `least` becomes zero."""
    for i in range(0, len(weights), simd.lanes(weights)):
        count = len(weights) - i
        weight, quotient = simd.load_first(weights, i, count), simd.load_first(quotients, i, count)
        simd.store_first(weights, i, count, scaled(weight, quotient, least))


@helper
def ratio_to_model(x: Vector, model: Vector, beta: float) -> tuple[Vector, Vector]:
    """Return x m^(beta - 2) and 1 / m, by one division."""
    inverse = 1.0 / simd.maximum(model, FLOOR)
    return x * inverse if beta == 1 else x * inverse * inverse, inverse


@helper
def quotient_of(weight: Vector, pull: Vector, push: Vector, l1: float, l2: float) -> Vector:
    divisor = push + l1 + weight * l2
    return pull / simd.where(divisor == 0, FLOOR, divisor)


@helper
def scaled(weight: Vector, quotient: Vector, least: float) -> Vector:
    product = weight * quotient
    return simd.where(product < least, 0, product)
