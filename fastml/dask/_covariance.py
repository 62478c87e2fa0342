"""The empirical covariance, from one pass."""

from typing import Any

import numpy as np

from fastml.covariance._gaussian import SMALLEST_VARIANCE, require_room
from fastml.dask._chunks import Chunks
from fastml.dask._moments import merged_scatter, refuse_underflow


def fit(model: Any, chunks: Chunks) -> None:
    require_room(chunks.n_features)
    chunks = chunks.as_floats(model)
    mean, scatter = merged_scatter(chunks, np.float64)
    covariance = scatter / chunks.n_rows
    if model.assume_centered:
        mean, covariance = np.zeros_like(mean), covariance + np.outer(mean, mean)
    if (is_tiny := covariance.diagonal() < SMALLEST_VARIANCE).any():
        refuse_underflow(chunks, is_tiny)
    model.location_ = mean
    model._set_covariance(covariance)
