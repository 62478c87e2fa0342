"""The Gaussian mixture: the in-memory fit's runs and checks, from starts that take few passes."""

import dataclasses
import functools
from typing import Any

import numpy as np

from fastml.cluster import KMeans
from fastml.dask import _kmeans
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._em import ChunkedEM
from fastml.dask._seeding import random_rows, spread_centres
from fastml.mixture._initialisation import Guess, around_rows, sharer_by_labels
from fastml.mixture._moments import Sharer
from fastml.mixture._workspace import Workspace


def fit(model: Any, chunks: Chunks) -> None:
    if chunks.n_rows < 2:
        raise ValueError("X has 1 sample, but a mixture needs at least 2.")
    model._check_size(*chunks.shape)
    rows = chunks.as_floats(model, finite=True)
    if rows.weights:
        rows = _with_weight(rows)
    kind, n_components = model.covariance_type, int(model.n_components)
    em = ChunkedEM(rows.kept_if_small(), kind, n_components, float(model.reg_covar))
    model._fit_by(em, _METHODS[model.init_params], None, None)


def _with_weight(chunks: Chunks) -> Chunks:
    """Keep the chunks that have weight, and bring its mean over their rows to 1."""
    kept = np.flatnonzero(chunks.totals)
    tasks, lengths = [chunks.tasks[c] for c in kept], [chunks.lengths[c] for c in kept]
    factor = sum(lengths) / chunks.totals.sum()
    totals = chunks.totals[kept] * factor
    heavy = dataclasses.replace(chunks, tasks=tasks, lengths=lengths, totals=totals)
    return heavy.map(_weighted_rows, factor)


def _weighted_rows(chunk: Chunk, factor: float) -> Chunk:
    """A row without weight is dropped, as zero times an overflow would be NaN."""
    kept = slice(None) if chunk.weights.all() else chunk.weights > 0
    return chunk._replace(X=chunk.X[kept], weights=chunk.weights[kept] * factor)


def _from_kmeans(em: ChunkedEM, random_state: np.random.RandomState) -> Guess:
    kmeans = KMeans(em.n_components, n_init=1, random_state=random_state)
    kmeans._fit_by(_kmeans.ChunkedFitting(kmeans, em.chunks), None, None)
    recipe: Any = functools.partial(_share_by_kmeans, kmeans)
    return Guess.of(em.estimate(recipe, kmeans.cluster_centers_))


def _share_by_kmeans(kmeans: KMeans, chunk: Chunk) -> Sharer:
    chunk.memo.clear()  # of the fit of k-means
    return sharer_by_labels(kmeans.predict(chunk.X))


def _from_random_shares(em: ChunkedEM, random_state: np.random.RandomState) -> Guess:
    recipe: Any = functools.partial(_share_at_random, random_state.randint(2**31))
    return Guess.of(em.estimate(recipe, np.tile(em.mean_row(), (em.n_components, 1))))


def _share_at_random(seed: int, chunk: Chunk) -> Sharer:
    def share(rows: np.ndarray, start: int, space: Workspace) -> float:
        random = np.random.default_rng([seed, chunk.number, start])
        draws = random.uniform(size=(len(space.table), len(rows)))
        space.table[:, : len(rows)] = draws / draws.sum(axis=0)
        return 0.0

    return share


def _from_rows(draw: Any, em: ChunkedEM, random_state: np.random.RandomState) -> Guess:
    return around_rows(em, draw(em.chunks, em.n_components, random_state))


_METHODS = {
    "kmeans": _from_kmeans,
    "random": _from_random_shares,
    "random_from_data": functools.partial(_from_rows, random_rows),
    "k-means++": functools.partial(_from_rows, spread_centres),
}
