"""The best cut of one sorted column.

A column is searched as one or two *runs*: lists of entries that move one by one to the side of a
cut, but for the last, which only tells the next value. Zeros are not listed, so they never move.
Nor do missing values: they end up right of a forward run's cuts, and left of a backward run's.

    column                  forward run               backward run
    no zeros or missing     the column
    zeros                   negative values, 0        positive values, 0
    missing values          the others, infinity      the others

Of equally good cuts the first wins: that of the feature drawn earlier, then with missing values
on the right, then with the lower threshold.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import Summary, Verdict, judge, screen
from fastml._kernels.tree.entries import LEAST_MISSING, PADDING, count_below, reverse
from fastml._kernels.tree.sieve import neighbours
from fastml._kernels.tree.state import Criterion, Search


@helper
def improve(
    criterion: Criterion,
    search: Search,
    task: Record,
    node: Summary,
    padded: np.ndarray,
    direction: int,
    is_needed_again: bool,
) -> bool:
    """Tell whether a cut of a column beats the best split. If so, it overwrites that.

    The column is turned into its runs in place, and turned back if it `is_needed_again`.
    """
    mesh, best, has_improved = search.sieve.mesh[0], search.best[0], False
    column = window(padded, 0, len(padded) - PADDING)
    has_zeros, has_missing = len(column) < node.n_rows, column[-1] >= LEAST_MISSING
    n_forward = len(column) - 1
    if has_zeros or has_missing:
        limit = 0 if has_zeros else LEAST_MISSING
        n_forward = count_below(column, limit) if column[0] < limit else 0
    # A cut that breaks a monotonic constraint shows it only when judged, so it may raise no bar.
    mesh.margin = np.inf if direction else 2 * node.slack
    for backwards in range(2 if has_zeros or has_missing else 1):
        start, length = (n_forward, len(column) - n_forward) if backwards else (0, n_forward)
        if has_missing:
            start, length = 0, n_forward
        n_cuts = length - (has_missing and backwards == 1)
        mesh.n_cuts, mesh.backwards = min(n_cuts, node.n_rows - mesh.min_rows), backwards
        if mesh.n_cuts < mesh.min_rows:
            continue
        run = window(padded, start, length + PADDING)
        is_turned = backwards and run[0] >> 32 != run[np.uint64(length - 1)] >> 32
        follower = run[np.uint64(length)]
        if is_turned:
            reverse(window(run, 0, length))
        if has_zeros:
            run[np.uint64(length)] = 0
        if _improve_by_run(criterion, search, task, node, run, direction):
            # If the node has no missing values, later ones follow the majority.
            best.missing_left = backwards if has_missing else 2 * best.n_left > node.n_rows
            has_improved = True
        if has_zeros:
            run[np.uint64(length)] = follower
        if is_turned and is_needed_again:
            reverse(window(run, 0, length))
    return has_improved


@helper
def _improve_by_run(
    criterion: Criterion,
    search: Search,
    task: Record,
    node: Summary,
    run: np.ndarray,
    direction: int,
) -> bool:
    mesh, best = search.sieve.mesh[0], search.best[0]
    # This is the least estimate that a cut with the best score can have.
    mesh.bar = (best.score + node.shift) * node.scale - node.slack
    mesh.length, mesh.top = 0, -np.inf
    screen(criterion, node, run, search.sieve)
    n_moved, weight, has_improved = 0, 0.0, False
    for listed in window(search.sieve.shortlist, 0, mesh.length):
        cut: Any = np.int64(listed)
        more = window(run, n_moved, cut + 1 - n_moved)
        verdict = judge(criterion, node, more, (n_moved, weight), best.score)
        n_moved, weight = cut + 1, verdict.weight
        wins = verdict.score > best.score or (mesh.wins_ties and verdict.score == best.score)
        if wins and accept(best, verdict, task, node, (n_moved, mesh.backwards), direction):
            lower, upper = neighbours(run, cut, mesh.backwards)
            best.threshold, has_improved = np.float64(lower) / 2 + np.float64(upper) / 2, True
            mesh.wins_ties = mesh.backwards
    return has_improved


@helper
def accept(
    split: Record,
    verdict: Verdict,
    task: Record,
    node: Summary,
    side: tuple[int, bool],
    direction: int,
) -> bool:
    """Describe a cut in `split`, unless it breaks a monotonic constraint.

    `side` is the count of its rows, and whether they are the right child.
    """
    n_moved, is_right = side
    low, high = verdict.side_value, verdict.rest_value
    if (direction < 0) != is_right:
        low, high = high, low
    if direction and not task.lowest <= low <= high <= task.highest:
        return False
    left = verdict.weight / node.weight * verdict.side_impurity
    right = (node.weight - verdict.weight) / node.weight * verdict.rest_impurity
    split.n_left = n_moved
    if is_right:
        left, right, split.n_left = right, left, node.n_rows - n_moved
    split.score, split.decrease = verdict.score, node.impurity - right - left
    split.middle = (low + high) / 2
    return True
