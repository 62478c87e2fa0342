"""Absolute error: the weighted median of every prefix of a column, in linear time.

A node sorts its rows by target once. Adding rows to a sorted list would need a search, but
removing them does not: link the rows in order, unlink them one by one, and the median moves by
about one link each time (Suomela, Median Filtering is Equivalent to Sorting, 2014). The rest of
a cut shrinks that way as it is, and the side does when the column is read backwards.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.tree.criteria import Summary, Targets, Verdict
from fastml._kernels.tree.entries import row_of, sort
from fastml._kernels.tree.records import record_type

# A row in the list. Link 0 joins the list's two ends.
LINK = record_type(target="f8", weight="f8", before="u4", after="u4")
# What is left after some removals.
REMAINDER = record_type(error="f8", median="f8")
# Weights such as 0.1 reach half of their total only to rounding.
NEARLY = 2.0**-40


class Medians(NamedTuple):
    ranks: np.ndarray  # (outputs, rows): each row's place among all targets
    ordered: np.ndarray  # (outputs, rows): the current node's rows, by target
    link_of: np.ndarray  # uint32 for each row; zero unless the row is to be linked
    links: np.ndarray
    remainders: np.ndarray  # (3, rows): of the side, of the rest, and of one output


@helper
def summarise_medians(
    targets: Targets,
    medians: Medians,
    rows: np.ndarray,
    value: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
) -> Summary:
    """Sort a node's rows by target, and overwrite `value`, (outputs, 1), with their medians."""
    weight = error = 0.0
    for output in range(len(value)):
        ordered = medians.ordered[output, : len(rows)]
        for i in range(len(rows)):
            ordered[i] = (np.int64(medians.ranks[output, rows[i]]) << 32) | rows[i]
        sort(ordered, *scratch)  # the bits of positive floats order as integers do
        whole = medians.remainders[2, :1]
        weight = _shrink(targets.y[output], targets.weights, medians, ordered, rows, rows, 1, whole)
        value[output, 0] = whole[0].median
        error += whole[0].error
    impurity = error / (weight * len(value))
    return Summary(len(rows), weight, 0.0, impurity, 0.0, 8 * targets.rounding * error)


@helper
def screen_medians(
    targets: Targets, medians: Medians, node: Summary, run: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out` with minus the error of the first cuts of `run`, and keep the details."""
    n_cuts, found = len(out), medians.remainders[2]
    for output in range(len(targets.y)):
        y, ordered = targets.y[output], medians.ordered[output, : node.n_rows]
        for is_rest in range(2):
            members, step = (ordered, 1) if is_rest else (run[:n_cuts], -1)
            states = found[: n_cuts + is_rest]
            _shrink(y, targets.weights, medians, ordered, members, run[:n_cuts], step, states)
            for i in range(n_cuts):
                state = states[i + 1 if is_rest else n_cuts - 1 - i]
                kept = medians.remainders[is_rest, i]
                kept.error = kept.error + state.error if output else state.error
                kept.median = state.median
    for i in range(n_cuts):
        out[i] = -(medians.remainders[0, i].error + medians.remainders[1, i].error)


@helper
def judge_medians(medians: Medians, node: Summary, weight: float, cut: int) -> Verdict:
    """Judge a cut of the run that was screened last. Its side has this weight."""
    side, rest = medians.remainders[0, cut], medians.remainders[1, cut]
    rest_weight, n_outputs = node.weight - weight, len(medians.ranks)
    side_impurity = side.error / (weight * n_outputs)
    rest_impurity = rest.error / (rest_weight * n_outputs)
    score = -rest_weight * rest_impurity - weight * side_impurity
    return Verdict(score, side_impurity, rest_impurity, side.median, rest.median)


@helper
def _link(
    y: np.ndarray, weights: np.ndarray, medians: Medians, ordered: np.ndarray, centre: float
) -> tuple[float, float]:
    """Link the marked rows in order. Return their weight and their weighted sum."""
    links, link_of = medians.links, medians.link_of
    last, weight, amount = 0, 0.0, 0.0
    for entry in ordered:
        row = row_of(entry)
        if link_of[row]:
            link_of[row] = last = last + 1
            link = links[last]
            link.target, link.weight = y[row] - centre, weights[row]
            link.before, link.after = last - 1, last + 1
            weight += link.weight
            amount += link.weight * link.target
    links[last].after, links[0].after, links[0].before = 0, 1, last
    return weight, amount


@subroutine
def _shrink(
    y: np.ndarray,
    weights: np.ndarray,
    medians: Medians,
    ordered: np.ndarray,
    members: np.ndarray,
    doomed: np.ndarray,
    step: int,
    out: np.ndarray,
) -> float:
    """Overwrite `out[k]` with what remains of `members` without k of the `doomed`.

    Those go from the front if `step` is 1, and from the back if it is -1. Return the weight left.
    """
    links, link_of = medians.links, medians.link_of
    for entry in members:
        link_of[row_of(entry)] = 1
    centre = y[row_of(ordered[len(ordered) // 2])]  # an offset would swamp the errors
    weight, amount = _link(y, weights, medians, ordered, centre)
    at, lower_weight, lower_amount = links[0].after, 0.0, 0.0  # of the links before `at`
    for k in range(len(out)):
        if k > 0:
            gone = link_of[row_of(doomed[k - 1 if step > 0 else -k])]
            link = links[gone]
            links[link.before].after, links[link.after].before = link.after, link.before
            weight -= link.weight
            amount -= link.weight * link.target
            lower_weight -= link.weight * (gone < at)
            lower_amount -= link.weight * link.target * (gone < at)
            if gone == at and link.after:
                at = link.after
            elif gone == at:
                at = link.before
                lower_weight -= links[at].weight
                lower_amount -= links[at].weight * links[at].target
        half = weight * (0.5 - NEARLY)
        while lower_weight >= half and links[at].before:
            at = links[at].before
            lower_weight -= links[at].weight
            lower_amount -= links[at].weight * links[at].target
        while lower_weight + links[at].weight < half and links[at].after:
            lower_weight += links[at].weight
            lower_amount += links[at].weight * links[at].target
            at = links[at].after
        link = links[at]
        is_halved = lower_weight + link.weight <= weight - half and link.after != 0
        median = (link.target + links[link.after].target) / 2 if is_halved else link.target
        out[k].median = centre + median
        out[k].error = (amount - 2 * lower_amount) - link.target * (weight - 2 * lower_weight)
    for entry in members:
        link_of[row_of(entry)] = 0
    return weight
