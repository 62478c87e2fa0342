"""Discriminant analysis. One pass finds the classes' means, and another a QR factor of the rest."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastml._support.classes.moments import ClassMoments, pool
from fastml._support.memory import require_memory
from fastml._support.moments import mean_and_scatter
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._labels import labels_of, take_census
from fastml.dask._moments import merged_class_moments
from fastml.discriminant_analysis import QuadraticDiscriminantAnalysis
from fastml.discriminant_analysis._classes import Classes
from fastml.discriminant_analysis._residuals import Residuals, Spread
from fastml.discriminant_analysis._roots import small_root, triangle_of
from fastml.discriminant_analysis._units import spreads_of


def fit(model: Any, chunks: Chunks) -> None:
    census = take_census(model, chunks)
    is_quadratic = isinstance(model, QuadraticDiscriminantAnalysis)
    names = census.classes_as_given if is_quadratic else census.classes  # as in scikit-learn
    needs_fourth_powers = isinstance(model.shrinkage, str)
    rows = chunks.as_floats(model).kept_if_small()
    model._fit_classes(_ChunkedClasses(rows, names, needs_fourth_powers))


class _Digest(NamedTuple):
    """A `Spread` in at most 3 d rows. The first stay as they are: they decide the SVD's signs."""

    n_rows: int
    first: np.ndarray  # up to 2 d residuals, class by class
    first_classes: np.ndarray
    others: np.ndarray  # rows with the scatter of all others
    fourth_power_sum: float  # in standard units

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.first.shape[1]

    def scatter(self) -> np.ndarray:
        return self.first.T @ self.first + self.others.T @ self.others

    def root(self, ridge: float = 0, negligible: float = 0) -> np.ndarray:
        rows = np.vstack([self.first, self.others])
        return triangle_of(rows) if len(self.others) else rows

    def fourth_powers(self, spreads: np.ndarray) -> float:
        return self.fourth_power_sum


class _ChunkedClasses(Classes):
    def __init__(self, chunks: Chunks, names: np.ndarray, needs_fourth_powers: bool) -> None:
        self._chunks, self._needs_fourth_powers = chunks, needs_fourth_powers
        self.names, self.shape, self.dtype = names, chunks.shape, chunks.dtype.type

    @functools.cached_property
    def moments(self) -> ClassMoments:
        return merged_class_moments(self._chunks, self.names)

    def within(self, scales: np.ndarray | None = None) -> Spread:
        return self._digests(_all_classes, [None], self.names, self.moments.means, scales)[0]

    def each(self) -> list[Spread]:
        units = [self._units(variances) for variances in self.moments.variances]
        return self._digests(_each_class, units, self.names, self.moments.means)

    def overall(self) -> Spread:
        moments = pool(self.moments)
        return self._digests(_all_rows, [self._units(moments.variances)], moments.means)[0]

    def _units(self, variances: np.ndarray) -> np.ndarray | None:
        return spreads_of(variances) if self._needs_fourth_powers else None

    def _digests(self, group: Any, units: list[Any], *arguments: Any) -> list[Spread]:
        n_rows, n_features = self.shape
        size = 3 * 8 * min(n_rows, 3 * len(units) * n_features) * n_features
        require_memory(size, f"The scatter of {n_features:,} features", "Use fewer features.")
        return self._chunks.reduce(_digest_groups, _merge_groups, group, arguments, units)


class _Share(Residuals):
    """A chunk's residuals. Unlike those of all chunks, they do not add up to zero."""

    def scatter(self) -> np.ndarray:
        return mean_and_scatter(self, centre=False, dtype=np.float64).scatter


def _all_classes(chunk: Chunk, names: np.ndarray, means: np.ndarray, scales: Any) -> list[_Share]:
    return [_Share(chunk.X, means, labels_of(chunk, names).numbers, class_scales=scales)]


def _each_class(chunk: Chunk, names: np.ndarray, means: np.ndarray) -> list[_Share]:
    pairs = zip(means, labels_of(chunk, names).rows_by_class(), strict=True)
    return [_Share(chunk.X, mean, rows=rows) for mean, rows in pairs]


def _all_rows(chunk: Chunk, mean: np.ndarray) -> list[_Share]:
    return [_Share(chunk.X, mean)]


def _digest_groups(chunk: Chunk, group: Any, arguments: Any, units: list[Any]) -> list[_Digest]:
    return list(map(_digest, group(chunk, *arguments), units))


def _digest(share: _Share, units: np.ndarray | None) -> _Digest:
    first, others = np.split(share.order(), [2 * share.shape[1]])
    classes = np.zeros(len(first), np.intp) if share.labels is None else share.labels[first]
    root = small_root(share.of_rows(others), others)
    fourth_powers = 0.0 if units is None else share.fourth_powers(units)
    return _Digest(len(share), share.of_rows(first)[:], classes, root, fourth_powers)


def _merge_groups(first: list[_Digest], second: list[_Digest]) -> list[_Digest]:
    return list(map(_merge, first, second))


def _merge(a: _Digest, b: _Digest) -> _Digest:
    rows, classes = np.vstack([a.first, b.first]), np.append(a.first_classes, b.first_classes)
    first, later = np.split(classes.argsort(kind="stable"), [2 * rows.shape[1]])
    others = np.vstack([a.others, b.others, rows[later]])
    root = triangle_of(others) if len(others) > rows.shape[1] else others
    fourth_powers = a.fourth_power_sum + b.fourth_power_sum
    return _Digest(a.n_rows + b.n_rows, rows[first], classes[first], root, fourth_powers)
