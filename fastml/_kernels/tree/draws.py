"""The order in which a node takes up the features.

They are drawn without replacement by a Fisher-Yates shuffle, even when all are searched, since
their order decides ties. The same seed must give scikit-learn's tree, so the shuffle keeps the
same five zones, and spends a draw on a feature known to be constant too:

    | known constant: drawn | known constant: not drawn | found constant | not drawn | varying |
    0                    n_drawn                     n_known         n_constant   first_varying

A feature whose best score has a bound may be *postponed*. After the last draw those are taken up
from the highest bound down, until the best split beats all that are left.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer, Record, record_type
from fastml._kernels.primitives.xorshift import draw_integer

ZONES = record_type(
    n_drawn="i8", n_known="i8", n_constant="i8", first_varying="i8",
    n_draws="i8", place="i8", n_postponed="i8",
)  # fmt: skip
# `turn` is the number of its draw.
POSTPONED = record_type(bound="f8", feature="i8", turn="i8")
NONE_LEFT = -1


class Features(NamedTuple):
    order: np.ndarray  # a permutation, which draws keep shuffling
    constants: np.ndarray  # those found constant on the way to the current node
    directions: np.ndarray  # int8 for each: 1 if the value must rise with the feature, -1, or 0
    random_state: np.ndarray
    zones: np.ndarray  # of one record
    postponed: np.ndarray


@helper
def begin_draws(features: Features, task: Record) -> None:
    zones = features.zones[0]
    zones.n_drawn = zones.n_draws = zones.n_postponed = 0
    zones.n_known = zones.n_constant = task.n_constant
    zones.first_varying = len(features.order)


@helper
def draw_feature(features: Features, quota: int) -> int:
    """Return a feature, to be filed by `file_feature`, or NONE_LEFT."""
    order, zones = features.order, features.zones[0]
    # Beyond the quota, draws go on only until one feature varies.
    while zones.n_constant < zones.first_varying and (
        zones.n_draws < quota or zones.first_varying == len(order)
    ):
        zones.n_draws += 1
        n_found = zones.n_constant - zones.n_known
        place = draw_integer(features.random_state, zones.n_drawn, zones.first_varying - n_found)
        if place >= zones.n_known:
            zones.place = place + n_found
            return int(order[np.uint64(zones.place)])
        _swap(order, place, zones.n_drawn)
        zones.n_drawn += 1
    return NONE_LEFT


@helper
def file_feature(features: Features, varies: bool) -> None:
    """Move the feature that was drawn last into its zone."""
    zones = features.zones[0]
    zones.first_varying -= varies
    _swap(features.order, zones.place, zones.first_varying if varies else zones.n_constant)
    zones.n_constant += not varies


@helper
def end_draws(features: Features, task: Record) -> None:
    """Siblings count on the order of the known constants, and children on the new ones too."""
    order, constants, zones = features.order, features.constants, features.zones[0]
    for i in range(zones.n_known * (zones.n_drawn > 0)):
        order[i] = constants[i]
    for i in range(zones.n_known, zones.n_constant):
        constants[np.uint64(i)] = order[np.uint64(i)]
    task.n_constant = zones.n_constant


@helper
def postpone(features: Features, feature: int, bound: float) -> None:
    zones = features.zones[0]
    one = features.postponed[np.uint64(zones.n_postponed)]
    one.bound, one.feature, one.turn = bound, feature, zones.n_draws
    zones.n_postponed += 1


@on_demand
def take_postponed(features: Features, to_reach: float) -> tuple[int, int]:
    """Return the feature with the highest bound and its turn; NONE_LEFT, if that falls short."""
    postponed, zones, top = features.postponed, features.zones[0], 0
    for i in range(zones.n_postponed):
        top = i if postponed[i].bound > postponed[top].bound else top
    if postponed[top].bound < to_reach:
        return NONE_LEFT, 0
    feature, turn = postponed[top].feature, postponed[top].turn
    zones.n_postponed -= 1
    postponed[top] = postponed[zones.n_postponed]
    return feature, turn


@helper
def _swap(order: np.ndarray, i: Integer, j: Integer) -> None:
    a, b = np.uint64(i), np.uint64(j)
    order[a], order[b] = order[b], order[a]
