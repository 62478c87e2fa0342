"""The best length of a step, under a squared or rounded hinge.

Idea. Margins change linearly along a step, so the two ends give all that lies between, without
another pass over X. The objective's slope is then piecewise linear and rising, and Newton's
method finds its zero. (Keerthi and DeCoste, A Modified Finite Newton Method for Fast Solution of
Large Scale Linear SVMs, 2005.)
"""

import numpy as np

from fastml._kernels._jit import compact_kernel
from fastml._kernels.linear.losses import ROUNDED_HINGE, Loss
from fastml._kernels.linear.rows import LANES
from fastml._kernels.primitives import simd

MOST_TRIALS = 30
MOST_HALVINGS = 60  # of a step that does not lower the objective
ROUNDING = 1e-13  # of the objective's value
LEVEL = 0.01  # of the slope at the start


@compact_kernel
def best_length(loss: Loss, k: int, before: np.ndarray, slope: float, bend: float) -> float:
    """Return how much of the step from the shortfalls `before` (n,) to `loss` suits output k.

    `slope` is the objective's at the start, and `bend` is the penalty's curvature along the step.
    """
    is_rounded = loss.kind == ROUNDED_HINGE
    rate, most = (loss.sharpness, 1.0) if is_rounded else (2.0, np.inf)
    low, high, length = 0.0, 1.0, 1.0
    for _ in range(MOST_TRIALS if slope < 0 else 0):
        rises = bends = simd.zeros(before)
        for i in range(0, len(before), LANES):
            is_own = simd.load(loss.labels, i) == (k if len(loss.boosts) > 1 else 1)
            start = simd.load(before, i)
            change = simd.load(loss.shortfalls, (k, i)) - start
            weight = simd.load(loss.weights, i)
            lever = change * simd.where(is_own, weight * loss.boosts[k], weight)
            first = start * rate + (simd.load(loss.shares, (k, i)) if is_rounded else start * 0.0)
            free = simd.fma(change, rate * length, first)
            pull = simd.minimum(simd.maximum(free, 0.0), most)
            rises = simd.fma(lever, pull - simd.minimum(simd.maximum(first, 0.0), most), rises)
            bends += simd.where(pull == free, lever * change, 0.0)
        here = slope + length * bend + simd.total(rises)
        if abs(here) <= -LEVEL * slope or (here < 0 and length == 1.0):
            return length
        low, high = (length, high) if here < 0 else (low, length)
        length -= here / (bend + rate * simd.total(bends))
        if not low < length < high:
            length = low + (0.5 if low > 0 else 0.1) * (high - low)
    return low
