"""The optimisers: penalty, moments and step in one pass over all parameters.

Layout. The parameters of all layers lie in one array, the weights before the biases, each part
padded with zeros to a multiple of PADDING. The gradient and the moments have the same layout.

The gradient is that of the batch's summed loss. An update adds `alpha` times each of the first
`n_weights` parameters, and multiplies by `share`. (Kingma and Ba, Adam: A Method for Stochastic
Optimization, 2015.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

PADDING = 16


class Step(NamedTuple):
    n_weights: int
    alpha: float
    share: float
    rate: float


class Rule(NamedTuple):
    is_adam: bool
    inertia: float  # Adam's beta_1, or the momentum
    beta_2: float
    epsilon: float
    looks_ahead: bool  # Nesterov's momentum does


@compact_kernel
def update(
    parameters: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    start: int,
    stop: int,
    step: Step,
    rule: Rule,
) -> float:
    """Move the parameters from `start`, a multiple of PADDING, to `stop`, and their `moments`.

    Return the sum of the weights' squares before the step.
    """
    squares = simd.zeros(parameters)
    for j in range(start, stop, simd.lanes(parameters)):
        values, slope = simd.load(parameters, j), simd.load(gradient, j)
        if j < step.n_weights:
            slope, squares = simd.fma(values, step.alpha, slope), simd.fma(values, values, squares)
        if rule.is_adam:
            change = _adam(slope * step.share, moments, j, step.rate, rule)
        else:
            change = _momentum(slope * step.share, moments, j, step.rate, rule)
        simd.store(parameters, j, _flushed(values + change))
    return np.float64(simd.total(squares))


@helper
def _adam(slope: Vector, moments: np.ndarray, j: int, rate: float, rule: Rule) -> Vector:
    """The moments are the running means of the slope and of its square."""
    beta_1, beta_2 = rule.inertia, rule.beta_2
    mean = simd.fma(simd.load(moments, (0, j)), beta_1, slope * (1.0 - beta_1))
    power = simd.fma(simd.load(moments, (1, j)), beta_2, slope * slope * (1.0 - beta_2))
    simd.store(moments, (0, j), _flushed(mean))
    simd.store(moments, (1, j), _flushed(power))
    return mean * -rate / (simd.sqrt(power) + rule.epsilon)


@helper
def _momentum(slope: Vector, moments: np.ndarray, j: int, rate: float, rule: Rule) -> Vector:
    """The one moment is the velocity."""
    push = slope * -rate
    velocity = simd.fma(simd.load(moments, (0, j)), rule.inertia, push)
    simd.store(moments, (0, j), _flushed(velocity))
    return simd.fma(velocity, rule.inertia, push) if rule.looks_ahead else velocity


@helper
def _flushed(x: Vector) -> Vector:
    """The weights of an unused input decay for ever, and subnormal numbers would slow BLAS."""
    negligible = 1e-32 if simd.is_single(x) else 1e-290
    return simd.where(simd.maximum(x, -x) < negligible, 0.0, x)
