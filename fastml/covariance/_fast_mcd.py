"""FastMCD: the search for the h rows whose covariance has the smallest determinant.

Many random trials take two cheap steps each, and the best go on until they converge. On more than
500 rows they start in subsets of about 300, converge on a sample of up to 1,500, and only the ten
best see all rows. These sizes and the random draws are scikit-learn's, so a seed usually ends in
the same support. Only a sample too small for the number of features is made larger.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels.covariance.concentration import Sample, Trials
from fastml._support.config import thread_count
from fastml._support.memory import require_memory
from fastml._support.progress import Task
from fastml._support.threads import one_blas_thread, run_blocks, run_tasks
from fastml.covariance._trials import (
    as_mask,
    converge,
    draw_supports,
    make_sample,
    start_from_supports,
)

FEW_ROWS, TRIALS_ON_FEW_ROWS = 500, 30
SUBSET_ROWS, TRIALS_IN_SUBSETS = 300, 500
MERGED_ROWS = 1500
ROWS_PER_FEATURE = 3  # in the support of a sample that has to grow
FIRST_STEPS = 2
N_BEST = 10
ROWS_PER_BLOCK = 2048
MOST_ROWS_TO_SORT = 2**15  # among more, the choice between tied rows hardly moves an estimate
SUBSETS_PER_THREAD = 32  # between two reports of progress


class Winner(NamedTuple):
    support: np.ndarray  # (n,), bool
    mean: np.ndarray
    # The factor that chose the support. Unlike the support's own, it sees how far a row is from
    # the hyperplane of an exact fit.
    factor: np.ndarray

    def squared_distances(self, X: np.ndarray) -> np.ndarray:
        @np.errstate(over="ignore")
        def measure(start: int, stop: int) -> np.ndarray:
            whitened = (X[start:stop] - self.mean) @ self.factor
            return np.einsum("ij,ij->i", whitened, whitened)

        with one_blas_thread():
            return np.concatenate(run_blocks(measure, len(X), ROWS_PER_BLOCK))


def search(X: np.ndarray, h: int, random: np.random.RandomState, fit: Task) -> Winner:
    """Return the best trial. It reports two parts of `fit`."""
    n_rows = len(X)
    _require_memory(*X.shape)
    n_constant = _count_constant(X)
    if n_rows <= FEW_ROWS:
        with fit.subtask("trials"):
            sample = make_sample(X, h, n_constant)
            supports = draw_supports(random, TRIALS_ON_FEW_ROWS, n_rows, h)
            trials = start_from_supports(sample, supports, FIRST_STEPS)
        with fit.subtask("best trials"):
            trials = converge(sample, trials, _best(trials.log_determinants))
            return _winner(trials, _best(trials.log_determinants)[0], n_rows)

    trials, merged, merged_rows = _search_subsets(X, h, n_constant, random, fit)
    with fit.subtask("best trials"):
        best = _best(trials.log_determinants)
        if n_rows < MERGED_ROWS:
            winner = _winner(trials, best[0], n_rows)
            return winner._replace(support=winner.support[np.argsort(merged_rows)])
        # The best trials have often met in one support, and would go the same way from there.
        distinct, origins = np.unique(trials.supports[best], axis=0, return_inverse=True)
        trials = start_from_supports(merged, distinct, 0)
        trials = converge(make_sample(X, h, n_constant), trials, np.arange(len(distinct)))
        return _winner(trials, origins[_best(trials.log_determinants[origins])[0]], n_rows)


def _count_constant(X: np.ndarray) -> int:
    suspects = np.flatnonzero((X[:FEW_ROWS] == X[0]).all(axis=0))
    return sum(bool((X[:, j] == X[0, j]).all()) for j in suspects)


def _search_subsets(
    X: np.ndarray, h: int, n_constant: int, random: np.random.RandomState, fit: Task
) -> tuple[Trials, Sample, np.ndarray]:
    """Return the trials that went on to the merged sample, that sample, and its rows in X."""
    n_rows, n_subsets = len(X), len(X) // SUBSET_ROWS
    stride, n_trials = n_rows // n_subsets, max(N_BEST, TRIALS_IN_SUBSETS // n_subsets)
    size, subset_h = _sample_size(stride, X.shape, h)
    order = random.permutation(n_rows)
    starts = draw_supports(random, n_subsets * n_trials, size, subset_h)
    starts = starts.reshape(n_subsets, n_trials, -1)
    n_merged, merged_h = _sample_size(min(MERGED_ROWS, n_rows), X.shape, h)
    merged_rows = random.permutation(n_rows)[:n_merged]
    merged = make_sample(X[merged_rows], merged_h, n_constant)

    def try_subset(k: int) -> Trials:
        rows = order.take(np.arange(k * stride, k * stride + size), mode="wrap")
        subset = make_sample(X[rows], subset_h, n_constant)
        trials = start_from_supports(subset, starts[k], FIRST_STEPS)
        trials = converge(merged, trials, _best(trials.log_determinants))
        if n_rows < MERGED_ROWS:
            return trials
        nothing = np.empty((N_BEST, 0, 0))  # the factors of many subsets would outgrow X
        return trials._replace(factors=nothing, last_used=nothing)

    per_round, results = SUBSETS_PER_THREAD * thread_count(), []
    with fit.subtask("trials", steps=-(-n_subsets // per_round)) as stage:
        for first in range(0, n_subsets, per_round):
            with stage.subtask("subsets") as part:
                results += run_tasks(try_subset, range(n_subsets)[first : first + per_round])
            if part.stop_requested:
                break
    return Trials(*map(np.concatenate, zip(*results, strict=True))), merged, merged_rows


def _sample_size(size: int, shape: tuple[int, ...], h: int) -> tuple[int, int]:
    """Return the rows in a sample and in its support: more, if every support would be singular."""
    n_rows, n_features = shape
    if math.ceil(size * (h / n_rows)) <= n_features:
        wanted = ROWS_PER_FEATURE * n_features
        affordable = max(MERGED_ROWS, 2 * wanted)  # a tiny support_fraction would ask for all rows
        size = min(wanted * n_rows // h, affordable, n_rows)
    return size, math.ceil(size * (h / n_rows))


def _best(log_determinants: np.ndarray) -> np.ndarray:
    """Exact fits tie, and only NumPy's default sort orders them as in scikit-learn."""
    return log_determinants.argsort()[:N_BEST]


