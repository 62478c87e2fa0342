"""Vector operations in which a lane meets its neighbour, and the count of a vector's lanes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.vector import Lanes, Lowering, lanewise, rule_for, shuffle


def lane_count(vector: Vector) -> int:
    """Count the lanes, as a constant that can serve as a `width`."""
    return len(vector)


def shift_in(before: Vector, vector: Vector) -> Vector:
    """Move the lanes of `vector` up by one. The last lane of `before` becomes the first."""
    return np.concatenate([np.asarray(before)[-1:], np.asarray(vector)[:-1]]).view(Lanes)


def pair_products(pairs: Vector, pair: Any) -> Vector:
    """Read each int32 as two int16, and return each lane's dot product with the scalar `pair`.

    x86 does this in one instruction, so it multiplies twice as many numbers as in float32.
    """
    halves = np.asarray(pairs).view(np.int16).reshape(-1, 2).astype(np.int32)
    return (halves @ np.array([pair], np.int32).view(np.int16)).view(Lanes)


@rule_for(lane_count)
def _lane_count(vector: Any) -> Lowering:
    return types.IntegerLiteral(vector.width), lambda *_: cgutils.intp_t(vector.width)


@rule_for(shift_in)
def _shift_in(before: Any, vector: Any) -> Lowering:
    lanes = list(range(vector.width - 1, 2 * vector.width - 1))
    order = ir.Constant(ir.VectorType(ir.IntType(32), vector.width), lanes)
    return lanewise(
        (before, vector), lambda builder, kind, a, b: builder.shuffle_vector(a, b, order)
    )


@rule_for(pair_products)
def _pair_products(pairs: Any, pair: Any) -> Lowering:
    count = 2 * pairs.width
    narrow, wide = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))

    def emit(builder: Any, kind: str, *operands: Any) -> Any:
        products = builder.mul(*(builder.sext(builder.bitcast(v, narrow), wide) for v in operands))
        return builder.add(*(shuffle(builder, products, list(range(i, count, 2))) for i in (0, 1)))

    return lanewise((pairs, pair), emit) if pairs.dtype == types.int32 else None
