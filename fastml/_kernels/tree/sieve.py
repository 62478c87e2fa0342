"""The shortlist of a column's cuts that may be the best of the node.

A cut gets on the list if it is allowed and its estimate reaches the *bar*. It then raises the bar
to its own estimate, less what rounding can explain. So nearly all cuts fail one well-predicted
comparison, which needs no division, and no cut that could win is lost.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import record_type
from fastml._kernels.tree.entries import value_of

MESH = record_type(
    bar="f8",
    margin="f8",  # how far below an estimate the bar may rise
    length="i8",  # of the shortlist
    n_cuts="i8",  # that leave the rest enough rows
    min_rows="i8",
    min_weight="f8",
    node_weight="f8",
    gap="f4",
    backwards="?",  # the run's values fall, so the side is the right child
)
CANDIDATE = record_type(cut="i8", weight="f8", estimate="f8")


class Sieve(NamedTuple):
    mesh: np.ndarray  # of one record
    shortlist: np.ndarray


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
def offer(
    sieve: Sieve, run: np.ndarray, cut: int, weight: float, estimate: float, doubt: float
) -> None:
    """List a cut whose side has this weight, if it is allowed.

    Its estimate may be too high by `doubt`, beyond the node's slack.
    """
    mesh = sieve.mesh[0]
    lower, upper = neighbours(run, cut, mesh.backwards)
    if upper <= lower + mesh.gap or cut + 1 < mesh.min_rows:
        return
    if weight < mesh.min_weight or mesh.node_weight - weight < mesh.min_weight:
        return
    if estimate - doubt - mesh.margin > mesh.bar:
        mesh.bar = estimate - doubt - mesh.margin
    # On a rising slope each cut displaces the one before it, so the list stays short.
    last = sieve.shortlist[np.uint64(max(mesh.length - 1, 0))]
    mesh.length += (mesh.length == 0) | (not last.estimate < mesh.bar)
    candidate = sieve.shortlist[np.uint64(mesh.length - 1)]
    candidate.cut, candidate.weight, candidate.estimate = cut, weight, estimate
