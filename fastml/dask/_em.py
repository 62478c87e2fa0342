"""Expectation-maximisation over chunks: the same steps, with each pass's moments added up."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._moments import merged_class_moments
from fastml.mixture._em import EM, density_sharer
from fastml.mixture._moments import Moments, Passes, Sharer, blank_moments
from fastml.mixture._parameters import Mixture

# What travels in place of a `Sharer`: a worker calls it to get the one for its chunk.
Recipe = Callable[[Chunk], Sharer]


class ChunkedEM(EM):
    def __init__(self, chunks: Chunks, kind: str, n_components: int, reg_covar: float) -> None:
        self.chunks = chunks
        super().__init__(chunks.outline, kind, n_components, reg_covar)

    def mean_row(self) -> np.ndarray:
        return merged_class_moments(self.chunks).means[0]

    def _new_passes(self, kind: str, n_components: int) -> Any:
        return _ChunkedPasses(self.chunks, kind)

    def _sharer(self, mixture: Mixture, dtype: np.dtype, tolerance: float) -> Any:
        return functools.partial(_share_by_density, mixture, dtype, tolerance)

    def _same_everywhere(self, share: Sharer) -> Any:
        return lambda chunk: share


def _share_by_density(mixture: Mixture, dtype: np.dtype, tolerance: float, chunk: Chunk) -> Sharer:
    return density_sharer(mixture, dtype, tolerance, chunk.weights)


class _ChunkedPasses:
    def __init__(self, chunks: Chunks, kind: str) -> None:
        self._chunks, self._kind = chunks, kind

    def sum(self, recipe: Recipe, centres: np.ndarray, n_scatters: int) -> Moments:
        moments = blank_moments(self._kind, centres, n_scatters)
        parts, job = _unpadded(moments, centres.shape[1]), (recipe, self._kind, centres, n_scatters)
        sums = self._chunks.sum(_sum_moments, *job, n_bytes=sum(part.nbytes for part in parts))
        for part, values in zip(parts, sums, strict=True):
            part[...] = values
        return moments


def _sum_moments(
    chunk: Chunk, recipe: Recipe, kind: str, centres: np.ndarray, n_scatters: int
) -> tuple[np.ndarray, ...]:
    X, weights = chunk.X, chunk.weights
    with np.errstate(all="ignore"):  # the caller looks for overflow
        moments = Passes(X, weights, kind, len(centres)).sum(recipe(chunk), centres, n_scatters)
    return _unpadded(moments, X.shape[1])


def _unpadded(moments: Moments, d: int) -> tuple[np.ndarray, ...]:
    """Return views without the padding, which depends on each machine's vectors."""
    sums = moments.variances[:, :, :d], moments.scatters[:, : d + 1, :d]
    return *sums, moments.counts, moments.values[-1:]
