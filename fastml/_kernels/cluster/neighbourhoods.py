"""Confirming a label against the few centres around it, for many clusters in few dimensions.

There, most rows lose their slack (see `bounds`) to the step of some distant centre. So each centre
lists its STRIP nearest others. All the rest lie at least as far from it as the last of those, its
*reach*, and so at least reach - u from a row at distance u. One vector of distances then renews the
slack of a row that keeps its label, whatever k is. The lists cost k^2 d for each iteration.
(Compare Newling and Fleuret, Fast K-Means with Accurate Bounds, 2016.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.bounds import MARGIN, Assignment, slack_between, store_slack
from fastml._kernels.cluster.distances import STRIP
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros


class Neighbourhoods(NamedTuple):
    """The centres, and those around each. Where they are not wanted, the arrays are empty."""

    centres: np.ndarray  # (k, d)
    tiles: np.ndarray  # (k, d, STRIP) the neighbours, one to a lane
    reaches: np.ndarray  # (k,)
    scale: float  # of the slack


def empty_neighbourhoods(centres: np.ndarray, scale: float) -> Neighbourhoods:
    """Allocate the neighbourhoods of more than STRIP centres (k, d), or of none."""
    tiles = aligned_zeros((*centres.shape, STRIP), np.float64)
    return Neighbourhoods(centres, tiles, np.empty(len(centres)), scale)


NO_NEIGHBOURHOODS = empty_neighbourhoods(np.empty((0, 1)), 1.0)


@kernel
def list_neighbours(
    around: Neighbourhoods, members: np.ndarray, distances: np.ndarray, start: int, stop: int
) -> None:
    """Fill in the centres from `start` to `stop`. Overwrites the two buffers (STRIP,)."""
    centres = around.centres
    for cluster in range(np.uint64(start), np.uint64(stop)):
        members[:], distances[:] = 0, np.inf
        for other in range(np.uint64(len(centres))):
            distance = 0.0
            for j in range(centres.shape[1]):
                distance += (centres[cluster, j] - centres[other, j]) ** 2
            if distance < distances[STRIP - 1] and other != cluster:
                _insert(members, distances, other, distance)
        around.reaches[cluster] = np.sqrt(distances[STRIP - 1]) * (1 - MARGIN)
        for j in range(centres.shape[1]):
            for lane in range(STRIP):
                around.tiles[cluster, j, lane] = centres[members[lane], j]


@helper
def _insert(members: np.ndarray, distances: np.ndarray, member: int, distance: float) -> None:
    """Put a centre into a list that is sorted by distance, dropping the last."""
    place = STRIP - 1
    while place > 0 and distances[place - 1] > distance:
        members[place], distances[place] = members[place - 1], distances[place - 1]
        place -= 1
    members[place], distances[place] = member, distance


@helper
def confirm_labels(
    X: np.ndarray, around: Neighbourhoods, assignment: Assignment, doubtful: np.ndarray
) -> int:
    """Renew the slack of the listed rows. Move those without any to the front, and count them."""
    n_left = 0
    for i in doubtful:
        label = np.uint32(assignment.labels[i])
        own, others = 0.0, simd.zeros(around.tiles, STRIP)
        for j in range(X.shape[1]):
            gaps = simd.load(around.tiles, (label, j, 0), STRIP) - X[i, j]
            others = simd.fma(gaps, gaps, others)
            own += (around.centres[label, j] - X[i, j]) ** 2
        outside = max(around.reaches[label] - np.sqrt(own) * (1 + MARGIN), 0.0)
        slack = slack_between(own, min(simd.smallest(others), outside * outside), around.scale)
        store_slack(assignment, i, slack)
        doubtful[np.uint64(n_left)] = i
        n_left += not slack > 0
    return n_left
