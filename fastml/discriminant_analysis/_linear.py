"""Linear discriminant analysis: Gaussian classes that share one covariance."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.discriminant_analysis
from scipy import sparse
from scipy.special import expit

from fastml._support.classes.rows import (
    cut_into_tasks,
    float_type,
    labelled_rows,
    query_rows,
    refuse_values,
)
from fastml._support.classes.scores import log_of, narrowed, posteriors, score_linearly
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.linear import LinearClassifier
from fastml._support.threads import one_blas_thread, run_tasks
from fastml.discriminant_analysis._classes import Classes
from fastml.discriminant_analysis._directions import (
    Solve,
    directions_by_eigh,
    directions_by_svd,
    shared_covariance,
    solve_by_least_squares,
)
from fastml.discriminant_analysis._parameters import check_solver, class_priors, uncovered_estimator
from fastml.discriminant_analysis._shrinkage import shrunk_covariance

# Scores that share a term as large as this have only eight digits left to differ in.
DROWNING_SCORE = 1e8
FEW_CLASSES = 32  # BLAS scores more of them sooner than a kernel that checks X as it goes


class LinearDiscriminantAnalysis(
    LinearClassifier, KernelEstimator, sklearn.discriminant_analysis.LinearDiscriminantAnalysis
):
    """A classifier with linear boundaries, and a projection that keeps the classes apart.

    Parameters, methods and attributes are those of
    `sklearn.discriminant_analysis.LinearDiscriminantAnalysis`, and the model is the same up to
    rounding. A fit reduces X to its covariance without copying it, or to a QR factor where the
    features are too nearly collinear for that.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.discriminant_analysis import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LinearDiscriminantAnalysis().fit(X, y)
    >>> model.score(X, y)
    0.98
    >>> model.transform(X).shape
    (150, 2)
    """

    _known_parameters = (
        "solver shrinkage priors n_components store_covariance tol covariance_estimator"
    )

    def _uncovered(self, X: Any) -> str | None:
        return uncovered_estimator(self)

    @fits
    def fit(self, X: Any, y: Any) -> Self:
        """Estimate the classes' means and their covariance, and solve for the boundaries."""
        self._fit_classes(Classes(*labelled_rows(self, X, y, ensure_min_samples=2)))
        return self

    @computes
    def transform(self, X: Any) -> np.ndarray:
        """Project the rows onto the directions that best tell the classes apart."""
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver (use 'svd' or 'eigen')."
            )
        X = query_rows(self, X)
        directions = self.scalings_[:, : self._n_features_out]
        origin = self.xbar_ if self.solver == "svd" else np.zeros(X.shape[1])
        projected = np.empty((len(X), directions.shape[1]), float_type(X, directions))

        def project(task: range) -> bool:
            rows = slice(task.start, task.stop)
            with np.errstate(all="ignore"):
                centred = np.subtract(X[rows], origin, dtype=projected.dtype, casting="unsafe")
                np.matmul(centred, directions, out=projected[rows])
            return bool(np.isfinite(centred).all())

        with one_blas_thread():
            if not all(run_tasks(project, cut_into_tasks(X))):
                refuse_values(X)
        return projected

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each row's score for each class; with two classes, for the second alone."""
        if sparse.issparse(X) or len(getattr(self, "classes_", ())) > FEW_CLASSES:
            return super().decision_function(X)
        X, slopes = query_rows(self, X), np.asarray(self.coef_)
        scores = narrowed(score_linearly(X, slopes, self.intercept_), float_type(X, slopes))
        return scores.ravel() if len(slopes) == 1 else scores

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, for each row."""
        scores = self.decision_function(X)
        if len(self.classes_) == 2:
            second = expit(scores)
            return np.column_stack([1 - second, second])
        table = np.ascontiguousarray(scores, np.float64).reshape(len(scores), -1)
        return posteriors(table, scores.dtype)

    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the probabilities. Zero counts as the smallest normal float."""
        probabilities = self.predict_proba(X)
        return np.log(probabilities.clip(np.finfo(probabilities.dtype).smallest_normal))

    def _fit_classes(self, classes: Classes) -> None:
        self.classes_, dtype = classes.names, classes.dtype
        self._check_sizes(*classes.shape)
        check_solver(
            self, "covariance estimator is not supported with svd solver. Try another solver"
        )
        means, priors = classes.moments.means, self._normalised_priors(classes.moments.weights)
        self.means_, self.priors_ = means.astype(dtype), priors.astype(dtype)
        if self.solver != "svd" or self.store_covariance:
            self.covariance_ = shared_covariance(classes, priors, self.shrinkage)
        if self.solver == "lsqr":
            self._set_scores(solve_by_least_squares(self.covariance_), means, priors)
            return

        if self.solver == "svd":
            directions, variances = directions_by_svd(classes, priors, self.tol)
            self.xbar_ = (priors @ means).astype(dtype)
        else:
            total = shrunk_covariance(classes.overall(), self.shrinkage)
            (directions, variances), dtype = directions_by_eigh(self.covariance_, total), np.float64
        shares = np.sort(variances / (variances.sum() or 1))[::-1]
        self.explained_variance_ratio_ = shares[: self._n_features_out].astype(dtype)
        self.scalings_ = directions.astype(dtype, copy=False)
        self._set_scores(lambda rows: rows @ directions @ directions.T, means, priors)

    def _check_sizes(self, n_rows: int, n_features: int) -> None:
        if n_rows == len(self.classes_):
            raise ValueError("The number of samples must be more than the number of classes.")
        most = min(len(self.classes_) - 1, n_features)
        self._n_features_out = self.n_components or most
        if self._n_features_out > most:
            raise ValueError("n_components cannot be larger than min(n_features, n_classes - 1).")

    def _normalised_priors(self, counts: np.ndarray) -> np.ndarray:
        priors = class_priors(self.priors, counts)
        if abs(priors.sum() - 1) <= 1e-5:
            return priors
        warnings.warn("The priors do not sum to 1. Renormalizing", UserWarning, stacklevel=2)
        return priors / priors.sum()

    def _set_scores(self, solve: Solve, means: np.ndarray, priors: np.ndarray) -> None:
        """Set `coef_` and `intercept_`.

        Measuring the means from any origin changes all scores of a row by the same amount. As in
        scikit-learn, it is their centre for "svd" and otherwise zero, unless that is far away.
        """
        origin, is_binary = priors @ means, len(means) == 2
        is_centred = self.solver == "svd" or len(means) <= 2
        if not is_centred and solve(origin[None])[0] @ origin < DROWNING_SCORE:
            origin = np.zeros_like(origin)
        slopes = solve(means - origin)
        offsets = log_of(priors) - np.einsum("kj,kj->k", slopes, (means + origin) / 2)
        if is_binary:
            slopes, offsets = np.diff(slopes, axis=0), np.diff(offsets)
        dtype = self.means_.dtype if is_centred else np.float64
        self.coef_, self.intercept_ = slopes.astype(dtype, order="C"), offsets.astype(dtype)
