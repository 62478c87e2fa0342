"""scikit-learn's checks of a mixture's starting values, and its count of free parameters."""

from typing import Any

import numpy as np
from sklearn.mixture._gaussian_mixture import _check_means, _check_precisions, _check_weights


def checked_starting_values(model: Any, n_features: int) -> list[np.ndarray | None]:
    """Return `weights_init`, `means_init` and `precisions_init`, as float64 copies or None."""
    weights, means, precisions = model.weights_init, model.means_init, model.precisions_init
    shape = model.n_components, n_features
    if weights is not None:
        weights = _check_weights(weights, model.n_components, xp=np)
    if means is not None:
        means = _check_means(means, *shape, xp=np)
    if precisions is not None:
        precisions = _check_precisions(precisions, model.covariance_type, *shape, xp=np)
    checked = weights, means, precisions
    return [None if part is None else np.array(part, np.float64, order="C") for part in checked]


def count_free_parameters(model: Any) -> int:
    return model._n_parameters()
