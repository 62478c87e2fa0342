"""Many classes of few rows: all the pairs of a class in a few calls."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._kernels.svm.small_pairs import Classes, Outcomes, empty_scratch, solve_pairs
from fastml._support.progress import Task
from fastml._support.threads import run_blocks
from fastml.svm._pairs import are_quick, largest_pair, separate
from fastml.svm._solver import Settings, Solution

_FEWEST_CLASSES = 5  # fewer have too few pairs to repay the preparation
_PAIRS_PER_TASK = 64


def has_small_pairs(settings: Settings, classes: Sequence[np.ndarray]) -> bool:
    return len(classes) >= _FEWEST_CLASSES and are_quick(settings, classes)


def separate_small_pairs(
    settings: Settings, classes: Sequence[np.ndarray], penalties: np.ndarray, fit: Task
) -> list[Solution]:
    """Return what `separate` gives for each pair. `classes` holds the rows of each class."""
    kernel, rows, solutions = settings.kernel, np.concatenate(classes), []
    starts = np.array([0, *itertools.accumulate(map(len, classes))])
    own = np.empty((len(rows), max(map(len, classes))))
    for start, members in zip(starts, classes, strict=False):
        kernel.tabulate(kernel.rows, members, members, np.arange(len(members)), own[start:])
    sorted_classes, size = Classes(starts, rows, penalties[rows], own), largest_pair(classes)
    for first, members in enumerate(classes[:-1]):
        later = rows[starts[first + 1] :]
        between = np.empty((len(members), len(later)))
        kernel.tabulate(kernel.rows, later, members, np.arange(len(members)), between)
        solve = functools.partial(_solve, settings, sorted_classes, size, between, first)
        quick = run_blocks(solve, len(classes) - first - 1, _PAIRS_PER_TASK)
        for others, solution in zip(classes[first + 1 :], itertools.chain(*quick), strict=True):
            with fit.subtask("pair of classes"):
                if solution is None:
                    signs = np.repeat([1.0, -1.0], [len(members), len(others)])
                    solution = separate(settings, np.append(members, others), signs, penalties)
                solutions.append(solution)
    return solutions


def _solve(
    settings: Settings,
    classes: Classes,
    size: int,
    between: np.ndarray,
    first: int,
    start: int,
    stop: int,
) -> list[Solution | None]:
    """Solve some of the pairs of class `first`. None marks one that needs the whole solver."""
    seconds, tol = first + 1 + np.arange(start, stop), settings.tol
    shape = len(seconds), size
    counts, reports = np.empty((len(seconds), 3), np.intp), np.empty((len(seconds), 4))
    outcomes = Outcomes(np.empty(shape, np.intp), np.empty(shape), counts, reports)
    scratch = empty_scratch(settings.kernel.function, size)
    solve_pairs(classes, first, seconds, between, tol, settings.steps_left(0), scratch, outcomes)

    def read(rows: np.ndarray, values: np.ndarray, counts: Any, report: Any) -> Solution | None:
        (count, n_steps, n_bounded), (intercept, gap, objective, noise) = counts, report
        if not (gap < tol and noise < tol and math.isfinite(intercept)):
            return None
        return Solution(rows[:count], values[:count], intercept, n_steps, gap, objective, n_bounded)

    return list(map(read, outcomes.rows, outcomes.coefficients, counts.tolist(), reports.tolist()))
