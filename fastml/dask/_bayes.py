"""Naive Bayes, from each class's moments or counts."""

import itertools
from typing import Any

import numpy as np
from sklearn.base import clone

from fastml._support.classes.labels import Labels
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._labels import labels_of, take_census
from fastml.dask._moments import merged_class_moments
from fastml.naive_bayes import CategoricalNB, GaussianNB


def fit(model: Any, chunks: Chunks) -> None:
    census = take_census(model, chunks)
    model.classes_ = classes = census.classes
    chunks = chunks.as_floats(model, accept_sparse=bool(model._sparse_format))
    if isinstance(model, GaussianNB):
        model._learn_moments(merged_class_moments(chunks, classes), chunks.dtype.type, True)
        return
    tables = chunks.reduce(_count, _add_tables, clone(model), classes)
    model.class_count_ = census.totals
    if isinstance(model, CategoricalNB):
        model.category_count_ = tables
    else:
        (model.feature_count_,) = tables
    # One more batch, which weighs nothing, turns the counts into probabilities.
    labels = Labels(classes, np.zeros(1, np.intp), classes.dtype)
    model._learn(np.zeros((1, chunks.n_features)), labels, np.zeros(1), is_first=False)


def _count(chunk: Chunk, unfitted: Any, classes: np.ndarray) -> list[np.ndarray]:
    """Return tables (classes, values): one of the words, or one for each feature's categories."""
    model = clone(unfitted)
    model.n_features_in_ = chunk.X.shape[1]
    with np.errstate(invalid="ignore"):  # a chunk without weight has no priors
        model._learn(chunk.X, labels_of(chunk, classes), chunk.weights_or_ones(), is_first=True)
    return model.category_count_ if isinstance(model, CategoricalNB) else [model.feature_count_]


def _add_tables(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    """A chunk's table ends at the highest code that it holds."""
    return list(itertools.starmap(_add_padded, zip(first, second, strict=True)))


def _add_padded(*tables: np.ndarray) -> np.ndarray:
    narrow, wide = sorted(tables, key=lambda table: table.shape[1])
    return wide + np.pad(narrow, [(0, 0), (0, wide.shape[1] - narrow.shape[1])])
