"""Operations across the lanes of one vector. Reductions need a power of two of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastml._kernels.primitives.simd.arithmetic import pick
from fastml._kernels.primitives.simd.vector import (
    Lanes,
    Lowering,
    Vector,
    VectorType,
    rule_for,
    shuffle,
)


def total(vector: Vector) -> Any:
    """Add the lanes, always in the same order: the upper half onto the lower, repeatedly."""
    while len(vector) > 1:
        vector = vector[: len(vector) // 2] + vector[len(vector) // 2 :]
    return vector[0]


def smallest(vector: Vector) -> Any:
    """Return the smallest lane. No lane may be NaN."""
    return np.asarray(vector).min()


def largest(vector: Vector) -> Any:
    """Return the largest lane. No lane may be NaN."""
    return np.asarray(vector).max()


def bits(mask: Vector) -> int:
    """Pack a mask of up to 64 lanes into an int64, lane 0 in the lowest bit; zero if none holds."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes().ljust(8, b"\0"),
                          "little", signed=True)  # fmt: skip


def count_ones(word: int) -> int:
    """Count the set bits of an int64."""
    return (int(word) % 2**64).bit_count()


def lowest_one(word: int) -> int:
    """Return the position of the lowest set bit of a non-zero int64."""
    return (int(word) & -int(word)).bit_length() - 1


def drop_lowest_one(word: int) -> int:
    """Clear the lowest set bit of an int64: with `lowest_one`, this walks the lanes of a mask."""
    return (int(word) & (int(word) - 1)) if word != -(2**63) else 0


def lookup(table: Vector, indices: Vector) -> Vector:
    """Read `table[i]` for each lane `i` of `indices`: one shuffle, if the table is small."""
    return np.asarray(table)[np.asarray(indices)].view(Lanes)


def _fold(vector: Any, combine: Callable[..., Any]) -> Lowering:
    if vector.width.bit_count() != 1:
        return None

    def emit(context: Any, builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            lower = shuffle(builder, value, list(range(half)))
            value = combine(builder, lower, shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, cgutils.int32_t(0))

    return vector.dtype, emit


@rule_for(total)
def _total(vector: Any) -> Lowering:
    return _fold(vector, lambda b, x, y: b.fadd(x, y) if vector.kind == "f" else b.add(x, y))


@rule_for(smallest)
def _smallest(vector: Any) -> Lowering:
    return _fold(vector, lambda builder, x, y: pick(builder, vector.kind, "<", x, y))


@rule_for(largest)
def _largest(vector: Any) -> Lowering:
    return _fold(vector, lambda builder, x, y: pick(builder, vector.kind, ">", x, y))


@rule_for(bits)
def _bits(mask: Any) -> Lowering:
    def emit(context: Any, builder: Any, value: Any) -> Any:
        return builder.zext(builder.bitcast(value, ir.IntType(mask.width)), ir.IntType(64))

    return (types.int64, emit) if mask.kind == "b" and mask.width <= 64 else None


@rule_for(count_ones)
def _count_ones(word: Any) -> Lowering:
    return (word, lambda context, builder, w: builder.ctpop(w)) if word == types.int64 else None


@rule_for(lowest_one)
def _lowest_one(word: Any) -> Lowering:
    if word != types.int64:
        return None
    return word, lambda context, builder, w: builder.cttz(w, cgutils.true_bit)


@rule_for(drop_lowest_one)
def _drop_lowest_one(word: Any) -> Lowering:
    if word != types.int64:
        return None
    return word, lambda context, builder, w: builder.and_(w, builder.sub(w, w.type(1)))


@rule_for(lookup)
def lookup_rule(table: Any, indices: Any) -> Lowering:
    vector = VectorType(table.dtype, indices.width)

    def emit(context: Any, builder: Any, values: Any, at: Any) -> Any:
        result = context.get_value_type(vector)(None)
        for lane in map(cgutils.int32_t, range(vector.width)):
            found = builder.extract_element(values, builder.extract_element(at, lane))
            result = builder.insert_element(result, found, lane)
        return result

    return vector, emit
