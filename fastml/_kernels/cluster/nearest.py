"""The nearest centre of dense rows: by their sketches, and exactly wherever those leave doubt.

The rows without slack (see `bounds`, `neighbourhoods` and `leads`) are scored against all centres
(see `sketch`). If the error bounds of a row's two best scores do not overlap, the best is its
nearest centre. Otherwise the centres that are still in the running are measured in float64.

This is the tiled pass of `spatial.tiles` in another shape: a few rows against one or two registers
of centres, since k is often too small to fill a wide tile. The rows are read where they lie, and
later ones are requested meanwhile, so memory works during the k d / lanes multiply-adds of each.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.bounds import Assignment, find_doubtful, record, slack_between
from fastml._kernels.cluster.distances import STRIP, squared_distance, whole_strips
from fastml._kernels.cluster.leads import confirm_by_leads, store_leads
from fastml._kernels.cluster.neighbourhoods import Neighbourhoods, confirm_labels
from fastml._kernels.cluster.sketch import (
    WIDE_TILE,
    CentreSketch,
    distance_at_least,
    distance_at_most,
    score_beyond,
)
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import N_REGISTERS, aligned_zeros
from fastml._kernels.primitives.simd import Vector

GROUP = 8
# The values that are sketched at a time. A block's sketch then fits the second cache.
BLOCK_VALUES = 2**18
# Rows are checked for doubt so many at a time: a list of all would outweigh narrow rows.
LISTED_ROWS = 2**13
# Rows are requested from memory this far ahead.
ROWS_AHEAD, FEATURES_PER_LINE = 2 * GROUP, 16


class SketchedRows(NamedTuple):
    """Dense rows, twice."""

    exact: np.ndarray  # (n, d)
    sketch: np.ndarray  # (n, d + 1)


def unsketched(X: np.ndarray) -> SketchedRows:
    """Make room for the sketch of X."""
    return SketchedRows(X, np.empty((len(X), X.shape[1] + 1), np.float32))


def block_rows(X: np.ndarray) -> int:
    """Return how many rows to sketch at a time."""
    return 1 + BLOCK_VALUES // (X.shape[1] + STRIP)


def row_work(centres: np.ndarray) -> int:
    """Estimate the cycles that a row in doubt takes."""
    n_clusters, n_features = centres.shape
    return -(-n_clusters // STRIP) * (n_features + 6) + 50


def assign(
    rows: SketchedRows,
    centres: CentreSketch,
    around: Neighbourhoods,
    assignment: Assignment,
    start: int,
    stop: int,
) -> int:
    """Bring a range of `assignment` up to date. Return how many of its rows were in doubt."""
    scores = aligned_zeros((GROUP, whole_strips(len(centres.exact))), np.float32)
    doubtful = np.empty(min(stop - start, LISTED_ROWS), np.uint64)
    return _assign(rows, centres, around, assignment, (start, stop), doubtful, scores)


@kernel
def _assign(
    rows: SketchedRows,
    centres: CentreSketch,
    around: Neighbourhoods,
    assignment: Assignment,
    span: tuple[int, int],
    doubtful: np.ndarray,
    scores: np.ndarray,
) -> int:
    total = 0
    for first in range(span[0], span[1], LISTED_ROWS):
        n_left = n_doubtful = find_doubtful(assignment, first, doubtful[: span[1] - first])
        if len(around.centres):
            n_left = confirm_labels(rows.exact, around, assignment, doubtful[:n_doubtful])
        elif len(assignment.leads):
            n_left = n_doubtful = confirm_by_leads(assignment, doubtful[:n_doubtful])
        _label(rows, centres, assignment, doubtful[:n_left], scores)
        total += n_doubtful
    return total


@helper
def _label(
    rows: SketchedRows,
    centres: CentreSketch,
    assignment: Assignment,
    doubtful: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Record the label and slack of the listed rows."""
    for first in range(0, len(doubtful), GROUP):
        for t in range(len(centres.tiles)):
            listed = doubtful[first:]
            if t * WIDE_TILE + STRIP >= len(centres.exact):
                _score_eight(rows.sketch, listed, centres.tiles, t, scores, STRIP)
            elif N_REGISTERS > 16:
                _score_eight(rows.sketch, listed, centres.tiles, t, scores, WIDE_TILE)
            else:  # the scores may take only half of the registers
                for half in range(0, min(GROUP, len(listed)), 4):
                    _score_four(rows.sketch, listed[half:], centres.tiles, t, scores[half:])
        labels, at_most, slacks = _judge_group(rows.sketch, doubtful, first, centres, scores)
        for member in range(min(GROUP, len(doubtful) - first)):
            i, label, slack = _listed(doubtful, first + member), labels[member], slacks[member]
            if not slack > 0:
                label, slack = _decide_exactly(rows, i, centres, scores[member], at_most[member])
            record(assignment, i, label, slack)
            if len(assignment.leads):
                norm = rows.sketch[i, -1]
                store_leads(assignment, i, centres, scores[member], norm, at_most[member])


