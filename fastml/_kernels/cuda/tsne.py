"""t-SNE's gradient by Barnes and Hut, and a step of its descent. All of it is float32.

Layout. A map is (n, 3), and the axes that it lacks stay zero. The tree is that of
`manifold/map_tree.py`: the root is cell 1, cell c has the children 4 c to 4 c + 3, and the points
are the last level, in an order in which near points adjoin. Row c of `cells` describes cell c.

Idea. A thread walks the tree for one point, and needs no stack: from a cell it goes down to 4 c,
or on to c + 1, and up while that is a first child. Neighbouring threads have near points, so they
take nearly the same walk, as the threads of a warp must if none is to wait.

Cost. O(log n) cells for each point, and its edges. (Van der Maaten, Accelerating t-SNE using
Tree-Based Algorithms, 2014; Burtscher and Pingali, An Efficient CUDA Implementation of the
Tree-Based Barnes Hut n-Body Algorithm, 2011.)
"""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.manifold.repulsion import EYE_HEIGHT
from fastml._kernels.manifold.step import GAIN_FALL, GAIN_RISE, LEAST_GAIN

AXES, CHILDREN = 3, 4
# The columns of `cells`. The last three begin a value for each axis.
MASS, SIZE, CENTRE, LOW, HIGH, CELL_FIELDS = 0, 1, 2, 5, 8, 11
# A Python float would make an expression float64.
ZERO, ONE, TWO = np.array([0, 1, 2], np.float32)
EYE_SQUARED, TINY = np.array([EYE_HEIGHT**2, np.finfo(np.float32).tiny], np.float32)
RISE, FALL, FLOOR = np.array([GAIN_RISE, GAIN_FALL, LEAST_GAIN], np.float32)


class Edges(NamedTuple):
    """Point i has the edges from `starts[i]` to `stops[i]`."""

    starts: Array
    stops: Array
    neighbors: Array
    affinities: Array


class Pace(NamedTuple):
    pull_scale: np.float32
    push_scale: np.float32
    momentum: np.float32
    learning_rate: np.float32


