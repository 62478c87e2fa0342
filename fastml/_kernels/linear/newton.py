"""A whole step of Newton's method in one call, for a problem that fits in the cache.

Idea. On a few hundred rows a step takes microseconds, so Python must not steer its parts. Each
output builds its exact Hessian, finds the lowest point of that model under the penalties, and goes
as far towards it as lowers the objective.

Layout. X is transposed, so lanes are rows. Cost: n p^2 / 2 multiply-adds, for p weights.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, subroutine
from fastml._kernels.linear.active_set import System, minimise_model
from fastml._kernels.linear.coordinates import Model
from fastml._kernels.linear.history import add_multiple, dot
from fastml._kernels.linear.line_search import MOST_HALVINGS, ROUNDING, best_length
from fastml._kernels.linear.losses import LOGISTIC, Loss, output_loss
from fastml._kernels.linear.rows import LANES
from fastml._kernels.primitives import simd

LEAST_GAIN = 0.01  # of what the slope promises


class Search(NamedTuple):
    """The problem of K outputs, and how far each has come."""

    columns: np.ndarray  # (p, n): X', and the intercept's line. Padded like the `Loss`.
    damping: np.ndarray  # (p,): keeps a parabola open where no row has curvature
    point: np.ndarray  # (K, p)
    gradient: np.ndarray  # (K, p), of all but the L1 penalty
    values: np.ndarray  # (K,)
    gains: np.ndarray  # (K,): what the last step promised; negated if no part of it gained
    slopes: np.ndarray  # (K, p): the size of the subgradient nearest to zero


class Scratch(NamedTuple):
    model: Model  # its penalties are the problem's
    system: System
    hessian: np.ndarray  # (p, p)
    start: np.ndarray  # (p,)
    by_row: np.ndarray  # (2, n)


@compact_kernel
def evaluate_outputs(search: Search, loss: Loss, scratch: Scratch) -> None:
    """Fill the values, gradient and slopes at `search.point`."""
    for k in range(len(search.point)):
        _evaluate(search, loss, k, scratch)


@compact_kernel
def step_outputs(search: Search, loss: Loss, is_open: np.ndarray, scratch: Scratch) -> None:
    """Take a step for each open output, from a point that has been evaluated."""
    model, start = scratch.model, scratch.start
    for k in range(len(search.point)):
        if not is_open[k]:
            continue
        point, gradient = search.point[k], search.gradient[k]
        _fill_hessian(search, loss.curvatures[k], scratch)
        for j in range(len(point)):
            start[j], model.weights[j], model.slopes[j] = point[j], point[j], gradient[j]
        minimise_model(model, scratch.hessian, scratch.system)
        gain = bend = 0.0
        for j in range(len(point)):
            move = model.weights[j] - start[j]
            gain -= gradient[j] * move + model.l1[j] * (abs(model.weights[j]) - abs(start[j]))
            bend += model.l2[j] * move * move
        has_gained = _search_line(search, loss, k, gain, bend, scratch)
        search.gains[k] = abs(gain) if has_gained else -abs(gain)


@helper
def _fill_hessian(search: Search, curvatures: np.ndarray, scratch: Scratch) -> None:
    columns, hessian, bent = search.columns, scratch.hessian, scratch.by_row[0]
    for a in range(len(columns)):
        for i in range(0, len(bent), LANES):
            simd.store(bent, i, simd.load(columns, (a, i)) * simd.load(curvatures, i))
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = dot(bent, columns[b])
        hessian[a, a] += scratch.model.l2[a] + search.damping[a]


@helper
def _search_line(
    search: Search, loss: Loss, k: int, gain: float, bend: float, scratch: Scratch
) -> bool:
    """Go from the start towards the model's weights. Tell whether that lowered the objective."""
    start, end, before = scratch.start, scratch.model.weights, scratch.by_row[1]
    is_piecewise_quadratic = loss.kind != LOGISTIC and scratch.model.l1[0] == 0
    for i in range(0, len(before) if is_piecewise_quadratic else 0, LANES):
        simd.store(before, i, simd.load(loss.shortfalls, (k, i)))
    length, value = 1.0, search.values[k]
    for trial in range(MOST_HALVINGS):
        for j in range(len(start)):
            search.point[k, j] = start[j] + length * (end[j] - start[j])
        _evaluate(search, loss, k, scratch)
        if search.values[k] <= value * (1 + ROUNDING) - LEAST_GAIN * length * gain:
            return True
        best = 0.0
        if is_piecewise_quadratic and trial == 0:
            best = best_length(loss, k, before, -gain, bend)
        length = best if 0 < best < 1 else 0.5 * length
    for j in range(len(start)):
        search.point[k, j] = start[j]
    _evaluate(search, loss, k, scratch)
    return False


@subroutine
def _evaluate(search: Search, loss: Loss, k: int, scratch: Scratch) -> None:
    columns, point, by_row = search.columns, search.point[k], scratch.by_row[0]
    total = simd.zeros(by_row)
    for i in range(0, len(by_row), LANES):
        simd.store(by_row, i, total)
    for j in range(len(point)):
        add_multiple(by_row, point[j], columns[j])
    for i in range(0, len(by_row), LANES):  # the scores become slopes
        losses, slopes = output_loss(loss, k, i, simd.load(by_row, i))
        total += losses
        simd.store(by_row, i, slopes)
    value = simd.total(total)
    for j in range(len(point)):
        weight, l1, l2 = point[j], scratch.model.l1[j], scratch.model.l2[j]
        value += l1 * abs(weight) + 0.5 * l2 * weight * weight
        slope = search.gradient[k, j] = dot(by_row, columns[j]) + l2 * weight
        if weight == 0:
            search.slopes[k, j] = max(abs(slope) - l1, 0.0)
        else:
            search.slopes[k, j] = abs(slope + (l1 if weight > 0 else -l1))
    search.values[k] = value
