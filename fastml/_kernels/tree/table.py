"""The rows of each node, and their columns, sorted once or whenever they are needed.

A stable partition of a sorted list leaves two sorted lists, so no node below the root has to sort
(Shafer, Agrawal and Mehta, SPRINT, 1996). That costs O(entries) for each level of the tree, for
every feature, so it pays only when a node searches a good share of them.

All presorted entries lie in one array. A node has a list of *spans* that say where, one for each
feature that still varies in it. The larger child takes over its parent's list and the smaller one
gets a new list, so that deep trees and wide sparse data need little room.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.columns import BAND, Columns, gather
from fastml._kernels.tree.entries import copy, row_of, sort, value_of

SPAN = record_type(start="i8", length="i4", feature="u4")
GREATEST_FLOAT32 = float(np.finfo(np.float32).max)


class Table(NamedTuple):
    """X, arranged by node. The last three arrays are empty unless it is presorted."""

    columns: Columns
    rows: np.ndarray  # uint32: those with weight, grouped by node and ascending in each
    owners: np.ndarray  # int32 for each row: the last node that had it and was searched
    departs: np.ndarray  # uint8 for each row: whether it goes to the smaller child
    column: np.ndarray  # room for a column and one entry more
    spare: np.ndarray  # likewise
    spare_rows: np.ndarray  # the same memory, as uint32
    digit_counts: np.ndarray  # for sorting
    entries: np.ndarray
    spans: np.ndarray  # the lists of all nodes that wait to be split
    span_of: np.ndarray  # int64 for each feature: where the current node has its span, if it does


@kernel
def list_rows(is_present: np.ndarray, rows: np.ndarray) -> int:
    """Write the rows that are present to `rows`, which needs one slot more, and count them."""
    n_rows = 0
    for row in range(len(is_present)):
        rows[np.uint64(n_rows)] = row
        n_rows += is_present[row]
    return n_rows


@kernel
def fill_spans(table: Table, first: int, stop: int) -> None:
    """Fill the root's spans for some features, which come with length 0, with their entries."""
    rows, entries, spans = table.rows, table.entries, window(table.spans, first, stop - first)
    band = len(rows) if len(table.columns.indptr) else BAND
    for start in range(0, len(rows), band):
        some_rows = window(rows, start, min(band, len(rows) - start))
        for span in spans:
            end = span.start + span.length
            out = window(entries, end, len(entries) - end)
            feature = np.int64(span.feature)
            span.length += gather(table.columns, feature, some_rows, table.owners, out)


@kernel
def sort_spans(
    entries: np.ndarray, spans: np.ndarray, spare: np.ndarray, digit_counts: np.ndarray
) -> None:
    """Sort the entries of each span."""
    for span in spans:
        sort(window(entries, span.start, span.length), spare, digit_counts)


@helper
def enter(table: Table, task: Record, number: int) -> None:
    """Get ready to read the columns of a node."""
    for at in range(task.first_span, task.first_span + task.n_spans):
        span = table.spans[np.uint64(at)]
        table.span_of[span.feature] = at
        simd.prefetch(table.entries, span.start)
        simd.prefetch(table.entries, span.start + span.length - 1)
    if len(table.columns.indptr) and not len(table.spans):
        for row in window(table.rows, task.first_row, task.n_rows):
            table.owners[row_of(row)] = number


@helper
def read(table: Table, task: Record, feature: int, in_order: bool) -> tuple[int, Any]:
    """Return the start and length of a node's column: in `entries`, or else in `column`."""
    if len(table.spans):
        at = table.span_of[np.uint64(feature)]
        span = table.spans[np.uint64(at)]
        is_listed = task.first_span <= at < task.first_span + task.n_spans
        return (
            (span.start, np.int64(span.length)) if is_listed and span.feature == feature else (0, 0)
        )
    rows = window(table.rows, task.first_row, task.n_rows)
    length = gather(table.columns, feature, rows, table.owners, table.column)
    if in_order:
        sort(window(table.column, 0, length), table.spare, table.digit_counts)
    return 0, length


@helper
def right_side(threshold: float, missing_left: bool) -> tuple[float, float]:
    """Return the interval (low, high] of the values that go right. Missing ones are infinite."""
    return min(threshold, GREATEST_FLOAT32), GREATEST_FLOAT32 if missing_left else np.inf


@helper
def goes_right(entry: np.int64, interval: tuple[float, float]) -> np.bool:
    value = np.float64(value_of(entry))
    return (value > interval[0]) & (value <= interval[1])


@helper
def divide_rows(table: Table, split: Record, larger: Record, smaller: Record) -> None:
    """Share out the rows of a node between the tasks of its children, which come as its copies."""
    rows = window(table.rows, larger.first_row, larger.n_rows)
    start, length = read(table, larger, split.feature, False)
    interval, right_departs = right_side(split.threshold, split.missing_left), smaller.is_right
    if length < len(rows):
        for row in rows:
            table.departs[row_of(row)] = (interval[0] < 0) == right_departs
    for entry in window(table.entries if len(table.spans) else table.column, start, length):
        table.departs[row_of(entry)] = goes_right(entry, interval) == right_departs
    larger.n_rows = _partition(rows, table.departs, table.spare_rows)
    smaller.first_row, smaller.n_rows = larger.first_row + larger.n_rows, len(rows) - larger.n_rows


@helper
def divide_entries(table: Table, larger: Record, smaller: Record) -> None:
    """Then share out its entries. The smaller child's `first_span` must point to free room."""
    spans, n_kept, n_new = table.spans, 0, 0
    for span in window(spans, larger.first_span, larger.n_spans):
        start, length, feature = span.start, span.length, span.feature
        n_staying = _partition(window(table.entries, start, length), table.departs, table.spare)
        kept = spans[np.uint64(larger.first_span + n_kept)]
        kept.start, kept.length, kept.feature = start, n_staying, feature
        new = spans[np.uint64(smaller.first_span + n_new)]
        new.start, new.length, new.feature = start + n_staying, length - n_staying, feature
        n_kept += n_staying > 0
        n_new += n_staying < length
    larger.n_spans, smaller.n_spans = n_kept, n_new


@helper
def _partition(entries: np.ndarray, departs: np.ndarray, spare: np.ndarray) -> int:
    """Move the entries whose row departs to the end, and count the others. All keep order."""
    n_staying = n_departing = 0
    for entry in entries:
        is_departing: Any = np.int64(departs[row_of(entry)])
        entries[np.uint64(n_staying)] = spare[np.uint64(n_departing)] = entry  # saves a branch
        n_departing += is_departing
        n_staying += 1 - is_departing
    copy(window(spare, 0, n_departing), entries, n_staying)
    return n_staying
