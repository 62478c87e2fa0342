"""Vector `exp` and `log`, for float32 and float64, within three units in the last place.

Numba calls the C library for one value at a time. Here a float's own format does half the work:
it is a power of two times a number near one, and near one a short series is exact to rounding.
(Cody and Waite, Software Manual for the Elementary Functions, 1980.)
"""

import math

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469057e-4
# Highest power first: exp(r) = sum r^k / k!, and atanh(s) / s = sum (s^2)^k / (2k + 1).
EXP_SERIES_32 = tuple(1 / math.factorial(k) for k in range(7, -1, -1))
EXP_SERIES_64 = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
ATANH_SERIES_32 = tuple(1 / (2 * k + 1) for k in range(4, -1, -1))
ATANH_SERIES_64 = tuple(1 / (2 * k + 1) for k in range(9, -1, -1))
ROOT_HALF_BITS_32 = int(np.float32(0.5**0.5).view(np.int32))
ROOT_HALF_BITS_64 = int(np.float64(0.5**0.5).view(np.int64))


@helper
def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Evaluate by Horner's rule. The highest power comes first."""
    value = simd.fma(x, coefficients[0], coefficients[1])
    for k in range(2, len(coefficients)):
        value = simd.fma(value, x, coefficients[k])
    return value


@helper
def exp(x: Vector) -> Vector:
    """Return e^x for x up to 88 (float32) or 709 (float64).

    Results that would be subnormal are zero instead, as those slow all later arithmetic.
    """
    single = simd.is_single(x)
    mantissa_bits = 23 if single else 52
    # Adding this leaves no bits for a fraction: it rounds, and the integer is in the low bits.
    rounder = 1.5 * 2.0**23 if single else 1.5 * 2.0**52
    shifted = simd.fma(x, 1 / math.log(2.0), rounder)
    n = shifted - rounder
    r = simd.fma(n, -LN2_LOW, simd.fma(n, -LN2_HIGH, x))  # x = n ln 2 + r, with |r| < 0.35
    near_one = polynomial(r, EXP_SERIES_32) if single else polynomial(r, EXP_SERIES_64)
    scaled = simd.from_bits(simd.to_bits(near_one) + (simd.to_bits(shifted) << mantissa_bits))
    return simd.where(x < (-87.0 if single else -708.0), 0.0, scaled)


@helper
def log(x: Vector) -> Vector:
    """Return the natural logarithm of positive, finite, normal numbers."""
    single = simd.is_single(x)
    mantissa_bits = 23 if single else 52
    word = simd.to_bits(x)
    exponent = (word - (ROOT_HALF_BITS_32 if single else ROOT_HALF_BITS_64)) >> mantissa_bits
    m = simd.from_bits(word - (exponent << mantissa_bits))  # x = m 2^n, with 0.707 < m < 1.415
    rounder = simd.where(x > 0, 1.5 * 2.0**23 if single else 1.5 * 2.0**52, x)
    n = simd.from_bits(simd.to_bits(rounder) + exponent) - rounder  # the exponent as a float
    s = (m - 1.0) / (m + 1.0)  # log m = 2 atanh s
    series = polynomial(s * s, ATANH_SERIES_32) if single else polynomial(s * s, ATANH_SERIES_64)
    return simd.fma(n, LN2_HIGH, simd.fma(s + s, series, n * LN2_LOW))
