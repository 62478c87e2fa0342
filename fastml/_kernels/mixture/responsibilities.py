"""From a table of distances to each component's share of each row: Bayes' rule.

Component k gives a row at squared distance D the log-density `heights[k] - D / 2`, its weight
included. A row's densities are taken relative to its largest, so their sum cannot underflow.

Layout. Lanes run across rows, so nothing is summed across lanes. The table (k, n) is padded to
whole strips. Cost: one `exp` per row and component, and one `log` per row.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.simd import Vector

# `exp` is one long chain of multiply-adds. So many chains side by side keep the core busy.
STRIP_REGISTERS = 4


def share_scratch(n_components: int, dtype: Any) -> np.ndarray:
    """Allocate the `densities` of `share_rows`."""
    return aligned_zeros((n_components, STRIP_REGISTERS * REGISTER_BYTES), np.uint8).view(dtype)


@kernel
def share_rows(
    table: np.ndarray,
    heights: np.ndarray,
    negligible: np.ndarray,
    densities: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Turn distances into shares. Write the rows' log-likelihoods to `scores`; return their sum.

    A share r at distance D adds r (1 + D) to the whitened sums of the M step. It becomes zero
    where that is at most `negligible[k]`. A row whose distances all overflowed gets no shares and
    minus infinity. `densities` (k, width) is scratch.
    """
    width = simd.lanes(table, STRIP_REGISTERS)
    log_likelihood = simd.splat(0.0, width)
    for first in range(0, len(scores), width):
        peak = _log_density(table, heights, 0, first)
        for k in range(1, len(heights)):
            peak = simd.maximum(_log_density(table, heights, k, first), peak)
        total = simd.zeros(table, width)
        for k in range(len(heights)):
            density = exp(_log_density(table, heights, k, first) - peak)
            simd.store(densities, (k, 0), density)
            total += density
        reciprocal = 1.0 / total
        for k in range(len(heights)):
            share = simd.load(densities, (k, 0), width) * reciprocal
            effect = simd.fma(share, simd.load(table, (k, first), width), share)
            simd.store(table, (k, first), simd.where(effect > negligible[k], share, 0.0))
        score = simd.where(peak > -np.inf, peak + log(total), peak)
        simd.store_first(scores, first, len(scores) - first, score)
        is_row = simd.arange(table, width) < len(scores) - first
        log_likelihood += simd.convert(simd.where(is_row, score, 0.0), np.float64)
    return simd.total(log_likelihood)


@kernel
def weigh_shares(table: np.ndarray, weights: np.ndarray) -> None:
    """Multiply each row's shares in `table` by its weight, from float64 `weights` (n,)."""
    for k in range(len(table)):
        for i in range(len(weights)):
            table[k, i] *= weights[i]


@kernel
def label_rows(
    table: np.ndarray, heights: np.ndarray, labels: np.ndarray, peaks: np.ndarray
) -> None:
    """Write each row's likeliest component, the first if several tie, and its log-density."""
    width = simd.lanes(table, STRIP_REGISTERS)
    for first in range(0, len(peaks), width):
        peak, label = _log_density(table, heights, 0, first), simd.zeros(labels, width)
        for k in range(1, len(heights)):
            log_density = _log_density(table, heights, k, first)
            label, peak = simd.where(log_density > peak, k, label), simd.maximum(log_density, peak)
        simd.store_first(labels, first, len(peaks) - first, label)
        simd.store_first(peaks, first, len(peaks) - first, peak)


@helper
def _log_density(table: np.ndarray, heights: np.ndarray, k: int, first: int) -> Vector:
    distance = simd.load(table, (k, first), simd.lanes(table, STRIP_REGISTERS))
    return simd.maximum(simd.fma(distance, -0.5, heights[k]), -np.inf)  # NaN is an overflow too
