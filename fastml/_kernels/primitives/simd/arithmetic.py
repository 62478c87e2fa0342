"""Lane-by-lane operations that have no Python operator. Scalars mix with vectors."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.vector import (
    Lanes,
    Lowering,
    Vector,
    VectorType,
    broadcast,
    call_llvm,
    common_type,
    compare,
    lanewise,
    rule_for,
)


def fma(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a * b + c, rounded once where the CPU can. It also takes three scalars."""
    return a * b + c


def sqrt(vector: Vector) -> Vector:
    """Return the square roots."""
    return np.sqrt(vector)


def minimum(a: Vector, b: Vector) -> Vector:
    """Return the smaller of each pair, or `b` where one is NaN."""
    return where(a < b, a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    """Return the larger of each pair, or `b` where one is NaN."""
    return where(a > b, a, b)


def where(mask: Vector, a: Vector, b: Vector) -> Vector:
    """Take `a` in the lanes where `mask` holds and `b` in the others. One must be a vector."""
    dtype = (a if isinstance(a, Lanes) else b).dtype
    return np.array(np.where(mask, a, b), dtype).view(Lanes)


def convert(vector: Vector, dtype: Any) -> Vector:
    """Cast each lane to `dtype`. Floats are truncated to integers, and must fit."""
    return vector.astype(dtype)


def to_bits(vector: Vector) -> Vector:
    """Read floats as signed integers of the same size."""
    return vector.view(f"i{vector.itemsize}")


def from_bits(vector: Vector) -> Vector:
    """Read integers as floats of the same size."""
    return vector.view(f"f{vector.itemsize}")


def is_single(values: Vector) -> bool:
    """Tell whether a vector or array is float32. Compiled, a branch on this costs nothing."""
    return bool(values.dtype == np.float32)


def pick(builder: Any, kind: str, symbol: str, a: Any, b: Any) -> Any:
    """Emit `a if a <symbol> b else b`."""
    return builder.select(compare(builder, kind, symbol, a, b), a, b)


@rule_for(fma)
def _fma(a: Any, b: Any, c: Any) -> Lowering:
    def emit(builder: Any, *values: Any) -> Any:
        return call_llvm(builder, "fmuladd", values[0].type, *values)

    if isinstance(a, types.Float) and a == b == c:
        return a, lambda context, builder, *values: emit(builder, *values)
    return lanewise((a, b, c), lambda builder, kind, *values: emit(builder, *values), "f")


@rule_for(sqrt)
def _sqrt(vector: Any) -> Lowering:
    return lanewise((vector,), lambda builder, kind, v: call_llvm(builder, "sqrt", v.type, v), "f")


@rule_for(minimum)
def _minimum(a: Any, b: Any) -> Lowering:
    return lanewise((a, b), lambda builder, kind, x, y: pick(builder, kind, "<", x, y))


@rule_for(maximum)
def _maximum(a: Any, b: Any) -> Lowering:
    return lanewise((a, b), lambda builder, kind, x, y: pick(builder, kind, ">", x, y))


@rule_for(where)
def _where(mask: Any, a: Any, b: Any) -> Lowering:
    vector = common_type(a, b)
    if vector is None or mask != VectorType(types.boolean, vector.width):
        return None

    def emit(context: Any, builder: Any, chosen: Any, x: Any, y: Any) -> Any:
        x, y = broadcast(context, builder, x, a, vector), broadcast(context, builder, y, b, vector)
        return builder.select(chosen, x, y)

    return vector, emit


@rule_for(convert)
def _convert(vector: Any, dtype: Any) -> Lowering:
    result = VectorType(dtype.dtype, vector.width)
    widens = np.dtype(result.dtype.name).itemsize > np.dtype(vector.dtype.name).itemsize
    if vector.kind == result.kind == "f":
        instruction = "fpext" if widens else "fptrunc"
    elif vector.kind == "f":
        instruction = "fptosi" if result.kind == "i" else "fptoui"
    elif result.kind == "f":
        instruction = "sitofp" if vector.kind == "i" else "uitofp"
    elif widens or vector.kind == "b":
        instruction = "sext" if vector.kind == "i" else "zext"
    else:
        instruction = "trunc"
    return result, lambda context, builder, value, _: getattr(builder, instruction)(
        value, context.get_value_type(result)
    )


def _reinterpret(vector: Any, family: str) -> Lowering:
    result = VectorType(getattr(types, f"{family}{vector.dtype.bitwidth}"), vector.width)
    return result, lambda context, builder, v: builder.bitcast(v, context.get_value_type(result))


@rule_for(to_bits)
def _to_bits(vector: Any) -> Lowering:
    return _reinterpret(vector, "int")


@rule_for(from_bits)
def _from_bits(vector: Any) -> Lowering:
    return _reinterpret(vector, "float")


@rule_for(is_single)
def _is_single(values: Any) -> Lowering:
    return types.boolean, lambda *_: cgutils.bool_t(values.dtype == types.float32)
