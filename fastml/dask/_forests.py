"""Random forests and extra trees. Each group of trees grows on a worker, on a sample of its own."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from fastml._kernels.primitives.xorshift import LARGEST_DRAW
from fastml._support.sklearn_compat.forest import count_draws
from fastml._support.tables import read_labels
from fastml.dask._chunks import Chunks
from fastml.dask._groups import (
    Sample,
    adopt,
    choose_sample_size,
    clone_for_workers,
    fitted_groups,
    refuse_warm_start,
)
from fastml.dask._refusals import unsupported
from fastml.dask._tasks import call, compute, share

TREES_PER_GROUP = 5


def fit(model: Any, chunks: Chunks) -> None:
    refuse_warm_start(model)
    if model.oob_score:
        raise unsupported("oob_score", "Score rows that you hold out, with fastml.dask.apply.")
    if getattr(model, "save_training_data", False):
        raise unsupported("save_training_data", "For quantiles, boost with loss='quantile'.")
    if getattr(model, "categorical_features", None) is not None:
        raise unsupported("categorical_features in a forest", "Encode those columns first.")
    part, n_draws = clone_for_workers(model), 0
    if model.bootstrap and model.max_samples is not None:
        weights = None if chunks.weights is None else chunks.totals
        part.max_samples = n_draws = int(count_draws(chunks.n_rows, model.max_samples, weights))
    size = choose_sample_size(chunks, n_draws)
    classes = _classes_by_output(chunks) if is_classifier(model) else []
    # Each group goes on in the stream of seeds, so that the trees get those of a fit in memory.
    random, groups = check_random_state(model.random_state), []
    for first in range(0, model.n_estimators, TREES_PER_GROUP):
        count = min(TREES_PER_GROUP, model.n_estimators - first)
        groups.append(
            clone(part).set_params(n_estimators=count, random_state=copy.deepcopy(random))
        )
        random.randint(LARGEST_DRAW, size=count)
    with fitted_groups(model, groups, chunks, size, random, _fit_group, classes) as groups:
        adopt(model, groups[0])
        for name in "_trees", "_seeds", "_parameters":
            setattr(model, name, [value for group in groups for value in getattr(group, name)])


def _classes_by_output(chunks: Chunks) -> list[np.ndarray]:
    assert chunks.targets
    job = share(_distinct_labels)
    found = compute(*(call(job, task) for task in chunks.targets))
    return [np.unique(np.concatenate(parts)) for parts in zip(*found, strict=True)]


def _distinct_labels(y: np.ndarray) -> list[np.ndarray]:
    outputs = [read_labels(None, column) for column in y.reshape(len(y), -1).T]
    return [labels.classes.astype(y.dtype) for labels in outputs]


def _fit_group(group: Any, sample: Sample, classes: list[np.ndarray]) -> Any:
    """A class that the sample lacks gets a row without weight, so that all trees know of it."""
    X, y, weights = sample
    if classes and list(map(len, _distinct_labels(y))) != list(map(len, classes)):
        n_rows, n_added = len(y), max(map(len, classes))
        labels = np.column_stack([np.resize(names, n_added) for names in classes])
        X = X[np.append(np.arange(n_rows), np.zeros(n_added, np.intp))]
        y = np.concatenate([y, labels.reshape(n_added, *y.shape[1:])])
        weights = np.append(np.ones(n_rows) if weights is None else weights, np.zeros(n_added))
    group.fit(X, y, weights)
    vars(group).pop("_training_data", None)  # quantiles need all rows, not a sample
    return group
