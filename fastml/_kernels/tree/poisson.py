"""The formulas of the Poisson deviance, for `means`, whose OUTPUT and SIDE records they read.

A group that predicts its mean m = t / w, for targets that sum to t and the weight w, has the
log-likelihood t log m, up to terms that no cut changes.
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.tree.criteria import EPSILON, Summary

LN2 = math.log(2.0)


@helper
def most_gain(outputs: np.ndarray, moved: np.ndarray, side: float, rest: float) -> float:
    """Bound what a cut gains, closely and without a logarithm.

    A child whose targets sum to t, where e is expected, gains t log(t / e) - (t - e), which is at
    most (t - e)^2 / (e + min(t, e)).
    """
    gain = 0.0
    for k in range(len(outputs)):
        output = outputs[k]
        excess = moved[k].total - side * output.average
        twice_mean = 2 * (output.centre + output.average)
        of_side = side * twice_mean + min(excess, 0.0)
        of_rest = rest * twice_mean - max(excess, 0.0)
        gain += excess * excess * ((of_side + of_rest) / abs(of_side * of_rest))
    return gain * (1 / LN2)


@on_demand
def score_cut(outputs: np.ndarray, side: np.ndarray, node: Summary, weight: float) -> float:
    """Return the log-likelihood of both children, if the side has this weight."""
    side_score = rest_score = 0.0
    for k, output in enumerate(outputs):
        rest = output.total - side[k].total
        if output.centre == 0 and rest <= node.n_rows * EPSILON * output.total:
            return -np.inf  # zeros, and what rounding left of the others
        side_score += log_likelihood(side[k].total, weight, output.centre)
        rest_score += log_likelihood(rest, node.weight - weight, output.centre)
    return side_score + rest_score


@helper
def log_likelihood(total: float, weight: float, centre: float) -> float:
    """Return a group's Poisson log-likelihood in bits, up to terms that all cuts share."""
    baseline = centre * weight
    if weight <= 0 or baseline + total <= 0:
        return -np.inf  # it would predict zero
    if centre == 0:
        return total * (math.log(total / weight) / LN2)
    return ((baseline + total) * math.log1p(total / baseline) - total) / LN2


@helper
def half_deviance(target: float, mean: float) -> float:
    if not mean > 0:
        return np.inf
    excess = target - mean
    if excess <= -mean:
        return mean
    return target * math.log1p(excess / mean) - excess
