"""Vectors: the squared distances between 24 rows of 2,048 small whole numbers."""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from ladders import Step


@helper
def scalar_distance(x, y):
    total = 0.0
    for i in range(len(x)):
        total += (x[i] - y[i]) ** 2
    return total


@helper
def vector_distance(x, y, width):
    sums = simd.zeros(x, width)
    for i in range(0, len(x), width):  # len(x) is a multiple of the width
        gaps = simd.load(x, i, width) - simd.load(y, i, width)
        sums = simd.fma(gaps, gaps, sums)  # gaps * gaps + sums
    return simd.total(sums)


@kernel
def measure_pairs(X, registers, out):
    for a in range(len(X)):
        for b in range(len(X)):
            if registers == 0:
                out[a, b] = scalar_distance(X[a], X[b])
            elif registers == 1:
                out[a, b] = vector_distance(X[a], X[b], simd.lanes(X))
            else:
                out[a, b] = vector_distance(X[a], X[b], simd.lanes(X, 4))


def steps():
    values = np.random.default_rng(0).integers(0, 17, (24, 2048))  # so that every sum is exact

    def step(label, dtype, registers):
        X, out = aligned_zeros(values.shape, dtype), np.empty((len(values), len(values)))
        X[:] = values
        return Step(label, lambda: measure_pairs(X, registers, out) or out)

    return [
        step("One float64 at a time", np.float64, 0),
        step("One register of sums", np.float64, 1),
        step("Four registers of sums", np.float64, 4),
        step("float32, so twice the lanes", np.float32, 4),
    ]


def check(first, other):
    np.testing.assert_array_equal(other, first)
