"""An array that is known by its address.

A kernel takes a fixed number of arrays, and a forest has a table of values for each tree. Joining
those would take as much memory again, so kernels get their addresses. Whoever hands one out must
keep its array alive. With bounds checks on, an index is checked against the given size.
"""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.vector import Lowering, rule_for


def floats_at(address: np.int64, size: np.int64) -> np.ndarray:
    """Return a view of the `size` float64 values that start at `address`."""
    return np.ctypeslib.as_array((ctypes.c_double * int(size)).from_address(int(address)))


@rule_for(floats_at)
def _floats_at(address: Any, size: Any) -> Lowering:
    kind, step = types.float64[::1], cgutils.intp_t(8)

    def emit(context: Any, builder: Any, start: Any, count: Any) -> Any:
        view = context.make_array(kind)(context, builder)
        layout = {"shape": [count], "strides": [step], "itemsize": step, "meminfo": None}
        context.populate_array(view, data=builder.inttoptr(start, view.data.type), **layout)
        return view._getvalue()

    return (kind, emit) if address == size == types.int64 else None