@cuda.jit
def place_points(positions: Array, order: Array, cells: Array) -> None:
    """Write the last level of the tree, which is the second half of `cells`."""
    place = cuda.grid(1)
    if place < len(order):
        cell = cells[len(cells) // 2 + place]
        cell[MASS] = ONE
        for axis in range(AXES):
            value = positions[order[place], axis]
            cell[CENTRE + axis] = cell[LOW + axis] = cell[HIGH + axis] = value


@cuda.jit
def enclose_children(cells: Array, first: int, count: int) -> None:
    """Measure `count` cells of one level from their children. Those without mass are empty."""
    if cuda.grid(1) >= count:
        return
    cell = first + cuda.grid(1)
    eldest, size = CHILDREN * cell, ZERO
    for axis in range(AXES):
        mass = moment = ZERO
        low, high = cells[eldest, LOW + axis], cells[eldest, HIGH + axis]
        for child in range(eldest, eldest + CHILDREN):
            if cells[child, MASS] > ZERO:
                mass += cells[child, MASS]
                moment += cells[child, MASS] * cells[child, CENTRE + axis]
                low, high = min(low, cells[child, LOW + axis]), max(high, cells[child, HIGH + axis])
        cells[cell, CENTRE + axis] = moment / mass
        cells[cell, LOW + axis], cells[cell, HIGH + axis] = low, high
        size = max(size, high - low)
    cells[cell, MASS], cells[cell, SIZE] = mass, size


@cuda.jit
def repel(
    cells: Array, depth: int, order: Array, angle: float, solid: bool, push: Array, tallies: Array
) -> None:
    """Write each point's sum of q^2 (y_i - y_j) to `push`.

    `tallies` (2, n) gets its sum of q, and the number of cells that it visited.
    """
    place = cuda.grid(1)
    if place >= len(order):
        return
    own = len(cells) // 2 + place
    x, y, z = cells[own, CENTRE], cells[own, CENTRE + 1], cells[own, CENTRE + 2]
    push_x = push_y = push_z = similarities = ZERO
    cell, levels_below, n_visits = 1, depth, 0
    while cell != 2:  # which would follow the root
        n_visits += 1
        dx, dy = x - cells[cell, CENTRE], y - cells[cell, CENTRE + 1]
        dz = z - cells[cell, CENTRE + 2]
        square, size = dx * dx + dy * dy + dz * dz, cells[cell, SIZE]
        holds_own = own >> (2 * levels_below) == cell
        looks_large = size * size > (square + EYE_SQUARED) * angle * angle
        if levels_below > 0 and (holds_own or looks_large):
            cell, levels_below = CHILDREN * cell, levels_below - 1
            continue
        if not holds_own:
            q = similarity(square, solid)
            weight = q * cells[cell, MASS]
            similarities += weight
            push_x, push_y = push_x + weight * q * dx, push_y + weight * q * dy
            push_z += weight * q * dz
        cell += 1
        while cell % CHILDREN == 0:
            cell, levels_below = cell // CHILDREN, levels_below + 1
    i = order[place]
    push[i, 0], push[i, 1], push[i, 2] = push_x, push_y, push_z
    tallies[0, place], tallies[1, place] = similarities, n_visits


@cuda.jit
def attract(positions: Array, edges: Edges, solid: bool, pull: Array) -> None:
    """Write each point's sum of p q (y_i - y_j) over its edges to `pull`."""
    i = cuda.grid(1)
    if i >= len(positions):
        return
    pull_x = pull_y = pull_z = ZERO
    for edge in range(edges.starts[i], edges.stops[i]):
        dx, dy, dz = offset(positions, i, edges.neighbors[edge])
        strength = edges.affinities[edge] * similarity(dx * dx + dy * dy + dz * dz, solid)
        pull_x, pull_y = pull_x + strength * dx, pull_y + strength * dy
        pull_z += strength * dz
    pull[i, 0], pull[i, 1], pull[i, 2] = pull_x, pull_y, pull_z


@cuda.jit
def edge_divergence(positions: Array, edges: Edges, solid: bool, terms: Array) -> None:
    """Write each point's sum of p log(p / q) over its edges to `terms` (n,)."""
    i = cuda.grid(1)
    if i >= len(positions):
        return
    total = ZERO
    for edge in range(edges.starts[i], edges.stops[i]):
        dx, dy, dz = offset(positions, i, edges.neighbors[edge])
        p, q = edges.affinities[edge], similarity(dx * dx + dy * dy + dz * dz, solid)
        total += p * math.log(max(p / max(q, TINY), TINY))
    terms[i] = total


@cuda.jit
def take_step(
    positions: Array,
    velocity: Array,
    gains: Array,
    pull: Array,
    push: Array,
    pace: Pace,
    gradients: Array,
) -> None:
    """Move as `manifold/step.py` does. Write each gradient, times its gain, to `gradients`."""
    i, axis = divmod(cuda.grid(1), AXES)
    if i >= len(positions):
        return
    gradient = pull[i, axis] * pace.pull_scale - push[i, axis] * pace.push_scale
    speed, gain = velocity[i, axis], gains[i, axis]
    is_downhill = speed > ZERO > gradient or speed < ZERO < gradient
    gains[i, axis] = gain = gain + RISE if is_downhill else max(gain * FALL, FLOOR)
    gradients[i, axis] = gradient = gradient * gain
    velocity[i, axis] = speed = speed * pace.momentum - gradient * pace.learning_rate
    positions[i, axis] += speed


@cuda.jit(device=True)
def offset(positions: Array, i: int, j: int) -> tuple[float, float, float]:
    a, b = positions[i], positions[j]
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@cuda.jit(device=True)
def similarity(square: np.float32, solid: bool) -> np.float32:
    """Return Student's q at a squared distance: with two degrees of freedom in three dimensions."""
    if not solid:
        return ONE / (ONE + square)
    base = TWO / (TWO + square)
    return base * np.float32(math.sqrt(base))
