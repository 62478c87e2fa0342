"""Loading a square of a matrix by columns, which turns rows into lanes.

The square's n rows are loaded as vectors. Interleaving each of the first half with its partner in
the second rotates the bits of every element's address by one place, and log2(n) such rounds swap
its row and column. That is n log2(n) shuffles instead of n^2 scalar moves.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.vector import Lanes, Lowering, VectorType, rule_for


def load_columns(matrix: np.ndarray, row: int, column: int) -> tuple[Vector, ...]:
    """Return the columns of the square, one register wide, whose first corner is given."""
    rows = [simd.load(matrix, (row + i, column)) for i in range(simd.lanes(matrix))]
    return tuple(np.array(rows).T.copy().view(Lanes))


@rule_for(load_columns)
def _load_columns(matrix: Any, row: Any, column: Any) -> Lowering:
    n = REGISTER_BYTES * 8 // matrix.dtype.bitwidth
    columns = types.UniTuple(VectorType(matrix.dtype, n), n)
    pairs = [lane for i in range(n) for lane in (i, n + i)]
    orders = [ir.Constant(ir.VectorType(cgutils.int32_t, n), pairs[i : i + n]) for i in (0, n)]

    def emit(context: Any, builder: Any, value: Any, top: Any, left: Any) -> Any:
        view = context.make_array(matrix)(context, builder, value)
        vector = context.get_value_type(columns.dtype)

        def address(i: int, j: int) -> Any:
            at = [builder.add(top, top.type(i)), builder.add(left, left.type(j))]
            checked = context.enable_boundscheck
            pointer = cgutils.get_item_pointer(context, builder, matrix, view, at, False, checked)
            return builder.bitcast(pointer, vector.as_pointer())

        address(n - 1, n - 1)  # for its bounds check
        lines = [builder.load(address(i, 0), align=1, typ=vector) for i in range(n)]
        for _ in range(n.bit_length() - 1):
            partners = zip(lines[: n // 2], lines[n // 2 :], strict=True)
            lines = [builder.shuffle_vector(a, b, order) for a, b in partners for order in orders]
        return context.make_tuple(builder, columns, lines)

    fits = matrix.layout == "C" and matrix.ndim == 2 and row == column == types.intp
    return (columns, emit) if fits else None
