"""Jobs that compile the kernels of AdaBoost and exact gradient boosting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastml.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)

X, Y = np.arange(20.0)[:, None], np.arange(20) // 10


def _fit_and_predict(model: Any) -> object:
    return model.set_params(n_estimators=2).fit(X, Y).predict(X)


JOBS: list[Callable[[], object]] = [
    partial(_fit_and_predict, AdaBoostClassifier()),
    partial(_fit_and_predict, AdaBoostRegressor()),
    partial(_fit_and_predict, GradientBoostingClassifier(subsample=0.5)),
    partial(_fit_and_predict, GradientBoostingRegressor(loss="huber")),
]
