"""Jobs that compile the isolation forest's kernels."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastml.ensemble import IsolationForest
from fastml.ensemble._isolation.scoring import LEAST_ROWS_TO_SWEEP


def _fit_and_score() -> object:
    X = np.eye(4)
    model = IsolationForest(n_estimators=2).fit(X)
    many_rows = X.repeat(LEAST_ROWS_TO_SWEEP, axis=0)
    return [model.score_samples(rows) for rows in (X, many_rows, sparse.csr_array(X))]


JOBS: list[Callable[[], object]] = [_fit_and_score]
