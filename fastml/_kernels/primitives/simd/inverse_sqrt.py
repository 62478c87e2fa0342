"""1 / sqrt(x) for vectors of float64, without the slow divider where the CPU has an estimate.

AVX-512 gives an estimate y that is right to 14 bits. With e = 1 - x y^2, the true value is
y (1 - e)^(-1/2) = y (1 + e/2 + 3e^2/8 + 5e^3/16 + ...), and the terms left out are below rounding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.vector import Lowering, rule_for, shuffle

HAS_ESTIMATE = REGISTER_BYTES == 64


@helper
def inverse_sqrt(x: Vector) -> Vector:
    """Return 1 / sqrt(x) within two units in the last place, for x that is positive and finite."""
    if not HAS_ESTIMATE:
        return 1.0 / simd.sqrt(x)
    y = _estimate(x)
    error = simd.fma(-(x * y), y, 1.0)
    series = simd.fma(simd.fma(error, 5 / 16, 3 / 8), error, 1 / 2)
    return simd.fma(y * error, series, y)


def _estimate(x: Vector) -> Vector:
    """Return 1 / sqrt(x) to 14 bits or more, for a power of two of whole registers."""
    return 1.0 / np.sqrt(x)


@rule_for(_estimate)
def _estimate_rule(vector: Any) -> Lowering:
    def emit(context: Any, builder: Any, x: Any) -> Any:
        if not HAS_ESTIMATE:
            return x  # never reached, but Numba compiles both sides of the branch
        if (width := x.type.count) > 8:
            lanes = list(range(width))
            parts = lanes[: width // 2], lanes[width // 2 :]
            halves = [emit(context, builder, shuffle(builder, x, part)) for part in parts]
            order = ir.Constant(ir.VectorType(cgutils.int32_t, width), lanes)
            return builder.shuffle_vector(*halves, order)
        all_lanes, name = cgutils.int8_t(-1), "llvm.x86.avx512.rsqrt14.pd.512"
        declared = ir.FunctionType(x.type, [x.type, x.type, all_lanes.type])
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        return builder.call(function, [x, x, all_lanes])

    return (vector, emit) if vector.dtype == types.float64 else None
