"""K-means: the in-memory fit's runs and checks, around passes over the chunks."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastml.cluster._fitting import Fitting, Run
from fastml.cluster._units import is_safe_variance, unit_near
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._lloyd import ChunkedLloyd
from fastml.dask._moments import merged_class_moments, refuse_underflow
from fastml.dask._refusals import unsupported
from fastml.dask._seeding import random_rows, spread_centres

ROUNDING = 1e-12  # of the inertia


def fit(model: Any, chunks: Chunks) -> None:
    if callable(model.init):
        raise unsupported("a callable init", "It would need all rows. Pass its centres as init.")
    model._check_size(chunks.outline)
    vars(model).pop("labels_", None)
    model._fit_by(ChunkedFitting(model, chunks.as_floats(model, accept_sparse=True)), None, None)


class ChunkedFitting(Fitting):
    """A run's `labels` are only the sizes of its clusters."""

    def __init__(self, model: Any, chunks: Chunks) -> None:
        self._model, self._X, self._unit = model, chunks.outline, 1.0
        self._random_state = check_random_state(model.random_state)
        self._weight_unit = unit_near(chunks.totals.sum() / chunks.n_rows)
        self._chunks = chunks.map(_in_weight_units, self._weight_unit).kept_if_small()
        counted = self._chunks.map(_counted_once) if chunks.weights else self._chunks
        variance = merged_class_moments(counted).variances.mean()
        if variance > 1 and not is_safe_variance(variance):
            raise ValueError("The values of X are so large that distances overflow. Rescale X.")
        if not is_safe_variance(variance):
            refuse_underflow(self._chunks, slice(None))
        self._tolerance = float(model.tol) * variance

    def n_clusters_found(self) -> int:
        return int(np.count_nonzero(self._best.labels))

    def _start(self) -> ChunkedLloyd:
        init, n_clusters = self._model.init, int(self._model.n_clusters)
        if not isinstance(init, str):
            return ChunkedLloyd(self._chunks, self._checked(init))
        draw = random_rows if init == "random" else spread_centres
        return ChunkedLloyd(self._chunks, draw(self._chunks, n_clusters, self._random_state))

    def _outcome(self, lloyd: Any, n_iter: int) -> Run:
        inertia = lloyd.inertia()
        return Run(lloyd.centres, lloyd.sizes, inertia, n_iter)

    def _improves(self, run: Run) -> bool:
        return run.inertia < self._best.inertia * (1 - ROUNDING)

    def _attributes(self, run: Run) -> dict[str, Any]:
        attributes = super()._attributes(run)
        del attributes["labels_"]
        return attributes


def _in_weight_units(chunk: Chunk, unit: float) -> Chunk:
    return chunk if chunk.weights is None else chunk._replace(weights=chunk.weights / unit)


def _counted_once(chunk: Chunk) -> Chunk:
    return chunk._replace(weights=np.sign(chunk.weights))
