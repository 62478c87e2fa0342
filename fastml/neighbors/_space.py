"""A metric as the kernels take it, and the units that keep its sums within float64.

In a `Space`, rows are embedded, a kernel measures between them, and a rising function turns its
result into the distance that the user asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.spatial.metrics import Metric

Transform = Callable[[Any], Any]
SAMPLE_VALUES = 2**17


def unchanged(values: Any) -> Any:
    return values


def as_floats(X: Any) -> Any:
    """Return dense rows in C order, as float32 if that holds them, and sparse ones as float64."""
    if sparse.issparse(X):
        return with_values(X, X.data.astype(np.float64, copy=False))
    return np.ascontiguousarray(X, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)


def with_values(X: Any, values: np.ndarray) -> Any:
    """Unlike `astype`, this shares the indices."""
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def sample_rows(rows: np.ndarray, size: int) -> np.ndarray:
    """Pick about so many rows, evenly spaced, or fewer if they are very wide."""
    size = min(size, 16 + SAMPLE_VALUES // rows.shape[1])
    return rows[:: max(1, len(rows) // size)]


@dataclass(frozen=True)
class Space:
    metric: Metric
    embed: Transform = as_floats  # the user's rows -> those that the kernels measure
    report: Transform = unchanged  # a kernel's result -> the distance
    measure: Transform = unchanged  # a distance -> the kernel's result, to rounding


def in_safe_units(X: Any, space: Space, power: float = 1.0) -> Space:
    """Scale gaps by a power of two, which is exact, if their powers could leave float64's range.

    The reported distance is proportional to the gaps to the `power`.
    """
    exponent = _exponent_of_gaps(X, space.metric.scales)
    if abs(exponent) * space.metric.p < 200:
        return space
    if space.metric.p > 2:  # high powers of small gaps need the upper half of the range too
        exponent = max(exponent - int(600 / space.metric.p), -1000)
    return Space(
        space.metric._replace(scales=np.ldexp(space.metric.scales, -exponent)),
        space.embed,
        lambda result: np.ldexp(space.report(result), int(exponent * power)),
        lambda distance: space.measure(np.ldexp(distance, -int(exponent * power))),
    )


def _exponent_of_gaps(X: Any, scales: np.ndarray) -> int:
    """Estimate log2 of the gaps between rows, erring towards zero.

    Scaling by one outlier would flush the other distances to zero. So small gaps are judged by
    the largest in a sample, and large gaps by its median.
    """
    if sparse.issparse(X):
        gaps = abs(X.data[:: max(1, X.nnz // 256)].astype(np.float64))
    else:
        halves = sample_rows(X, 64).astype(np.float64) / 2  # whose gaps cannot overflow
        gaps = np.fmax.reduce(abs(halves[1:] - halves[:-1]) * scales, axis=1)
    exponents = np.sort(np.frexp(gaps[gaps > 0])[1])
    if not len(exponents):
        return 0
    median, largest = int(exponents[(len(exponents) - 1) // 2]), int(exponents[-1])
    return max(largest, -1000) if largest < 0 else min(max(median, 0), 1000)
