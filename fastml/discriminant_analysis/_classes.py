"""The training rows, and the three ways in which the solvers group them."""

import functools

import numpy as np

from fastml._support.classes.labels import Labels
from fastml._support.classes.moments import ClassMoments, class_moments, pool
from fastml._support.classes.rows import float_type
from fastml.discriminant_analysis._residuals import Residuals, Spread


class Classes:
    def __init__(self, X: np.ndarray, labels: Labels) -> None:
        self._X, self._labels = X, labels
        self.names, self.shape, self.dtype = labels.classes, X.shape, float_type(X)

    @functools.cached_property
    def moments(self) -> ClassMoments:
        return class_moments(self._X, self._labels, np.ones(len(self._X)))

    def within(self, scales: np.ndarray | None = None) -> Spread:
        """Return all rows, less their classes' means and times their classes' scales."""
        return Residuals(self._X, self.moments.means, self._labels.numbers, class_scales=scales)

    def each(self) -> list[Spread]:
        """Return each class's rows, less their mean."""
        pairs = zip(self.moments.means, self._labels.rows_by_class(), strict=True)
        return [Residuals(self._X, mean, rows=rows) for mean, rows in pairs]

    def overall(self) -> Spread:
        """Return all rows, less the mean of all."""
        return Residuals(self._X, pool(self.moments).means)
