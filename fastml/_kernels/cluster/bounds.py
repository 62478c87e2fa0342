"""Skipping the rows whose nearest centre cannot have changed.

A row's *slack* is a lower bound on how much farther its second nearest centre is than its own.
When the centres move, the triangle inequality lets it shrink by at most the step of the row's own
centre plus the longest step of any other. While slack is left, the label stands. This is Hamerly's
method (Making k-means Even Faster, 2010) with his two bounds folded into one number, so a skipped
row costs about a cycle, whatever d and k are.

Slack is float32. It is multiplied by a `scale` that brings the data's spread near 1, and every
rounding goes against it.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.distances import STRIP, whole_strips
from fastml._kernels.primitives import simd

# The share of each distance that is given up to cover its rounding.
MARGIN = 1e-6
# Within these limits float32 neither underflows nor overflows.
LEAST_LOSS, MOST_SLACK = 1e-30, 1e30
# Rows are checked this many at a time, one for each bit of a word.
WORD = 64


class Assignment(NamedTuple):
    """What is known about each row."""

    labels: np.ndarray  # (n,) int32
    slack: np.ndarray  # (n,) float32; the label is in doubt unless this is positive
    losses: np.ndarray  # (k, padded to strips) the slack that each cluster just lost
    travelled: np.ndarray  # (k, padded) at least the sum of each centre's steps
    leads: np.ndarray  # (n, k padded), or no rows; see `leads`


def new_assignment(n_rows: int, n_clusters: int, with_leads: bool = False) -> Assignment:
    """Return an assignment in which every row is in doubt."""
    padded = whole_strips(n_clusters)
    return Assignment(
        labels=np.zeros(n_rows, np.int32),
        slack=np.zeros(n_rows, np.float32),
        losses=np.zeros(padded, np.float32),
        travelled=np.zeros(padded, np.float32),
        leads=np.zeros((n_rows if with_leads else 0, padded), np.float32),
    )


@kernel
def note_steps(squared_steps: np.ndarray, scale: float, assignment: Assignment) -> float:
    """Write the losses and paths that follow from the centres' steps (k,). Return their total."""
    total, losses, travelled = 0.0, assignment.losses, assignment.travelled
    longest = second_longest = np.float32(0)
    for cluster, squared in enumerate(squared_steps):
        total += squared
        losses[cluster] = step = np.float32(math.sqrt(squared) * scale * (1 + MARGIN) + LEAST_LOSS)
        path = (travelled[cluster] + step) * (1 + MARGIN)
        travelled[cluster] = path if path < MOST_SLACK else np.inf  # lest a lead overflow
        second_longest = max(second_longest, min(longest, step))
        longest = max(longest, step)
    for cluster in range(len(squared_steps)):
        losses[cluster] += second_longest if losses[cluster] == longest else longest
    return total


@helper
def find_doubtful(assignment: Assignment, start: int, doubtful: np.ndarray) -> int:
    """Charge `len(doubtful)` rows their loss. List and count those that have no slack left."""
    count, stop = 0, start + len(doubtful)
    for first in range(start, stop, WORD):
        in_doubt = 0
        for offset in range(0, min(WORD, stop - first), STRIP):
            in_doubt |= _charge(assignment, first + offset, stop - first - offset) << offset
        while in_doubt:
            doubtful[np.uint64(count)] = first + simd.lowest_one(in_doubt)
            in_doubt = simd.drop_lowest_one(in_doubt)
            count += 1
    return count


@helper
def _charge(assignment: Assignment, first: int, n_rows: int) -> int:
    """Charge up to STRIP rows. Return a bit for each, set if it is now in doubt."""
    labels = simd.load_first(assignment.labels, first, n_rows, STRIP)
    if len(assignment.losses) == STRIP:
        losses = simd.lookup(simd.load(assignment.losses, 0, STRIP), labels)
    else:
        losses = simd.gather(assignment.losses, labels)
    slack = simd.load_first(assignment.slack, first, n_rows, STRIP) * (1 - MARGIN) - losses
    simd.store_first(assignment.slack, first, n_rows, slack)
    return simd.bits(~(slack > 0)) & ((1 << min(n_rows, STRIP)) - 1)


@helper
def slack_between(nearest: float, second: float, scale: float) -> float:
    """Return the slack of a row with these two squared distances."""
    return (np.sqrt(second) * (1 - MARGIN) - np.sqrt(nearest) * (1 + MARGIN)) * scale


@helper
def record(assignment: Assignment, i: int, label: int, slack: float) -> None:
    """Store what was found for row i."""
    assignment.labels[i] = label
    store_slack(assignment, i, slack)


@helper
def store_slack(assignment: Assignment, i: int, slack: float) -> None:
    """Store the slack of row i."""
    assignment.slack[i] = MOST_SLACK if slack > MOST_SLACK else slack
