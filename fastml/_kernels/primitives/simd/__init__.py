"""Explicit vectors for kernels, as wide as the CPU's registers.

    total = simd.zeros(x)
    for i in range(0, len(x), simd.lanes(x)):  # len(x) is a multiple of the lanes
        total = simd.fma(simd.load(x, i), simd.load(y, i), total)
    return simd.total(total)

`vector` defines the type and its operators, `memory` makes and stores vectors, `arithmetic`
works lane by lane, and `across` combines the lanes of one vector. The other modules hold rarer
operations, which are imported by name.
"""

from fastml._kernels.primitives.simd.across import (
    bits,
    count_ones,
    drop_lowest_one,
    largest,
    lookup,
    lowest_one,
    smallest,
    total,
)
from fastml._kernels.primitives.simd.arithmetic import (
    convert,
    fma,
    from_bits,
    is_single,
    maximum,
    minimum,
    sqrt,
    to_bits,
    where,
)
from fastml._kernels.primitives.simd.memory import (
    arange,
    gather,
    lanes,
    load,
    load_first,
    prefetch,
    splat,
    store,
    store_first,
    zeros,
)
from fastml._kernels.primitives.simd.vector import Vector

__all__ = [
    "Vector", "arange", "bits", "convert", "count_ones", "drop_lowest_one",
    "fma", "from_bits", "gather",
    "is_single", "lanes", "largest", "load", "load_first", "lookup", "lowest_one", "maximum",
    "minimum", "prefetch", "smallest", "splat", "sqrt", "store", "store_first", "to_bits", "total",
    "where", "zeros",
]  # fmt: skip
