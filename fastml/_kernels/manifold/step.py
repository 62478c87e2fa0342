"""One step of gradient descent, with momentum and a gain for each coordinate.

A gain grows while its coordinate keeps going downhill, and shrinks when it overshoots. (Jacobs,
Increased Rates of Convergence through Learning Rate Adaptation, 1988.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.manifold.student import GROUP
from fastml._kernels.primitives import simd

GAIN_RISE, GAIN_FALL, LEAST_GAIN = 0.2, 0.8, 0.01
# A velocity that only decays would become subnormal, which is slow.
STANDSTILL = 1e-30
LEAST_NORMALISER = float(np.finfo(np.float64).eps)


class Motion(NamedTuple):
    """The state of the descent. All arrays are (axes, points), and spare points stay at zero."""

    positions: np.ndarray
    velocity: np.ndarray
    gains: np.ndarray
    pull: np.ndarray
    push: np.ndarray


class Pace(NamedTuple):
    """The gradient is pull_scale * pull - push_scale * push / Z."""

    pull_scale: float
    push_scale: float
    momentum: float
    learning_rate: float


@compact_kernel
def take_step(motion: Motion, pace: Pace, normaliser: float) -> float:
    """Do `move` for a caller in Python."""
    return move(motion, pace, normaliser)


@helper
def move(motion: Motion, pace: Pace, normaliser: float) -> float:
    """Move against the gradient, and return the norm of the gradient times the gains."""
    push_scale = pace.push_scale / normaliser
    squares = simd.splat(0.0, GROUP)
    for axis in range(len(motion.positions)):
        for first in range(0, motion.positions.shape[1], GROUP):
            at = axis, first
            pull, push = simd.load(motion.pull, at, GROUP), simd.load(motion.push, at, GROUP)
            gradient = pull * pace.pull_scale - push * push_scale
            velocity = simd.load(motion.velocity, at, GROUP)
            gain = simd.load(motion.gains, at, GROUP)
            downhill = ((velocity > 0) & (gradient < 0)) | ((velocity < 0) & (gradient > 0))
            gain = simd.where(
                downhill, gain + GAIN_RISE, simd.maximum(gain * GAIN_FALL, LEAST_GAIN)
            )
            gradient *= gain
            velocity = velocity * pace.momentum - gradient * pace.learning_rate
            simd.store(motion.gains, at, gain)
            simd.store(motion.velocity, at, simd.where(abs(velocity) < STANDSTILL, 0.0, velocity))
            simd.store(motion.positions, at, simd.load(motion.positions, at, GROUP) + velocity)
            precise = simd.convert(gradient, np.float64)
            squares = simd.fma(precise, precise, squares)
    return np.sqrt(simd.total(squares))
