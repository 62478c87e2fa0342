"""The best cut of one sorted column.

A column is searched as one or two *runs*: lists of entries that move one by one to the side of a
cut, but for the last, which only tells the next value. The zeros, which are not listed, never move.

    column                  first run                 second run
    no zeros or missing     the column
    zeros                   negative values, 0        positive values backwards, 0
    missing values          the column                missing values, then the others

`screens` estimate all cuts of a run, and only those near the top are judged exactly. Of equally
good cuts the first wins: that of the earlier feature, then with missing values on the right, then
with the lower threshold.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.tree.criteria import Summary, Verdict, add_rows, judge
from fastml._kernels.tree.entries import copy, row_of, value_of
from fastml._kernels.tree.medians import Medians, judge_medians, screen_medians
from fastml._kernels.tree.records import Record
from fastml._kernels.tree.screens import bar_for, highest, screen
from fastml._kernels.tree.state import Job, Split


class Run(NamedTuple):
    entries: np.ndarray
    feature: int
    backwards: bool  # then the side is the right child
    first: int  # the cuts from `first` to `stop` leave both children enough rows
    stop: int


@helper
def improve(
    job: Job,
    medians: Medians | None,
    task: Record,
    node: Summary,
    feature: int,
    column: np.ndarray,
    best: Split,
) -> Split:
    """Return the best split on `column` if it beats `best`, and otherwise `best`."""
    targets, estimates, n_outputs = job.targets, job.work.estimates, len(job.sums.node)
    has_zeros, has_missing = len(column) < node.n_rows, value_of(column[-1]) == np.inf
    for is_second in range(has_zeros and column[0] > 0, 2 if has_zeros or has_missing else 1):
        entries = column
        if has_zeros or is_second:
            entries = job.work.run[: _arrange(column, has_zeros, is_second, job.work.run)]
        least = job.rules.min_rows_leaf
        stop = min(len(entries) - 1, node.n_rows - least)
        if stop < least:
            continue
        if medians is None:
            screen(targets, job.sums, node, entries, estimates[:stop])
        else:
            screen_medians(targets, medians, node, entries, estimates[:stop])
        top = highest(estimates, entries, least - 1, stop)
        needed = bar_for(best.score, targets.criterion, node, n_outputs)
        if top < needed:
            continue
        # Hope that the top cut is allowed. If it is not, look again with the bar that is proven.
        run = Run(entries, feature, has_zeros and is_second == 1, least - 1, stop)
        bar, hoping = max(needed, top - 2 * node.slack), True
        while True:
            found = _judge_run(job, medians, task, node, run, bar)
            proven = max(needed, bar_for(found.score, targets.criterion, node, n_outputs))
            if not (hoping and bar > proven):
                break
            bar, hoping = proven, False
        if found.score > best.score:
            missing_left = is_second == 1 if has_missing else found.missing_left
            best = with_threshold(found, found.threshold, missing_left)
    return best


@helper
def no_split() -> Split:
    return Split(-np.inf, 0, 0.0, False, 0, 0.0, 0.0)


@helper
def with_threshold(split: Split, threshold: float, missing_left: bool) -> Split:
    score, feature, _, _, n_left, decrease, middle = split
    return Split(score, feature, threshold, missing_left, n_left, decrease, middle)


@helper
def _arrange(column: np.ndarray, has_zeros: bool, is_second: int, out: np.ndarray) -> int:
    """Write a run other than the column itself to `out`, and return its length."""
    count = 0
    if not has_zeros:
        while value_of(column[-1 - count]) == np.inf:
            count += 1
        copy(column[-count:], out)
        copy(column[:-count], out[count:])
        return len(column)
    while count < len(column) and column[count] < 0:
        out[count] = column[count]
        count += 1
    if is_second:
        count = len(column) - count
        for i in range(count):
            out[i] = column[np.uint64(len(column) - 1 - i)]
    out[count] = 0
    return count + 1


@helper
def _judge_run(
    job: Job, medians: Medians | None, task: Record, node: Summary, run: Run, bar: float
) -> Split:
    """Return the best allowed cut among those whose estimate reaches `bar`."""
    targets, sums, entries = job.targets, job.sums, run.entries
    gap = job.columns.profiles[run.feature].gap
    direction = job.rules.directions[run.feature] * (-1 if run.backwards else 1)
    best, n_moved, weight, squares = no_split(), 0, 0.0, 0.0
    sums.side[:] = 0.0
    for cut in range(run.first, run.stop):
        if job.work.estimates[np.uint64(cut)] < bar:
            continue
        lower, upper = value_of(entries[cut]), value_of(entries[cut + 1])
        if run.backwards:
            lower, upper = upper, lower
        if upper <= lower + gap:
            continue
        if medians is None:
            added = add_rows(targets, sums, entries[n_moved : cut + 1], sums.side)
            weight, squares = weight + added[0], squares + added[1]
            verdict = judge(targets.criterion, sums, node, weight, squares)
        else:
            for entry in entries[n_moved : cut + 1]:
                weight += targets.weights[row_of(entry)]
            verdict = judge_medians(medians, node, weight, cut)
        n_moved, lighter = cut + 1, min(weight, node.weight - weight)
        wins = verdict.score > best.score or (run.backwards and verdict.score == best.score)
        if wins and lighter > 0 and lighter >= job.rules.min_weight_leaf:
            if direction == 0 or _is_monotonic(verdict, direction, task):
                threshold = np.float64(lower) / 2 + np.float64(upper) / 2
                best = _as_split(verdict, node, run, threshold, n_moved, weight)
                bar = max(bar, bar_for(best.score, targets.criterion, node, len(sums.node)))
    return best


@helper
def _is_monotonic(verdict: Verdict, direction: int, task: Record) -> bool:
    side, rest = verdict.side_value, verdict.rest_value
    is_within = task.lowest <= min(side, rest) and max(side, rest) <= task.highest
    return is_within and (rest - side) * direction >= 0


@helper
def _as_split(
    verdict: Verdict, node: Summary, run: Run, threshold: float, n_side: int, weight: float
) -> Split:
    left = weight / node.weight * verdict.side_impurity
    right = (node.weight - weight) / node.weight * verdict.rest_impurity
    n_left = n_side
    if run.backwards:
        left, right, n_left = right, left, node.n_rows - n_side
    missing_left = 2 * n_left > node.n_rows  # where none were seen, they follow the majority
    decrease, middle = node.impurity - right - left, (verdict.side_value + verdict.rest_value) / 2
    return Split(verdict.score, run.feature, threshold, missing_left, n_left, decrease, middle)
