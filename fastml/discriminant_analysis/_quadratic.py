"""Quadratic discriminant analysis: Gaussian classes, each with its own covariance."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import sklearn.discriminant_analysis

from fastml._kernels.discriminant.quadratic import quadratic_scores
from fastml._kernels.spatial.tiles import empty_tiles
from fastml._support.classes.rows import labelled_rows, query_rows
from fastml._support.classes.scores import (
    ScoringClassifier,
    empty_scores,
    fill_scores,
    log_of,
    narrowed,
)
from fastml._support.config import thread_count
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.memory import require_memory
from fastml._support.threads import one_blas_thread, run_tasks
from fastml.discriminant_analysis._axes import Axes, axes_by_eigh, axes_by_svd, precision_factor
from fastml.discriminant_analysis._classes import Classes
from fastml.discriminant_analysis._parameters import check_solver, class_priors, uncovered_estimator
from fastml.discriminant_analysis._residuals import Spread

# Here a decomposition takes a while, yet LAPACK's threads gain little: ours take a class each.
AWKWARD_WIDTHS = range(56, 1025)
# With so many rows for each feature, a class's scatter outlasts its decomposition by far.
TALL = 100
VALUES_WORTH_A_TASK = 2**18


class QuadraticDiscriminantAnalysis(
    ScoringClassifier, KernelEstimator, sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis
):
    """A classifier with quadratic boundaries.

    Parameters, methods and attributes are those of
    `sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis`, and the model is the same up to
    rounding. Small units do not make a class look singular: `tol` refuses one only if its
    standardised features are collinear too.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.discriminant_analysis import QuadraticDiscriminantAnalysis
    >>> centimetres, y = load_iris(return_X_y=True)
    >>> metres = centimetres / 100
    >>> QuadraticDiscriminantAnalysis().fit(metres, y).score(metres, y)
    0.98
    """

    _known_parameters = (
        "solver shrinkage priors reg_param store_covariance tol covariance_estimator"
    )

    def _uncovered(self, X: Any) -> str | None:
        return uncovered_estimator(self)

    @fits
    def fit(self, X: Any, y: Any) -> Self:
        """Estimate each class's mean and the principal axes of its covariance."""
        X, labels = labelled_rows(self, X, y)
        self._fit_classes(Classes(X, labels._replace(classes=labels.classes.astype(labels.dtype))))
        return self

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return log-posteriors, up to a term per row. With two classes, their difference."""
        scores = self._scores(X)[0]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _fit_classes(self, classes: Classes) -> None:
        self.classes_, dtype = classes.names, classes.dtype
        n_classes, n_features = len(classes.names), classes.shape[1]
        if n_classes < 2:
            raise ValueError("The number of classes has to be greater than one. Got 1 class.")
        check_solver(
            self,
            "covariance_estimator is not supported with solver='svd'. Try solver='eigen' instead.",
        )
        job = f"A model of {n_classes:,} covariances of {n_features:,} features"
        require_memory(8 * (2 * n_classes + 4) * n_features**2, job, "Use fewer features.")
        counts, means, _ = classes.moments
        self.priors_, self.means_ = class_priors(self.priors, counts), means.astype(dtype)
        members = classes.each()

        def fit_class(k: int) -> tuple[np.ndarray, ...]:
            axes = self._class_axes(classes.names[k], members[k])
            kept = axes if self.store_covariance else axes[:2]
            return tuple(narrowed(part, dtype) for part in kept)

        fitted = _for_each_class(fit_class, counts, n_features)
        self.scalings_, self.rotations_, *covariances = map(list, zip(*fitted, strict=True))
        if not 0 < np.min(self.scalings_) <= np.max(self.scalings_) < np.inf:
            raise ValueError("The variances of X do not fit into float32. Rescale X.")
        if self.store_covariance:
            self.covariance_ = covariances[0]

    def _class_axes(self, label: Any, residuals: Spread) -> Axes:
        n_rows, n_features = residuals.shape
        if n_rows == 1:
            raise ValueError(f"y has only 1 sample in class {label}, covariance is ill defined.")
        axes = None
        if self.solver == "eigen":
            axes = axes_by_eigh(residuals, self.shrinkage)
        elif n_rows >= n_features:
            axes = axes_by_svd(residuals, self.reg_param)
        if axes is not None and axes.has_full_rank(self.tol):
            return axes
        if self.solver == "svd" and n_rows <= n_features:
            advice = (
                f"When using `solver='svd'` a class needs more samples than the {n_features} "
                f"features, and this one has {n_rows}. Use `solver='eigen'` with `shrinkage`."
            )
        else:
            remedy = "reg_param" if self.solver == "svd" else "shrinkage"
            advice = f"Increase the value of `{remedy}` to reduce the collinearity."
        raise np.linalg.LinAlgError(
            f"The covariance matrix of class {label} is not full rank. {advice}"
        )

    @lazy
    def _factors(self) -> np.ndarray:
        """The precisions' triangular factors, (k, d, d)."""
        return np.array(list(map(precision_factor, self.scalings_, self.rotations_)), order="C")

    def _scores(self, X: Any) -> tuple[np.ndarray, type]:
        X, factors = query_rows(self, X), self._factors
        n_classes, n_features = factors.shape[:2]
        means = np.ascontiguousarray(self.means_, np.float64).reshape(n_classes, n_features)
        offsets = log_of(self.priors_) - 0.5 * log_of(self.scalings_).sum(axis=1)

        def score(rows: np.ndarray, scores: np.ndarray) -> float:
            scratch = empty_tiles(1, n_features + 1, np.float64)[0]
            return quadratic_scores(rows, means, factors, offsets, scratch, scores)

        scores = empty_scores(X, n_classes, n_features)
        return fill_scores(X, score, scores, n_features**2 // 8), np.float64


def _for_each_class(fit: Callable[[int], Any], counts: np.ndarray, n_features: int) -> list[Any]:
    """Return `fit(k)` for each class: side by side, or one at a time on all threads."""
    classes = range(len(counts))
    is_tall = counts.mean() > max(TALL * n_features, VALUES_WORTH_A_TASK / n_features)
    is_shared = n_features in AWKWARD_WIDTHS or (is_tall and n_features < AWKWARD_WIDTHS.start)
    if not is_shared or counts.max() >= counts.sum() * 0.7:
        return list(map(fit, classes))
    # Classes that are too few for a last round would leave threads idle.
    n_left_over = len(counts) % thread_count() if is_tall else 0
    with one_blas_thread():
        fitted = run_tasks(fit, classes[: len(counts) - n_left_over])
        return fitted + list(map(fit, classes[len(fitted) :]))
