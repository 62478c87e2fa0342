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

from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd.across import lookup_rule
from fastml._kernels.primitives.simd.vector import Lowering, rule_for

MOST_LANES = 8
_IS_CHOSEN = (np.arange(2**MOST_LANES)[:, None] >> np.arange(MOST_LANES)) & 1
_ORDERS = np.argsort(-_IS_CHOSEN, axis=1, kind="stable").astype(np.uint8)


def segregate(vector: simd.Vector, chosen: int) -> simd.Vector:
    """Put the lanes whose bit is set in `chosen` before the others. Both keep their order."""
    return simd.lookup(vector, _ORDERS[chosen, : len(vector)])


@rule_for(segregate)
def _segregate(vector: Any, chosen: Any) -> Lowering:
    """LLVM does not find the instruction for `simd.lookup` if the order is from memory."""
    n_bytes = vector.width * vector.dtype.bitwidth // 8
    is_register, orders = (
        32 <= n_bytes <= REGISTER_BYTES,
        _ORDERS[: 2**vector.width, : vector.width],
    )
    if is_register and vector.width == 4:  # AVX2 shuffles halves: lane i is 2i and 2i + 1
        orders = (2 * orders.repeat(2, axis=1) + np.arange(8) % 2).astype(np.uint32)
    row = ir.VectorType(ir.IntType(8 * orders.itemsize), orders.shape[1])

    def emit(context: Any, builder: Any, values: Any, choice: Any) -> Any:
        table = context.insert_const_bytes(
            builder.module, orders.tobytes(), f"orders.{orders.size}"
        )
        address = builder.gep(builder.bitcast(table, row.as_pointer()), [choice], source_etype=row)
        order = builder.load(address, align=1, typ=row)
        if not is_register:
            return lookup_rule(vector, vector)[1](context, builder, values, order)
        name = "llvm.x86.avx2.permd" if n_bytes == 32 else "llvm.x86.avx512.permvar.di.512"
        eight = ir.VectorType(ir.IntType(n_bytes), 8)
        declared = ir.FunctionType(eight, [eight, eight])
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        operands = [builder.bitcast(values, eight), builder.zext(order, eight)]
        return builder.bitcast(builder.call(function, operands), values.type)

    return (vector, emit) if vector.width <= MOST_LANES else None
