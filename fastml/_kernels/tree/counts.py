"""Faster screens for `classes`, for one output whose weights are small whole numbers.

Sums are then integers, which add up quicker, and the entropy's logarithms come from a table.

Moving a unit of weight improves a cut by a bounded amount: 2 for the Gini index, and log2(e times
the node's weight) for the entropy. So a cut far below the bar proves that the next ones fail too.
Their rows are only counted, as are those that share a value, and a column too short to reach the
bar is not even read.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.bins import MOST_BINS
from fastml._kernels.tree.classes import Classes, add_votes, clear
from fastml._kernels.tree.criteria import Summary
from fastml._kernels.tree.entries import row_of
from fastml._kernels.tree.shares import HEAVIEST_NODE, MOST_CLASSES, list_shares, screen_shares
from fastml._kernels.tree.sieve import Sieve, count_level, offer

# Each stretch of rows starts with a sum over classes, which these lengths pay for.
SHORTEST_SKIP = 12
ROWS_PER_STRETCH = 64


class Counts(NamedTuple):
    is_entropy: bool  # this and the next five are as in `Classes`
    n_classes: int
    labels: np.ndarray  # uint8
    weights: np.ndarray  # uint8
    totals: np.ndarray  # int32
    side: np.ndarray
    votes: np.ndarray  # this and the next are for `shares`
    shares: np.ndarray
    x_log_x: np.ndarray  # for entropy: x log2(x), for each x from 0 to the total weight
    heaviest: float

    summarise = Classes.summarise  # type: ignore[misc]
    judge = Classes.judge  # type: ignore[misc]
    judge_alone = Classes.judge_alone  # type: ignore[misc]
    tabulate = Classes.tabulate  # type: ignore[misc]
    case_of = Classes.case_of  # type: ignore[misc]

    def screen(self, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
        mesh, n_classes = sieve.mesh[0], self.n_classes
        if not self.is_entropy and node.weight <= HEAVIEST_NODE:
            unsplit = node.base / node.weight
            if unsplit + 2 * self.heaviest * mesh.n_cuts < mesh.bar:
                return
            n_present = list_shares(window(self.totals[0], 0, n_classes), node.weight, self.shares)
            if n_present <= MOST_CLASSES:
                screen_shares(self.votes, window(self.shares, 0, n_present), unsplit, run, sieve)
                return
        _screen_stretches(self, node, run, sieve)

    def place_votes(self, rows: np.ndarray, votes: np.ndarray, shares: np.ndarray) -> int:
        return _place_votes(self, rows, votes, shares)


class Sums(NamedTuple):
    """Over classes, for the rows moved so far."""

    moved: Integer
    side_squares: Integer
    rest_squares: Integer
    logs: float  # of x log2(x), over both children


@on_demand
def _screen_stretches(counts: Counts, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    mesh, n_classes, start = sieve.mesh[0], counts.n_classes, 0
    clear(counts.side)
    steepest = 2.0
    if counts.is_entropy:  # the table climbs fastest at its end
        whole = np.uint64(node.weight)
        steepest = counts.x_log_x[whole] - counts.x_log_x[whole - np.uint64(1)]
    while start < mesh.n_cuts:
        sums, n_left = _sums(counts), mesh.n_cuts - start
        n_failing = (mesh.bar - _estimate(counts, node, sums)) / (steepest * counts.heaviest)
        if n_failing > n_left:
            break
        n_skipped: Any = count_level(run, start, mesh.n_cuts, SHORTEST_SKIP + n_classes)
        if n_failing > n_skipped:
            n_skipped = np.int64(n_failing)
        if n_skipped >= SHORTEST_SKIP + n_classes:
            add_votes(counts, window(run, start, n_skipped), counts.side)
            start += n_skipped
            continue
        cuts = start, start + min(ROWS_PER_STRETCH + 4 * n_classes, n_left)
        if counts.is_entropy:
            _screen_entropy(counts, node, run, sieve, cuts, sums)
        else:
            _screen_gini(counts, node, run, sieve, cuts, sums)
        start = cuts[1]


@on_demand
def _place_votes(counts: Counts, rows: np.ndarray, votes: np.ndarray, shares: np.ndarray) -> int:
    weight = 0
    for i in range(len(rows)):
        label, copies = _vote(counts, rows[i])
        votes[0, i], weight = MOST_BINS * np.int64(label) << 8 | copies, weight + int(copies)
    n_present = list_shares(window(counts.totals[0], 0, counts.n_classes), float(weight), shares)
    return n_present if weight <= HEAVIEST_NODE else 0


@helper
def _vote(counts: Counts, entry: Integer) -> tuple[np.uint8, np.int64]:
    return counts.labels[0, row_of(entry)], np.int64(counts.weights[row_of(entry)])


@helper
def _sums(counts: Counts) -> Sums:
    moved, side_squares, rest_squares, logs = 0, 0, 0, 0.0
    for label in range(counts.n_classes):
        side: Any = np.int64(counts.side[0, label])
        rest = counts.totals[0, label] - side
        moved += side
        if counts.is_entropy:
            logs += counts.x_log_x[np.uint64(side)] + counts.x_log_x[np.uint64(rest)]
        else:
            side_squares += side * side
            rest_squares += rest * rest
    return Sums(moved, side_squares, rest_squares, logs)


@helper
def _estimate(counts: Counts, node: Summary, sums: Sums) -> float:
    side, rest = sums.moved, node.weight - sums.moved
    if counts.is_entropy:
        return sums.logs - (counts.x_log_x[np.uint64(side)] + counts.x_log_x[np.uint64(rest)])
    return (sums.side_squares / side if side else 0.0) + sums.rest_squares / rest


@helper
def _screen_gini(
    counts: Counts, node: Summary, run: np.ndarray, sieve: Sieve, cuts: tuple[int, int], sums: Sums
) -> None:
    totals, counted, mesh = counts.totals[0], counts.side[0], sieve.mesh[0]
    moved, side_squares, rest_squares, _ = sums
    for cut in range(cuts[0], cuts[1]):
        label, weight = _vote(counts, run[np.uint64(cut)])
        before = counted[label]
        counted[label] = before + weight
        growth = weight * (2 * before + weight)
        side_squares += growth
        rest_squares += growth - 2 * weight * totals[label]
        moved += weight
        side = np.float64(moved)
        rest = node.weight - side
        squares = side_squares * rest + rest_squares * side
        if squares >= mesh.bar * (side * rest):
            offer(sieve, run, cut, side, squares / (side * rest), 0.0)


@helper
def _screen_entropy(
    counts: Counts, node: Summary, run: np.ndarray, sieve: Sieve, cuts: tuple[int, int], sums: Sums
) -> None:
    totals, counted, mesh = counts.totals[0], counts.side[0], sieve.mesh[0]
    table, logs, side = counts.x_log_x, sums.logs, np.uint64(sums.moved)
    whole = np.uint64(node.weight)
    for cut in range(cuts[0], cuts[1]):
        label, copies = _vote(counts, run[np.uint64(cut)])
        weight = np.uint64(copies)
        before, total = np.uint64(counted[label]), np.uint64(totals[label])
        counted[label] = after = before + weight
        side += weight
        logs += (table[after] - table[before]) + (table[total - after] - table[total - before])
        estimate = logs - (table[side] + table[whole - side])
        if estimate >= mesh.bar:
            offer(sieve, run, cut, np.float64(side), estimate, 0.0)
