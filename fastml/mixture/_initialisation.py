"""Where EM starts. Random numbers are drawn in scikit-learn's order."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.mixture.estimates import COUNT_FLOOR
from fastml._support.memory import require_memory
from fastml.cluster import KMeans
from fastml.cluster._seeding import chances, kmeans_plusplus
from fastml.mixture._em import EM, State
from fastml.mixture._maximisation import Estimate
from fastml.mixture._moments import Sharer
from fastml.mixture._parameters import Mixture, factors_from_precisions
from fastml.mixture._workspace import Workspace


class Given(NamedTuple):
    """The user's starting values. Each takes the place of its estimate."""

    weights: np.ndarray | None
    means: np.ndarray | None
    precisions: np.ndarray | None


class Guess(NamedTuple):
    counts: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, estimate: Estimate) -> "Guess":
        return cls(estimate.counts, estimate.means, estimate.covariances)


Method = Callable[[Any, np.random.RandomState], Guess]


def initial_state(
    em: EM, method: Method, given: Given, random_state: np.random.RandomState
) -> State:
    weights, means, precisions = given
    if weights is None or means is None or precisions is None:
        with np.errstate(all="ignore"):  # factorising reports overflow
            guess = method(em, random_state)
        weights = guess.counts / len(em.X) if weights is None else weights
        means = guess.means if means is None else means
    if precisions is None:
        covariances, factors = guess.covariances, em.factorise(guess.covariances)
    else:
        covariances, factors = None, factors_from_precisions(em.kind, precisions)
    return State(Mixture(em.kind, weights, means, factors), covariances)


def _from_kmeans(em: EM, random_state: np.random.RandomState) -> Guess:
    kmeans = KMeans(em.n_components, n_init=1, random_state=random_state)
    kmeans.fit(em.X, sample_weight=em.row_weights)
    return Guess.of(em.estimate(sharer_by_labels(kmeans.labels_), kmeans.cluster_centers_))


def sharer_by_labels(labels: np.ndarray) -> Sharer:
    def share(rows: np.ndarray, start: int, space: Workspace) -> float:
        space.table[:] = 0
        space.table[labels[start : start + len(rows)], np.arange(len(rows))] = 1
        return 0.0

    return share


def _from_random_shares(em: EM, random_state: np.random.RandomState) -> Guess:
    shape = len(em.X), em.n_components
    job = f"Sharing {shape[0]:,} rows at random among {shape[1]:,} components"
    require_memory(8 * shape[0] * shape[1], job, "Choose another init_params.")
    draws = random_state.uniform(size=shape)

    def share(rows: np.ndarray, start: int, space: Workspace) -> float:
        block = draws[start : start + len(rows)].T
        np.divide(block, block.sum(axis=0), out=space.table[:, : len(rows)])
        return 0.0

    centres = np.tile(em.mean_row(), (em.n_components, 1))
    estimate = em.estimate(share, centres)
    return Guess.of(estimate)


def _from_random_rows(em: EM, random_state: np.random.RandomState) -> Guess:
    odds = None if em.row_weights is None else chances(em.row_weights)
    chosen = random_state.choice(len(em.X), em.n_components, replace=False, p=odds)
    return around_rows(em, em.X[chosen])


def _from_spread_rows(em: EM, random_state: np.random.RandomState) -> Guess:
    weights = None if em.row_weights is None else em.row_weights.astype(em.X.dtype)
    return around_rows(em, em.X[kmeans_plusplus(em.X, em.n_components, random_state, weights)])


def around_rows(em: EM, rows: np.ndarray) -> Guess:
    """Give each component one row, and so no spread but `reg_covar`."""
    means = rows.astype(np.float64)
    k, d = means.shape
    if em.kind == "full":
        covariances = np.tile(em.reg_covar * np.eye(d), (k, 1, 1))
    elif em.kind == "tied":
        covariances = _tied_from_rows(em, means)
    else:
        covariances = np.full((k, d), em.reg_covar) if em.reg_covar else COUNT_FLOOR * means**2
        covariances = covariances.mean(axis=1) if em.kind == "spherical" else covariances
    return Guess(np.ones(k), means, covariances)


def _tied_from_rows(em: EM, chosen: np.ndarray) -> np.ndarray:
    """Spread x x' of all other rows over the components, as scikit-learn does."""
    mean, around_mean = em.total_scatter
    around_zero = around_mean + len(em.X) * np.outer(mean, mean) - chosen.T @ chosen
    regularisation = em.reg_covar * np.eye(len(mean))
    try:
        np.linalg.cholesky(covariance := around_zero / len(chosen) + regularisation)
    except np.linalg.LinAlgError:  # an offset drowned the spread
        covariance = around_mean / len(em.X) + regularisation
    return covariance


METHODS = {
    "kmeans": _from_kmeans,
    "random": _from_random_shares,
    "random_from_data": _from_random_rows,
    "k-means++": _from_spread_rows,
}
