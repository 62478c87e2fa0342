"""The parts of a mixed model. Each is fitted to the columns of one kind, and adds their scores.

NaN marks a missing value. A class that has no value in a column takes that column's distribution
over all classes, so that the column neither rules it out nor favours it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml._kernels.bayes.categories import code_scores
from fastml._kernels.bayes.missing import (
    add_gaussian_scores,
    add_multinomial_scores,
    update_known_moments,
)
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._support.classes.labels import Labels
from fastml._support.classes.moments import ClassMoments, pool
from fastml._support.classes.rows import cut_into_tasks, float_blocks
from fastml._support.memory import require_memory
from fastml._support.threads import run_tasks
from fastml.naive_bayes._base import log_shares
from fastml.naive_bayes._categorical import count_by_class
from fastml.naive_bayes._gaussian import SPIKE

# Adds the log-likelihoods of rows (n, d) onto scores (n, k). False if a value is out of range.
Scorer = Callable[[np.ndarray, np.ndarray], bool]
_WIDEST_VECTOR = CACHE_LINE_BYTES // 8


class KnownMoments(NamedTuple):
    means: np.ndarray  # (k, d)
    variances: np.ndarray  # (k, d)
    overall: np.ndarray  # (d,): the variances over all classes


def known_moments(X: np.ndarray, labels: Labels, weights: np.ndarray) -> KnownMoments:
    """Return the moments of the known values. They are not finite where a column is not."""
    n_classes, n_features = len(labels.classes), X.shape[1]
    if not n_features:
        return KnownMoments(np.empty((n_classes, 0)), np.empty((n_classes, 0)), np.empty(0))
    tasks = cut_into_tasks(X, 3 * n_classes * n_features)
    shape = 3, len(tasks), n_classes, round_up(n_features, _WIDEST_VECTOR)
    job = f"A model of {n_classes:,} classes and {n_features:,} features"
    require_memory(3 * 8 * math.prod(shape), job, "Use fewer of either.")
    sums = aligned_zeros(shape, np.float64)

    def update(t: int) -> None:
        for block, rows in float_blocks(X, tasks[t]):
            update_known_moments(rows, labels.numbers[block], weights[block], *sums[:, t])

    run_tasks(update, range(len(tasks)))
    totals, means, squares = sums[..., :n_features]
    with np.errstate(all="ignore"):
        # To `pool`, each column is a group with its own weight and one feature.
        own = pool(ClassMoments(totals, means[..., None], squares[..., None]))
        overall = pool(own)
        is_known = own.weights[..., None] > 0
        means = np.where(is_known, own.means, overall.means)
        variances = np.where(is_known, own.variances, overall.variances)
        return KnownMoments(means[..., 0], variances[..., 0], overall.variances[:, 0])


def smoothed_variances(moments: KnownMoments, smoothing: float) -> np.ndarray:
    """Smooth each column in its own units. Only a constant one keeps a variance of zero."""
    variances = moments.variances + smoothing * moments.overall
    return np.where(variances > 0, variances, SPIKE * moments.overall)


def gaussian_scorer(means: np.ndarray, variances: np.ndarray) -> Scorer:
    """A column without variance says nothing of the class, and is left out."""
    varies, means = variances > 0, np.ascontiguousarray(means)
    slopes = np.ascontiguousarray(-0.5 / np.where(varies, variances, np.inf))
    peaks = np.ascontiguousarray(-0.5 * np.log(np.where(varies, 2 * np.pi * variances, 1)))
    return lambda rows, out: math.isfinite(add_gaussian_scores(rows, means, slopes, peaks, out))


def multinomial_logs(mean_counts: np.ndarray, totals: np.ndarray, alpha: float) -> np.ndarray:
    """A missing count stands in for its class's mean: as a zero, it would make its column rare."""
    smoothed = mean_counts * totals[:, None] + alpha
    return log_shares(smoothed, smoothed.sum(axis=1, keepdims=True))


def multinomial_scorer(logs: np.ndarray) -> Scorer:
    logs = np.ascontiguousarray(logs)
    shares = np.exp(logs)

    def score(rows: np.ndarray, scores: np.ndarray) -> bool:
        add_multinomial_scores(rows, shares, logs, scores)
        return bool(are_counts(rows.ravel()))

    return score


def are_counts(X: np.ndarray) -> np.ndarray:
    """Tell for each column whether its known values are all finite and not negative."""
    return ~((np.fmin.reduce(X) < 0) | (np.fmax.reduce(X) == np.inf))


def count_categories(
    codes: np.ndarray, sizes: list[int], labels: Labels, weights: np.ndarray
) -> list[np.ndarray]:
    """Return the weights (k, size) of the categories of each column. Its codes are below size."""
    if not sizes:
        return []
    starts, n_classes = _starts(sizes), len(labels.classes)
    n_sums = n_classes * int(starts[-1])
    job = f"Counting {sum(sizes):,} categories in {n_classes:,} classes"
    require_memory(4 * 8 * n_sums, job, "Drop the columns that only identify a row.")
    counts = count_by_class(codes, labels, weights, starts, _missing_first)
    return [table[:, 1:] for table in np.split(counts, starts[1:-1], axis=1)]


def category_logs(counts: np.ndarray, alpha: float) -> np.ndarray:
    smoothed = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0)) + alpha
    if not smoothed.any():  # the column has no value at all, and there is no smoothing
        smoothed += 1
    return log_shares(smoothed, smoothed.sum(axis=1, keepdims=True))


def category_scorer(logs: list[np.ndarray]) -> Scorer:
    """`logs` has the log-probabilities (k, size) for each column."""
    starts, offsets = _starts([table.shape[1] for table in logs]), np.zeros(len(logs[0]))
    table = np.zeros((starts[-1], len(offsets)))
    for start, own in zip(starts, logs, strict=False):
        table[start + 1 : start + 1 + own.shape[1]] = own.T

    def score(rows: np.ndarray, scores: np.ndarray) -> bool:
        found = np.empty_like(scores)
        code_scores(_missing_first(rows), starts, table, offsets, found)
        scores += found
        return True

    return score


def as_flags(X: np.ndarray) -> np.ndarray:
    """A flag is a category: 1 above zero, else 0. NaN stays."""
    return np.sign(np.maximum(X, 0, dtype=np.float64))


def flag_scorer(logs: np.ndarray) -> Scorer:
    """`logs` (k, d, 2) are those of off and on."""
    score = category_scorer(list(logs.swapaxes(0, 1)))
    return lambda rows, scores: score(as_flags(rows), scores) and not np.isinf(rows).any()


def _starts(sizes: list[int]) -> np.ndarray:
    """Lay the columns' categories out in one list. Each column opens with a place for NaN."""
    return np.append(0, np.cumsum(np.add(sizes, 1)))


def _missing_first(codes: np.ndarray) -> np.ndarray:
    return np.fmax(codes + 1, 0)
