"""Absolute error, the one of the `criteria` whose leaves predict a median.

A node sorts its rows by target once. Adding rows to a sorted list would need a search, but
removing them does not: link the rows in order, unlink them one by one, and the median moves by
about one link each time (Suomela, Median Filtering is Equivalent to Sorting, 2014). The rest of
a cut shrinks that way as it is, and the side does when the run is read backwards. So all cuts of
a column cost O(rows), unless the weights differ wildly.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import EPSILON, Summary, Verdict
from fastml._kernels.tree.entries import row_of
from fastml._kernels.tree.sieve import Sieve, offer
from fastml._kernels.tree.sorting import sort

# `rank` is the place among all targets, and `link` is zero unless the row is in the list.
PLACE = record_type(rank="i4", link="u4")
# Link 0 joins the list's two ends.
LINK = record_type(target="f8", weight="f8", before="u4", after="u4")
# The error, summed over outputs, and the median of some rows.
GROUP = record_type(error="f8", median="f8")
# Weights such as 0.1 reach half of their total only to rounding.
NEARLY = 2.0**-40


class Medians(NamedTuple):
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray  # empty if all are 1
    places: np.ndarray  # (outputs, rows)
    ordered: np.ndarray  # (outputs, rows): the current node's rows, by target
    links: np.ndarray
    sides: np.ndarray  # item i: the side of the run's last cut, without its last i rows
    rests: np.ndarray  # item i: the node, without the run's first i rows
    spare: np.ndarray
    last_cut: np.ndarray  # of one int64

    def summarise(self, rows: np.ndarray, value: np.ndarray) -> Summary:
        weight, whole = 0.0, self.rests[0]
        for output in range(len(value)):
            ordered = window(self.ordered[output], 0, len(rows))
            for i, row in enumerate(rows):
                ordered[i] = (np.int64(self.places[output, row].rank) << 32) | row
            sort(ordered, self.spare)
            weight = _shrink(self, output, len(rows), ordered, window(ordered, 0, 0), False)
            value[output, 0] = whole.median
        impurity, slack = whole.error / (weight * len(value)), 8 * EPSILON * whole.error
        return Summary(len(rows), weight, impurity, 0.0, 0.0, 0.0, float(len(value)), slack)

    def screen(self, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
        mesh, weight = sieve.mesh[0], 0.0
        moved, self.last_cut[0] = window(run, 0, mesh.n_cuts), mesh.n_cuts - 1
        for output in range(len(self.places)):
            everyone = window(self.ordered[output], 0, node.n_rows)
            _shrink(self, output, node.n_rows, everyone, moved, False)
            _shrink(self, output, node.n_rows, moved, window(moved, 1, len(moved) - 1), True)
        for cut, entry in enumerate(moved):
            weight += _weight(self, row_of(entry))
            estimate = -(self.sides[len(moved) - 1 - cut].error + self.rests[cut + 1].error)
            if estimate >= mesh.bar:
                offer(sieve, run, cut, weight, estimate, 0.0)

    def judge(
        self, node: Summary, more: np.ndarray, before: tuple[int, float], to_beat: float
    ) -> Verdict:
        n_moved, weight = before[0] + len(more), before[1]
        for entry in more:
            weight += _weight(self, row_of(entry))
        moved = self.sides[self.last_cut[0] + 1 - n_moved]
        return _verdict(moved, self.rests[n_moved], weight, node)

    def judge_alone(self, node: Summary, side: np.ndarray, to_beat: float) -> Verdict:
        weight, moved = 0.0, window(self.spare, 0, len(side))
        for i, row in enumerate(side):
            moved[i] = row
        for output in range(len(self.places)):
            everyone = window(self.ordered[output], 0, node.n_rows)
            _shrink(self, output, node.n_rows, everyone, moved, False)
            weight = _shrink(self, output, node.n_rows, moved, window(moved, 0, 0), True)
        return _verdict(self.sides[0], self.rests[len(side)], weight, node)

    def place_votes(self, rows: np.ndarray, votes: np.ndarray, shares: np.ndarray) -> int:
        return 0

    def tabulate(self, rows: np.ndarray, terms: np.ndarray) -> int:
        return 0  # a median is no sum


@helper
def _weight(medians: Medians, row: np.uint32) -> float:
    return medians.weights[row] if len(medians.weights) else 1.0


@helper
def _verdict(side: Record, rest: Record, weight: float, node: Summary) -> Verdict:
    rest_weight, n_outputs = node.weight - weight, node.scale
    side_impurity = side.error / (weight * n_outputs)
    rest_impurity = rest.error / (rest_weight * n_outputs)
    score = -rest_weight * rest_impurity - weight * side_impurity
    return Verdict(score, weight, side_impurity, rest_impurity, side.median, rest.median)


@helper
def _link(medians: Medians, output: int, ordered: np.ndarray, centre: float) -> tuple[float, float]:
    """Link, in order, the rows that are marked. Return their weight and their weighted sum."""
    places, links, last, weight, total = medians.places[output], medians.links, 0, 0.0, 0.0
    for entry in ordered:
        row = row_of(entry)
        if places[row].link:
            places[row].link = last = last + 1
            link = links[np.uint64(last)]
            link.target, link.weight = medians.targets[row, output] - centre, _weight(medians, row)
            link.before, link.after = last - 1, last + 1
            weight += link.weight
            total += link.weight * link.target
    links[last].after = 0
    return weight, total


@subroutine
def _shrink(
    medians: Medians,
    output: int,
    n_rows: int,
    members: np.ndarray,
    doomed: np.ndarray,
    is_side: bool,
) -> float:
    """Fill `sides` or `rests` as the `doomed` leave `members`. Return the weight that is left."""
    places, links = medians.places[output], medians.links
    ordered = window(medians.ordered[output], 0, n_rows)
    groups = medians.sides if is_side else medians.rests
    for entry in members:
        places[row_of(entry)].link = 1
    centre = medians.targets[row_of(ordered[n_rows // 2]), output]  # an offset would swamp errors
    weight, total = _link(medians, output, ordered, centre)
    at, lower_weight, lower_total = np.uint32(1), 0.0, 0.0  # the sums are of the links before `at`
    for k in range(len(doomed) + 1):
        if k > 0:
            gone = places[row_of(doomed[len(doomed) - k if is_side else k - 1])].link
            link = links[gone]
            links[link.before].after, links[link.after].before = link.after, link.before
            weight -= link.weight
            total -= link.weight * link.target
            lower_weight -= link.weight * (gone < at)
            lower_total -= link.weight * link.target * (gone < at)
            if gone == at and link.after:
                at = link.after
            elif gone == at:
                at = link.before
                lower_weight -= links[at].weight
                lower_total -= links[at].weight * links[at].target
        half = weight * (0.5 - NEARLY)
        while lower_weight >= half and links[at].before:
            at = links[at].before
            lower_weight -= links[at].weight
            lower_total -= links[at].weight * links[at].target
        while lower_weight + links[at].weight < half and links[at].after:
            lower_weight += links[at].weight
            lower_total += links[at].weight * links[at].target
            at = links[at].after
        link = links[at]
        is_halved = (lower_weight + link.weight <= weight - half) & (link.after != 0)
        other = links[link.after if is_halved else at]
        error = (total - 2 * lower_total) - link.target * (weight - 2 * lower_weight)
        groups[k].error = groups[k].error + error if output else error
        groups[k].median = centre + (link.target + other.target) / 2
    for entry in members:
        places[row_of(entry)].link = 0
    return weight
