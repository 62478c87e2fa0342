"""The classes of a y that lies in chunks, any of which may lack some."""

from typing import Any, NamedTuple

import numpy as np

from fastml._support.classes.labels import Labels, number_labels
from fastml._support.tables import read_labels
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._tasks import call, compute, share


class Census(NamedTuple):
    classes: np.ndarray  # (k,), sorted
    counts: np.ndarray  # (k,) rows
    totals: np.ndarray  # (k,) weights
    dtype: np.dtype  # of y; the classes' own may be narrower

    @property
    def classes_as_given(self) -> np.ndarray:
        return self.classes.astype(self.dtype)


def take_census(model: Any, chunks: Chunks) -> Census:
    """Find the classes, in a pass that does not read X."""
    assert chunks.targets
    job = share(_count_classes, type(model)())
    pairs = zip(chunks.targets, chunks.weights or [None] * len(chunks.targets), strict=True)
    found = compute(*(call(job, *pair) for pair in pairs))
    classes, _, dtype = number_labels(np.concatenate([present for present, _, _ in found]))
    counts, totals = np.zeros(len(classes), np.int64), np.zeros(len(classes))
    for present, n_rows, weights in found:
        places = classes.searchsorted(present)
        counts[places] += n_rows
        totals[places] += weights
    return Census(classes, counts, totals, dtype)


def _count_classes(y: np.ndarray, weights: Any, blank: Any) -> tuple[np.ndarray, ...]:
    classes, numbers, dtype = read_labels(blank, y)
    return classes.astype(dtype), np.bincount(numbers), np.bincount(numbers, weights)


def labels_of(chunk: Chunk, classes: np.ndarray) -> Labels:
    """Number the rows of a chunk that the census has checked."""
    return number_labels(chunk.y.reshape(-1)).among(classes)
