"""Splitting a vector of pairs (a, b, a, b, ...) into a vector of each member."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fastml._kernels.primitives.simd.vector import Lowering, Vector, VectorType, rule_for, shuffle


def halves(words: Vector) -> tuple[Vector, Vector]:
    """Read each 8-byte lane as two float32, and return the first ones and the second ones."""
    floats = words.view(np.float32)
    return floats[0::2].copy(), floats[1::2].copy()


@rule_for(halves)
def _halves(words: Any) -> Lowering:
    result = types.UniTuple(VectorType(types.float32, words.width), 2)

    def emit(context: Any, builder: Any, value: Any) -> Any:
        floats = builder.bitcast(value, ir.VectorType(ir.FloatType(), 2 * words.width))
        parts = [shuffle(builder, floats, list(range(k, 2 * words.width, 2))) for k in (0, 1)]
        return context.make_tuple(builder, result, parts)

    return (result, emit) if words.dtype.bitwidth == 64 else None
