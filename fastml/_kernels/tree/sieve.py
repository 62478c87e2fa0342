"""The shortlist of a column's cuts that may be the best of the node.

A cut gets on the list if it is allowed and its estimate reaches the *bar*. It then raises the bar
to its own estimate, less what rounding can explain. So nearly all cuts fail one well-predicted
comparison, which needs no division, and no cut that could win is lost.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.simd.lane_pairs import lane_count
from fastml._kernels.tree.entries import first_lanes, value_of, values_of

MESH = record_type(
    bar="f8",
    margin="f8",  # how far below an estimate the bar may rise
    top="f8",  # the highest estimate on the shortlist
    length="i8",  # of the shortlist
    n_cuts="i8",  # that leave the rest enough rows
    min_rows="i8",
    min_weight="f8",
    node_weight="f8",
    gap="f4",
    has_exact_sums="?",
    wins_ties="?",  # the next cut goes before the best split, if they are as good
    backwards="?",  # the run's values fall, so the side is the right child
)


class Sieve(NamedTuple):
    mesh: np.ndarray  # of one record
    shortlist: np.ndarray  # uint32


@helper
def neighbours(run: np.ndarray, cut: int, backwards: bool) -> tuple[np.float32, np.float32]:
    """Return the values below and above a cut."""
    this, following = value_of(run[np.uint64(cut)]), value_of(run[np.uint64(cut + 1)])
    return (following, this) if backwards else (this, following)


@helper
def count_level(run: np.ndarray, start: int, stop: int, least: int) -> int:
    """Count most of the cuts from `start` that lie between equal values; 0, if under `least`."""
    value, end = run[np.uint64(start)] >> 32, start + least
    if end > stop or run[np.uint64(end)] >> 32 != value:
        return 0
    step = least
    while step > 0:  # stride out, then close in
        is_level = end + step <= stop and run[np.uint64(end + step)] >> 32 == value
        end, step = (end + step, 2 * step) if is_level else (end, step >> 2)
    return end - start


@helper
def are_heavy_enough(mesh: Record, weight: simd.Vector) -> simd.Vector:
    """Tell whether a side of this weight, and the rest, may be leaves. Scalars work too."""
    return (weight >= mesh.min_weight) & (mesh.node_weight - weight >= mesh.min_weight)


@helper
def offer(
    sieve: Sieve, run: np.ndarray, cut: int, weight: float, estimate: float, doubt: float
) -> None:
    """List a cut whose side has this weight, if it is allowed.

    Its estimate may be too high by `doubt`, beyond the node's slack.
    """
    mesh = sieve.mesh[0]
    lower, upper = neighbours(run, cut, mesh.backwards)
    if upper > lower + mesh.gap and cut + 1 >= mesh.min_rows and are_heavy_enough(mesh, weight):
        _raise_bar(mesh, estimate, doubt)
        sieve.shortlist[np.uint64(mesh.length)] = cut
        mesh.length += 1


@helper
def offer_lanes(
    sieve: Sieve,
    run: np.ndarray,
    first: int,
    weights: simd.Vector,
    estimates: simd.Vector,
    doubt: float,
) -> None:
    """Like `offer`, for a vector of cuts from `first` on. Those past the last are ignored."""
    mesh, width = sieve.mesh[0], lane_count(weights)
    these = values_of(simd.load(run, first, width))
    following = values_of(simd.load(run, first + 1, width))
    is_allowed = simd.maximum(these, following) > simd.minimum(these, following) + mesh.gap
    allowed = simd.bits(is_allowed & are_heavy_enough(mesh, weights) & (estimates >= mesh.bar))
    allowed &= first_lanes(mesh.n_cuts - first) & ~first_lanes(max(mesh.min_rows - 1 - first, 0))
    if allowed:
        is_allowed = (allowed >> simd.arange(run, width)) & 1 != 0
        _raise_bar(mesh, simd.largest(simd.where(is_allowed, estimates, -np.inf)), doubt)
        allowed &= simd.bits(estimates >= mesh.bar)
    while allowed:
        sieve.shortlist[np.uint64(mesh.length)] = first + simd.lowest_one(allowed)
        mesh.length, allowed = mesh.length + 1, simd.drop_lowest_one(allowed)


@helper
def _raise_bar(mesh: Record, estimate: float, doubt: float) -> None:
    """Make way for an allowed cut. On a rising slope, each displaces all those before it."""
    least = estimate - doubt - mesh.margin
    mesh.bar = least if least > mesh.bar else mesh.bar
    mesh.length *= not mesh.top < mesh.bar
    mesh.top = max(mesh.top, estimate)
