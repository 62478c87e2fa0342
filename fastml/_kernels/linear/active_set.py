"""The lowest point of a small quadratic model under an L1 penalty.

Idea. While no weight changes its sign, the penalty is linear, and one linear system gives the best
weights. A *jump* heads for them, and stops where a weight reaches zero. Sweeps between the jumps
free the weights that should leave zero. (Lee, Battle, Raina and Ng, Efficient Sparse Coding
Algorithms, 2006.)

Cost. A jump on q free weights takes q^3 / 6 multiply-adds. For many, LAPACK is the better choice.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, subroutine
from fastml._kernels.linear.coordinates import Model, sweep_hessian
from fastml._kernels.linear.history import add_multiple, dot

SETTLED = 1e-4  # the gain of a last sweep, as a share of the first's
ONCE, FIRST_SWEEPS = np.int64(1), np.int64(10)  # for a plain int, the sweep would compile anew
MOST_ROUNDS = 30
LEAST_PIVOT = 1e-11  # as a share of its diagonal entry: collinear columns would leave none


class System(NamedTuple):
    """Scratch for the equations of the free weights."""

    free: np.ndarray  # (q,) int64
    factor: np.ndarray  # (q, q)
    move: np.ndarray  # (q,)


def empty_system(size: int) -> System:
    return System(np.empty(size, np.int64), np.empty((size, size)), np.empty(size))


@compact_kernel
def minimise_model(model: Model, hessian: np.ndarray, system: System) -> None:
    """Move the model's weights to its lowest point. The slopes are kept current."""
    if dot(model.l1, model.l1) == 0:
        _jump(model, hessian, system)
        return
    enough = SETTLED * sweep_hessian(model, hessian, ONCE, 0.0)
    sweep_hessian(model, hessian, FIRST_SWEEPS, enough)
    for _ in range(MOST_ROUNDS):
        while not _jump(model, hessian, system):
            pass
        if sweep_hessian(model, hessian, ONCE, 0.0) <= enough:
            return


@subroutine
def _jump(model: Model, hessian: np.ndarray, system: System) -> bool:
    """Head for the best weights with the present signs. Tell whether none reached zero first."""
    weights, slopes, l1, _ = model
    free, factor, move = system
    count = 0
    for a in range(len(weights)):
        if weights[a] != 0 or l1[a] == 0:
            free[count], move[count] = a, -slopes[a] - (l1[a] if weights[a] > 0 else -l1[a])
            count += 1
    _solve(hessian, free[:count], factor, move)
    reach, blocker = 1.0, -1
    for i in range(count):
        a = free[i]
        if l1[a] > 0 and weights[a] * move[i] < 0 and -weights[a] / move[i] < reach:
            reach, blocker = -weights[a] / move[i], i
    for i in range(count):
        change = -weights[free[i]] if i == blocker else reach * move[i]
        weights[free[i]] += change
        add_multiple(slopes, change, hessian[free[i]])
    return blocker < 0


@helper
def _solve(hessian: np.ndarray, free: np.ndarray, factor: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with the solution for the free rows and columns, by Cholesky's method."""
    for i in range(len(free)):
        row, entries = factor[i], hessian[free[i]]
        for j in range(i):
            row[j] = (entries[free[j]] - dot(row[:j], factor[j])) / factor[j, j]
        least = LEAST_PIVOT * entries[free[i]]
        row[i] = np.sqrt(max(entries[free[i]] - dot(row[:i], row), 0.0) + least)
        vector[i] = (vector[i] - dot(row[:i], vector)) / row[i]
    for i in range(len(free) - 1, -1, -1):
        vector[i] /= factor[i, i]
        add_multiple(vector[:i], -vector[i], factor[i])
