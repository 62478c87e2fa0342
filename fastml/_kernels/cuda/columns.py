"""Bringing rows into columns, and the small passes over those. Each is one read and one write."""

import math

from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.cuda.simulator import rounded_product

HAS_NAN, HAS_INFINITY = range(2)


@cuda.jit
def load_columns(
    rows: Array, first_row: int, count: int, columns: Array, first_place: int, flags: Array
) -> None:
    """Transpose `count` rows, of any dtype and strides. Set the `flags` of what is not finite."""
    i = cuda.grid(1)
    if i >= count:
        return
    for j in range(rows.shape[1]):
        columns[j, first_place + i] = rows[first_row + i, j]
        value = columns[j, first_place + i]  # a narrower dtype may have overflowed
        if not math.isfinite(value):
            cuda.atomic.max(flags, HAS_NAN if math.isnan(value) else HAS_INFINITY, 1)


@cuda.jit
def flatten(array: Array, out: Array) -> None:
    """Copy an array of any shape and strides to `out` (size,), in C order."""
    place = cuda.grid(1)
    if place < len(out):
        out[place] = array.flat[place]


@cuda.jit
def copy_rows(rows: Array, numbers: Array, out: Array) -> None:
    """Copy the rows with these numbers, of any dtype and strides, to `out` (len(numbers), d)."""
    i, j = divmod(cuda.grid(1), rows.shape[1])
    if i < len(numbers):
        out[i, j] = rows[numbers[i], j]


@cuda.jit
def take_rows(columns: Array, rows: Array, out: Array) -> None:
    """Copy the rows with these numbers from columns to columns, `out` (d, len(rows))."""
    i = cuda.grid(1)
    if i < len(rows):
        for j in range(len(columns)):
            out[j, i] = columns[j, rows[i]]


@cuda.jit
def standardise(columns: Array, origin: Array, units: Array) -> None:
    """Overwrite each feature with its distance from `origin`, in its own unit."""
    i = cuda.grid(1)
    if i < columns.shape[1]:
        for j in range(len(columns)):
            columns[j, i] = (columns[j, i] - origin[j]) / units[j]


@cuda.jit
def scale_to_unit_length(columns: Array) -> None:
    """Overwrite each float64 row, with the very bits of `spatial/embedding.py`. Zero rows stay."""
    i = cuda.grid(1)
    if i >= columns.shape[1]:
        return
    largest = squares = 0.0
    for j in range(len(columns)):
        largest = max(largest, abs(columns[j, i]))
    if largest == 0.0:
        return
    for j in range(len(columns)):
        columns[j, i] /= largest
        squares += rounded_product(columns[j, i], columns[j, i])
    shrink = 1.0 / math.sqrt(squares)
    for j in range(len(columns)):
        columns[j, i] *= shrink


@cuda.jit
def add_parts(parts: Array, totals: Array) -> None:
    """Write the sum of the rows of `parts` (n_parts, m) to `totals` (m,), in order."""
    j = cuda.grid(1)
    if j < len(totals):
        total = 0.0
        for part in range(len(parts)):
            total += parts[part, j]
        totals[j] = total
