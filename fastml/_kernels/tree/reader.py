"""Reading a column for a stretch of rows: as values, and from those as a list of entries."""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives.records import Integer
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.columns import BAND, Columns, read_dense, read_sparse, spread
from fastml._kernels.tree.entries import PADDING, list_entries


class Reader(NamedTuple):
    """X, and the buffers that a column is read into."""

    columns: Columns
    rows: np.ndarray  # uint32: those with weight, grouped by node and ascending in each
    listed: np.ndarray  # for sparse X: the row of each value
    owners: np.ndarray  # for sparse X: where in `rows` each row's node starts; or -1
    values: np.ndarray  # float32


@helper
def read_values(reader: Reader, first: int, n_rows: int, feature: Integer, in_full: bool) -> int:
    """Overwrite `reader.values` for a stretch of `reader.rows`, and count them.

    Unless `in_full`, a sparse X may give fewer values than rows, which `reader.listed` then has.
    """
    columns, rows = reader.columns, window(reader.rows, first, n_rows)
    if columns.step:
        read_dense(columns, feature, rows, reader.values)
        return n_rows
    profile = columns.profiles[np.uint64(feature)]
    values = window(columns.values, profile.start, profile.n_stored)
    indices = window(columns.indices, profile.start, profile.n_stored)
    length = read_sparse(values, indices, rows, reader.owners, reader.values, reader.listed)
    if in_full:
        spread(reader.values, window(reader.listed, 0, length), rows)
    return n_rows if in_full else length


@helper
def list_values(
    reader: Reader, first: int, n_rows: int, length: int, feature: Integer, out: np.ndarray
) -> int:
    """Write what `read_values` gave to `out` as entries, and count them.

    Only a feature with missing values lists its zeros, since they take the zeros' role.
    """
    rows = reader.listed if length < n_rows else window(reader.rows, first, n_rows + PADDING)
    keeps_zeros = reader.columns.profiles[np.uint64(feature)].has_missing
    return list_entries(reader.values, rows, length, keeps_zeros, out)


@kernel
def fill_spans(reader: Reader, n_rows: int, spans: np.ndarray, entries: np.ndarray) -> None:
    """Give some spans, which come with length 0, the entries of the first `n_rows` rows."""
    band = BAND if reader.columns.step else n_rows
    for first in range(0, n_rows, band):
        for span in spans:
            count, end = min(band, n_rows - first), span.start + span.length
            length = read_values(reader, first, count, np.int64(span.feature), False)
            out = window(entries, end, len(entries) - end)
            span.length += list_values(reader, first, count, length, np.int64(span.feature), out)
