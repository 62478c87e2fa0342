"""The joint probabilities p_ij that a map tries to match: symmetric, and adding up to one."""

import time
from typing import Any

import numpy as np

from fastml._kernels.manifold.affinities import MIRROR_TILE, add_transpose, calibrate, row_buffer
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.memory import require_memory
from fastml._support.sklearn_compat.manifold import check_covariance_is_given
from fastml._support.threads import run_blocks
from fastml.manifold._graph import symmetric_graph
from fastml.neighbors import NearestNeighbors
from fastml.neighbors._pairwise import pairwise_distances

DISTANCES_PER_BLOCK = 2**16
# At the peak: the graph, which holds each edge in both directions, and its padded copy.
BYTES_PER_NEIGHBOR = 36


def neighbor_affinities(
    X: Any, metric: str, metric_params: dict[str, Any] | None, perplexity: float, verbose: int
) -> Graph:
    """Return the affinities of each row to its nearest neighbours, three per unit of perplexity."""
    n_samples = X.shape[0]
    k = min(n_samples - 1, int(3 * perplexity + 1))
    require_memory(
        BYTES_PER_NEIGHBOR * n_samples * k,
        f"t-SNE with {k:,} neighbours for each of {n_samples:,} samples",
        "Lower the perplexity, or use fewer samples.",
    )
    search = NearestNeighbors(n_neighbors=k, metric=metric, metric_params=metric_params)
    check_covariance_is_given(search, X.shape)
    distances, neighbors = _find_neighbors(search, X, verbose)
    started = time.perf_counter()
    neighbors = _sort_by_row_number(distances, neighbors)
    shares = np.empty((n_samples, k), np.float32)
    _calibrate_rows(distances, perplexity, shares, verbose)
    del distances
    affinities = symmetric_graph(neighbors, shares)
    if verbose >= 2:
        print(f"[t-SNE] Computed conditional probabilities in {time.perf_counter() - started:.3f}s")
    return affinities


def all_affinities(
    X: Any, metric: str, metric_params: dict[str, Any] | None, perplexity: float, verbose: int
) -> np.ndarray:
    """Return the affinities of all pairs, with zero columns that fill the last group."""
    n_samples = X.shape[0]
    require_memory(
        (8 + 4) * n_samples**2,  # a distance and an affinity
        f'TSNE(method="exact") on {n_samples:,} samples',
        'Use method="barnes_hut", or fewer samples.',
    )
    if metric == "precomputed":
        distances = X
    else:
        if verbose:
            print("[t-SNE] Computing pairwise distances...")
        distances = pairwise_distances(X, metric=metric, params=metric_params)
    affinities = aligned_zeros((n_samples, whole_groups(n_samples)), np.float32)
    _calibrate_rows(distances, perplexity, affinities, verbose)
    run_blocks(lambda start, stop: add_transpose(affinities, start, stop), n_samples, MIRROR_TILE)
    return affinities


def _find_neighbors(
    search: NearestNeighbors, X: Any, verbose: int
) -> tuple[np.ndarray, np.ndarray]:
    if verbose:
        print(f"[t-SNE] Computing {search.n_neighbors} nearest neighbors...")
    started = time.perf_counter()
    search.fit(X)
    indexed = time.perf_counter()
    if verbose:
        print(f"[t-SNE] Indexed {X.shape[0]} samples in {indexed - started:.3f}s...")
    found = search.kneighbors()
    if verbose:
        seconds = time.perf_counter() - indexed
        print(f"[t-SNE] Computed neighbors for {X.shape[0]} samples in {seconds:.3f}s...")
    return found


def _sort_by_row_number(distances: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return each row's neighbours in ascending order, and rearrange `distances` to match."""
    ascending = np.empty(neighbors.shape, np.uint32)

    def sort_block(start: int, stop: int) -> None:
        order = neighbors[start:stop].astype(np.uint32).argsort()
        ascending[start:stop] = np.take_along_axis(neighbors[start:stop], order, axis=1)
        distances[start:stop] = np.take_along_axis(distances[start:stop], order, axis=1)

    run_blocks(sort_block, len(neighbors), -(-DISTANCES_PER_BLOCK // neighbors.shape[1]))
    return ascending


def _calibrate_rows(
    distances: np.ndarray, perplexity: float, shares: np.ndarray, verbose: int
) -> None:
    """Write p(j | i) / 2n into `shares`. The diagonal of square `distances` is skipped."""
    n_samples, width = distances.shape

    def calibrate_block(start: int, stop: int) -> float:
        block = np.array(distances[start:stop], np.float64, order="C")
        if not np.isfinite(block).all():
            raise ValueError(
                "Some distances are NaN or infinite: the metric is undefined for some samples, "
                "or its values are too large for float64."
            )
        if width == n_samples:
            np.fill_diagonal(block[:, start:], np.inf)
        gaps = row_buffer(width)
        return calibrate(block, float(perplexity), 0.5 / n_samples, gaps, shares[start:stop])

    beta_sum = sum(run_blocks(calibrate_block, n_samples, -(-DISTANCES_PER_BLOCK // width)))
    if verbose:
        for done in [*range(1000, n_samples, 1000), n_samples]:
            print(f"[t-SNE] Computed conditional probabilities for sample {done} / {n_samples}")
        print(f"[t-SNE] Mean sigma: {(n_samples / beta_sum) ** 0.5 if beta_sum else np.inf:f}")
