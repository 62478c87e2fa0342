"""Jobs that compile the isolation forest's kernels."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.ensemble import IsolationForest


def _fit_and_score() -> object:
    X = np.eye(4)
    model = IsolationForest(n_estimators=2).fit(X)
    return model.score_samples(X), model.score_samples(sparse.csr_array(X))


JOBS: list[Callable[[], object]] = [_fit_and_score]
