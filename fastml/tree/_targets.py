"""Preparing labels or targets, and their weights, as a criterion for the grower."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastml._kernels.tree.classes import WEIGHTED_VOTE, Classes
from fastml._kernels.tree.counts import COUNTED_VOTE, Counts
from fastml._kernels.tree.means import OUTPUT, Means
from fastml._kernels.tree.medians import GROUP, LINK, RANKED_CASE, Medians
from fastml._kernels.tree.state import Criterion
from fastml.tree._columns import digit_counts

# Whole weights are counted as integers up to this mean, which bounds the table for entropy.
MOST_COPIES = 4
LARGEST_BYTE = 255
# Sizes outside these ranges are scaled by a power of two, which rounds nothing. Squares would
# overflow or vanish otherwise, and targets in small units would look pure.
SAFE_WEIGHTS = (2.0**-60, 2.0**60)
SAFE_SPREADS = (2.0**-10, 2.0**100)


class Targets(NamedTuple):
    """The units are the powers of two that turn the grower's numbers back into the user's."""

    criterion: Criterion
    value_shape: tuple[int, int]  # the outputs, and the most classes of one
    weights: np.ndarray
    weight_unit: int
    value_unit: int = 0
    impurity_unit: int = 0


def class_targets(
    name: str, labels: Sequence[np.ndarray], n_classes: int, weights: np.ndarray
) -> Targets:
    """Take the name of a criterion, and an array of class numbers for each output."""
    weights, unit = _in_safe_units(weights)
    total, heaviest, is_entropy = weights.sum(), weights.max(), name != "gini"
    is_counted = (
        len(labels) == 1
        and max(n_classes, heaviest) <= LARGEST_BYTE
        and total <= min(MOST_COPIES * len(weights), 2**30)
        and (np.abs(np.rint(weights)) == weights).all()
    )
    votes = np.empty((len(labels), len(weights)), COUNTED_VOTE if is_counted else WEIGHTED_VOTE)
    votes["label"], votes["weight"] = labels, weights
    shape = len(labels), n_classes
    totals, side, rest = np.empty((3, *shape), np.int64 if is_counted else np.float64)
    classes = Classes(is_entropy, votes, totals, side, rest)
    if not is_counted:
        return Targets(classes, shape, weights, unit)
    x_log_x = np.arange(total + 1 if is_entropy else 0, dtype=np.float64)
    x_log_x[1:] *= np.log2(x_log_x[1:])
    counts = Counts(*classes, x_log_x, heaviest)  # type: ignore[call-arg]
    return Targets(counts, shape, weights, unit)


def value_targets(name: str, y: np.ndarray, weights: np.ndarray) -> Targets:
    """Take the name of a criterion, and `y`: (outputs, rows) of finite float64."""
    weights, weight_unit = _in_safe_units(weights)
    present = y if weights.all() else y[:, weights != 0]
    half_spread = (present.max(axis=1) / 2 - present.min(axis=1) / 2).max()
    unit = _unit(half_spread or np.abs(present).max(), SAFE_SPREADS)
    with np.errstate(over="ignore"):  # only rows without weight can
        y = np.ldexp(y, -unit) if unit else np.require(y, requirements=["C", "ALIGNED"])
    criterion: Criterion
    if name == "absolute_error":
        criterion = _medians(y, weights)
    else:
        listed = (
            np.empty(0) if (weights == 1).all() else np.require(weights, None, ["C", "ALIGNED"])
        )
        criterion = Means(name == "poisson", y, listed, np.zeros(len(y), OUTPUT))
    impurity_unit = 2 * unit if name == "squared_error" else unit
    return Targets(criterion, (len(y), 1), weights, weight_unit, unit, impurity_unit)


def _medians(y: np.ndarray, weights: np.ndarray) -> Medians:
    n_rows, order = y.shape[1], np.argsort(y, kind="stable")
    cases = np.zeros(y.shape, RANKED_CASE)
    cases["target"], cases["weight"] = y, weights
    np.put_along_axis(cases["rank"], order, np.arange(n_rows), axis=1)
    return Medians(
        cases=cases,
        ordered=order,
        links=np.zeros(n_rows + 1, LINK),
        sides=np.zeros(n_rows, GROUP),
        rests=np.zeros(n_rows, GROUP),
        spare=np.empty(n_rows, np.int64),
        digit_counts=digit_counts(),
        last_cut=np.zeros(1, np.int64),
    )


def _in_safe_units(weights: np.ndarray) -> tuple[np.ndarray, int]:
    unit = _unit(max(weights.max(), -weights.min()), SAFE_WEIGHTS)
    weights = np.ldexp(weights, -unit) if unit else weights
    if weights.sum() == 0:
        raise ValueError("The negative weights cancel the others, so the rows have no mean.")
    return weights, unit


def _unit(size: float, safe: tuple[float, float]) -> int:
    return 0 if safe[0] <= size <= safe[1] else math.frexp(size)[1]
