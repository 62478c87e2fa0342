"""Jobs that compile the kernels of histogram boosting."""

import importlib.util
from collections.abc import Callable

import numpy as np
from sklearn.inspection import partial_dependence

from fastml.ensemble import HistGradientBoostingRegressor


def _fit_and_ask() -> object:
    X = np.tile(np.eye(4), (100, 1))  # so many rows that the features are bundled
    model = HistGradientBoostingRegressor("absolute_error", max_iter=2, early_stopping=True)
    return model.fit(X, X[:, 0]).predict(X), partial_dependence(model, X, [0])


def _fit_categories() -> object:
    X = np.tile(np.eye(4), (100, 1))
    return HistGradientBoostingRegressor(max_iter=1, categorical_features=[0]).fit(X, X[:, 0])


def _fit_on_dask() -> object:
    import dask.array

    import fastml.dask

    X = np.tile(np.eye(4), (100, 1))
    model = HistGradientBoostingRegressor(max_iter=1)
    return fastml.dask.fit(model, dask.array.from_array(X), X[:, 0])


JOBS: list[Callable[[], object]] = [_fit_and_ask, _fit_categories]
if importlib.util.find_spec("distributed"):  # of the extra `dask`
    JOBS.append(_fit_on_dask)
