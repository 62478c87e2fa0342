"""k-means of dense rows under `device="cuda"`. Importing this needs numba-cuda."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastml._cuda.kmeans import CardLloyd, CardRows
from fastml._cuda.seeding import spread_rows
from fastml._support.device import on_host
from fastml.cluster._fitting import Fitting
from fastml.cluster._seeding import chances
from fastml.cluster._units import is_safe_variance, unit_near


def new_fitting(model: Any, X: Any, weights: np.ndarray | None) -> Fitting:
    """Data whose squares would leave float64's range is fitted on the CPU, in other units."""
    unit = 1.0 if weights is None else unit_near(weights.max())
    # Rounded as on the CPU, since they decide the random draws.
    rows = CardRows(X, np.ones(len(X)) if weights is None else (weights / unit).astype(X.dtype))
    variance = rows.variance(np.ones(len(X), bool))
    if not is_safe_variance(variance):
        return Fitting(model, on_host(X), weights)
    if weights is not None and not weights.all():  # rows that do not count must not loosen it
        variance = rows.variance(weights > 0)
    return _CardFitting(model, on_host(X) if callable(model.init) else X, rows, variance, unit)


def spread_centres(rows: CardRows, n_clusters: int, random_state: Any) -> np.ndarray:
    """Return the rows that k-means++ picks."""
    return rows.take(spread_rows(rows, n_clusters, random_state, chances(rows.host_weights)))


class _CardFitting(Fitting):
    _rows: Any

    def __init__(
        self, model: Any, X: Any, rows: CardRows, variance: float, weight_unit: float
    ) -> None:
        self._model, self._X, self._rows, self._unit = model, X, rows, 1.0
        self._weights, self._weight_unit = rows.host_weights, weight_unit
        self._random_state = check_random_state(model.random_state)
        self._tolerance = float(model.tol) * variance

    def _start(self) -> CardLloyd:
        init, n_clusters = self._model.init, int(self._model.n_clusters)
        if isinstance(init, str) and init == "k-means++":
            return CardLloyd(self._rows, spread_centres(self._rows, n_clusters, self._random_state))
        return CardLloyd(self._rows, self._initial_centres())
