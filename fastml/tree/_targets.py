"""Preparing labels or targets, and their weights, as a criterion for the grower."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.primitives.padding import round_up
from fastml._kernels.tree.classes import CLASS_LANES, Classes
from fastml._kernels.tree.counts import Counts
from fastml._kernels.tree.few import FEW_ROWS
from fastml._kernels.tree.means import OUTPUT, SIDE, Means
from fastml._kernels.tree.medians import GROUP, LINK, PLACE, Medians
from fastml._kernels.tree.shares import SHARE
from fastml._kernels.tree.sorting import LEAST_SPARE
from fastml._kernels.tree.state import Criterion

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
    squares_sums: bool  # as `few` needs
    weights: np.ndarray
    has_negative_weights: bool
    weight_unit: int
    value_unit: int = 0
    impurity_unit: int = 0


def class_targets(
    name: str, labels: Sequence[np.ndarray], n_classes: int, weights: np.ndarray
) -> Targets:
    """Take the name of a criterion, and an array of class numbers for each output.

    Float64 weights that are shares of one are not copied, so they may change between trees.
    """
    weights, lightest, heaviest, unit = _in_safe_units(weights)
    is_entropy, n_outputs = name != "gini", len(labels)
    is_counted = (
        n_outputs == 1
        and lightest >= 0
        and heaviest % 1 == 0
        and max(n_classes, heaviest) <= LARGEST_BYTE
        and (total := weights.sum()) <= min(MOST_COPIES * len(weights), 2**30)
        and (lightest == heaviest or weights.dtype.kind in "iu" or (weights % 1 == 0).all())
    )
    shape = 2, n_outputs, round_up(n_classes, CLASS_LANES)
    squares_sums = not is_entropy and n_outputs == 1
    criterion: Criterion
    if is_counted:
        x_log_x = np.arange(total + 1 if is_entropy else 0, dtype=np.float64)
        x_log_x[1:] *= np.log2(x_log_x[1:])
        own, copies = _plain(labels, np.uint8), _plain(weights, np.uint8)
        votes, shares = own[0] * np.uint16(256) + copies, np.empty(n_classes + 1, SHARE)
        classes = is_entropy, n_classes, own, copies, *np.empty(shape, np.int32)
        criterion = Counts._make((*classes, votes, shares, x_log_x, heaviest))
    else:
        own, listed = _plain(labels, np.uint32), _plain(weights, float)
        seconds = own[0].astype(float) if squares_sums and n_classes == 2 else np.empty(0)
        totals, side = np.empty(shape)
        criterion = Classes(is_entropy, n_classes, own, listed, totals, side, seconds)
    return Targets(criterion, (n_outputs, n_classes), squares_sums, weights, lightest < 0, unit)


def value_targets(name: str, y: np.ndarray, weights: np.ndarray, has_units: bool = True) -> Targets:
    """Take the name of a criterion, and `y`: (outputs, rows) of finite float64.

    Targets that have no units, such as a classifier's gradients, are never scaled.
    """
    weights, lightest, heaviest, weight_unit = _in_safe_units(weights)
    unit = _unit_of_targets(y, weights, lightest > 0) if has_units else 0
    if unit:
        with np.errstate(over="ignore"):  # only rows without weight can
            y = np.ldexp(y, -unit)
    by_row = _plain(y.T, float)
    listed = np.empty(0) if lightest == heaviest == 1 else _plain(weights, float)
    criterion: Criterion
    if name == "absolute_error":
        criterion = _medians(by_row, listed)
    else:
        sums = np.zeros(len(y), OUTPUT), np.zeros(len(y), SIDE)
        criterion = Means(name == "poisson", by_row.ravel(), listed, *sums)
    is_squared = name == "squared_error"
    squares_sums, units = is_squared and len(y) <= FEW_ROWS, (unit, (1 + is_squared) * unit)
    return Targets(criterion, (len(y), 1), squares_sums, weights, lightest < 0, weight_unit, *units)


def _medians(y: np.ndarray, weights: np.ndarray) -> Medians:
    n_rows, order = len(y), np.ascontiguousarray(np.argsort(y.T, kind="stable"))
    places = np.zeros(order.shape, PLACE)
    np.put_along_axis(places["rank"], order, np.arange(n_rows, dtype=np.int32), axis=1)
    return Medians(
        targets=y,
        weights=weights,
        places=places,
        ordered=order,
        links=np.zeros(n_rows + 1, LINK),
        sides=np.zeros(n_rows, GROUP),
        rests=np.zeros(n_rows, GROUP),
        spare=np.empty(n_rows + LEAST_SPARE, np.int64),
        last_cut=np.zeros(1, np.int64),
    )


def _plain(array: Any, dtype: Any) -> np.ndarray:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _in_safe_units(weights: np.ndarray) -> tuple[np.ndarray, float, float, int]:
    """Return the weights, the least and the greatest of them, and their unit."""
    lightest, heaviest = float(weights.min()), float(weights.max())
    if unit := _unit(max(heaviest, -lightest), SAFE_WEIGHTS):
        weights = np.ldexp(weights, -unit)
        lightest, heaviest = math.ldexp(lightest, -unit), math.ldexp(heaviest, -unit)
    if heaviest == 0 == lightest or (lightest < 0 and weights.sum() == 0):
        raise ValueError("The negative weights cancel the others, so the rows have no mean.")
    return weights, lightest, heaviest, unit


def _unit_of_targets(y: np.ndarray, weights: np.ndarray, are_all_present: bool) -> int:
    present = y if are_all_present else y.compress(weights != 0, axis=1)
    lowest, highest = present.min(axis=1), present.max(axis=1)
    half_spread = (highest / 2 - lowest / 2).max()
    return _unit(half_spread or np.abs(highest).max(), SAFE_SPREADS)


def _unit(size: float, safe: tuple[float, float]) -> int:
    return 0 if safe[0] <= size <= safe[1] else math.frexp(size)[1]
