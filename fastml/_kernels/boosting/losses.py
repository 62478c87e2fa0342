"""The losses of gradient boosting and their derivatives, a vector of rows at a time.

A model gives each row a *raw* score, or one for each class, and the loss compares it with y:

    squared      (raw - y)^2 / 2             binomial      log(1 + e^raw) - y raw
    absolute     |raw - y|                   multinomial   log(sum e^raw) - raw[y]
    quantile     the same, tilted            exponential   e^-raw if y is 1, else e^raw
    Huber        squared near 0, then linear
    Poisson      e^raw - y raw               gamma         raw + y e^-raw

All arrays are float64. `raw` is (outputs, rows); `y` holds targets or class numbers; `weights` is
empty if all are one. Losses with a kink have no useful hessian, and report one.
(Friedman, Greedy Function Approximation: A Gradient Boosting Machine, 2001.)
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log
from fastml._kernels.primitives.simd import Vector

SQUARED, ABSOLUTE, QUANTILE, HUBER, BINOMIAL, MULTINOMIAL, EXPONENTIAL, POISSON, GAMMA = range(9)
LARGEST_EXPONENT = 709.0


@kernel
def differentiate(
    kind: int,
    parameter: float,
    y: np.ndarray,
    raw: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    as_pairs: bool,
    out: np.ndarray,
) -> None:
    """Overwrite `out[:, start:stop]`, shaped like `raw`, with the negative gradients.

    With `as_pairs`, each 8 bytes get two float32 instead: the weighted gradient and hessian.
    `parameter` is the quantile, or the residual at which Huber's loss turns linear.
    """
    for row in range(start, stop, simd.lanes(y)):
        count = stop - row
        target, weight = simd.load_first(y, row, count), _weights(weights, row, count)
        if kind != MULTINOMIAL:
            score = simd.load_first(raw, (0, row), count)
            gradient, hessian = _derivatives(kind, parameter, target, score)
            result = _pairs(weight * gradient, weight * hessian) if as_pairs else -gradient
            simd.store_first(out, (0, row), count, result)
            continue
        top, total = _top_score(raw, row, count), simd.zeros(y)
        for k in range(len(raw)):
            odds = exp(simd.load_first(raw, (k, row), count) - top)
            simd.store_first(out, (k, row), count, odds)
            total += odds
        for k in range(len(raw)):
            share = simd.load_first(out, (k, row), count) / total
            gradient, hessian = simd.where(target == k, share - 1.0, share), share * (1.0 - share)
            result = _pairs(weight * gradient, weight * hessian) if as_pairs else -gradient
            simd.store_first(out, (k, row), count, result)


@kernel
def total_loss(
    kind: int,
    parameter: float,
    y: np.ndarray,
    raw: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Return the weighted sum of the losses of some rows, and their weight."""
    losses, masses = simd.zeros(y), simd.zeros(y)
    for row in range(start, stop, simd.lanes(y)):
        count = stop - row
        target, weight = simd.load_first(y, row, count), _weights(weights, row, count)
        if kind == MULTINOMIAL:
            loss = _cross_entropy(target, raw, row, count)
        else:
            loss = _loss(kind, parameter, target, simd.load_first(raw, (0, row), count))
        losses += simd.where(weight == 0, 0.0, weight * loss)
        masses += weight
    return simd.total(losses), simd.total(masses)


@helper
def _derivatives(kind: int, parameter: float, y: Vector, raw: Vector) -> tuple[Vector, Vector]:
    one = simd.splat(1.0)
    if kind == SQUARED:
        return raw - y, one
    if kind == ABSOLUTE:
        return simd.where(raw > y, one, -1.0), one
    if kind == QUANTILE:
        return simd.where(raw > y, one - parameter, -parameter), one
    if kind == HUBER:
        return simd.maximum(simd.minimum(raw - y, parameter), -parameter), one
    power = _power(kind, y, raw)
    if kind == BINOMIAL:
        # Both probabilities by division: subtracting from one would lose the digits of a small one.
        likely = 1.0 / (1.0 + power)
        unlikely = power * likely
        yes, no = simd.where(raw > 0, likely, unlikely), simd.where(raw > 0, unlikely, likely)
        return (1.0 - y) * yes - y * no, yes * no
    if kind == EXPONENTIAL:
        return simd.where(y > 0, -power, power), power
    if kind == POISSON:
        return power - y, power
    return 1.0 - y * power, y * power


@helper
def _loss(kind: int, parameter: float, y: Vector, raw: Vector) -> Vector:
    distance = abs(raw - y)
    if kind == SQUARED:
        return 0.5 * distance * distance
    if kind == ABSOLUTE:
        return distance
    if kind == QUANTILE:
        return simd.where(raw > y, distance * (1.0 - parameter), distance * parameter)
    if kind == HUBER:
        near = simd.minimum(distance, parameter)
        return near * (distance - 0.5 * near)
    power = _power(kind, y, raw)
    if kind == BINOMIAL:
        rounded = 1.0 + power
        lost = power - (rounded - 1.0)  # all of a tiny power, which is then the whole loss
        return log(rounded) + lost + (simd.maximum(raw, 0.0) - y * raw)
    if kind == EXPONENTIAL:
        return power
    if kind == POISSON:
        return power - y * raw
    return raw + y * power


@helper
def _power(kind: int, y: Vector, raw: Vector) -> Vector:
    """Return the one power of e that a loss needs."""
    exponent = raw
    if kind == BINOMIAL:
        exponent = -abs(raw)
    elif kind == EXPONENTIAL:
        exponent = simd.where(y > 0, -raw, raw)
    elif kind == GAMMA:
        exponent = -raw
    return simd.where(exponent <= LARGEST_EXPONENT, exp(exponent), np.inf)


@helper
def _cross_entropy(y: Vector, raw: np.ndarray, row: int, count: int) -> Vector:
    top, total, own = _top_score(raw, row, count), simd.zeros(raw), simd.zeros(raw)
    for k in range(len(raw)):
        score = simd.load_first(raw, (k, row), count) - top
        total += exp(score)
        own = simd.where(y == k, score, own)
    return log(total) - own


@helper
def _top_score(raw: np.ndarray, row: int, count: int) -> Vector:
    top = simd.splat(-np.inf)
    for k in range(len(raw)):
        top = simd.maximum(simd.load_first(raw, (k, row), count), top)
    return top


@helper
def _weights(weights: np.ndarray, row: int, count: int) -> Vector:
    """Return the weights of the next rows, and zeros beyond `count`."""
    if len(weights):
        return simd.load_first(weights, row, count)
    return simd.where(simd.arange(weights) < count, simd.splat(1.0), 0.0)


@helper
def _pairs(first: Vector, second: Vector) -> Vector:
    """Round both to float32, and lay them side by side in the lanes of one float64 vector."""
    low = simd.convert(simd.to_bits(simd.convert(first, np.float32)), np.int64)
    high = simd.convert(simd.to_bits(simd.convert(second, np.float32)), np.int64)
    return simd.from_bits((low & 0xFFFFFFFF) | (high << 32))
