"""One class against each of many others, where a pair is solved sooner than Python could pose it.

Idea. A pair's kernel matrix has three distinct blocks, and all pairs of a class share that class's
own. So the blocks are computed beforehand, and each pair only copies them together.

Layout. Rows are sorted by class. Cost: one copy of each pair's matrix, and its steps of SMO.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.svm.dense import WIDTH
from fastml._kernels.svm.functions import Function
from fastml._kernels.svm.gram import Gram
from fastml._kernels.svm.selection import sum_up, survey
from fastml._kernels.svm.smo import COEFFICIENT, LOWER, RESIDUAL, UPPER, optimise


class Classes(NamedTuple):
    starts: np.ndarray  # (k + 1,): where each class begins in the next three
    rows: np.ndarray  # (n,), of X
    penalties: np.ndarray  # (n,)
    own: np.ndarray  # (n, largest class): the kernel between each row and those of its class


class Scratch(NamedTuple):
    """For a pair of at most q rows."""

    gram: Gram  # complete, and finite at first
    lines: np.ndarray  # the memory of `gram.lines`, without the axis of tiles
    work: np.ndarray  # for `optimise`
    state: np.ndarray  # (4, q)
    targets: np.ndarray  # (q,)
    places: np.ndarray  # 0, 1, ... q - 1
    marks: np.ndarray  # (q,) bool


def empty_scratch(function: Function, size: int) -> Scratch:
    n_tiles = -(-size // WIDTH)
    space = aligned_zeros((size + 6, n_tiles * WIDTH), np.float64)
    work, lines, no_tiles = space[:5], space[5:], np.empty((n_tiles, 0, WIDTH))
    gram = Gram(function, no_tiles, lines.reshape(-1, n_tiles, WIDTH), np.arange(1, size + 2))
    state, targets, marks = np.empty((4, size)), np.empty(size), np.empty(size, bool)
    return Scratch(gram, lines, work, state, targets, np.arange(size), marks)


class Outcomes(NamedTuple):
    """A line for each pair."""

    rows: np.ndarray  # (pairs, q): the support vectors come first
    coefficients: np.ndarray  # (pairs, q)
    counts: np.ndarray  # (pairs, 3): of support vectors, of steps, and of vectors on a bound
    reports: np.ndarray  # (pairs, 4): intercept, gap, objective, and the steps' rounding error


@compact_kernel
def solve_pairs(
    classes: Classes,
    first: int,
    seconds: np.ndarray,
    between: np.ndarray,
    tol: float,
    most_steps: int,
    scratch: Scratch,
    outcomes: Outcomes,
) -> None:
    """Separate class `first` from each of the later `seconds`.

    `between` holds the kernel between each of its rows and all those of later classes.
    """
    state, starts = scratch.state, classes.starts
    for pair in range(len(seconds)):
        a, b = starts[first], starts[seconds[pair]]
        n_first, n_second = starts[first + 1] - a, starts[seconds[pair] + 1] - b
        size, places = n_first + n_second, scratch.places[: n_first + n_second]
        _join_blocks(classes.own[a:], classes.own[b:], between, b - a - n_first, n_second, scratch)
        for i in range(size):
            bound = classes.penalties[a + i] if i < n_first else -classes.penalties[b + i - n_first]
            state[LOWER, i], state[UPPER, i] = min(bound, 0.0), max(bound, 0.0)
            state[COEFFICIENT, i] = 0.0
            state[RESIDUAL, i] = scratch.targets[i] = 1.0 if i < n_first else -1.0
        n_steps, noise = optimise(state, places, scratch.gram, tol, most_steps, scratch.work)
        highest, lowest, _ = survey(state, places, scratch.marks)
        n_free, total, objective = sum_up(state, scratch.targets[:size])
        count = 0
        for i in range(size):
            outcomes.rows[pair, count] = classes.rows[a + i if i < n_first else b + i - n_first]
            outcomes.coefficients[pair, count] = state[COEFFICIENT, i]
            count += int(state[COEFFICIENT, i] != 0)
        counts, report = outcomes.counts[pair], outcomes.reports[pair]
        counts[0], counts[1], counts[2] = count, n_steps, count - n_free
        report[0] = total / n_free if n_free else 0.5 * (highest + lowest)
        report[1], report[2], report[3] = highest - lowest, -objective, noise * n_steps


@helper
def _join_blocks(
    first: np.ndarray, second: np.ndarray, between: np.ndarray, at: int, size: int, scratch: Scratch
) -> None:
    """Fill the Gram's lines. The second class is `size` columns of `between`, from column `at`."""
    lines, n_first = scratch.lines, len(between)
    for i in range(n_first):
        line, across = lines[1 + i], between[i, at:]
        for j in range(n_first):
            line[j] = first[i, j]
        for j in range(size):
            line[n_first + j] = lines[1 + n_first + j, i] = across[j]
        lines[0, i] = line[i]
    for i in range(size):
        line = lines[1 + n_first + i, n_first:]
        for j in range(size):
            line[j] = second[i, j]
        lines[0, n_first + i] = line[i]
