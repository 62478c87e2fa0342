"""Which searches and densities run under `device="cuda"`. Importing this needs numba-cuda."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._cuda import density, neighbors
from fastml._kernels.density.bumps import Bump
from fastml._kernels.spatial.metrics import EUCLIDEAN
from fastml._support.device import is_on_card, on_host
from fastml._support.memory import require_memory
from fastml.neighbors._index import Index
from fastml.neighbors._metrics import unit_rows
from fastml.neighbors._queries import ENTRY_BYTES, OVERFLOW
from fastml.neighbors._space import Space, as_floats, unchanged


def can_search(index: Index) -> bool:
    return _is_plain(index.space, neighbors.KINDS) and not sparse.issparse(index.points)


def can_sum(space: Space) -> bool:
    return _is_plain(space, (EUCLIDEAN,)) and space.embed is as_floats


def _is_plain(space: Space, kinds: tuple[int, ...]) -> bool:
    metric = space.metric
    return metric.kind in kinds and space.report is unchanged and bool((metric.scales == 1).all())


def k_nearest(index: Index, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `_queries.k_nearest`."""
    n_queries, embed = index.n_rows if X is None else X.shape[0], index.space.embed
    job = f"Listing {k:,} neighbors of {n_queries:,} rows"
    require_memory(ENTRY_BYTES * n_queries * k, job, "Ask for fewer, or query in batches.")
    fits = is_on_card(X) and X.shape[1] == index.points.shape[1]  # or else `embed` refuses it
    stays = fits and embed in (as_floats, unit_rows)
    queries = X if X is None or stays else index.embed(on_host(X))
    kind, normalise = index.space.metric.kind, stays and embed is unit_rows
    distances, rows = neighbors.k_nearest(index.points, queries, k, kind, normalise)
    if distances[:, -1].max() == np.inf:
        raise ValueError(OVERFLOW)
    return distances, rows


def sum_bumps(model: Any, bump: Bump, X: Any) -> np.ndarray:
    """Like `_density_sums.sum_bumps`, for a `KernelDensity` and queries in the user's units."""
    units = (model._origin, model.bandwidth_) if np.ndim(model.bandwidth_) else None
    plain = density.Bump(int(bump.shape), float(bump.scale), bool(bump.squared))
    return density.log_mean_heights(model._fit_X, model._fit_weights, X, plain, units)
