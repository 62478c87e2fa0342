"""How alike two points of a map are: a Student t curve of their distance.

A map is an array (axes, points) of float32, with the points padded to whole groups. With `dof`
degrees of freedom, one less than the axes, the similarity is

    q = (1 + d^2 / dof) ^ -((dof + 1) / 2),    which on a plane is 1 / (1 + d^2).

The helpers here serve the Barnes-Hut method, which has two axes or three (a line is a plane whose
y is zero). They take three coordinates and ignore z unless the map is `solid`.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

# Points in one vector: an AVX-512 register, or several narrower ones.
GROUP = 16
TINY = float(np.finfo(np.float32).tiny)

# The rows of a map. A tuple's length is known when compiling, so a test for `solid` is free.
Axes = tuple[np.ndarray, ...]
Triple = tuple[Vector, Vector, Vector]


def whole_groups(count: Any) -> Any:
    """Round a count, or an array of them, up to a multiple of `GROUP`."""
    return count + -count % GROUP


@helper
def point_at(axes: Axes, i: int) -> Triple:
    return axes[0][i], axes[1][i], axes[-1][i]


@helper
def group_at(axes: Axes, first: int) -> Triple:
    x, y, z = axes[0], axes[1], axes[-1]
    return simd.load(x, first, GROUP), simd.load(y, first, GROUP), simd.load(z, first, GROUP)


@helper
def difference(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def similarity(offset: Triple, solid: bool) -> Vector:
    """Return q for points that are `offset` apart."""
    x, y, z = offset
    if not solid:
        return 1.0 / simd.fma(x, x, simd.fma(y, y, 1.0))
    base = 2.0 / simd.fma(x, x, simd.fma(y, y, simd.fma(z, z, 2.0)))
    return base * simd.sqrt(base)


@helper
def add_force(force: Triple, strength: Vector, offset: Triple, solid: bool) -> Triple:
    """Return force + strength * offset."""
    return (
        simd.fma(strength, offset[0], force[0]),
        simd.fma(strength, offset[1], force[1]),
        simd.fma(strength, offset[2], force[2]) if solid else force[2],
    )
