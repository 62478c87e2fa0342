"""The nearest centre of dense rows: by their sketches, and exactly wherever those leave doubt.

The rows without slack (see `bounds`) are scored against all centres (see `sketch`). If the error
bounds of a row's two best scores do not overlap, the best is its nearest centre. Otherwise the
centres that are still in the running are measured in float64.

This is the tiled pass of `spatial.tiles` in another shape: eight rows against one register of
centres, since k is often too small to fill a wide tile. The rows are read where they lie, so
waiting for memory overlaps with the k d / lanes multiply-adds of each.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.bounds import Assignment, find_doubtful, record, slack_between
from fastml._kernels.cluster.distances import STRIP, squared_distance
from fastml._kernels.cluster.sketch import (
    CentreSketch,
    distance_at_least,
    distance_at_most,
    score_beyond,
)
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

GROUP = 8
# Rows are requested from memory this far ahead. Beyond a row's start, the CPU does that itself.
ROWS_AHEAD, LINES_AHEAD, FEATURES_PER_LINE = 16, 5, 16


class SketchedRows(NamedTuple):
    """Dense rows, twice."""

    exact: np.ndarray  # (n, d)
    sketch: np.ndarray  # (n, d + 1)


@kernel
def assign(
    rows: SketchedRows,
    centres: CentreSketch,
    assignment: Assignment,
    block: tuple[int, int],
    doubtful: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Bring a block of `assignment` up to date. Return how many of its rows were in doubt.

    Overwrites `doubtful` (rows of the block + GROUP,) and `scores` (GROUP, tiles * STRIP).
    """
    n_doubtful = find_doubtful(assignment, block[0], block[1], doubtful)
    doubtful[n_doubtful : n_doubtful + GROUP] = block[0]  # a short last group scores this row
    for first in range(0, n_doubtful, GROUP):
        group = doubtful[first:]
        for i in doubtful[first + ROWS_AHEAD : min(first + ROWS_AHEAD + GROUP, n_doubtful)]:
            _request(rows.sketch, i)
        _score_group(rows.sketch, group, centres.tiles, scores)
        labels, at_most, slacks = _judge_group(rows.sketch, group, centres, scores)
        for member in range(min(GROUP, n_doubtful - first)):
            i, label, slack = group[member], labels[member], slacks[member]
            if not slack > 0:
                label, slack = _decide_exactly(rows, i, centres, scores[member], at_most[member])
            record(assignment, i, label, slack)
    return n_doubtful


@helper
def _request(sketch: np.ndarray, i: int) -> None:
    for line in range(LINES_AHEAD):
        simd.prefetch(sketch, (i, min(line * FEATURES_PER_LINE, sketch.shape[1] - 1)))


@helper
def _score_group(
    sketch: np.ndarray, group: np.ndarray, tiles: np.ndarray, scores: np.ndarray
) -> None:
    """Write the scores of all centres for the first GROUP rows that `group` names."""
    x0, x1, x2, x3 = sketch[group[0]], sketch[group[1]], sketch[group[2]], sketch[group[3]]
    x4, x5, x6, x7 = sketch[group[4]], sketch[group[5]], sketch[group[6]], sketch[group[7]]
    n_features = sketch.shape[1] - 1
    for t in range(len(tiles)):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.load(tiles, (t, n_features, 0), STRIP)
        for j in range(n_features):
            factors = simd.load(tiles, (t, j, 0), STRIP)
            s0, s1 = simd.fma(factors, x0[j], s0), simd.fma(factors, x1[j], s1)
            s2, s3 = simd.fma(factors, x2[j], s2), simd.fma(factors, x3[j], s3)
            s4, s5 = simd.fma(factors, x4[j], s4), simd.fma(factors, x5[j], s5)
            s6, s7 = simd.fma(factors, x6[j], s6), simd.fma(factors, x7[j], s7)
        for member, score in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            simd.store(scores, (member, t * STRIP), score)


@helper
def _judge_group(
    sketch: np.ndarray, group: np.ndarray, centres: CentreSketch, scores: np.ndarray
) -> tuple[Vector, Vector, Vector]:
    """Return each row's best centre, the most that D can be for it, and the row's slack."""
    members = labels = simd.convert(simd.arange(scores, GROUP), np.int32)
    norms = bests = seconds = simd.zeros(scores, GROUP)
    for member in range(GROUP):
        label, best, second = _two_smallest(scores[member])
        own = members == member
        labels, bests = simd.where(own, label, labels), simd.where(own, best, bests)
        seconds = simd.where(own, second, seconds)
        norms = simd.where(own, sketch[group[member], -1], norms)
    at_most = distance_at_most(bests, norms, centres)
    slacks = simd.sqrt(distance_at_least(seconds, norms, centres)) - simd.sqrt(at_most)
    return labels, at_most, slacks


@helper
def _two_smallest(values: np.ndarray) -> tuple[int, float, float]:
    """Return the place of the smallest of whole strips of values, that value, and the next."""
    lanes = simd.convert(simd.arange(values, STRIP), np.int32)
    best, starts = simd.load(values, 0, STRIP), lanes * 0
    second = simd.zeros(values, STRIP) + np.inf
    for first in range(STRIP, len(values), STRIP):
        strip = simd.load(values, first, STRIP)
        starts = simd.where(strip < best, first, starts)
        second = simd.minimum(second, simd.maximum(best, strip))
        best = simd.minimum(best, strip)
    smallest = simd.smallest(best)
    lane = simd.lowest_one(simd.bits(~(best > smallest)))
    return starts[lane] + lane, smallest, simd.smallest(simd.where(lanes == lane, second, best))


@subroutine
def _decide_exactly(
    rows: SketchedRows, i: int, centres: CentreSketch, scores: np.ndarray, at_most: float
) -> tuple[int, float]:
    """Return the label and slack of row i. Of equally near centres, the first wins."""
    limit = score_beyond(at_most, np.float64(rows.sketch[i, -1]), centres)
    # All that is known of the centres above the limit is that they lie beyond `at_most`.
    label, nearest, second = 0, np.inf, at_most / centres.scale / centres.scale
    for first in range(0, len(centres.exact), STRIP):
        running = simd.bits(~(simd.load(scores, first, STRIP) > limit))
        running &= (1 << min(len(centres.exact) - first, STRIP)) - 1
        while running:
            cluster = first + simd.lowest_one(running)
            running = simd.drop_lowest_one(running)
            distance = squared_distance(rows.exact, i, centres.exact, cluster)
            second = min(second, max(nearest, distance))
            if distance < nearest:
                label, nearest = cluster, distance
    return label, slack_between(nearest, second, centres.scale)
