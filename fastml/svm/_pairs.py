"""One classifier for each pair of classes, and the table of all their coefficients."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from fastml._support.config import thread_count
from fastml._support.progress import Task
from fastml._support.threads import run_tasks
from fastml.svm._matrix import most_cached
from fastml.svm._solver import Settings, Solution, Solver

Result = TypeVar("Result")

# A larger problem keeps all threads busy by itself.
_MOST_ROWS_SIDE_BY_SIDE = 4096
# For a smaller one Python does most of the work, and threads would only wait for each other.
_LEAST_WORK_SIDE_BY_SIDE = 2e6
_PAIRS_PER_THREAD = 24


def separate(
    settings: Settings,
    members: np.ndarray,
    signs: np.ndarray,
    penalties: np.ndarray,
    on_gap: Callable[[float], None] | None = None,
) -> Solution:
    """Fit the rows `members`, whose signs are +1 or -1. `penalties` is C for each row of X."""
    if np.count_nonzero(signs > 0) in (0, len(signs)):  # a class without rows loses everywhere
        return Solution(members[:0], np.empty(0), float(signs[:1].sum()))
    bounds = signs * penalties[members]
    lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
    return Solver(settings, members, lower, upper, on_gap).solve(signs)


def largest_pair(classes: Sequence[np.ndarray]) -> int:
    return sum(sorted(map(len, classes))[-2:])


def are_quick(settings: Settings, classes: Sequence[np.ndarray]) -> bool:
    """Tell whether Python would take longer over each pair than its kernel values do."""
    return largest_pair(classes) ** 2 * settings.kernel.cost <= _LEAST_WORK_SIDE_BY_SIDE


def for_each_pair(
    job: Callable[[np.ndarray, np.ndarray], Result],
    classes: Sequence[np.ndarray],
    settings: Settings,
    fit: Task,
) -> list[Result]:
    """Return `job(members, signs)` for each pair. `classes` holds the rows of each class."""

    def run(pair: tuple[np.ndarray, np.ndarray]) -> Result:
        signs = np.ones(len(pair[0]) + len(pair[1]))
        signs[len(pair[0]) :] = -1
        try:
            return job(np.concatenate(pair), signs)
        except BaseException:
            settings.abandoned.set()
            raise

    pairs = list(itertools.combinations(classes, 2))
    n_rows = largest_pair(classes)
    n_cached = min(thread_count(), len(pairs)) * most_cached(settings.kernel, n_rows)
    has_room = n_rows <= _MOST_ROWS_SIDE_BY_SIDE and n_cached <= settings.cache_size * 2**20
    wave = (
        _PAIRS_PER_THREAD * thread_count() if has_room and not are_quick(settings, classes) else 1
    )
    results: list[Result] = []
    try:
        for start in range(0, len(pairs), wave):
            for result in run_tasks(run, pairs[start : start + wave]):
                with fit.subtask("pair of classes"):
                    results.append(result)
    finally:
        settings.abandoned.set()  # after Ctrl-C, other threads must not go on for ever
    return results


def tabulate(
    solutions: Sequence[Solution], labels: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the support vectors' rows, and their coefficients as `_margins.py` lays them out."""
    rows = np.concatenate([solution.rows for solution in solutions])
    is_support = np.zeros(len(labels), bool)
    is_support[rows] = True
    support = is_support.nonzero()[0]
    support = support[labels[support].argsort(kind="stable")]
    column_of = np.empty(len(labels), np.intp)
    column_of[support] = np.arange(len(support))

    pairs = np.array(list(itertools.combinations(range(n_classes), 2)))
    first, second = pairs.repeat([len(solution.rows) for solution in solutions], axis=0).T
    table = np.zeros((n_classes - 1, len(support)))
    lines = np.where(labels[rows] == first, second - 1, first)
    table[lines, column_of[rows]] = np.concatenate([s.coefficients for s in solutions])
    return support, table
