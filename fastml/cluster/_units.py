"""Units in which squared distances neither overflow nor underflow. All are powers of two."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite

from fastml._kernels.cluster.distances import measure_own

# A spread between these powers of two leaves room for its square, and for sums of those.
LEAST_EXPONENT, MOST_EXPONENT = -300, 450


def is_safe_variance(variance: float) -> bool:
    """Tell whether data can stay in its units. If not, `safe_unit` has to look at its values."""
    return 4.0**LEAST_EXPONENT < variance < 4.0**MOST_EXPONENT


def safe_unit(points: Any) -> float:
    """Return what to divide the points by: 1, unless their spread is beyond 1e135 or 1e-90."""
    if issparse(points):
        points = np.append(points.data, 0)
    highest, lowest = points.max(axis=0) / 2, points.min(axis=0) / 2
    size = max(highest.max(), -lowest.min())
    exponent = math.frexp((highest - lowest).max() or size)[1]
    excess = exponent - min(max(exponent, LEAST_EXPONENT), MOST_EXPONENT)
    return 2.0 ** max(excess, min(0, math.frexp(size)[1] - 1000))  # an offset must stay finite


def unit_of_centres(centres: np.ndarray) -> float:
    """Like `safe_unit`, but quick where the answer is 1, as a query of one row has to be."""
    if centres.dtype != np.float32:  # whose whole range is safe
        reach = np.empty(len(centres))
        measure_own(centres, centres, np.zeros(len(centres), np.int32), reach)
        if is_safe_variance(reach.max()):
            return 1.0
    elif math.isfinite(np.vdot(centres, centres)):  # one pass, where `max` and `min` are two
        return 1.0
    assert_all_finite(centres, input_name="cluster_centers_")
    return safe_unit(centres)


def in_units(points: Any, unit: float) -> Any:
    """Return dense or sparse points divided by `unit`."""
    return points if unit == 1 else points.astype(np.float64, copy=False) * (1 / unit)


def unit_near(value: float) -> float:
    """Return the largest power of two that is at most a positive value."""
    return math.ldexp(0.5, math.frexp(value)[1])
