"""Predicting by Bayes' rule, from each class's log-likelihood plus its log-prior."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._kernels.bayes.linear import as_panels, linear_scores
from fastml._kernels.bayes.posteriors import normalise, pick_winners
from fastml._support.classes.rows import float_blocks, refuse_values
from fastml._support.estimator import computes
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks

STEPS_PER_TASK = 2**21
SCORES_PER_TASK = 2**15
ROW_GROUP = 96  # a multiple of the rows that each kernel scores at once


class ScoringClassifier:
    """Gives the predictions from `_scores`. It comes before `KernelEstimator` among the bases."""

    classes_: np.ndarray

    def _scores(self, X: Any) -> tuple[np.ndarray, type]:
        """Return new float64 log-posteriors (n, k), up to a term per row, and a result dtype."""
        raise NotImplementedError

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row, the first if several tie."""
        scores = self._scores(X)[0]
        winners, n_rows = np.empty(len(scores), np.intp), 8 * SCORES_PER_TASK // scores.shape[1] + 1
        run_blocks(lambda a, b: pick_winners(scores[a:b], winners[a:b]), len(scores), n_rows)
        return np.take(self.classes_, winners)

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, for each row."""
        return posteriors(*self._scores(X))

    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the probabilities, which stay finite where those underflow."""
        return posteriors(*self._scores(X), as_logs=True)


def empty_scores(X: Any, n_classes: int, n_features: int) -> np.ndarray:
    if X.shape[1] != n_features:  # validation cannot tell, if attributes were set by hand
        raise ValueError(f"X has {X.shape[1]} features, but the model expects {n_features}.")
    job = f"Scoring {X.shape[0]:,} rows for {n_classes:,} classes"
    require_memory(8 * X.shape[0] * n_classes, job, "Predict fewer rows at a time.")
    return np.empty((X.shape[0], n_classes))


def fill_scores(
    X: np.ndarray,
    score: Callable[[np.ndarray, np.ndarray], float],
    scores: np.ndarray,
    steps_per_score: int,
) -> np.ndarray:
    """Call `score(rows, their scores)` on the pool. It returns a sum that shows NaN or infinity."""

    def fill(start: int, stop: int) -> float:
        blocks = float_blocks(X, range(start, stop))
        return sum(score(rows, scores[block]) for block, rows in blocks)

    steps_per_row = (steps_per_score + 8) * scores.shape[1]
    n_rows = (STEPS_PER_TASK // steps_per_row // ROW_GROUP + 1) * ROW_GROUP
    if not math.isfinite(sum(run_blocks(fill, len(X), n_rows))):
        refuse_values(X)
    return scores


def score_linearly(
    X: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    read: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Return read(X) @ slopes' + offsets, for slopes (k, d). `read` is given blocks of rows."""
    scores, panels = empty_scores(X, *slopes.shape), as_panels(slopes)
    offsets = np.full(len(slopes), offsets, np.float64)

    def score(rows: np.ndarray, own: np.ndarray) -> float:
        return linear_scores(read(rows), panels, offsets, own)

    return fill_scores(X, score, scores, X.shape[1])


def posteriors(scores: np.ndarray, dtype: Any, as_logs: bool = False) -> np.ndarray:
    """Turn float64 scores into probabilities, or their logarithms, in place."""
    n_rows = SCORES_PER_TASK // scores.shape[1] + 1
    counts = run_blocks(lambda a, b: normalise(scores[a:b], as_logs), len(scores), n_rows)
    if n_impossible := sum(counts):
        warnings.warn(
            f"No class could have produced {n_impossible} of the rows, so their probabilities are "
            "NaN. Smoothing prevents that.",
            RuntimeWarning,
            stacklevel=4,
        )
    return narrowed(scores, dtype)


def narrowed(scores: np.ndarray, dtype: Any) -> np.ndarray:
    """Cast logarithms. Those of what is all but impossible may become minus infinity."""
    with np.errstate(over="ignore"):
        return scores.astype(dtype, copy=False)


def log_of(probabilities: Any) -> np.ndarray:
    """Like `np.log` in float64, but a probability of zero is no cause for a warning."""
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(probabilities, np.float64))
