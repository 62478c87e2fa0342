"""The isolation forest. Its trees need few rows, which are drawn from all chunks."""

import copy
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._groups import (
    adopt,
    choose_sample_size,
    clone_for_workers,
    fitted_groups,
    refuse_warm_start,
)
from fastml.dask._sampling import Sample

N_SCORE_BINS = 2**14


def fit(model: Any, chunks: Chunks) -> None:
    refuse_warm_start(model)
    model._n_samples = chunks.n_rows
    per_tree, random = model._sample_size(), check_random_state(model.random_state)
    per_group = min(choose_sample_size(chunks, per_tree) // per_tree, model.n_estimators)
    settings = {"max_samples": per_tree, "contamination": "auto"}
    groups = [
        clone_for_workers(model).set_params(
            n_estimators=min(per_group, model.n_estimators - first),
            random_state=random.randint(2**31),
            **settings,
        )
        for first in range(0, model.n_estimators, per_group)
    ]
    with fitted_groups(model, groups, chunks, per_group * per_tree, random, _fit_group) as groups:
        forest = copy.copy(groups[0]).set_params(verbose=0)
        forest._trees = np.concatenate([group._trees for group in groups])
        forest._nodes = np.concatenate([group._nodes for group in groups])
        forest._n_latest_trees = len(forest._trees)
        if model.contamination != "auto":
            scores = chunks.as_floats(model, accept_sparse=True).map(_score, forest).persisted()
            forest.offset_ = _quantile(scores, model.contamination)
        adopt(model, forest)


def _fit_group(group: Any, sample: Sample) -> Any:
    return group.fit(sample.X, sample_weight=sample.weights)


def _score(chunk: Chunk, model: Any) -> np.ndarray:
    return model.score_samples(chunk.X)


def _quantile(scores: Chunks, level: float) -> float:
    """Return NumPy's quantile exactly: find its bins, and then fetch only their scores."""
    place = level * (scores.n_rows - 1)
    ranks = np.array([np.floor(place), np.ceil(place)])
    ends = scores.sum(_count_by_bin).cumsum()
    low, high = ends.searchsorted(ranks, "right")
    values, counts = np.concatenate(scores.collect(_tally_bins, low, high), axis=1)
    order = values.argsort()
    passed = (ends[low - 1] if low else 0) + counts[order].cumsum()
    lower, upper = values[order][passed.searchsorted(ranks, "right")]
    return lower + (upper - lower) * (place - ranks[0])


def _bins_of(scores: np.ndarray) -> np.ndarray:
    """Scores lie from -1 to 0."""
    return ((scores + 1) * (N_SCORE_BINS - 1)).astype(np.intp)


def _count_by_bin(scores: np.ndarray) -> np.ndarray:
    return np.bincount(_bins_of(scores), minlength=N_SCORE_BINS)


def _tally_bins(scores: np.ndarray, low: int, high: int) -> np.ndarray:
    """Return the distinct scores in a range of bins, above their counts."""
    return np.array(np.unique(scores[np.isin(_bins_of(scores), [low, high])], return_counts=True))
