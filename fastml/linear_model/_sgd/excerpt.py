"""One epoch on a short sparse batch of very many features, which learns on the used ones alone.

The weight of any other feature only shrinks, and its average follows it. Both changes are linear,
so two *probes*, features that no row has, tell what happens to all of them.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.sgd.untouched import blend, renumber
from fastml.linear_model._sgd.learner import Planes, overflow_error

FEWEST_FEATURES, FEATURES_PER_VALUE = 2**16, 8


def is_short_and_wide(X: Any) -> bool:
    return sparse.issparse(X) and X.shape[1] >= max(FEWEST_FEATURES, FEATURES_PER_VALUE * X.nnz)


class Excerpt:
    """`X`, `latest` and `average` cover the used features, and then the probes."""

    def __init__(self, X: Any, latest: Planes, average: Planes) -> None:
        features = X.indices[: X.nnz].astype(np.int32, copy=False)
        used, places = np.empty((2, X.nnz), np.int32)
        count = renumber(features, np.zeros(X.shape[1], np.int32), used, places)
        self._used, self._whole = used[:count].astype(np.intp), (latest, average)
        self.X = sparse.csr_array((X.data[: X.nnz], places, X.indptr), (X.shape[0], count + 2))
        self.latest = self._select(latest, probes=(1.0, 0.0))
        self.average = self.latest if average is latest else self._select(average, (0.0, 1.0))

    def whole(self) -> tuple[Planes, Planes]:
        """Return new planes over all features: the latest, and their average."""
        latest = self._expand(self.latest, self._whole[0])
        is_averaged = self.average is not self.latest
        return latest, self._expand(self.average, self._whole[1]) if is_averaged else latest

    def _select(self, planes: Planes, probes: tuple[float, float]) -> Planes:
        coef = np.empty((len(planes.coef), self.X.shape[1]))
        coef[:, :-2], coef[:, -2:] = planes.coef.take(self._used, axis=1), probes
        return Planes(coef, planes.intercept.copy())

    def _expand(self, learnt: Planes, before: Planes) -> Planes:
        coef = np.empty_like(before.coef)
        with np.errstate(over="ignore"):
            touched = learnt.coef[:, :-2].astype(coef.dtype)
        for k, (of_latest, of_own) in enumerate(learnt.coef[:, -2:].tolist()):
            is_finite = blend(self._whole[0].coef[k], of_latest, before.coef[k], of_own, coef[k])
            if not (is_finite and np.isfinite(touched[k]).all()):
                raise overflow_error(1)
            coef[k][self._used] = touched[k]
        return Planes(coef, learnt.intercept)
