"""The two steps of EM for a Gaussian mixture, in float64.

The E step fills a table (k, n) with squared Mahalanobis distances, a thread for each entry, and
turns each row's into shares by Bayes' rule.

The M step sums z z' times the share, where z is a row's deviation from the component's centre,
followed by a one. That one matrix holds the scatter, the deviations' sum and the count. A thread
owns a 4 by 4 patch of it, for one *lane* of the rows: lane l of L has the rows l, l + L, l + 2 L
and so on, so neighbouring threads read neighbouring rows. The lanes are then added in order.

Cost. n k d^2 / 2 multiply-adds for each step, and about n k d for diagonal covariances.
(Dempster, Laird and Rubin, Maximum Likelihood from Incomplete Data via the EM Algorithm, 1977.)
"""

import math

import numpy as np
from numba import cuda

from fastml._kernels.cuda import Array

# The whitened coordinates, and the side of a patch, whose sums a thread keeps in registers.
BAND, PATCH = 8, 4


@cuda.jit
def full_distances(columns: Array, means: Array, factors: Array, table: Array) -> None:
    """Write |(x - mean) U|^2. The upper triangular `factors` U are (k or 1, d, whole bands)."""
    component, i = divmod(cuda.grid(1), table.shape[1])
    if component >= len(table):
        return
    factor = factors[min(component, len(factors) - 1)]
    whitened = cuda.local.array(BAND, np.float64)
    total = 0.0
    for first in range(0, len(columns), BAND):
        for b in range(BAND):
            whitened[b] = 0.0
        for j in range(min(first + BAND, len(columns))):
            gap = columns[j, i] - means[component, j]
            for b in range(BAND):
                whitened[b] += gap * factor[j, first + b]
        for b in range(BAND):
            total += whitened[b] * whitened[b]
    table[component, i] = total


@cuda.jit
def diagonal_distances(columns: Array, means: Array, factors: Array, table: Array) -> None:
    """The same for `factors` (k, d), which are one over the standard deviations."""
    component, i = divmod(cuda.grid(1), table.shape[1])
    if component >= len(table):
        return
    total = 0.0
    for j in range(len(columns)):
        whitened = (columns[j, i] - means[component, j]) * factors[component, j]
        total += whitened * whitened
    table[component, i] = total


@cuda.jit
def share_rows(table: Array, heights: Array, scores: Array, labels: Array) -> None:
    """Turn distances into shares. Write each row's log-likelihood and likeliest component.

    A row whose distances all overflowed gets no shares, and minus infinity.
    """
    i = cuda.grid(1)
    if i >= table.shape[1]:
        return
    label, peak = 0, -math.inf
    for component in range(len(table)):
        table[component, i] = log_density = heights[component] - table[component, i] / 2
        if log_density > peak:
            label, peak = component, log_density
    total = 0.0
    for component in range(len(table)):
        log_density = table[component, i]  # an overflow may also have left NaN
        density = math.exp(log_density - peak) if log_density > -math.inf else 0.0
        table[component, i], total = density, total + density
    labels[i], scores[i] = label, peak
    if total > 0.0:
        scores[i] += math.log(total)
        for component in range(len(table)):
            table[component, i] /= total


@cuda.jit
def sum_scatters(
    columns: Array, shares: Array, weights: Array, centres: Array, sums: Array
) -> None:
    """Write the lower triangles of `sums` (lanes, k, w, w), where w is d + 1 in whole patches."""
    n_lanes, n_components, width, _ = sums.shape
    task, lane = divmod(cuda.grid(1), n_lanes)
    component, patch = divmod(task, (width // PATCH) ** 2)
    if component >= n_components:
        return
    top, left = patch // (width // PATCH) * PATCH, patch % (width // PATCH) * PATCH
    totals = cuda.local.array((PATCH, PATCH), np.float64)
    across = cuda.local.array(PATCH, np.float64)
    for a in range(PATCH):
        for b in range(PATCH):
            totals[a, b] = 0.0
    for i in range(lane, len(weights) if left <= top else 0, n_lanes):
        share = shares[component, i] * weights[i]
        for b in range(PATCH):
            across[b] = deviation(columns, i, centres, component, left + b)
        for a in range(PATCH):
            down = share * deviation(columns, i, centres, component, top + a)
            for b in range(PATCH):
                totals[a, b] += down * across[b]
    for a in range(PATCH):
        for b in range(PATCH):
            sums[lane, component, top + a, left + b] = totals[a, b]


@cuda.jit
def sum_variances(
    columns: Array, shares: Array, weights: Array, centres: Array, sums: Array
) -> None:
    """Write `sums` (lanes, k, 2, d + 1): of the share times z^2, and times z."""
    n_lanes, n_components, _, width = sums.shape
    task, lane = divmod(cuda.grid(1), n_lanes)
    component, j = divmod(task, width)
    if component >= n_components:
        return
    squares = gaps = 0.0
    for i in range(lane, len(weights), n_lanes):
        gap = deviation(columns, i, centres, component, j)
        weighted = shares[component, i] * weights[i] * gap
        squares, gaps = squares + weighted * gap, gaps + weighted
    sums[lane, component, 0, j], sums[lane, component, 1, j] = squares, gaps


@cuda.jit(device=True)
def deviation(columns: Array, i: int, centres: Array, component: int, j: int) -> float:
    """Return entry j of z."""
    return columns[j, i] - centres[component, j] if j < len(columns) else 1.0
