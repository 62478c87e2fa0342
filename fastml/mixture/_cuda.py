"""Gaussian mixtures under `device="cuda"`, always in float64. Importing this needs numba-cuda."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastml._cuda.kmeans import CardRows
from fastml._cuda.mixture import CardDensity, CardMixtureRows
from fastml.cluster._cuda import spread_centres
from fastml.mixture import _initialisation
from fastml.mixture._em import EM, FLOAT64, State
from fastml.mixture._initialisation import Guess, around_rows
from fastml.mixture._moments import Moments, blank_moments
from fastml.mixture._parameters import MATRIX_KINDS, Mixture


class CardEM(EM):
    """Every pass is the careful one: a card gains little by the quick one's shortcuts."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._quickest_dtype = FLOAT64

    @np.errstate(all="ignore")
    def step(self, old: Mixture) -> tuple[State, float]:
        density: Any = _on_card(old)
        estimate = self._estimate_carefully(density, old.means)
        return self._state(estimate), estimate.log_likelihood / len(self.X)

    def mean_row(self) -> np.ndarray:
        first = self.X[:1].astype(FLOAT64)
        sums, _ = self._rows.sum(lambda rows: np.ones((1, rows.stop - rows.start)), first, False)
        return first[0] + sums[0, 1, :-1] / sums[0, 1, -1]

    @functools.cached_property
    def _rows(self) -> CardMixtureRows:
        return CardMixtureRows(self.X, self.row_weights, self.n_components)

    def _new_passes(self, kind: str, n_components: int) -> Any:
        return _Passes(self._rows, kind)


class _Passes:
    def __init__(self, rows: CardMixtureRows, kind: str) -> None:
        self._rows, self._kind = rows, kind

    def sum(self, share: Any, centres: np.ndarray, n_scatters: int) -> Moments:
        """`share` is a `CardDensity` or, to start a fit, a `Sharer` that reads no rows."""
        (k, d), moments = centres.shape, blank_moments(self._kind, centres, n_scatters)
        if not isinstance(share, CardDensity):
            share = functools.partial(_table_of, share, k)
        sums, moments.values[-1] = self._rows.sum(share, centres, full=n_scatters > 0)
        ones = sums[:, d if n_scatters else 1]  # the products with the one that ends each row
        moments.counts[:] = ones[:, d]
        if n_scatters:
            scatters = sums if self._kind == "full" else sums.sum(axis=0)
            moments.scatters[:, : d + 1, :d] = scatters[..., : d + 1, :d]
        else:
            moments.variances[:, 0, :d] = sums[:, 0, :d]
        if self._kind != "full":
            moments.variances[:, 1, :d] = ones[:, :d]
        return moments


def _table_of(share: Any, n_components: int, rows: slice) -> np.ndarray:
    space = SimpleNamespace(table=np.empty((n_components, rows.stop - rows.start)))
    share(range(rows.start, rows.stop), rows.start, space)
    return space.table


def _from_spread_rows(em: EM, random_state: np.random.RandomState) -> Guess:
    weights = np.ones(len(em.X)) if em.row_weights is None else em.row_weights
    rows = CardRows(em.X, weights.astype(em.X.dtype))
    return around_rows(em, spread_centres(rows, em.n_components, random_state))


METHODS = _initialisation.METHODS | {"k-means++": _from_spread_rows}


def answer(mixture: Mixture, X: Any, answers: np.ndarray) -> np.ndarray:
    """Fill a matrix with shares, integers with labels, or else floats with log-likelihoods.

    Return the numbers of the rows whose distances all overflow.
    """
    overflowed = np.empty(len(X), bool)
    for batch, found in _on_card(mixture).expect_in_batches(X):
        scores = found.scores.copy_to_host()
        overflowed[batch] = scores == -np.inf
        with np.errstate(over="ignore"):  # a score below float32's range is minus infinity
            if answers.ndim == 2:
                answers[batch] = found.shares.copy_to_host().T
            elif answers.dtype.kind == "i":
                answers[batch] = found.labels.copy_to_host()
            else:
                answers[batch] = scores
    return np.flatnonzero(overflowed)


def _on_card(mixture: Mixture) -> CardDensity:
    k, d = mixture.means.shape
    shape = (-1, d, d) if mixture.kind in MATRIX_KINDS else (k, -1)
    return CardDensity(mixture.means, mixture.factors.reshape(shape), mixture.heights())
