"""Coordinate descent on a quadratic model of the loss, plus an L1 penalty.

Idea. Along one weight the model is a parabola, and the penalty moves its lowest point towards
zero, or onto it. Sweeps over the weights repeat that. (Friedman, Hastie and Tibshirani,
Regularization Paths for Generalized Linear Models via Coordinate Descent, 2010.)

Cost. With the Hessian of q weights at hand, a sweep takes q^2. Without it, a sweep reads those
weights' columns of X.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.linear.history import add_multiple
from fastml._kernels.linear.rows import Rows, prefetch_row
from fastml._kernels.primitives.records import Integer


class Model(NamedTuple):
    """The q weights that may move. Each array is (q,)."""

    weights: np.ndarray  # overwritten
    slopes: np.ndarray  # of the smooth part
    l1: np.ndarray
    l2: np.ndarray


class Moves(NamedTuple):
    """How the rows' scores have moved since the model was made."""

    curvatures: np.ndarray  # (K, n)
    pushes: np.ndarray  # (K, n): curvature times the move
    # For softmax, where a move that all scores share changes nothing. Otherwise empty.
    shared: np.ndarray  # (n,): the mean move, by probability
    inverse_weights: np.ndarray  # (n,)


@helper
def lowest_point(weight: float, slope: float, bend: float, l1: float) -> float:
    free = weight - slope / bend
    return max(free - l1 / bend, 0.0) + min(free + l1 / bend, 0.0)


@compact_kernel
def sweep_hessian(model: Model, hessian: np.ndarray, n_sweeps: Integer, enough: float) -> float:
    """Sweep until one gains at most `enough`, and return its gain. The slopes are kept current."""
    gain = 0.0
    for _ in range(n_sweeps):
        gain = 0.0
        for a in range(len(hessian)):
            before, bend = model.weights[a], hessian[a, a]
            after = lowest_point(before, model.slopes[a], bend, model.l1[a])
            if after != before:
                model.weights[a] = after
                add_multiple(model.slopes, after - before, hessian[a])
                gain += 0.5 * bend * (after - before) ** 2
        if gain <= enough:
            break
    return gain


@compact_kernel
def sweep_columns(
    transposed: Rows,
    features: np.ndarray,
    outputs: np.ndarray,
    order: np.ndarray,
    model: Model,
    moves: Moves,
    overshoot: float,
) -> float:
    """Move the weights in `order` once, and return the gain.

    Weight a joins the sparse row `features[a]` of X' to the output `outputs[a]`. Each move
    is `overshoot` times the best one, which still gains if that is under 2.
    """
    gain, is_softmax = 0.0, len(moves.shared) > 0
    for place in range(len(order)):
        a, ahead = order[place], features[order[min(place + 2, len(order) - 1)]]
        prefetch_row(transposed, ahead)
        curvatures, pushes = moves.curvatures[outputs[a]], moves.pushes[outputs[a]]
        start, stop = transposed.starts[features[a]], transposed.starts[features[a] + 1]
        slope, bend = model.slopes[a], model.l2[a]
        if is_softmax:
            for at in range(start, stop):
                i, x = transposed.columns[at], transposed.values[at]
                rest = max(1.0 - curvatures[i] * moves.inverse_weights[i], 0.0)
                slope += x * (pushes[i] - curvatures[i] * moves.shared[i])
                bend += x * x * curvatures[i] * rest
        else:
            for at in range(start, stop):
                i, x = transposed.columns[at], transposed.values[at]
                slope, bend = slope + x * pushes[i], bend + x * x * curvatures[i]
        before = model.weights[a]
        after = lowest_point(before, slope, bend / overshoot, model.l1[a])
        if after == before:
            continue
        model.weights[a] = after
        model.slopes[a] += model.l2[a] * (after - before)
        gain += 0.5 * bend * (after - before) ** 2
        for at in range(start, stop):
            i = transposed.columns[at]
            push = (after - before) * transposed.values[at] * curvatures[i]
            pushes[i] += push
            if is_softmax:
                moves.shared[i] += push * moves.inverse_weights[i]
    return gain
