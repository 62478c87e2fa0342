"""Many multiplicative updates of W in one call, for an H that stands still.

Idea. The rows of a query are then independent, so a tile of them takes all its steps while it is in
the first cache, and Python is called only to test for convergence.

Layout. Lanes run across rows, as in `tiles`. Cost: k^2 / lanes multiply-adds per row and step for
the squared error, and 2 k d / lanes or 3 k d / lanes for beta = 1 and beta = 0.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.decomposition.multiplicative import (
    FLOOR,
    Rule,
    quotient_of,
    ratio_to_model,
    scaled,
)
from fastml._kernels.decomposition.tiles import REGISTERS, column, transpose, weighted_sum
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log

N_TILES = 6


@compact_kernel
def repeat_updates(
    X: np.ndarray,
    W: np.ndarray,
    Ht: np.ndarray,
    H: np.ndarray,
    rule: Rule,
    n_steps: int,
    losses: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Update W (n, k) so many times, and write the divergence of each row into `losses` (n,).

    X is (n, d), and `rule.beta` is 0, 1 or 2. For 2, pass X H' as X, and H H' as both forms of H:
    the losses then lack half the squares of X. `tiles` is scratch for max(d, k) columns.
    """
    data, model, ratios = tiles[0], tiles[1], tiles[2]
    weights, pull, push = tiles[3], tiles[4], tiles[5]
    (k, d), width = H.shape, simd.lanes(W, REGISTERS)
    if rule.beta == 1:
        ratios[:] = 1
        _mix(H, ratios, push)
    for start in range(0, len(W), width):
        count = min(width, len(W) - start)
        transpose(X[start:], data, count, d)
        transpose(W[start:], weights, count, k)
        for step in range(n_steps + 1):
            _mix(Ht, weights, model)
            if step == n_steps:
                break
            if rule.beta == 2:
                _scale(weights[:k], data, model, rule)
                continue
            _divide(data[:d], model, ratios, rule.beta)
            _mix(H, ratios, pull)
            if rule.beta == 0:
                _mix(H, model, push)
            _scale(weights[:k], pull, push, rule)
        transpose(weights, W[start:], k, count)
        simd.store_first(losses, start, count, _divergence(data[:d], weights, model, rule.beta))


@helper
def _mix(matrix: np.ndarray, tile: np.ndarray, product: np.ndarray) -> None:
    zero = simd.zeros(tile, simd.lanes(tile, REGISTERS))
    for a in range(len(matrix)):
        simd.store(product, (a, 0), weighted_sum(tile, matrix[a], zero))


@helper
def _divide(data: np.ndarray, model: np.ndarray, ratios: np.ndarray, beta: float) -> None:
    """Write x m^(beta - 2) into `ratios`, and replace the model m by 1 / m."""
    for j in range(len(data)):
        ratio, inverse = ratio_to_model(column(data, j), column(model, j), beta)
        simd.store(ratios, (j, 0), ratio)
        simd.store(model, (j, 0), inverse)


@helper
def _scale(weights: np.ndarray, pull: np.ndarray, push: np.ndarray, rule: Rule) -> None:
    for c in range(len(weights)):
        weight = column(weights, c)
        quotient = quotient_of(weight, column(pull, c), column(push, c), rule.l1, rule.l2)
        if rule.beta == 0:
            quotient = simd.sqrt(quotient)
        simd.store(weights, (c, 0), scaled(weight, quotient, rule.least))


@helper
def _divergence(
    data: np.ndarray, weights: np.ndarray, model: np.ndarray, beta: float
) -> simd.Vector:
    total = simd.splat(0.0, simd.lanes(data, REGISTERS))
    for j in range(len(data)):
        x, m = simd.convert(column(data, j), np.float64), simd.convert(column(model, j), np.float64)
        if beta == 2:
            total += simd.convert(column(weights, j), np.float64) * (m * 0.5 - x)
            continue
        ratio = simd.maximum(x, FLOOR) / simd.maximum(m, FLOOR)
        logarithm = log(ratio)
        if beta == 1:
            total += simd.where(x > FLOOR, x * (logarithm - 1.0), 0.0) + m
        else:
            total += simd.where(x > FLOOR, ratio - logarithm, 0.0) - 1.0
    return total
