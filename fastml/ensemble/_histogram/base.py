"""What the classifier and the regressor have in common."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._support.categories import Codes, look_up, number
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.memory import require_memory
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat import histogram as compat
from fastml.ensemble._histogram.bins import Bins, find_edges
from fastml.ensemble._histogram.boosting import Rows
from fastml.ensemble._histogram.columns import learn_columns, read_columns
from fastml.ensemble._histogram.export import Exports
from fastml.ensemble._histogram.fitting import Fit
from fastml.ensemble._histogram.stopping import hold_out
from fastml.ensemble._histogram.trees import NO_TREES, Trees
from fastml.ensemble._histogram.verbose import Commentary
from fastml.ensemble._losses import Loss

SHARED_PARAMETERS = (
    "loss learning_rate max_iter max_leaf_nodes max_depth min_samples_leaf l2_regularization "
    "max_features max_bins categorical_features monotonic_cst interaction_cst warm_start "
    "early_stopping scoring validation_fraction n_iter_no_change tol verbose random_state"
)
KERNEL_READY: Any = ["C_CONTIGUOUS", "ALIGNED"]
MOST_ROWS = 2**30  # a tree's nodes are numbered in int32
MOST_ROWS_WITHOUT_STOPPING = 10_000  # scikit-learn's constant


class HistogramBoosting(Exports, ReportsProgress, KernelEstimator):
    """A saved model is `_objective`, `_baseline`, `_categories`, `_edges`, `_n_edges` and `_trees`.

    A warm start also reads its two seeds, and partial dependence reads `_is_weighted`.
    """

    loss: Any
    max_iter: int
    max_bins: int
    warm_start: bool
    early_stopping: Any
    validation_fraction: Any
    random_state: Any
    n_features_in_: int
    n_trees_per_iteration_: int
    _objective: tuple[Any, ...]  # the fields of a `Loss`
    _is_weighted: bool
    # For a scorer during a fit: the X that it was given, and the raw scores of that.
    _answered: tuple[Any, np.ndarray] | None = None

    def _encode_targets(self, y: np.ndarray, reset: bool) -> np.ndarray:
        """Return y as the loss takes it. With `reset`, set `n_trees_per_iteration_`."""
        raise NotImplementedError

    def _choose_loss(self) -> Loss:
        """Return the loss that the parameters and the targets call for."""
        raise NotImplementedError

    def _weigh(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """Return the weights of the training rows."""
        return weights

    def _uncovered(self, X: Any) -> str | None:
        return None if isinstance(self.loss, str) else "a loss object"

    @fits
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add trees until there are `max_iter` rounds, or until early stopping ends the fit.

        `X_val` and `y_val` are for early stopping, in the place of a `validation_fraction` of X.
        """
        commentary = Commentary(self)
        compat.forget_fallback(self)
        is_warm = self.warm_start and hasattr(self, "train_score_")
        if is_warm and self.max_iter < self.n_iter_:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to n_iter_={self.n_iter_} "
                "when warm_start==True"
            )
        train = self._read_rows(X, y, sample_weight, reset=not is_warm)
        train = train._replace(weights=self._weigh(train.y, train.weights))
        validation = self._read_validation(X_val, y_val, sample_weight_val)
        self._objective = tuple(self._choose_loss())
        self._is_weighted = sample_weight is not None or (is_warm and self._is_weighted)
        if not is_warm:
            self._draw_seeds()
        self.do_early_stopping_ = self._stops_early(len(train.y), validation is not None)
        if self.do_early_stopping_ and validation is None and self.validation_fraction is not None:
            train, validation = hold_out(self, train, self._random_seed)
        if train.weights is not None and not train.weights.sum() > 0:
            raise ValueError("The weights of the training rows must add up to more than zero.")
        if not is_warm:
            self._begin_model(train)
        fit = Fit(self, train, validation, commentary)
        with self._report_fit(X, y, steps=int(self.max_iter) - self.n_iter_) as task:
            fit.run(task)
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        check_is_fitted(self)
        if self._fallback_cause:
            return super().n_iter_
        return Trees(*self._trees).n_trees // self.n_trees_per_iteration_

    def _draw_seeds(self) -> None:
        seeds = check_random_state(self.random_state).randint(2**32 - 1, size=2, dtype="u8")
        self._random_seed, self._feature_seed = seeds.tolist()

    def _read_rows(self, X: Any, y: Any, weights: Any, reset: bool) -> Rows:
        if reset:
            values, self._categories = learn_columns(self, X)
        else:
            values = read_columns(self, X, self._codes)
        if len(values) > MOST_ROWS:
            raise ValueError(f"X may have at most 2^30 rows, but has {len(values):,}.")
        y = self._encode_targets(compat.check_targets(y, estimator=self), reset)
        check_consistent_length(values, y)
        if weights is not None:
            weights = np.require(
                check_sample_weight(weights, values, dtype=np.float64), None, KERNEL_READY
            )
        given = X if hasattr(X, "columns") or self._categories else values
        return Rows(given, values, None, np.require(y, np.float64, KERNEL_READY), weights)

    def _read_validation(self, X: Any, y: Any, weights: Any) -> Rows | None:
        if X is None and y is None:
            return None
        if X is None or y is None:
            given, lacking = ("y_val", "X_val") if X is None else ("X_val", "y_val")
            raise ValueError(f"{given} is provided, but {lacking} was not provided.")
        if not self.early_stopping:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is "
                "False. Set it to 'auto' or True."
            )
        return self._read_rows(X, y, weights, reset=False)

    def _stops_early(self, n_rows: int, has_validation: bool) -> bool:
        if self.early_stopping != "auto":
            return self.early_stopping
        return n_rows > MOST_ROWS_WITHOUT_STOPPING or (has_validation and compat.X_VAL_STOPS_EARLY)

    def _begin_model(self, train: Rows) -> None:
        """Make this a model of no trees."""
        n_categories = {j: len(categories) for j, categories in self._categories.items()}
        self._edges, self._n_edges = find_edges(
            train.values,
            train.chosen,
            train.weights,
            n_categories,
            self.max_bins,
            self._random_seed,
        )
        self._baseline = Loss(*self._objective).baseline(train.y, train.weights)
        self._trees = tuple(NO_TREES)
        self.train_score_ = self.validation_score_ = np.empty(0)

    @lazy
    def _codes(self) -> Codes:
        return {j: number(categories) for j, categories in self._categories.items()}

    @lazy
    def _binning(self) -> Bins:
        return Bins(self._edges, self._n_edges, Trees(*self._trees).nodes["feature"])

    def _begin_scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return X as numbers, and its raw scores before the first tree: (outputs, rows)."""
        if "train_score_" not in vars(self):  # the general check takes longer than a prediction
            check_is_fitted(self, "train_score_")
        values = read_columns(self, X, self._codes)
        require_memory(len(values) * self._baseline.nbytes, "Predicting", "Ask for fewer rows.")
        return values, self._baseline[:, None].repeat(len(values), axis=1)

    def _scores(self, X: Any) -> np.ndarray:
        """Return the raw scores: (rows, outputs)."""
        if self._answered and X is self._answered[0]:
            return self._answered[1].T.copy()
        values, raw = self._begin_scores(X)
        Trees(*self._trees).add_values(values, self._binning, raw)
        return raw.T

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        values, raw = self._begin_scores(X)
        bins, trees = self._binning.assign(values), Trees(*self._trees)
        for first in range(0, trees.n_trees, len(raw)):
            trees.select(first, first + len(raw)).add_binned(bins, raw)
            yield raw.copy().T

    @computes
    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> np.ndarray:
        """Return (outputs, grid points) for `partial_dependence`, without the baseline."""
        if self._is_weighted:
            raise NotImplementedError(
                f"{type(self).__name__} does not support partial dependence plots with the "
                "'recursion' method when sample weights were given during fit time."
            )
        X, is_fixed = (
            np.zeros((len(grid), self.n_features_in_)),
            np.zeros(self.n_features_in_, bool),
        )
        for j, column in zip(np.ravel(target_features).tolist(), np.transpose(grid), strict=True):
            known, is_fixed[j] = self._codes.get(j), True
            X[:, j] = column if known is None else look_up(self, j, column.tolist(), known)
        raw = np.zeros((len(self._baseline), len(X)))
        Trees(*self._trees).add_averages(self._binning.assign(X), is_fixed, raw)
        return raw
