"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

Problem. Maximise t.c - c.Kc / 2, with lower <= c <= upper and a fixed sum of c. For a classifier
the targets t are +1 or -1, and the coefficients c are the textbook's alphas times t. The gradient
is the *residual* t - Kc. At the optimum no coefficient that can rise has a larger residual than
one that can fall, and the *gap* is by how much that fails.

Idea. Raise the coefficient with the largest residual, and lower by as much the one that makes the
step gain the most. (Platt, Sequential Minimal Optimization, 1998; Fan, Chen and Lin, Working Set
Selection Using Second Order Information, 2005.)

Layout. A *state* has a column for each row of X, and the lines named below.

Cost. A step is two vector passes over the working set.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.svm.dense import WIDTH
from fastml._kernels.svm.gram import Gram, find_line

COEFFICIENT, LOWER, UPPER, RESIDUAL, DIAGONAL = range(5)
FLAT = 1e-12  # stands in for a curvature that is not positive
ROUNDING = 8 * float(np.finfo(np.float64).eps)


@compact_kernel
def optimise(
    state: np.ndarray, chosen: np.ndarray, gram: Gram, tol: float, most_steps: int, work: np.ndarray
) -> tuple[int, float]:
    """Step until the gap among the chosen columns of `state` is below `tol`. Update those.

    `gram` is their kernel matrix, and `work` is five lines as wide as its own.
    Return the number of steps, and the gap below which rounding hides all progress.
    """
    for k in range(work.shape[1]):
        for line in range(DIAGONAL):  # spare lanes can neither rise nor fall
            work[line, k] = state[line, chosen[k]] if k < len(chosen) else 0.0
        work[DIAGONAL, k] = gram.lines[0, k // WIDTH, k % WIDTH]
    n_steps, raised, lowered, step = 0, 0, 0, 0.0
    while True:
        i, gap = _update_residuals(work, gram.lines[raised], gram.lines[lowered], step)
        if n_steps == most_steps or not gap >= tol:
            break
        raised = find_line(gram, i)
        j = _best_partner(work, gram.lines[raised], i)
        lowered = find_line(gram, j)
        step = _take_step(work, i, j, gram.lines[raised, j // WIDTH, j % WIDTH])
        n_steps += 1
    largest = 0.0
    for k in range(len(chosen)):
        coefficient, residual = work[COEFFICIENT, k], work[RESIDUAL, k]
        state[COEFFICIENT, chosen[k]], state[RESIDUAL, chosen[k]] = coefficient, residual
        if work[LOWER, k] < coefficient < work[UPPER, k]:
            largest = max(largest, abs(coefficient * work[DIAGONAL, k]) + abs(residual))
    return n_steps, ROUNDING * largest


@helper
def _update_residuals(
    work: np.ndarray, raised: np.ndarray, lowered: np.ndarray, step: float
) -> tuple[int, float]:
    """Account for a step, by two lines of the matrix. Return the next row to raise, and the gap."""
    highest, lowest = simd.splat(-np.inf, WIDTH), simd.splat(np.inf, WIDTH)
    best = simd.zeros(work, WIDTH)
    for t in range(len(raised)):
        k = t * WIDTH
        change = simd.load(lowered, (t, 0), WIDTH) - simd.load(raised, (t, 0), WIDTH)
        residuals = simd.load(work, (RESIDUAL, k), WIDTH) + change * step
        simd.store(work, (RESIDUAL, k), residuals)
        coefficients = simd.load(work, (COEFFICIENT, k), WIDTH)
        rising = simd.where(coefficients < simd.load(work, (UPPER, k), WIDTH), residuals, -np.inf)
        falling = simd.where(coefficients > simd.load(work, (LOWER, k), WIDTH), residuals, np.inf)
        best = simd.where(rising >= highest, float(k), best)
        highest, lowest = simd.maximum(rising, highest), simd.minimum(falling, lowest)
    gap = simd.largest(highest) - simd.smallest(lowest)
    return _last_best(highest, best + simd.arange(work, WIDTH)), gap


@helper
def _best_partner(work: np.ndarray, raised: np.ndarray, i: int) -> int:
    """Return the row to lower. A free step gains slope^2 / (2 curvature)."""
    highest = best = simd.zeros(work, WIDTH)
    residual, diagonal = work[RESIDUAL, i], work[DIAGONAL, i]
    for t in range(len(raised)):
        k = t * WIDTH
        slopes = residual - simd.load(work, (RESIDUAL, k), WIDTH)
        curvatures = simd.load(work, (DIAGONAL, k), WIDTH) + diagonal
        curvatures = curvatures - simd.load(raised, (t, 0), WIDTH) * 2.0
        can_fall = simd.load(work, (COEFFICIENT, k), WIDTH) > simd.load(work, (LOWER, k), WIDTH)
        gains = slopes * slopes / simd.where(curvatures > 0, curvatures, FLAT)
        gains = simd.where(can_fall & (slopes > 0), gains, -1.0)
        best = simd.where(gains >= highest, float(k), best)
        highest = simd.maximum(gains, highest)
    return _last_best(highest, best + simd.arange(work, WIDTH))


@helper
def _last_best(scores: Vector, rows: Vector) -> int:
    return int(simd.largest(simd.where(scores >= simd.largest(scores), rows, 0.0)))


@helper
def _take_step(work: np.ndarray, i: int, j: int, similarity: float) -> float:
    """Raise i and lower j to the optimum along their line, or exactly onto a bound."""
    curvature = work[DIAGONAL, i] + work[DIAGONAL, j] - 2.0 * similarity
    free_step = (work[RESIDUAL, i] - work[RESIDUAL, j]) / (curvature if curvature > 0 else FLAT)
    headroom, legroom = work[UPPER, i] - work[COEFFICIENT, i], work[COEFFICIENT, j] - work[LOWER, j]
    step = min(free_step, headroom, legroom)
    work[COEFFICIENT, i] = work[UPPER, i] if step == headroom else work[COEFFICIENT, i] + step
    work[COEFFICIENT, j] = work[LOWER, j] if step == legroom else work[COEFFICIENT, j] - step
    return step
