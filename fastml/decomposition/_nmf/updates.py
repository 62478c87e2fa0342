"""One multiplicative update of a factor, for any beta-divergence.

W H is only ever formed a strip at a time, or at the nonzeros of X.
"""

from typing import Any

import numpy as np

from fastml._kernels.decomposition.multiplicative import (
    FLOOR,
    Rule,
    divide_by_model,
    divide_parts,
    scale_weights,
)
from fastml.decomposition._nmf.loss import Penalty, strip_and_model, with_values
from fastml.decomposition._products import (
    gram,
    multiplier,
    multiply,
    over_strips,
    product_at_nonzeros,
)

Parts = tuple[np.ndarray, np.ndarray]  # pull and push: the gradient is the second less the first


def make_rule(beta: float, penalty: Penalty, dtype: Any, prune: bool) -> Rule:
    """Subnormal weights become zero, as they slow all arithmetic. With `prune`, tiny ones do."""
    least = np.finfo(np.float64).eps if prune else np.finfo(dtype).tiny
    return Rule(float(beta), float(penalty.l1), float(penalty.l2), float(least))


def update(X: Any, factor: np.ndarray, fixed: np.ndarray, rule: Rule) -> None:
    """Scale `factor` in place, to lower the divergence between X and factor fixed'."""
    beta, (pull, push) = rule.beta, _parts(X, factor, fixed, rule.beta)
    weights, quotients = factor.ravel(), push.ravel()
    divide_parts(weights, pull.ravel(), quotients, rule.l1, rule.l2)
    if not 1 <= beta <= 2:  # a full step could raise the loss there
        quotients **= 1 / (2 - beta if beta < 1 else beta - 1)
    scale_weights(weights, quotients, rule.least)


def _parts(X: Any, factor: np.ndarray, fixed: np.ndarray, beta: float) -> Parts:
    if beta == 2:
        return multiply(X, fixed), multiply(factor, gram(fixed))
    if beta == 1:
        push = np.empty_like(factor)
        push[:] = np.ones(len(fixed), fixed.dtype) @ fixed
        return _pull_of_quotients(X, factor, fixed), push
    k, times_fixed = factor.shape[1], multiplier(fixed, len(factor))

    def sum_strip(rows: slice, columns: slice) -> np.ndarray:
        strip, model = strip_and_model(X, factor, fixed, rows, columns)
        pull, push = _ratios(strip, model, beta)
        return np.concatenate([times_fixed(pull, columns), times_fixed(push, columns)], axis=1)

    both = over_strips(X.shape, 2 * k, factor.dtype, sum_strip)
    return both[:, :k], both[:, k:]


def _pull_of_quotients(X: Any, factor: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Return X / (factor fixed'), times `fixed`."""
    if not isinstance(X, np.ndarray):
        model = product_at_nonzeros(X, factor, fixed)
        return multiply(with_values(X, _ratios(X.data, model, 1.0)[0]), fixed)
    times_fixed = multiplier(fixed, len(factor))

    def sum_strip(rows: slice, columns: slice) -> np.ndarray:
        strip, model = strip_and_model(X, factor, fixed, rows, columns)
        return times_fixed(_ratios(strip, model, 1.0)[0], columns)

    return over_strips(X.shape, factor.shape[1], factor.dtype, sum_strip)


def _ratios(values: np.ndarray, model: np.ndarray, beta: float) -> Parts:
    """Return x m^(beta - 2) and, unless beta is 1, m^(beta - 1). This uses up the `model` m."""
    if beta not in (0, 1):
        lower, higher = _powers(model, beta)
        return np.multiply(lower, values, out=lower), higher
    ratios = model if beta == 1 else np.empty_like(model)
    order: Any = "C" if model.flags.c_contiguous else "F"
    divide_by_model(values.ravel(order), model.ravel(order), ratios.ravel(order), beta)
    return ratios, model


def _powers(model: np.ndarray, beta: float) -> Parts:
    """Return `model` to the powers beta - 2 and beta - 1. Negative powers see it floored."""
    if beta > 2:
        lower = model ** (beta - 2)
        return lower, np.multiply(model, lower, out=model)
    if beta < 1:
        higher = _floored(model) ** (beta - 1)
    else:
        higher = model ** (beta - 1)
        if model.min() < FLOOR:
            return _floored(model) ** (beta - 2), higher
    return np.divide(higher, model, out=model), higher


def _floored(model: np.ndarray) -> np.ndarray:
    return model.clip(FLOOR, np.inf, out=model) if model.min(initial=1) < FLOOR else model
