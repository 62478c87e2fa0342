"""Weighted quantiles: the best constant for a group of rows under a loss with a kink.

Quickselect keeps the part of a partition in which the running weight reaches the wanted mass,
in O(rows) on average. No branch depends on a single value, as half would be mispredicted.
(Hoare, Find, 1961; Friedman, Greedy Function Approximation, 2001, sections 4.2 and 4.4.)
"""

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.boosting.losses import HUBER, QUANTILE
from fastml._kernels.primitives.windows import window


@kernel
def best_constants(
    kind: int,
    parameter: float,
    y: np.ndarray,
    raw: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Overwrite `out[i]` with the best step for `rows[spans[i, 0] : spans[i, 1]]`.

    `raw` has one axis, and `scratch` is (2, rows of the largest group). With empty `weights` the
    quantile is interpolated as by `np.quantile`; otherwise it is one of the residuals.
    """
    # By way of percent, as in scikit-learn: the last bit decides between two residuals.
    level = 100 * parameter / 100 if kind == QUANTILE else 0.5
    for group in range(len(spans)):
        count, total = 0, 0.0
        for row in window(rows, spans[group, 0], spans[group, 1] - spans[group, 0]):
            weight = weights[row] if len(weights) else 1.0
            scratch[0, np.uint64(count)], scratch[1, np.uint64(count)] = y[row] - raw[row], weight
            count += int(weight != 0)
            total += weight
        residuals, masses = window(scratch[0], 0, count), window(scratch[1], 0, count)
        if count == 0:
            out[group] = 0.0
        elif len(weights):
            out[group] = select(residuals, masses, level * total)
        else:
            out[group] = _interpolate(residuals, masses, level * (count - 1))
        if kind == HUBER and count:
            out[group] += _clipped_sum(residuals, masses, out[group], parameter) / total


@subroutine
def select(values: np.ndarray, weights: np.ndarray, mass: float) -> float:
    """Return the least value up to which the weights add up to `mass`. It reorders both alike."""
    while len(values) > 1:
        pivot = _pivot(values)
        count, weight = _partition(values, weights, pivot)
        if count == len(values):  # the pivot is the largest: set its equals aside
            count, weight = _partition(values, weights, np.nextafter(pivot, -np.inf))
            if weight < mass or not 0 < count < len(values):
                return pivot
        if weight >= mass:
            values, weights = window(values, 0, count), window(weights, 0, count)
        else:
            n_left, mass = len(values) - count, mass - weight
            values, weights = window(values, count, n_left), window(weights, count, n_left)
    return values[0]


@helper
def _pivot(values: np.ndarray) -> float:
    """Return the median of three, from hashed places so that no order of the input is a trap."""
    third = len(values) // 3
    first = (len(values) * 40503 & 0xFFFF) * third >> 16
    a, b, c = values[first], values[first + third], values[len(values) - 1 - first]
    return max(min(a, b), min(max(a, b), c))


@helper
def _partition(values: np.ndarray, weights: np.ndarray, pivot: float) -> tuple[int, float]:
    """Move the values up to `pivot` to the front. Return their count and their weight."""
    count, mass = np.uint64(0), 0.0
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        values[i], weights[i] = values[count], weights[count]
        values[count], weights[count] = value, weight
        is_low = not value > pivot  # NaN too, so that the search always ends
        count += np.uint64(is_low)
        mass += weight * is_low
    return int(np.int64(count)), mass


@helper
def _interpolate(values: np.ndarray, ones: np.ndarray, place: float) -> float:
    rank = np.floor(place)
    lower = select(values, ones, rank + 1)
    upper, n_up_to_lower = np.inf, 0
    for value in values:
        upper = min(upper, value if value > lower else np.inf)
        n_up_to_lower += int(value <= lower)
    if place == rank or n_up_to_lower > rank + 1:
        return lower
    return lower + (upper - lower) * (place - rank)


@helper
def _clipped_sum(values: np.ndarray, weights: np.ndarray, centre: float, limit: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += weights[i] * min(max(values[i] - centre, -limit), limit)
    return total
