"""The user's arrays, on the host or already on the card, and their way into columns."""

import copy
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numba import cuda
from sklearn.utils import assert_all_finite

from fastml._cuda.card import empty, launch, rows_per_batch, upload
from fastml._kernels.cuda import Array
from fastml._kernels.cuda import columns as kernels

# Rows cross from the host in slabs of so many values, so that X is never on the card twice.
SLAB_VALUES = 2**24


class CardArray:
    """Another library's array on the card. Code for the CPU gets a copy, through `np.asarray`."""

    def __init__(self, owner: Any) -> None:
        self.__cuda_array_interface__ = interface = owner.__cuda_array_interface__
        self.shape, self.dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        if self.dtype.kind not in "biuf":
            raise ValueError(f"An array on the card must hold real numbers, not {self.dtype}.")
        self.view = cuda.as_cuda_array(owner)
        cuda.synchronize()  # PyTorch does not say which stream may still be writing it

    def __len__(self) -> int:
        return self.shape[0]

    def astype(self, dtype: Any, **_: Any) -> "CardArray":
        """Return the same memory, to be read as a wider dtype."""
        widened = copy.copy(self)
        widened.dtype = np.dtype(dtype)
        return widened

    def __getitem__(self, rows: Any) -> np.ndarray:
        """Copy some rows of a matrix to the host."""
        numbers = np.arange(len(self))[rows]
        taken = empty((len(numbers), self.shape[1]), self.dtype)
        launch(kernels.copy_rows, taken.size, self.view, upload(numbers, np.int64), taken)
        return taken.copy_to_host()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.size == 0:
            return np.empty(self.shape, dtype or self.dtype)
        flat = empty(self.size, self.dtype)
        launch(kernels.flatten, self.size, self.view, flat)
        return np.asarray(flat.copy_to_host().reshape(self.shape), dtype)


Rows: TypeAlias = np.ndarray | CardArray


def float_of(*arrays: Rows) -> np.dtype:
    """Return float32 if all the arrays have it, and else float64."""
    return np.dtype(np.float32 if all(X.dtype == np.float32 for X in arrays) else np.float64)


def as_columns(
    X: Rows, dtype: Any, rows: slice = slice(None), refuses: str = "NaN and infinity"
) -> Array:
    """Return some rows of X as new columns on the card, and refuse the named values."""
    start, stop, _ = rows.indices(len(X))
    columns, flags = empty((X.shape[1], stop - start), dtype), upload([0, 0], np.int32)
    if isinstance(X, CardArray):
        launch(kernels.load_columns, stop - start, X.view, start, stop - start, columns, 0, flags)
    else:
        step = max(1, SLAB_VALUES // X.shape[1])
        for first in range(start, stop, step):
            with np.errstate(over="ignore"):  # the kernel flags it
                slab = upload(X[first : min(first + step, stop)], dtype)
            launch(
                kernels.load_columns, len(slab), slab, 0, len(slab), columns, first - start, flags
            )
    has_nan, has_infinity = flags.copy_to_host()
    if has_nan and "NaN" in refuses:
        assert_all_finite(np.array([np.nan], dtype), input_name="X")
    if has_infinity and "infinity" in refuses:
        assert_all_finite(np.array([np.inf], dtype), input_name="X")
    return columns


def in_batches(
    X: Rows, dtype: Any, answer_bytes: int, refuses: str = "NaN and infinity"
) -> Iterator[tuple[slice, Array]]:
    """Yield runs of rows and their columns, with room for so many more bytes for each row."""
    step = rows_per_batch(2 * X.shape[1] * np.dtype(dtype).itemsize + answer_bytes)
    for start in range(0, len(X), step):
        rows = slice(start, min(start + step, len(X)))
        yield rows, as_columns(X, dtype, rows, refuses)


def sum_of_parts(parts: Array) -> np.ndarray:
    """Add up an array along its first axis, in order."""
    size = math.prod(parts.shape[1:])
    totals = empty(size)
    launch(kernels.add_parts, size, parts.reshape(len(parts), size), totals)
    return totals.copy_to_host().reshape(parts.shape[1:])
