"""Transposing a square of vectors in registers, which turns rows into the lanes of a tile.

Interleaving vector i with vector i + n/2 rotates the bits of each element's (row, column) address
by one place, so log2(n) such rounds swap row and column. That is n log2(n) shuffles, where a
scalar loop takes n^2 loads and stores.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd.vector import Lowering, rule_for


def transpose(square: np.ndarray) -> None:
    """Transpose an array in place. Its shape must be (n, n), for n = `simd.lanes(square)`."""
    square[:] = square.T.copy()


@helper
def store_transposed(square: np.ndarray, target: np.ndarray, row: int, column: int) -> None:
    """Write `square.T` into `target`, with its corner at (row, column). Overwrites `square`."""
    transpose(square)
    for i in range(simd.lanes(square)):
        simd.store(target, (row + i, column), simd.load(square, (i, 0)))


@rule_for(transpose)
def _transpose(square: Any) -> Lowering:
    n = REGISTER_BYTES * 8 // square.dtype.bitwidth
    interleaved = [lane + side * n for lane in range(n) for side in (0, 1)]
    halves = [
        ir.Constant(ir.VectorType(cgutils.int32_t, n), lanes)
        for lanes in (interleaved[:n], interleaved[n:])
    ]

    def emit(context: Any, builder: Any, value: Any) -> None:
        vector = ir.VectorType(context.get_value_type(square.dtype), n)
        data = context.make_array(square)(context, builder, value).data
        first = builder.bitcast(data, vector.as_pointer())
        addresses = [builder.gep(first, [cgutils.intp_t(i)]) for i in range(n)]
        rows = [builder.load(address, align=1, typ=vector) for address in addresses]
        for _ in range(n.bit_length() - 1):
            pairs = zip(rows[: n // 2], rows[n // 2 :], strict=True)
            rows = [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=1)

    return (types.none, emit) if square.layout == "C" and square.ndim == 2 else None
