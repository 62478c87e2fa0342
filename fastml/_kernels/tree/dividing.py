"""Sharing out a node's rows, and its sorted lists, between its two children.

The larger child stays at the front and takes over its parent's list of spans. The smaller one
*departs* to the end and gets a new list. So deep trees and wide sparse data need little room.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.simd.segregate import segregate
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import LANES, PADDING, ROW_LANES, first_lanes, rounded_down
from fastml._kernels.tree.table import Table, count_past_end, mark, marked_lanes

ALL_ROW_LANES = 2**ROW_LANES - 1
GREATEST_FLOAT32 = float(np.finfo(np.float32).max)


@helper
def pick_side(
    values: np.ndarray,
    rows: np.ndarray,
    length: int,
    cut: tuple[float, bool],
    is_right: bool,
    out: np.ndarray,
) -> int:
    """Write the rows whose values go to one side to `out`, and count them.

    `cut` is the threshold, and whether missing values go left.
    """
    limit, count = rounded_down(min(cut[0], GREATEST_FLOAT32)), 0
    for i in range(0, length, ROW_LANES):
        chosen = _on_side(values, i, limit, cut[1], is_right) & first_lanes(length - i)
        simd.store(out, count, segregate(simd.load(rows, i, ROW_LANES), chosen))
        count += simd.count_ones(chosen)
    return count


@helper
def _on_side(
    values: np.ndarray, at: int, limit: np.float32, missing_left: bool, is_right: bool
) -> int:
    """Return a bit for each of a vector's values: whether it goes to that side."""
    some = simd.load(values, at, ROW_LANES)
    go_right = simd.bits(some > limit) | simd.bits(some != some) & (0 if missing_left else -1)
    return go_right ^ (0 if is_right else ALL_ROW_LANES)


@helper
def divide_rows(table: Table, cut: tuple[float, bool], larger: Record, smaller: Record) -> None:
    """Divide rows whose values have been read. The children's tasks come as copies of theirs."""
    values, n_rows = table.reader.values, int(larger.n_rows)
    rows = window(table.reader.rows, larger.first_row, n_rows + PADDING)
    next_rows = simd.load(rows, n_rows, ROW_LANES)  # the last stores reach into another node
    limit, n_departing = rounded_down(min(cut[0], GREATEST_FLOAT32)), 0
    for i in range(0, n_rows, ROW_LANES):
        some = simd.load(rows, i, ROW_LANES)
        departing = _on_side(values, i, limit, cut[1], smaller.is_right) & first_lanes(n_rows - i)
        simd.store(rows, i - n_departing, segregate(some, departing ^ ALL_ROW_LANES))
        simd.store(table.picked, n_departing, segregate(some, departing))
        n_departing += simd.count_ones(departing)
    larger.n_rows, smaller.n_rows = n_rows - n_departing, n_departing
    for i in range(0, n_departing, ROW_LANES):
        simd.store(rows, n_rows - n_departing + i, simd.load(table.picked, i, ROW_LANES))
    simd.store(rows, n_rows, next_rows)
    smaller.first_row = larger.first_row + larger.n_rows
    for row in window(table.picked, 0, n_departing if len(table.reader.owners) else 0):
        table.reader.owners[row] = smaller.first_row


@helper
def mark_departing(table: Table, larger: Record, smaller: Record) -> None:
    mark(table.marks, window(table.reader.rows, larger.first_row, larger.n_rows), 0)
    mark(table.marks, window(table.reader.rows, smaller.first_row, smaller.n_rows), 1)


@helper
def divide_spans(
    entries: np.ndarray, kept: np.ndarray, new: np.ndarray, departs: np.ndarray, spare: np.ndarray
) -> None:
    """Then divide some lists. The `kept` spans shrink, and the `new` ones get what departs."""
    for i in range(len(kept)):
        start, length = kept[i].start, int(kept[i].length)
        n_staying = _partition(window(entries, start, length + PADDING), length, departs, spare)
        kept[i].length, new[i].length = n_staying, length - n_staying
        new[i].start, new[i].feature = start + n_staying, kept[i].feature


@helper
def drop_empty(spans: np.ndarray) -> int:
    """Move the spans that have entries to the front, and count them."""
    count = 0
    for span in spans:
        spans[np.uint64(count)] = span
        count += span.length > 0
    return count


@helper
def _partition(entries: np.ndarray, length: int, departs: np.ndarray, spare: np.ndarray) -> int:
    """Move the entries whose row departs to the end, and count the others. All keep order."""
    n_departing, departing, next_entries = 0, 0, simd.load(entries, length)
    for i in range(0, length, LANES):
        some, departing = simd.load(entries, i), marked_lanes(entries, i, departs)
        simd.store(entries, i - n_departing, segregate(some, departing ^ (2**LANES - 1)))
        simd.store(spare, n_departing, segregate(some, departing))
        n_departing += simd.count_ones(departing)
    n_departing -= count_past_end(departing, length)
    for i in range(0, n_departing, LANES):
        simd.store(entries, length - n_departing + i, simd.load(spare, i))
    simd.store(entries, length, next_entries)
    return length - n_departing
