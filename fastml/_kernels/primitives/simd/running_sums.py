"""Prefix sums inside a vector, in log2(lanes) steps (Hillis and Steele, 1986)."""

from typing import Any

import numpy as np
from llvmlite import ir

from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.vector import Lanes, Lowering, rule_for


def running_sums(terms: Vector) -> Vector:
    """Add to each lane all those before it. The lanes are floats."""
    sums, distance = np.array(terms), 1
    while distance < len(sums):
        sums[distance:] = sums[distance:] + sums[:-distance]
        distance *= 2
    return sums.view(Lanes)


@rule_for(running_sums)
def _running_sums(terms: Any) -> Lowering:
    def emit(context: Any, builder: Any, sums: Any) -> Any:
        width, order = terms.width, ir.VectorType(ir.IntType(32), terms.width)
        for step in range(width.bit_length() - 1):
            lanes = list(range(width - 2**step, 2 * width - 2**step))
            sums = builder.fadd(sums, builder.shuffle_vector(sums.type(None), sums, order(lanes)))
        return sums

    return (terms, emit) if terms.kind == "f" else None
