"""PCA from the merged scatter. It is exact, whichever solver the estimator names."""

import functools
from typing import Any

import numpy as np

from fastml._support.memory import require_memory
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._moments import merged_scatter, refuse_underflow
from fastml.decomposition._pca.estimator import SMALLEST_SQUARES
from fastml.decomposition._pca.exact import FEWEST_SINGLE_STEPS, Passes, sums_along, tall_axes
from fastml.decomposition._pca.spectrum import DOUBLE


def fit(model: Any, chunks: Chunks) -> None:
    n_rows, n_features = chunks.shape
    solver, wanted = model._choose_solver(chunks.outline)
    job = f"An exact PCA of {n_features:,} features"
    require_memory(5 * 8 * n_features**2, job, "Use fewer features.")
    rows = chunks.as_floats(model, accept_sparse=True)
    passes = Passes(
        rows.shape, functools.partial(merged_scatter, rows), functools.partial(rows.sum, _sum_along)
    )
    is_cheap = n_rows * n_features**2 < FEWEST_SINGLE_STEPS
    axes = tall_axes(passes, wanted, DOUBLE if is_cheap else rows.dtype)
    if (total := axes.squares.sum() + axes.rest) < SMALLEST_SQUARES:
        refuse_underflow(rows, slice(None))
    if total / max(n_rows - 1, 1) > np.finfo(rows.dtype).max:
        raise ValueError(
            f"The values of X are so large that they overflow {rows.dtype}. Rescale X."
        )
    model._keep(axes, rows.outline, solver)


def _sum_along(chunk: Chunk, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return sums_along(chunk.X, mean, axes)
