"""Turning labels and weights into *cases*, which is what C4.5 counts."""

import math
import warnings
from typing import Any

import numpy as np

from fastml._kernels.c45.state import CASE
from fastml._support.sklearn_compat import check_sample_weight

# The kernels take cubes of weights and products of their shares, which must stay in range.
LEAST_WEIGHT, MOST_WEIGHT = 1e-60, 1e60
SHARES_TOLERANCE = 1e-5  # allows for shares that were computed in float32


def read_cases(
    labels: np.ndarray, sample_weight: Any, min_cases: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cases, and for each row whether it weighs enough to be one."""
    weights = _check_weights(sample_weight, labels, min_cases)
    is_kept = weights >= LEAST_WEIGHT
    cases = np.empty(np.count_nonzero(is_kept), CASE)
    cases["label"], cases["weight"] = labels[is_kept], weights[is_kept]
    cases["row"] = np.arange(len(cases))
    return cases, is_kept


def _check_weights(sample_weight: Any, y: np.ndarray, min_cases: float) -> np.ndarray:
    weights = check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
    if not LEAST_WEIGHT <= weights.max() <= MOST_WEIGHT:
        raise ValueError(
            f"The largest sample weight must be between {LEAST_WEIGHT} and {MOST_WEIGHT}, "
            f"and is {weights.max()}."
        )
    total, n_weighted = weights.sum(), np.count_nonzero(weights)
    if math.isclose(total, 1, rel_tol=SHARES_TOLERANCE):  # as one case, no test would part them
        return weights * (n_weighted / total)
    if total < 2 * min_cases <= n_weighted:
        warnings.warn(
            f"The sample weights add up to {total:.3g}, less than twice `min_cases`, "
            "so the tree is a single leaf. C4.5 counts weights as cases: scale them to a "
            "mean of 1.",
            stacklevel=8,
        )
    return weights
