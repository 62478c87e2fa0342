"""Counting the words of dense rows.

Idea. All that a model of words needs from the training rows is their sum in each class. (Manning,
Raghavan and Schütze, Introduction to Information Retrieval, 2008, chapter 13.)

Layout. Lanes hold features. Cost: one read of X, however many classes there are.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, kernel
from fastml._kernels.primitives import simd


@kernel
def binarise(values: np.ndarray, threshold: float, flags: np.ndarray) -> None:
    """Fill `flags` with 1 above the threshold, else 0; and NaN where a value is not finite."""
    for i in range(len(values)):
        flags[i] = (1.0 if values[i] > threshold else 0.0) + values[i] * 0.0


@compact_kernel
def add_rows(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> bool:
    """Add the weighted rows (n, d) onto their classes' counts (k, d). Tell if any is negative."""
    lanes, lowest, lowest_of_rest = simd.lanes(rows), simd.zeros(rows), 0.0
    whole = rows.shape[1] // lanes * lanes
    for i in range(len(rows)):
        row, count, weight = rows[i], counts[labels[i]], weights[i]
        for j in range(0, whole, lanes):
            simd.prefetch(row, j + 256)
            lowest = simd.minimum(simd.load(row, j), lowest)
            simd.store(count, j, simd.fma(simd.load(row, j), weight, simd.load(count, j)))
        for j in range(whole, len(row)):
            lowest_of_rest = min(lowest_of_rest, row[j])
            count[j] += row[j] * weight
    return min(simd.smallest(lowest), lowest_of_rest) < 0
