"""The best cut of one sorted column.

A column is searched as one or two *runs*: lists of entries that move one by one to the side of a
cut, but for the last, which only tells the next value. Zeros are not listed, so they never move.

    column                  first run                 second run
    no zeros or missing     the column
    zeros                   negative values, 0        positive values backwards, 0
    missing values          the column                missing values, then the others

Of equally good cuts the first wins: that of the feature drawn earlier, then with missing values
on the right, then with the lower threshold.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import Summary, Verdict, judge, screen
from fastml._kernels.tree.entries import copy, value_of
from fastml._kernels.tree.sieve import neighbours
from fastml._kernels.tree.state import Criterion, Search


@helper
def improve(
    criterion: Criterion,
    search: Search,
    task: Record,
    node: Summary,
    column: np.ndarray,
    direction: int,
) -> bool:
    """Tell whether a cut of `column` beats the best split. If so, it overwrites that."""
    mesh, best, has_improved = search.sieve.mesh[0], search.best[0], False
    has_zeros, has_missing = len(column) < node.n_rows, value_of(column[-1]) == np.inf
    # A cut that breaks a monotonic constraint shows it only when judged, so it may raise no bar.
    mesh.margin = np.inf if direction else 2 * node.slack
    first_run = 1 if has_zeros and column[0] > 0 else 0
    for is_second in range(first_run, 2 if has_zeros or has_missing else 1):
        run = column
        if has_zeros or is_second:
            run = window(search.run, 0, _arrange(column, has_zeros, is_second, search.run))
        mesh.n_cuts = min(len(run) - 1, node.n_rows - mesh.min_rows)
        if mesh.n_cuts < mesh.min_rows:
            continue
        mesh.backwards, mesh.length = has_zeros and is_second, 0
        mesh.bar = _bar_for(best.score, node)
        screen(criterion, node, run, search.sieve)

        n_known, wins_ties = 0, False
        for candidate in window(search.sieve.shortlist, 0, mesh.length):
            if candidate.estimate < mesh.bar:
                continue
            side = window(run, 0, candidate.cut + 1)
            verdict = judge(criterion, node, side, n_known, candidate.weight, best.score)
            n_known = len(side)
            wins = verdict.score > best.score or (wins_ties and verdict.score == best.score)
            if wins and _is_monotonic(verdict, -direction if mesh.backwards else direction, task):
                _describe(best, verdict, node, run, candidate, mesh.backwards)
                # If the node has no missing values, later ones follow the majority.
                best.missing_left = is_second if has_missing else 2 * best.n_left > node.n_rows
                mesh.bar = max(mesh.bar, _bar_for(best.score, node))
                has_improved, wins_ties = True, mesh.backwards
    return has_improved


@helper
def _bar_for(score: float, node: Summary) -> float:
    """Return the least estimate that a cut with this score can have."""
    return (score + node.shift) * node.scale - node.slack


@helper
def _arrange(column: np.ndarray, has_zeros: bool, is_second: int, out: np.ndarray) -> int:
    """Write a run other than the column itself to `out`, and return its length."""
    count, length = 0, len(column)
    if not has_zeros:
        while value_of(column[length - 1 - count]) == np.inf:
            count += 1
        copy(window(column, length - count, count), out, 0)
        copy(window(column, 0, length - count), out, count)
        return length
    while count < length and column[count] < 0:
        out[count] = column[count]
        count += 1
    if is_second:
        count = length - count
        for i in range(count):
            out[i] = column[np.uint64(length - 1 - i)]
    out[count] = 0
    return count + 1


@helper
def _is_monotonic(verdict: Verdict, direction: int, task: Record) -> bool:
    """Tell whether the rest's value lies in this direction from the side's, and both in bounds."""
    low, high = verdict.side_value, verdict.rest_value
    if direction < 0:
        low, high = high, low
    return direction == 0 or task.lowest <= low <= high <= task.highest


@helper
def _describe(
    split: Record,
    verdict: Verdict,
    node: Summary,
    run: np.ndarray,
    candidate: Record,
    backwards: bool,
) -> None:
    left = candidate.weight / node.weight * verdict.side_impurity
    right = (node.weight - candidate.weight) / node.weight * verdict.rest_impurity
    split.n_left = candidate.cut + 1
    if backwards:
        left, right, split.n_left = right, left, node.n_rows - split.n_left
    lower, upper = neighbours(run, candidate.cut, backwards)
    split.threshold = np.float64(lower) / 2 + np.float64(upper) / 2
    split.score, split.decrease = verdict.score, node.impurity - right - left
    split.middle = (verdict.side_value + verdict.rest_value) / 2
