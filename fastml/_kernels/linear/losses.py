"""The losses, with their slopes and curvatures in the scores, for one vector of rows.

    logistic        log(1 + exp(-m))            m is the margin: the score, negated for a
    squared hinge   max(0, 1 - m)^2                row that is not of the output's class
    rounded hinge   the most of u (1 - m) - (u - share)^2 / (2 sharpness), for u from 0 to 1
    softmax         log(sum of exp(score)) - the score of the row's class

The rounded hinge is the hinge with a parabola for its corner, which the method of multipliers
moves and sharpens until the optimum is the hinge's own.

Layout. Lanes are rows. A loss that is given `scores` (K, TILE) overwrites them with the slopes.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log
from fastml._kernels.primitives.simd import Vector

LOGISTIC, SQUARED_HINGE, ROUNDED_HINGE, SOFTMAX = range(4)


class Loss(NamedTuple):
    """What the rows should score. Rows are padded to whole tiles, with weight zero."""

    kind: int
    labels: np.ndarray  # (n,), class numbers as floats. A lone output stands for class 1.
    weights: np.ndarray  # (n,)
    boosts: np.ndarray  # (K,): each output multiplies the weights of its own class by this
    curvatures: np.ndarray  # (K, n), written. For softmax: weight times probability.
    shortfalls: np.ndarray  # (K, n), written by both hinges: 1 - m
    shares: np.ndarray  # (K, n), for the rounded hinge
    sharpness: float


@helper
def margin_loss(loss: Loss, i: int, intercepts: np.ndarray, scores: np.ndarray, r: int) -> Vector:
    """Return the weighted losses of the rows from i, whose scores start at column r."""
    total = simd.zeros(scores)
    for k in range(len(scores)):
        losses, slopes = output_loss(loss, k, i, simd.load(scores, (k, r)) + intercepts[k])
        total += losses
        simd.store(scores, (k, r), slopes)
    return total


@helper
def output_loss(loss: Loss, k: int, i: int, score: Vector) -> tuple[Vector, Vector]:
    """Return the weighted losses of the rows from i in output k, and their slopes."""
    is_own = simd.load(loss.labels, i) == (k if len(loss.boosts) > 1 else 1)
    weight = simd.load(loss.weights, i)
    weight = simd.where(is_own, weight * loss.boosts[k], weight)
    margin = simd.where(is_own, score, -score)
    if loss.kind == LOGISTIC:
        odds = exp(-abs(margin))
        likelier = 1.0 / (1.0 + odds)
        value = _log_one_plus(odds) + simd.maximum(-margin, 0.0)
        pull = simd.where(margin > 0.0, odds * likelier, likelier)
        curvature = weight * odds * likelier * likelier
    elif loss.kind == SQUARED_HINGE:
        shortfall = simd.maximum(1.0 - margin, 0.0)
        value, pull = shortfall * shortfall, 2.0 * shortfall
        curvature = simd.where(margin < 1.0, 2.0 * weight, 0.0)
        simd.store(loss.shortfalls, (k, i), 1.0 - margin)
    else:
        shortfall, share = 1.0 - margin, simd.load(loss.shares, (k, i))
        free = simd.fma(shortfall, loss.sharpness, share)
        pull = simd.minimum(simd.maximum(free, 0.0), 1.0)
        value = pull * shortfall - (pull - share) * (pull - share) * (0.5 / loss.sharpness)
        curvature = simd.where(pull == free, weight * loss.sharpness, 0.0)
        simd.store(loss.shortfalls, (k, i), shortfall)
    simd.store(loss.curvatures, (k, i), curvature)
    return weight * value, simd.where(is_own, -pull, pull) * weight


@helper
def softmax_loss(loss: Loss, i: int, intercepts: np.ndarray, scores: np.ndarray, r: int) -> Vector:
    """Like `margin_loss`, for outputs that compete."""
    labels, weights = simd.load(loss.labels, i), simd.load(loss.weights, i)
    highest, own, total = simd.splat(-np.inf), simd.zeros(scores), simd.zeros(scores)
    for k in range(len(scores)):
        score = simd.load(scores, (k, r)) + intercepts[k]
        highest, own = simd.maximum(score, highest), simd.where(labels == k, score, own)
    for k in range(len(scores)):
        odds = exp(simd.load(scores, (k, r)) + intercepts[k] - highest)
        simd.store(scores, (k, r), odds)
        total += odds
    scale = weights / total
    for k in range(len(scores)):
        expected = simd.load(scores, (k, r)) * scale
        simd.store(loss.curvatures, (k, i), expected)
        simd.store(scores, (k, r), expected - simd.where(labels == k, weights, 0.0))
    return weights * (log(total) + (highest - own))


@helper
def _log_one_plus(x: Vector) -> Vector:
    """Return log(1 + x), giving back what the sum rounded away."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0))
