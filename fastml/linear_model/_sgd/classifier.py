"""The estimator: its checks, its starting point and its probabilities."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.linear_model
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.linear import LinearClassifier
from fastml._support.memory import require_memory
from fastml._support.moments import dense
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat.bayes import is_first_batch
from fastml._support.sklearn_compat.sgd import check_combination
from fastml._support.validation import (
    FLOATS,
    is_finite,
    is_plain,
    is_small_and_finite,
    plain_queries,
    record_features,
    validate,
)
from fastml.linear_model._sgd.excerpt import Excerpt, is_short_and_wide
from fastml.linear_model._sgd.learner import Planes
from fastml.linear_model._sgd.one_vs_rest import train_all
from fastml.linear_model._sgd.problem import Problem


def _has_probabilities(model: Any) -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


class SGDClassifier(
    LinearClassifier, ReportsProgress, KernelEstimator, sklearn.linear_model.SGDClassifier
):
    """A linear classifier that learns from one row at a time, by stochastic gradient descent.

    Parameters and attributes are those of `sklearn.linear_model.SGDClassifier`. The same
    `random_state` visits the rows in the same order. Scale the features first.

    >>> from fastml.linear_model import SGDClassifier
    >>> X, y = [[-2, -1], [-1, -1], [1, 1], [2, 1]], ["cold", "cold", "warm", "warm"]
    >>> SGDClassifier(random_state=0).fit(X, y).predict([[-1, -2], [3, 2]]).tolist()
    ['cold', 'warm']
    """

    _known_parameters = """loss penalty alpha l1_ratio fit_intercept max_iter tol shuffle verbose
        epsilon n_jobs random_state learning_rate eta0 power_t early_stopping validation_fraction
        n_iter_no_change class_weight warm_start average"""
    # The weights after the last step, where `coef_` and `intercept_` hold their average.
    _latest: tuple[np.ndarray, np.ndarray] | None = None

    @fits
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Run epochs over X until the loss, or the held-out accuracy, stops improving."""
        check_combination(self, for_partial_fit=False)
        X, y = self._validate(X, y, reset=True)
        self.__dict__.pop("classes_", None)
        is_first_batch(self, np.unique(y))  # checks the labels, and sets `classes_`
        if self.warm_start and hasattr(self, "coef_"):
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        self.t_ = 1.0
        latest = self._starting_planes(X, coef_init, intercept_init)
        average = self._starting_planes(X, None, None) if self.average else latest
        self._learn(X, y, sample_weight, latest, average, self.max_iter)
        if self.tol is not None and self.n_iter_ == self.max_iter:
            warnings.warn(
                "Maximum number of iteration reached before convergence. Consider increasing "
                "max_iter to improve the fit.",
                ConvergenceWarning,
                stacklevel=5,
            )
        if self.power_t < 0:  # scikit-learn 1.10 refuses it
            warnings.warn(
                "Negative values for `power_t` are deprecated: they make the learning rate grow.",
                FutureWarning,
                stacklevel=5,
            )
        return self

    @fits
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch over X. The first call must name all `classes`."""
        is_first = not hasattr(self, "classes_")
        check_combination(self, for_partial_fit=is_first)
        if is_first and self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit. In order to use "
                "'balanced' weights, use compute_class_weight('balanced', classes=classes, y=y). "
                "In place of y you can use a large enough sample of the full training set target "
                "to properly estimate the class frequency distributions. Pass the resulting "
                "weights as the class_weight parameter."
            )
        X, y = self._validate(X, y, reset=is_first)
        if is_first or not np.array_equal(classes, self.classes_):
            is_first_batch(self, classes)  # sets `classes_`, or checks that they stay the same
        if unknown := set(np.unique(y).tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"y has labels that are not in classes: {sorted(unknown)}.")
        state = self.__dict__
        state.setdefault("t_", 1.0)
        latest = average = self._starting_planes(X, state.get("coef_"), state.get("intercept_"))
        if self.average:
            latest = self._starting_planes(X, *(self._latest or average))
        self._learn(X, y, sample_weight, latest, average, 1)
        return self

    @available_if(_has_probabilities)
    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, for the logistic and the modified Huber loss."""
        scores = self.decision_function(X)
        if self.loss == "modified_huber":
            shares = (scores.clip(-1, 1) + 1) / 2
        else:
            shares = special.expit(scores)
        if shares.ndim == 1:
            return np.column_stack([1 - shares, shares])
        shares[~shares.any(axis=1)] = 1  # where every class says no, all are equally likely
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _validate(self, X: Any, y: Any, reset: bool) -> tuple[Any, np.ndarray]:
        # scikit-learn's checks take longer than learning from a small batch.
        is_csr = sparse.issparse(X) and X.format == "csr" and X.ndim == 2
        is_sound = (
            is_plain(X.data, 1) and is_finite(X.data) if is_csr else is_small_and_finite(X, 2)
        )
        if is_sound and X.dtype in FLOATS and is_small_and_finite(y, 1) and X.shape[0] == len(y):
            if is_csr:
                return validate(self, X, reset=reset, skip_check_array=True), y
            if reset or plain_queries(self, X) is X:
                record_features(self, X)
                return np.array(X, order="C"), y
        return validate(self, X, y, reset=reset, accept_sparse="csr", dtype=FLOATS, order="C")

    def _starting_planes(self, X: Any, coef: Any, intercept: Any) -> Planes:
        """Return the given planes once they are checked, or zeros. They must not be written to."""
        n_classes, n_features = len(self.classes_), X.shape[1]
        if n_classes < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {n_classes} class"
            )
        n_learners = 1 if n_classes == 2 else n_classes
        require_memory(
            (n_learners * X.dtype.itemsize * (2 if self.average else 1) + 24) * n_features,
            f"SGDClassifier with {n_classes:,} classes and {n_features:,} features",
            "Use fewer features.",
        )
        if coef is None:
            coef = np.zeros((n_learners, n_features), X.dtype)
        else:
            coef = np.require(np.asarray(dense(coef)), X.dtype, ["C", "A"])
        intercept = np.array(np.zeros(n_learners) if intercept is None else intercept, X.dtype)
        if n_learners == 1:
            coef, intercept = coef.reshape(1, -1), np.atleast_1d(intercept)
        if coef.shape != (n_learners, n_features):
            raise ValueError("Provided coef_init does not match dataset.")
        if intercept.shape != (n_learners,):
            raise ValueError("Provided intercept_init does not match dataset.")
        return Planes(coef, intercept)

    def _learn(
        self, X: Any, y: np.ndarray, weights: Any, latest: Planes, average: Planes, max_epochs: int
    ) -> None:
        if weights is not None:
            weights = check_sample_weight(
                weights, X, dtype=np.float64, allow_all_zero_weights=self.early_stopping
            )
        excerpt = None
        # Stopping rules and reports read all the weights.
        if max_epochs == 1 and is_short_and_wide(X) and not (self.verbose or self.early_stopping):
            excerpt = Excerpt(X, latest, average)
            latest, average = excerpt.latest, excerpt.average
        else:
            latest = latest.copy()
            average = average.copy() if self.average else latest
        problem = Problem(self, excerpt.X if excerpt else X, y, weights)
        with self._report_fit(X, y, steps=len(latest.coef)) as task:
            self.n_iter_ = train_all(self, problem, latest, average, max_epochs, task)
            self.t_ += self.n_iter_ * len(problem.members)
            if excerpt:
                latest, average = excerpt.whole()
            self.coef_, self.intercept_ = average
            self._latest = (latest.coef, latest.intercept) if self.average else None
