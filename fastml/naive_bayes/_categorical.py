"""Categorical naive Bayes: a table of counts for each feature."""

import itertools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import sklearn.naive_bayes

from fastml._kernels.bayes.categories import code_scores, count_codes, raise_to_highest
from fastml._support.classes.labels import Labels
from fastml._support.classes.rows import cut_into_tasks, float_blocks, query_rows, refuse_values
from fastml._support.classes.scores import empty_scores, fill_scores
from fastml._support.estimator import KernelEstimator
from fastml._support.memory import require_memory
from fastml._support.sums import sum_tasks
from fastml._support.threads import run_tasks
from fastml.naive_bayes._base import CountingNaiveBayes, log_shares


class CategoricalNB(CountingNaiveBayes, KernelEstimator, sklearn.naive_bayes.CategoricalNB):
    """Naive Bayes for categories, coded 0, 1, 2 and so on in each column.

    Parameters, methods and attributes are those of `sklearn.naive_bayes.CategoricalNB`, and the
    model is the same up to rounding. A code that the model has no room for raises a `ValueError`
    that names it and its column.

    Examples
    --------
    >>> from fastml.naive_bayes import CategoricalNB
    >>> weather = [[0, 0], [0, 1], [1, 0], [2, 1], [2, 0]]  # sun, cloud or rain; calm or wind
    >>> model = CategoricalNB().fit(weather, ["walk", "walk", "walk", "bus", "bus"])
    >>> model.predict([[1, 1], [2, 1]]).tolist()
    ['walk', 'bus']
    """

    _known_parameters = "alpha force_alpha fit_prior class_prior min_categories"
    category_count_: list[np.ndarray]

    def _learn(self, X: Any, labels: Labels, weights: np.ndarray, is_first: bool) -> None:
        sizes = np.maximum(_highest_codes(X) + 1, self._fewest_categories())
        earlier = [] if is_first else self.category_count_
        if earlier:
            sizes = np.maximum(sizes, [table.shape[1] for table in earlier])
        job = f"Counting {sizes.max():,.0f} categories in column {sizes.argmax()}"
        advice = "Number the categories from 0, as OrdinalEncoder does."
        require_memory(4 * 8 * len(labels.classes) * sizes.sum(), job, advice)
        self.n_categories_ = sizes = sizes.astype(np.int64)

        starts = np.append(0, sizes.cumsum())
        counts = count_by_class(X, labels, weights, starts)
        for start, table in zip(starts, earlier, strict=False):
            counts[:, start : start + table.shape[1]] += table
        self._learn_priors(labels, weights, is_first)
        smoothed = counts + self._smoothing()
        totals = np.add.reduceat(smoothed, starts[:-1], axis=1)
        logs = log_shares(smoothed, totals.repeat(sizes, axis=1))
        spans = list(itertools.pairwise(starts.tolist()))
        self.category_count_ = [counts[:, start:stop].copy() for start, stop in spans]
        self.feature_log_prob_ = [logs[:, start:stop].copy() for start, stop in spans]

    def _fewest_categories(self) -> np.ndarray:
        fewest = np.array(1 if self.min_categories is None else self.min_categories)
        if fewest.dtype.kind not in "iu":
            raise ValueError(
                f"'min_categories' should have integral type. Got {fewest.dtype} instead."
            )
        if fewest.shape not in ((), (1,), (self.n_features_in_,)):
            raise ValueError(
                f"'min_categories' should have shape ({self.n_features_in_},) when an array-like "
                f"is provided. Got {fewest.shape} instead."
            )
        return fewest

    def _scores(self, X: Any) -> tuple[np.ndarray, type]:
        X = query_rows(self, X)
        sizes = np.array([logs.shape[1] for logs in self.feature_log_prob_])
        starts = sizes.cumsum() - sizes
        table = np.ascontiguousarray(np.concatenate(self.feature_log_prob_, axis=1).T, np.float64)
        offsets = np.array(self.class_log_prior_, np.float64).reshape(table.shape[1])

        def score(rows: np.ndarray, scores: np.ndarray) -> float:
            highest = np.zeros(len(sizes))
            if not raise_to_highest(rows, highest):
                _refuse_codes(rows)
            if (highest >= sizes).any():
                column = int((highest >= sizes).argmax())
                self._refuse_unseen(column, int(highest[column]), sizes[column])
            code_scores(rows, starts, table, offsets, scores)
            return 0.0

        scores = empty_scores(X, len(offsets), len(sizes))
        return fill_scores(X, score, scores, len(sizes)), np.float64

    def _refuse_unseen(self, column: int, code: int, size: int) -> NoReturn:
        names = getattr(self, "feature_names_in_", None)
        name = "" if names is None else f" ({names[column]!r})"
        raise ValueError(
            f"X has the code {code} in column {column}{name}, where this CategoricalNB knows the "
            f"codes 0 to {size - 1}. Set min_categories to make room for codes that the training "
            "data lacks."
        )


def _highest_codes(X: np.ndarray) -> np.ndarray:
    """Return each column's highest code, as a float: it may be too large for an integer."""

    def survey(task: range) -> np.ndarray:
        highest = np.zeros(X.shape[1])
        for _, rows in float_blocks(X, task):
            if not raise_to_highest(rows, highest):
                _refuse_codes(rows)
        return highest

    return np.floor(np.max(run_tasks(survey, cut_into_tasks(X, X.shape[1])), axis=0))


def count_by_class(
    X: np.ndarray,
    labels: Labels,
    weights: np.ndarray,
    starts: np.ndarray,
    read: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Return the weights (k, starts[-1]) of the codes. `read` gets them from a block of rows."""

    def count(task: range) -> np.ndarray:
        counts = np.zeros((len(labels.classes), starts[-1]))
        for block, rows in float_blocks(X, task):
            count_codes(read(rows), labels.numbers[block], weights[block], starts, counts)
        return counts

    n_sums = len(labels.classes) * int(starts[-1])
    # Counting is slow next to merging, so its tasks can be shorter than others.
    return sum_tasks(count, cut_into_tasks(X, n_sums // 8), 8 * n_sums)


def _refuse_codes(rows: np.ndarray) -> NoReturn:
    if not np.isfinite(rows).all():
        refuse_values(rows)
    raise ValueError("Negative values in data passed to CategoricalNB (input X).")
