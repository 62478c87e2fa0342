"""Fitting a gradient boosting model: its start, its stages, their scores, and when to stop."""

import copy
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from fastml._support.memory import require_memory
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.validation import validate
from fastml.ensemble._gradient.descent import Descent, Scores, follow_stage
from fastml.ensemble._gradient.log import StageLog
from fastml.ensemble._gradient.model import Stages
from fastml.ensemble._losses import Loss
from fastml.ensemble._weak_trees import as_float32, room_beside
from fastml.tree import DecisionTreeRegressor
from fastml.tree._rules import count_features

TREE_PARAMETERS = (
    "max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf min_impurity_decrease "
    "max_features max_leaf_nodes ccp_alpha"
)
SHARED_PARAMETERS = (
    f"{TREE_PARAMETERS} loss learning_rate n_estimators subsample criterion init random_state "
    "verbose warm_start validation_fraction n_iter_no_change tol"
)
OUT_OF_BAG_RECORDS = "oob_scores_", "oob_improvement_"
# How `fit` of an estimator or of a pipeline says that it takes no weights.
REFUSALS_OF_WEIGHTS = "unexpected keyword argument 'sample_weight'", "stepname__parameter"
# Weights beyond two to this power, or its inverse, are scaled: their sums could overflow or vanish.
LARGEST_WEIGHT_UNIT = 200

Monitor = Callable[[int, Any, dict[str, Any]], Any]