@helper
def _listed(doubtful: np.ndarray, place: int) -> int:
    """Return a row of the list. The last stands in for those beyond it."""
    return doubtful[np.uint64(min(place, len(doubtful) - 1))]


@helper
def _score_eight(
    sketch: np.ndarray,
    listed: np.ndarray,
    tiles: np.ndarray,
    t: int,
    scores: np.ndarray,
    width: int,
) -> None:
    """Write the scores of `width` centres of tile t for the first GROUP listed rows."""
    x0, x1 = sketch[_listed(listed, 0)], sketch[_listed(listed, 1)]
    x2, x3 = sketch[_listed(listed, 2)], sketch[_listed(listed, 3)]
    x4, x5 = sketch[_listed(listed, 4)], sketch[_listed(listed, 5)]
    x6, x7 = sketch[_listed(listed, 6)], sketch[_listed(listed, 7)]
    n_features, upcoming = sketch.shape[1] - 1, listed[ROWS_AHEAD : ROWS_AHEAD + GROUP]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.load(tiles, (t, n_features, 0), width)
    for line in range(0, n_features, FEATURES_PER_LINE):
        _request(sketch, upcoming, line, t, len(tiles))
        for j in range(np.uint64(line), np.uint64(min(line + FEATURES_PER_LINE, n_features))):
            factors = simd.load(tiles, (t, j, 0), width)
            s0, s1 = simd.fma(factors, x0[j], s0), simd.fma(factors, x1[j], s1)
            s2, s3 = simd.fma(factors, x2[j], s2), simd.fma(factors, x3[j], s3)
            s4, s5 = simd.fma(factors, x4[j], s4), simd.fma(factors, x5[j], s5)
            s6, s7 = simd.fma(factors, x6[j], s6), simd.fma(factors, x7[j], s7)
    for member, score in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        simd.store(scores, (member, t * WIDE_TILE), score)


@helper
def _score_four(
    sketch: np.ndarray, listed: np.ndarray, tiles: np.ndarray, t: int, scores: np.ndarray
) -> None:
    """Score four listed rows against tile t of the centres: six loads for eight multiply-adds."""
    x0, x1 = sketch[_listed(listed, 0)], sketch[_listed(listed, 1)]
    x2, x3 = sketch[_listed(listed, 2)], sketch[_listed(listed, 3)]
    n_features, upcoming = sketch.shape[1] - 1, listed[ROWS_AHEAD : ROWS_AHEAD + 4]
    s0 = s1 = s2 = s3 = simd.load(tiles, (t, n_features, 0), WIDE_TILE)
    for line in range(0, n_features, FEATURES_PER_LINE):
        _request(sketch, upcoming, line, t, len(tiles))
        for j in range(np.uint64(line), np.uint64(min(line + FEATURES_PER_LINE, n_features))):
            factors = simd.load(tiles, (t, j, 0), WIDE_TILE)
            s0, s1 = simd.fma(factors, x0[j], s0), simd.fma(factors, x1[j], s1)
            s2, s3 = simd.fma(factors, x2[j], s2), simd.fma(factors, x3[j], s3)
    for member, score in enumerate((s0, s1, s2, s3)):
        simd.store(scores, (member, t * WIDE_TILE), score)


@helper
def _request(sketch: np.ndarray, upcoming: np.ndarray, line: int, t: int, n_tiles: int) -> None:
    """Ask memory for a cache line of later rows. The tiles share those rows."""
    member = t
    while member < len(upcoming):
        simd.prefetch(sketch, (upcoming[np.uint64(member)], line))
        member += n_tiles


@helper
def _judge_group(
    sketch: np.ndarray, doubtful: np.ndarray, first: int, centres: CentreSketch, scores: np.ndarray
) -> tuple[Vector, Vector, Vector]:
    """Return each row's best centre, the most that D can be for it, and the row's slack."""
    members = labels = simd.convert(simd.arange(scores, GROUP), np.int32)
    norms = bests = seconds = simd.zeros(scores, GROUP)
    for member in range(GROUP):
        upcoming = _listed(doubtful, first + member + ROWS_AHEAD)
        simd.prefetch(sketch, (upcoming, sketch.shape[1] - 1))
        label, best, second = _two_smallest(scores[member])
        own = members == member
        labels, bests = simd.where(own, label, labels), simd.where(own, best, bests)
        seconds = simd.where(own, second, seconds)
        norms = simd.where(own, sketch[_listed(doubtful, first + member), -1], norms)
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
