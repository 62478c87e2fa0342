"""Scores that are linear in a dense row, as those of word counts and of LDA are.

Idea. The scores are a matrix product that reads X where it lies. Six rows' scores for a *panel* of
classes stay in registers, while each value of a row is broadcast against its feature's slopes.

Layout. Slopes are (panels, d, PANEL), padded with zeros, so each panel is one run of memory.
Cost: d / lanes multiply-adds per row and class.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros

LANES = REGISTER_BYTES // 8
PANEL = 2 * LANES
TILE_ROWS = 6


def as_panels(slopes: np.ndarray) -> np.ndarray:
    """Lay slopes (k, d) out for `linear_scores`. Few classes make one panel of just their width."""
    width = PANEL if len(slopes) > LANES else len(slopes)
    (n_whole, rest), n_features = divmod(len(slopes), width), slopes.shape[1]
    panels = aligned_zeros((n_whole + (rest > 0), n_features, width), np.float64)
    by_class = panels.swapaxes(1, 2)
    by_class[:n_whole] = slopes[: n_whole * width].reshape(n_whole, width, n_features)
    by_class[-1, :rest] = slopes[n_whole * width :]
    return panels


@compact_kernel
def linear_scores(
    rows: np.ndarray, panels: np.ndarray, offsets: np.ndarray, scores: np.ndarray
) -> float:
    """Fill scores (n, k) with rows @ slopes' + offsets.

    Return the sum of the products, which is finite only if the rows are.
    """
    checksum = 0.0
    for i in range(0, len(rows), TILE_ROWS):
        tile, own = rows[i : i + TILE_ROWS], scores[i : i + TILE_ROWS]
        for k in range(0, len(offsets), PANEL):
            if len(offsets) - k > LANES:
                checksum += _score_tile(tile, panels[k // PANEL], offsets, k, own, PANEL)
            else:
                checksum += _score_tile(tile, panels[k // PANEL], offsets, k, own, LANES)
    return checksum


@helper
def _score_tile(
    rows: np.ndarray, panel: np.ndarray, offsets: np.ndarray, k: int, scores: np.ndarray, width: int
) -> float:
    """Score up to six rows for `width` classes from class k."""
    last = len(rows) - 1  # stands in for the rows that a short tile lacks
    x0, x1, x2 = rows[0], rows[min(1, last)], rows[min(2, last)]
    x3, x4, x5 = rows[min(3, last)], rows[min(4, last)], rows[last]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.zeros(rows, width)
    count = len(offsets) - k
    for j in range(len(x0)):
        simd.prefetch(x0, TILE_ROWS * (len(x0) + j))  # walks through the next tile
        slope = simd.load_first(panel, (j, 0), PANEL if width == PANEL else count, width)
        sum0, sum1 = simd.fma(slope, x0[j], sum0), simd.fma(slope, x1[j], sum1)
        sum2, sum3 = simd.fma(slope, x2[j], sum2), simd.fma(slope, x3[j], sum3)
        sum4, sum5 = simd.fma(slope, x4[j], sum4), simd.fma(slope, x5[j], sum5)
    sums = sum0, sum1, sum2, sum3, sum4, sum5
    offset = simd.load_first(offsets, k, count, width)
    for i in range(len(rows)):
        simd.store_first(scores, (i, k), count, sums[i] + offset)
    return simd.total((sum0 + sum1) + (sum2 + sum3) + (sum4 + sum5))