class StagewiseFit(ReportsProgress, Stages):
    """The model is usable after every stage, so monitors and callbacks can ask it anything."""

    init: Any
    max_features: Any
    n_estimators: int
    n_iter_no_change: int | None
    oob_improvement_: np.ndarray
    oob_scores_: np.ndarray
    random_state: Any
    subsample: float
    tol: float
    train_score_: np.ndarray
    validation_fraction: float
    verbose: int
    warm_start: bool

    def _read_targets(self, y: Any, weights: np.ndarray, is_warm: bool) -> tuple[np.ndarray, Loss]:
        """Check `y`, and return it as float64 with the loss that it calls for."""
        raise NotImplementedError

    def _fit_baseline(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        raise NotImplementedError

    def _boost(self, X: Any, y: Any, sample_weight: Any, monitor: Monitor | None) -> None:
        if getattr(self, "criterion", "deprecated") != "deprecated":
            message = "The parameter `criterion` is deprecated and has no effect. Leave it out."
            warnings.warn(message, FutureWarning, stacklevel=2)
        is_warm = self.warm_start and "_baseline" in vars(self) and len(self) > 0
        if is_warm and self.n_estimators < len(self):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"estimators_.shape[0]={len(self)} when warm_start==True"
            )
        options, room = {"accept_sparse": ["csr", "csc"], **as_float32(X)}, room_beside(X)
        if hasattr(self.init, "fit"):
            options["order"] = None  # its sums in float32 may depend on the layout
        X, given_y = validate(self, X, y, reset=not is_warm, multi_output=True, **options)
        weights = check_sample_weight(sample_weight, X, dtype=np.float64, copy=True)
        if abs(unit := np.frexp(np.abs(weights).max())[1]) > LARGEST_WEIGHT_UNIT:
            weights = np.ldexp(weights, -unit)
        y, loss = self._read_targets(given_y, weights, is_warm)
        if sample_weight is None and loss.name == "squared_error":
            weights = np.broadcast_to(1.0, len(y))  # no kernel reads them, so they need no memory
        require_memory(
            16 * len(y) * loss.n_outputs,
            f"Boosting {len(y):,} rows with {loss.n_outputs:,} scores each",
            "Use fewer rows or classes.",
        )
        self._loss_fields, self.n_trees_per_iteration_ = tuple(loss), loss.n_outputs  # type: ignore
        self.max_features_ = count_features(self.max_features, X.shape[1])
        parts = self._hold_out(X, y, weights)
        if is_warm:
            self._resume()
        else:
            self._begin(*parts[0], is_weighted=sample_weight is not None)

        rows, *held_out = (self._scores_so_far(*part) for part in parts)
        stages = range(len(self), self.n_estimators)
        self._resize_records(self.n_estimators)
        template = DecisionTreeRegressor(**self._parameters_of_trees())
        descent = Descent(rows, loss, template, max(len(stages), 1), room)
        with self._report_fit(X, given_y, steps=len(stages)) as fit:
            self._add_stages(stages, descent, held_out[0] if held_out else None, monitor, fit)
            self.n_estimators_ = len(self)
            self._resize_records(len(self))

    def _hold_out(self, X: Any, y: np.ndarray, weights: np.ndarray) -> list[tuple[Any, Any, Any]]:
        """Return X, y and the weights for training, and for early stopping if that is asked for."""
        if self.n_iter_no_change is None:
            return [(X, y, weights)]
        labels = y if is_classifier(self) else None
        options = {"test_size": self.validation_fraction, "random_state": self.random_state}
        X = X.tocsr() if sparse.issparse(X) else X
        parts = train_test_split(X, y, weights, stratify=labels, **options)
        if labels is not None and len(np.unique(parts[2])) <= labels.max():
            raise ValueError(
                "The training data after the early stopping split is missing some classes. "
                "Lower validation_fraction, or change random_state."
            )
        if not (parts[4].any() and parts[5].any()):
            raise ValueError("One side of the early stopping split has only rows of weight zero.")
        return [tuple(parts[::2]), tuple(parts[1::2])]

    def _begin(self, X: Any, y: np.ndarray, weights: Any, is_weighted: bool) -> None:
        """Forget any earlier model, and fit the start of the new one."""
        for name in "init_", "train_score_", "oob_score_", *OUT_OF_BAG_RECORDS:
            self.__dict__.pop(name, None)
        self._set_trees([])
        self._tree_parameters = []
        weights = weights if is_weighted else None  # without them, a quantile is interpolated
        self._fit_baseline(y, weights)
        if self.init is not None:
            self.__dict__["init_"] = self.init
            if not isinstance(self.init, str):
                _fit_start(self.init, X, y, weights)
        self._rng = check_random_state(self.random_state)

    def _resume(self) -> None:
        """Copy what new stages change in place, as a fit that fails must leave no trace."""
        self._trees = [*vars(self).get("_trees", ())]
        self._tree_parameters = [*self._tree_parameters]
        if isinstance(self.random_state, Integral):  # any other is shared on purpose
            self._rng = copy.deepcopy(self._rng)

    def _parameters_of_trees(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TREE_PARAMETERS.split()}

    def _scores_so_far(self, X: Any, y: np.ndarray, weights: np.ndarray) -> Scores:
        if len(self):
            scores = self._raw_scores(X.tocsr() if sparse.issparse(X) else X)
        else:
            scores = self._start(X)
        return Scores(X, y, weights, np.ascontiguousarray(scores.T))

    def _resize_records(self, n_stages: int) -> None:
        has_bags = self.subsample < 1 or "oob_scores_" in vars(self)
        for name in "train_score_", *OUT_OF_BAG_RECORDS * has_bags:
            kept, resized = vars(self).get(name, [])[:n_stages], np.zeros(n_stages)
            resized[: len(kept)] = kept
            setattr(self, name, resized)
        if has_bags:
            self.oob_score_ = self.oob_scores_[-1] if self.subsample < 1 else np.nan

    def _add_stages(
        self,
        stages: range,
        descent: Descent,
        held_out: Scores | None,
        monitor: Monitor | None,
        fit: Task,
    ) -> None:
        rows, parameters = descent.rows, self._parameters_of_trees()
        log = StageLog(self.verbose, stages, self.subsample < 1)
        recent_losses, rate = np.full(self.n_iter_no_change or 0, np.inf), float(self.learning_rate)
        for i in stages:
            with fit.subtask("stage", snapshot=dict) as step:
                in_bag = descent.draw_bag(self.subsample, self._rng) if self.subsample < 1 else None
                if in_bag is not None:
                    before = self.oob_scores_[i - 1] if i else rows.mean_loss(descent.loss, ~in_bag)
                stage = descent.add_stage(in_bag, getattr(self, "alpha", 0.0), rate, self._rng)
                self._append_stage(stage, parameters)
                self.train_score_[i] = rows.mean_loss(descent.loss, in_bag)
                if in_bag is None:
                    log.note(i, self.train_score_[i])
                else:
                    self.oob_score_ = self.oob_scores_[i] = rows.mean_loss(descent.loss, ~in_bag)
                    self.oob_improvement_[i] = before - self.oob_score_
                    log.note(i, self.train_score_[i], self.oob_improvement_[i])
            if step.stop_requested or (monitor and monitor(i, self, _view(rows, in_bag, held_out))):
                return
            if held_out is not None:
                follow_stage(stage, rate, held_out.X, held_out.raw)
                latest = held_out.mean_loss(descent.loss)
                if not latest + self.tol < recent_losses.max():
                    return
                recent_losses[i % len(recent_losses)] = latest


def _fit_start(model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    try:
        with sklearn.config_context(skip_parameter_validation=False):
            model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    except (TypeError, ValueError) as error:
        if not any(refusal in str(error) for refusal in REFUSALS_OF_WEIGHTS):
            raise
        name = type(model).__name__
        raise ValueError(
            f"The initial estimator {name} does not support sample weights."
        ) from error


def _view(rows: Scores, in_bag: np.ndarray | None, held_out: Scores | None) -> dict[str, Any]:
    """Return the state of a fit under the names that monitors for scikit-learn look up."""
    return {
        "X": rows.X,
        "y": rows.y,
        "sample_weight": rows.weights,
        "raw_predictions": rows.raw.T,
        "sample_mask": np.ones(len(rows.y), bool) if in_bag is None else in_bag,
        "X_val": held_out and held_out.X,
        "y_val": held_out and held_out.y,
        "sample_weight_val": held_out and held_out.weights,
    }
