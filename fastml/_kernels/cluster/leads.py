"""Confirming a label against each centre's own path, for rows with many features.

There, distances differ little, and the slack of `bounds` is soon lost to the longest step of any
centre. So a row also keeps its *lead* over every other centre: a lower bound on how much farther
that one is than its own. Only the steps of those two centres can shrink it. (Compare Elkan, Using
the Triangle Inequality to Accelerate k-Means, 2003.) A row that loses any lead is scored against
all centres, since fetching it costs more than scoring a few of them would save.

A lead is stored plus the distance that both centres had travelled by then, so it needs no update
when centres move. A check costs k / lanes subtractions.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.cluster.bounds import MARGIN, Assignment, store_slack
from fastml._kernels.cluster.distances import STRIP
from fastml._kernels.cluster.sketch import CentreSketch, distance_at_least
from fastml._kernels.primitives import simd

LEADS_AHEAD = 8


@helper
def store_leads(
    assignment: Assignment,
    i: int,
    centres: CentreSketch,
    scores: np.ndarray,
    norm: float,
    at_most: float,
) -> None:
    """Store the leads of row i, from its scores, |x|^2 and the most that D is for its centre."""
    label, travelled = assignment.labels[i], assignment.travelled
    for first in range(0, len(scores), STRIP):
        at_least = distance_at_least(simd.load(scores, first, STRIP), norm, centres)
        leads = simd.maximum(simd.sqrt(at_least) - np.sqrt(at_most), 0.0)  # NaN is no lead either
        paths = simd.load(travelled, first, STRIP) + travelled[label]
        simd.store(assignment.leads, (i, first), leads + paths)
    assignment.leads[i, label] = np.inf


@helper
def confirm_by_leads(assignment: Assignment, doubtful: np.ndarray) -> int:
    """Renew the slack of the listed rows. Move those without any to the front, and count them."""
    n_left, travelled = 0, assignment.travelled
    for place, i in enumerate(doubtful):
        upcoming = doubtful[np.uint64(min(place + LEADS_AHEAD, len(doubtful) - 1))]
        own_path = travelled[np.uint32(assignment.labels[i])]
        least = simd.zeros(travelled, STRIP) + np.inf
        for first in range(0, len(travelled), STRIP):
            simd.prefetch(assignment.leads, (upcoming, first))
            paths = simd.load(travelled, first, STRIP) + own_path
            leads = simd.load(assignment.leads, (i, first), STRIP) * (1 - MARGIN) - paths
            least = simd.minimum(simd.maximum(leads, 0.0), least)
        slack = simd.smallest(least)
        store_slack(assignment, i, slack)
        doubtful[np.uint64(n_left)] = i
        n_left += not slack > 0
    return n_left
