"""A slice that trusts its bounds.

Python's slices wrap negative bounds around and clip large ones. Compiled, that is a dozen
instructions and several branches, which is felt when the slice has three items, and again in the
time that compiling takes. With bounds checks on, a window that does not fit raises IndexError.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.vector import Lowering, rule_for


def window(array: np.ndarray, start: int, length: int) -> np.ndarray:
    """Return the view of `length` items from `start`, of a contiguous array with one axis."""
    if not 0 <= start <= int(start) + int(length) <= len(array):
        raise IndexError("index is out of bounds")
    return array[start : int(start) + int(length)]


@rule_for(window)
def _window(array: Any, start: Any, length: Any) -> Lowering:
    def emit(context: Any, builder: Any, source: Any, first: Any, count: Any) -> Any:
        first = context.cast(builder, first, start, types.intp)
        count = context.cast(builder, count, length, types.intp)
        view = context.make_array(array)(context, builder, source)
        if context.enable_boundscheck:
            limit = builder.add(view.nitems, cgutils.intp_t(1))
            for bound in first, count, builder.add(first, count):
                cgutils.do_boundscheck(context, builder, bound, limit)
        view.data = builder.gep(view.data, [first])
        view.nitems, view.shape = count, cgutils.pack_array(builder, [count])
        return view._getvalue()

    return (array, emit) if array.ndim == 1 and array.layout == "C" else None
