"""Branches: keeping those of a million random float32 that lie below their median."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.segregate import MOST_LANES, segregate
from ladders import Step


@kernel
def keep_with_branch(values, limit, kept):
    count = 0
    for value in values:
        if value < limit:
            kept[count] = value
            count += 1
    return count


@kernel
def keep_without_branch(values, limit, kept):
    count = 0
    for value in values:
        kept[count] = value  # the next one overwrites it, unless the count moves on
        count += value < limit
    return count


@kernel
def keep_in_vectors(values, limit, kept):
    count = 0
    for i in range(0, len(values), MOST_LANES):
        some = simd.load(values, i, MOST_LANES)
        chosen = simd.bits(some < limit)
        simd.store(kept, count, segregate(some, chosen))
        count += simd.count_ones(chosen)
    return count


def steps():
    values = np.random.default_rng(0).random(1_000_000, np.float32)
    limit = np.median(values)

    def step(label, keep):
        kept = np.empty_like(values)
        return Step(label, lambda: kept[: keep(values, limit, kept)])

    return [
        step("An `if`", keep_with_branch),
        step("No branch", keep_without_branch),
        step("`segregate`: eight values at a time", keep_in_vectors),
    ]


def check(first, other):
    np.testing.assert_array_equal(other, first)
