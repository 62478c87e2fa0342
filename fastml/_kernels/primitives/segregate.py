"""Moving the chosen lanes of a vector to its front: the step of a filter that has no branch.

    simd.store(out, count, segregate(items, chosen))
    count += simd.count_ones(chosen)

The next store overwrites the lanes that were not chosen, so `out` needs one vector of spare room.
A table has the order of the lanes for each choice, which makes the step a single shuffle.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.lane_pairs import lane_count
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd.across import _lookup
from fastml._kernels.primitives.simd.vector import Lowering, rule_for

MOST_LANES = 8
_IS_CHOSEN = (np.arange(2**MOST_LANES)[:, None] >> np.arange(MOST_LANES)) & 1
_ORDERS = np.argsort(-_IS_CHOSEN, axis=1, kind="stable").astype(np.uint8)


@helper
def segregate(vector: simd.Vector, chosen: int) -> simd.Vector:
    """Put the lanes whose bit is set in `chosen` before the others. Both keep their order."""
    return permute(vector, simd.load(_ORDERS, (chosen, 0), lane_count(vector)))


def permute(vector: simd.Vector, order: simd.Vector) -> simd.Vector:
    """`simd.lookup`, by one instruction: LLVM does not find that if the order is from memory."""
    return simd.lookup(vector, order)


@rule_for(permute)
def _permute(vector: Any, order: Any) -> Lowering:
    n_bytes = vector.width * vector.dtype.bitwidth // 8
    if not 32 <= n_bytes <= REGISTER_BYTES or vector.width > MOST_LANES:
        return _lookup(vector, order)
    name = "llvm.x86.avx2.permd" if n_bytes == 32 else "llvm.x86.avx512.permvar.di.512"
    eight = ir.VectorType(ir.IntType(n_bytes), 8)

    def emit(context: Any, builder: Any, values: Any, at: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.width)
        at = builder.zext(at, lanes)
        if vector.width < 8:  # lane i is then the halves 2i and 2i + 1
            at = builder.add(builder.mul(at, lanes([2 << 32 | 2] * 4)), lanes([1 << 32] * 4))
        declared = ir.FunctionType(eight, [eight, eight])
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        operands = [builder.bitcast(operand, eight) for operand in (values, at)]
        return builder.bitcast(builder.call(function, operands), values.type)

    return vector, emit
