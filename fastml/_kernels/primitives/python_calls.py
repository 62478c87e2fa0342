"""Calling Python from a kernel, which takes the GIL for that long. It is for rare events only."""

import time
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.vector import Lowering, rule_for

NAP_SECONDS = 1e-4


def emit_python_call(context: Any, builder: Any, function: Callable[[], int]) -> Any:
    """Emit `function()`, which must pickle. An exception, such as Ctrl-C, leaves the kernel."""
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    callee = python.unserialize(python.serialize_object(function))
    result = python.call_function_objargs(callee, [])  # which passes on the error of a null callee
    python.decref(callee)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        python.gil_release(gil)
        context.call_conv.return_exc(builder)
    number = python.long_as_longlong(result)
    python.decref(result)
    python.gil_release(gil)
    return number


def nap() -> int:
    """Leave the core to another thread for a moment, and return 0."""
    time.sleep(NAP_SECONDS)
    return 0


@rule_for(nap)
def _nap() -> Lowering:
    return types.int64, lambda context, builder: emit_python_call(context, builder, nap)
