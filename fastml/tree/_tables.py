"""Allocating the grower's table, and sorting X for it."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.tree.bins import MOST_BINS, Bins, fill_bins
from fastml._kernels.tree.columns import BAND, Columns
from fastml._kernels.tree.ends import list_rows
from fastml._kernels.tree.entries import PADDING
from fastml._kernels.tree.reader import Reader, fill_spans
from fastml._kernels.tree.sorting import LEAST_SPARE
from fastml._kernels.tree.table import SPAN, Table
from fastml._support.threads import run_blocks
from fastml.tree._columns import VALUES_PER_TASK, column_lengths, features_per_task


class Lists(NamedTuple):
    """A sorted list of entries for each feature."""

    entries: np.ndarray
    spans: np.ndarray


NO_LISTS = Lists(np.empty(0, np.int64), np.empty(0, SPAN))
_NO_CODES = np.empty((0, 0), np.uint8)
NO_BINS = Bins(np.empty(0, np.int64), _NO_CODES, _NO_CODES, np.empty((0, 0, 0), np.float32))
# Finer bins bound more tightly, but each costs time in every node.
ENTRIES_PER_BIN, LEAST_BINS = 256, 32
ALL_ROWS = np.empty(0, np.uint8)


def empty_table(columns: Columns, divides: bool, shared: Lists, bins: Bins) -> Table:
    """Return a table with room for all rows, and for all lists if it `divides` them.

    Memory that is never touched costs nothing, such as most of the first column when it does.
    """
    size, n_features = columns.n_rows + PADDING, len(columns.profiles) if divides else 0
    if divides:
        entries, spans = _empty_lists(columns, size)
        spans = np.concatenate([spans] * 4, dtype=SPAN)  # room for the spans of waiting nodes
        picked = np.empty(size, np.uint32)
        marks = picked.view(np.uint8)[: columns.n_rows]
    else:
        entries, spans = np.zeros(size, np.int64), shared.spans
        picked, marks = entries.view(np.uint32), np.zeros(columns.n_rows, np.uint8)
    # At most half of the rows depart, and a sort makes do with as much.
    spare = np.empty(size // 2 + LEAST_SPARE, np.int64)
    return Table(
        reader=_new_reader(columns, spare.view(np.float32)),
        picked=picked,
        marks=marks,
        spare=spare,
        entries=entries,
        shared=shared.entries,
        bins=bins,
        spans=spans,
        span_of=np.zeros(n_features, np.int64),
    )


def sorted_lists(columns: Columns) -> Lists:
    """Sort each feature of all rows."""
    lists, reader = _empty_lists(columns, 0), _new_reader(columns, np.empty(0, np.float32))
    list_rows(ALL_ROWS, reader.rows, reader.owners)
    fill_and_sort(reader, columns.n_rows, lists)
    return lists


def binned(lists: Lists, columns: Columns) -> Bins:
    """Cut each feature into bins, given its sorted list of all rows."""
    n_rows, n_features = columns.n_rows, len(lists.spans)
    wanted = lists.spans["length"].astype(np.int64) // ENTRIES_PER_BIN
    bins = Bins(
        counts=wanted.clip(LEAST_BINS, MOST_BINS),
        codes=np.empty((n_features, n_rows), np.uint8),
        of_code=np.empty((n_features, MOST_BINS), np.uint8),
        ranges=np.zeros((n_features, 2, MOST_BINS), np.float32),
    )
    run_blocks(
        lambda first, stop: fill_bins(lists.entries, lists.spans[first:stop], columns, bins),
        n_features,
        1 + VALUES_PER_TASK // n_rows,
    )
    return bins


def fill_and_sort(reader: Reader, n_rows: int, lists: Lists) -> None:
    """Give empty lists the entries of the root's rows."""
    columns, (entries, spans) = reader.columns, lists
    n_features = len(columns.profiles)

    def fill_some(first: int, stop: int) -> None:
        most = BAND if columns.step else columns.profiles["n_stored"][first:stop].max()
        listed, values = np.zeros((2, most + PADDING), np.uint32)
        own = reader._replace(listed=listed, values=values.view(np.float32))
        fill_spans(own, n_rows, spans[first:stop], entries)

    def sort_some(first: int, stop: int) -> None:
        some = spans[first:stop]
        for start, length, _ in some[some["length"] > 1].tolist():
            entries[start : start + length].sort()  # in place, and with vectors too

    run_blocks(fill_some, n_features, features_per_task(columns, 2 * VALUES_PER_TASK))
    run_blocks(sort_some, n_features, 1 + n_features * VALUES_PER_TASK // len(entries))


def _empty_lists(columns: Columns, first: int) -> Lists:
    room, spans = column_lengths(columns) + PADDING, np.zeros(len(columns.profiles), SPAN)
    ends = first + np.cumsum(room)
    spans["start"], spans["feature"] = ends - room, np.arange(len(room))
    return Lists(np.zeros(ends[-1], np.int64), spans)


def _new_reader(columns: Columns, values: np.ndarray) -> Reader:
    size, n_sparse = columns.n_rows + PADDING, 0 if columns.step else columns.n_rows
    rows, listed = np.zeros(size, np.uint32), np.zeros(n_sparse + PADDING, np.uint32)
    return Reader(columns, rows, listed, np.empty(n_sparse, np.int32), values)
