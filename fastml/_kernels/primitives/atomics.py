"""Counters that running kernels share: elements of an int64 array.

All threads see these operations in one order, and a thread that sees one also sees whatever its
author wrote before it.
"""

import platform
import threading
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.vector import Lowering, rule_for

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_plain_python = threading.Lock()


def read(counters: np.ndarray, index: int) -> int:
    """Return a counter's value."""
    return int(counters[index])


def write(counters: np.ndarray, index: int, value: int) -> None:
    """Set a counter."""
    with _plain_python:
        counters[index] = value


def count_down(counters: np.ndarray, index: int) -> int:
    """Subtract one from a counter, and return what is left."""
    with _plain_python:
        counters[index] -= 1
        return int(counters[index])


def pause() -> None:
    """Tell the core that this loop only waits, so that it favours its other thread."""


def _address(context: Any, builder: Any, counters: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(counters)(context, builder, array).data, [index])


@rule_for(read)
def _read(counters: Any, index: Any) -> Lowering:
    def emit(context: Any, builder: Any, *place: Any) -> Any:
        address = _address(context, builder, counters, *place)
        return builder.load_atomic(address, "seq_cst", 8, typ=cgutils.intp_t)

    return types.int64, emit


@rule_for(write)
def _write(counters: Any, index: Any, value: Any) -> Lowering:
    def emit(context: Any, builder: Any, array: Any, at: Any, number: Any) -> None:
        builder.store_atomic(number, _address(context, builder, counters, array, at), "seq_cst", 8)

    return types.none, emit


@rule_for(count_down)
def _count_down(counters: Any, index: Any) -> Lowering:
    def emit(context: Any, builder: Any, *place: Any) -> Any:
        address, one = _address(context, builder, counters, *place), cgutils.intp_t(1)
        return builder.sub(builder.atomic_rmw("sub", address, one, "seq_cst"), one)

    return types.int64, emit


@rule_for(pause)
def _pause() -> Lowering:
    def emit(context: Any, builder: Any) -> None:
        if _IS_X86:
            declared, name = ir.FunctionType(ir.VoidType(), []), "llvm.x86.sse2.pause"
            builder.call(cgutils.get_or_insert_function(builder.module, declared, name), [])

    return types.none, emit
