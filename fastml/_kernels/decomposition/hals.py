"""One sweep of coordinate descent over a factor of NMF.

Idea. With H fixed, each row w of W minimises w G w'/2 - w p' over w >= 0, where G = HH' and
p = xH'. Its k coordinates must be updated in turn, but rows are independent. (Cichocki and Phan,
Fast Local Algorithms for Large Scale Nonnegative Matrix and Tensor Factorizations, 2009.)

Layout. Lanes run across rows: a tile of rows is transposed into scratch, swept and copied back.
Cost: k^2 / lanes multiply-adds per row.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.decomposition.tiles import REGISTERS, column, transpose, weighted_sum
from fastml._kernels.primitives import simd


@compact_kernel
def sweep(
    factor: np.ndarray,
    products: np.ndarray,
    gram: np.ndarray,
    order: np.ndarray,
    violations: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Update the columns of `factor` (n, k) in `order`, for `products` (n, k) and `gram` (k, k).

    `violations` (n,) gets the size of each row's projected gradient, which is zero at its optimum.
    Return their sum. `scratch` is two tiles.
    """
    weights, targets = scratch[0], scratch[1]
    width, total = simd.lanes(factor, REGISTERS), 0.0
    for start in range(0, len(factor), width):
        count = min(width, len(factor) - start)
        transpose(factor[start:], weights, count, len(gram))
        transpose(products[start:], targets, count, len(gram))
        simd.store_first(violations, start, count, _sweep_tile(weights, targets, gram, order))
        transpose(weights, factor[start:], len(gram), count)
        total += simd.total(simd.load_first(violations, start, count, width))
    return total


@helper
def _sweep_tile(
    weights: np.ndarray, targets: np.ndarray, gram: np.ndarray, order: np.ndarray
) -> simd.Vector:
    violation = simd.zeros(weights, simd.lanes(weights, REGISTERS))
    for c in order:
        weight, slope = column(weights, c), weighted_sum(weights, gram[c], -column(targets, c))
        violation += abs(simd.where(weight > 0, slope, simd.minimum(slope, 0)))
        if gram[c, c] > 0:
            simd.store(weights, (c, 0), simd.maximum(weight - slope / gram[c, c], 0))
    return violation