def _winner(trials: Trials, best: int, n_rows: int) -> Winner:
    support = as_mask(trials.supports[best], n_rows)
    return Winner(support, trials.means[best], trials.last_used[best])


def _require_memory(n_rows: int, n_features: int) -> None:
    n_factors = TRIALS_ON_FEW_ROWS
    if n_subsets := n_rows // SUBSET_ROWS * (n_rows > FEW_ROWS):
        n_factors = max(N_BEST, TRIALS_IN_SUBSETS // n_subsets) * min(n_subsets, thread_count())
    n_matrices = 2 * n_factors + (2 * N_BEST + 4) * thread_count()
    job = f"The search for a support among {n_rows:,} rows of {n_features:,} features"
    size = 8 * n_features * (n_matrices * n_features + 2 * n_rows)
    require_memory(size, job, "Use fewer features.")


def shortest_half(values: np.ndarray, h: int) -> tuple[np.ndarray, float]:
    """For one feature: return the h values nearest the middle of the densest run, and that middle.

    (Rousseeuw and Leroy, Robust Regression and Outlier Detection, 1987, chapter 4.)
    """
    ordered = np.sort(values)
    lows, highs = ordered[:-h], ordered[h:]
    lengths = highs - lows
    is_shortest = lengths == lengths.min()
    middle = float((lows[is_shortest] + highs[is_shortest]).mean() / 2)
    support, gaps = np.zeros(len(values), bool), np.abs(values - middle)
    # The run's two ends often tie, and only a full sort chooses between them as scikit-learn does.
    nearest = gaps.argsort() if len(values) <= MOST_ROWS_TO_SORT else gaps.argpartition(h - 1)
    support[nearest[:h]] = True
    return support, middle
