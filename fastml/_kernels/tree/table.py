"""The rows of each node, and three ways to get a node's column in order.

1. Read the values from X and sort them: O(rows log rows), but only for features that are searched.
2. Sort all features once, and *divide* their lists at each split. A stable partition of a sorted
   list leaves two sorted lists (Shafer, Agrawal and Mehta, SPRINT, 1996). That costs O(rows) for
   every feature, searched or not.
3. Sort all features once, *share* the lists among many trees, and filter out the node's rows.
   That costs O(all rows), so only large nodes do it, but it needs no copy for each tree.

All lists lie in one array. A node has a list of *spans* that say where, one for each feature that
still varies in it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer, Record, record_type
from fastml._kernels.primitives.simd.segregate import segregate
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.bins import Bins
from fastml._kernels.tree.entries import LANES, copy, row_of
from fastml._kernels.tree.reader import Reader

SPAN = record_type(start="i8", length="i4", feature="u4")
# Measured, and relative. Reading is paid for each value, and the others for each entry.
READ_COST, SORT_COST, FILTER_COST, TALLY_COST = 3.0, 14.0, 1.6, 0.6
LEAST_ROWS_TO_FILTER = 64
# A shared list is seldom in the cache, and too short for the CPU to notice that it is being read.
ENTRIES_AHEAD = 256


class Table(NamedTuple):
    """X, arranged by node. Buffers that are never needed together may be the same memory."""

    reader: Reader
    picked: np.ndarray  # uint32: the rows on one side of a cut
    marks: np.ndarray  # uint8 for each row. With shared lists, all are 0 between nodes
    spare: np.ndarray  # int64
    entries: np.ndarray  # room for one column, and after it the lists that are divided
    shared: np.ndarray  # the lists that are shared, if any
    bins: Bins  # they may come with shared lists
    spans: np.ndarray  # of all nodes that wait to be split, or of the shared lists
    span_of: np.ndarray  # if lists are divided: where the current node has each feature's span


@helper
def enter(table: Table, task: Record, has_few_rows: bool) -> None:
    """Get ready to read the columns of a node."""
    if _may_filter(table, task):
        mark(table.marks, window(table.reader.rows, task.first_row, task.n_rows), 1)
    for at in range(task.first_span, task.first_span + task.n_spans * (not has_few_rows)):
        span = table.spans[np.uint64(at)]
        table.span_of[span.feature] = at
        simd.prefetch(table.entries, span.start)
        simd.prefetch(table.entries, span.start + span.length - 1)


@helper
def leave(table: Table, task: Record) -> None:
    if _may_filter(table, task):
        mark(table.marks, window(table.reader.rows, task.first_row, task.n_rows), 0)


@helper
def _may_filter(table: Table, task: Record) -> bool:
    return len(table.shared) > 0 and LEAST_ROWS_TO_FILTER <= task.n_rows < len(table.marks)


@helper
def has_list(table: Table, task: Record, feature: Integer) -> bool:
    """Tell whether `find_sorted` is the quicker way to a column of a node that is not tiny."""
    if not len(table.shared) or task.n_rows < LEAST_ROWS_TO_FILTER:
        return len(table.span_of) > 0
    length = table.spans[np.uint64(feature)].length
    per_row = READ_COST + SORT_COST * length / len(table.marks)
    return bool(length * FILTER_COST < task.n_rows * per_row)


@helper
def is_worth_bounding(table: Table, task: Record, feature: int, n_classes: int) -> bool:
    """Tell whether `bins` take clearly less time than the search that they may spare."""
    length, n_bins = table.spans[np.uint64(feature)].length, table.bins.counts[np.uint64(feature)]
    sorting = task.n_rows * (READ_COST + SORT_COST * length / len(table.marks))
    bounding = task.n_rows * READ_COST + n_bins * (n_classes + 1) * TALLY_COST
    return bool(n_bins > 0 and 1.5 * bounding < min(sorting, length * FILTER_COST))


@helper
def is_lent(table: Table, task: Record, feature: Integer) -> bool:
    """Tell whether a shared list is the node's column as it is, and a search leaves it so."""
    if not (len(table.shared) and task.n_rows == len(table.marks)):
        return False
    profile = table.reader.columns.profiles[np.uint64(feature)]
    return bool(profile.n_nonzero == task.n_rows and not profile.has_missing)


@helper
def find_sorted(table: Table, task: Record, feature: Integer) -> tuple[int, Any]:
    """Return the start and length of a node's sorted column: in `entries`, unless it is lent."""
    if len(table.shared):
        span = table.spans[np.uint64(feature)]
        if is_lent(table, task, feature):
            return span.start, np.int64(span.length)
        is_whole = task.n_rows == len(table.marks)
        return 0, keep_marked(table.shared, span, table.marks, is_whole, table.entries)
    at = table.span_of[np.uint64(feature)]
    span = table.spans[np.uint64(at)]
    is_listed = task.first_span <= at < task.first_span + task.n_spans and span.feature == feature
    return (span.start, np.int64(span.length)) if is_listed else (0, 0)


@on_demand
def keep_marked(
    entries: np.ndarray, span: Record, marks: np.ndarray, are_all_marked: bool, out: np.ndarray
) -> int:
    """Write those of a span's entries whose row is marked to `out`, and count them."""
    start, length, count, chosen = span.start, int(span.length), 0, 0
    if are_all_marked:
        copy(window(entries, start, length), out, 0)
        return length
    for i in range(0, length, LANES):
        simd.prefetch(entries, start + i + ENTRIES_AHEAD)
        chosen = marked_lanes(entries, start + i, marks)
        simd.store(out, count, segregate(simd.load(entries, start + i), chosen))
        count += simd.count_ones(chosen)
    return count - count_past_end(chosen, length)


@helper
def count_past_end(last_chosen: int, length: int) -> int:
    """Count the chosen lanes of a list's last vector that are only padding."""
    return simd.count_ones(last_chosen >> (((length - 1) & (LANES - 1)) + 1))


@helper
def marked_lanes(entries: np.ndarray, start: int, marks: np.ndarray) -> int:
    """Return a bit for each of a vector's entries: whether its row is marked."""
    some, chosen = window(entries, start, LANES), 0
    for lane in range(LANES):
        chosen = 2 * chosen + int(marks[row_of(some[LANES - 1 - lane])])
    return chosen & (2**LANES - 1)  # the rows of padding may have any mark


@helper
def mark(marks: np.ndarray, rows: np.ndarray, value: int) -> None:
    for row in rows:
        marks[row] = value
