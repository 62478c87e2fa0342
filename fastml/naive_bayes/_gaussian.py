"""Gaussian naive Bayes: a mean and a variance for each class and feature."""

from typing import Any

import numpy as np
import sklearn.naive_bayes

from fastml._kernels.bayes.gaussian import gaussian_scores
from fastml._support.classes.labels import Labels
from fastml._support.classes.moments import ClassMoments, class_moments, pool
from fastml._support.classes.rows import float_type, query_rows
from fastml._support.classes.scores import empty_scores, fill_scores, log_of
from fastml._support.estimator import KernelEstimator
from fastml.naive_bayes._base import NEGATIVE_SUMS, NaiveBayes, given_priors

# A variance of zero is scored as this share of the largest: a spike as narrow as rounding.
SPIKE = np.finfo(np.float64).eps ** 2


class GaussianNB(NaiveBayes, KernelEstimator, sklearn.naive_bayes.GaussianNB):
    """Naive Bayes for measurements, each normally distributed within a class.

    Parameters, methods and attributes are those of `sklearn.naive_bayes.GaussianNB`, and the model
    is the same up to rounding. A fit reads X once and never copies it. Features without any
    variance give finite probabilities.

    Examples
    --------
    >>> from fastml.naive_bayes import GaussianNB
    >>> grams = [[4.0], [5.0], [6.0], [18.0], [20.0], [22.0]]
    >>> model = GaussianNB().fit(grams, ["wren"] * 3 + ["robin"] * 3)
    >>> model.predict([[7.0], [15.0]]).tolist()
    ['wren', 'robin']
    """

    _known_parameters = "priors var_smoothing"
    theta_: np.ndarray
    var_: np.ndarray
    class_count_: np.ndarray
    class_prior_: np.ndarray

    def _learn(self, X: Any, labels: Labels, weights: np.ndarray, is_first: bool) -> None:
        dtype = float_type(X if is_first else self.theta_)
        self._learn_moments(class_moments(X, labels, weights), dtype, is_first)
        if weights.min() < 0 and min(self.var_.min(), self.class_count_.min()) < 0:
            raise ValueError(NEGATIVE_SUMS)

    def _learn_moments(self, moments: ClassMoments, dtype: type, is_first: bool) -> None:
        epsilon = self.var_smoothing * pool(moments).variances.max()
        if not is_first:
            counts = self.class_count_.astype(np.float64)
            earlier = counts, self.theta_, (self.var_ - epsilon) * counts[:, None]
            moments = pool(ClassMoments(*map(np.array, zip(earlier, moments, strict=True))))
        self.epsilon_ = dtype(epsilon)
        self.class_count_, self.theta_ = moments.weights.astype(dtype), moments.means.astype(dtype)
        self.var_ = (moments.variances + epsilon).astype(dtype, copy=False)
        if not np.isfinite(self.var_).all():
            raise ValueError("The values of X are so large that variances overflow. Rescale X.")
        if self.priors is None:
            self.class_prior_ = self.class_count_ / self.class_count_.sum()
        elif is_first:
            self.class_prior_ = given_priors(self.priors, len(moments.weights), dtype)
            if not np.isclose(self.class_prior_.sum(), 1):
                raise ValueError("The sum of the priors should be 1.")

    def _joint_scores(self, X: Any) -> tuple[np.ndarray, type]:
        return self._scores(X, is_joint=True)

    def _scores(self, X: Any, is_joint: bool = False) -> tuple[np.ndarray, type]:
        X, theta = query_rows(self, X), np.asarray(self.theta_)
        means = np.ascontiguousarray(theta, np.float64)
        variances = np.array(self.var_, np.float64, order="C").reshape(means.shape)
        if variances.min() <= 0:
            variances[variances <= 0] = SPIKE * (max(variances.max(), 0) or 1)
        slopes, logs = -0.5 / variances, np.log(2 * np.pi * variances)
        log_priors = log_of(self.class_prior_).reshape(len(means))
        if not is_joint:
            # A feature that is alike in all classes says nothing, yet its term may drown the rest.
            first, impossible = log_priors.argmax(), np.isneginf(log_priors)[:, None]
            alike = (means == means[first]) & (variances == variances[first])
            silent = (alike | impossible).all(axis=0)
            slopes[:, silent] = logs[:, silent] = 0
        offsets = log_priors - 0.5 * logs.sum(axis=1)

        def score(rows: np.ndarray, scores: np.ndarray) -> float:
            return gaussian_scores(rows, means, slopes, offsets, scores)

        scores = fill_scores(X, score, empty_scores(X, *means.shape), 2 * X.shape[1])
        return scores, float_type(X, theta)
