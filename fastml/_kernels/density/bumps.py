"""The height of the bump around a point, at a given reach from it.

"Bump" stands for the statistician's kernel, since here a kernel is compiled code. The *reach* is
the distance or its square. A height falls as the reach grows, from 1 at a reach of zero. So
scikit-learn's six kernels come down to four shapes.
(Silverman, Density Estimation for Statistics and Data Analysis, 1986.)
"""

import math
from typing import NamedTuple

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import polynomial
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric

# With u = reach * scale, the heights are 2^-u, 1 - u and cos(pi/2 sqrt(u)), the last two only up to
# u = 1. A flat bump is 1 for a reach below `scale` itself, which rounds nothing.
DECAYING, SLOPED, COSINE, FLAT = range(4)

# Highest power first. 2^r for |r| <= 1/2, to 3e-16: Taylor's series, economised by Chebyshev's.
EXP2_SERIES = (
    7.074194562613101e-09, 1.020869083593037e-07, 1.3215432534254118e-06, 1.5252657257186041e-05,
    0.00015403530463727982, 0.0013333558230170627, 0.009618129107587253, 0.05550410866444768,
    0.24022650695910158, 0.69314718055995, 1.0,
)  # fmt: skip
# cos(pi/2 sqrt(u)) / (1 - u), whose coefficients are the tails of the cosine's series.
_COSINE_TERMS = [(-(math.pi**2) / 4) ** k / math.factorial(2 * k) for k in range(14)]
COSINE_SERIES = tuple(-math.fsum(_COSINE_TERMS[k:]) for k in range(10, 0, -1))


class Bump(NamedTuple):
    shape: int
    scale: float
    squared: bool  # whether the reach is the square of the distance
    plain: bool  # whether the metric is Euclidean, without scales
    on_sphere: bool  # whether the metric measures chords, where arcs are meant
    metric: Metric
    unit: float  # multiplies a distance that is not plain, so that its square stays in range
    hole: float = -1.0  # points within this reach are left out of a sum, and weighed instead


@helper
def heights(reach: Vector, base: float, bump: Bump) -> Vector:
    """Return the heights. Decaying ones are relative to the height at the reach `base`."""
    if bump.shape == DECAYING:
        return exp2((base - reach) * bump.scale)
    if bump.shape == FLAT:
        return simd.where(reach < bump.scale, simd.splat(1.0, TILE_ROWS), 0.0)
    u = simd.minimum(reach * bump.scale, 1.0)
    return (1.0 - u) * polynomial(u, COSINE_SERIES) if bump.shape == COSINE else 1.0 - u


@helper
def exp2(x: Vector) -> Vector:
    """Return 2^x for x up to 1023, and zero below -1000, in two thirds of the steps of `exp`."""
    rounder = 1.5 * 2.0**52  # adding this rounds to an integer, which is then in the low bits
    shifted = x + rounder
    near_one = polynomial(x - (shifted - rounder), EXP2_SERIES)
    scaled = simd.from_bits(simd.to_bits(near_one) + (simd.to_bits(shifted) << 52))
    return simd.where(x < -1000.0, 0.0, scaled)
