"""Skipping the rows whose nearest centre cannot have changed.

A row's *slack* is a lower bound on how much farther its second nearest centre is than its own.
When the centres move, the triangle inequality lets it shrink by at most the step of the row's own
centre plus the longest step of any other. While slack is left, the label stands. This is Hamerly's
method (Making k-means Even Faster, 2010) with his two bounds folded into one number, so a skipped
row costs about one cycle, whatever d and k are.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.distances import squared_distance

# The share of each distance that is given up to cover all rounding in float64.
MARGIN = 1e-7


class Assignment(NamedTuple):
    """What is known about each row."""

    labels: np.ndarray  # (n,) int32
    slack: np.ndarray  # (n,) zero or less where the label is in doubt


@helper
def slack_between(nearest: float, second: float) -> float:
    """Return the slack of a row with these two squared distances."""
    return math.sqrt(second) * (1 - MARGIN) - math.sqrt(nearest) * (1 + MARGIN)


@kernel
def measure_steps(old: np.ndarray, new: np.ndarray, steps: np.ndarray, losses: np.ndarray) -> float:
    """Write how far each centre moved, and the slack that its rows lose, into two (k,) arrays.

    Return the sum of the squared steps.
    """
    total = longest = second_longest = 0.0
    for cluster in range(len(old)):
        squared = squared_distance(old, cluster, new, cluster)
        total += squared
        steps[cluster] = step = math.sqrt(squared) * (1 + MARGIN)
        second_longest = max(second_longest, min(longest, step))
        longest = max(longest, step)
    for cluster in range(len(old)):
        losses[cluster] = steps[cluster] + (
            second_longest if steps[cluster] == longest else longest
        )
    return total


@helper
def find_doubtful(assignment: Assignment, losses: np.ndarray, doubtful: np.ndarray) -> int:
    """Charge each row its cluster's loss. List and count those that have no slack left."""
    labels, slack = assignment
    count = np.uint64(0)
    for i in range(len(labels)):
        slack[i] = left = slack[i] - losses[np.uint32(labels[i])]
        doubtful[count] = i
        count += np.uint64(not left > 0)
    return np.int64(count)
