"""LocalOutlierProbability (Kriegel, Kröger, Schubert and Zimek, LoOP: Local Outlier
Probabilities, 2009)."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import erf

from fastml._kernels.neighbors.spreads import neighbor_means, root_mean_squares
from fastml._support.sklearn_compat.neighbors import POSITIVE_NUMBER
from fastml.neighbors._detector import ROUNDING, NeighborDetector
from fastml.neighbors._lists import reduce_lists
from fastml.neighbors._outlier_rules import warn_of_duplicates


class LocalOutlierProbability(NeighborDetector):
    """LoOP: how much sparser the data is around a row than around its neighbours, from 0 to 1.

    A row's score is minus that probability. The modes and methods are `LocalOutlierFactor`'s.

    Parameters
    ----------
    n_neighbors : int, default=20
        It is lowered to the number of other training rows if there are fewer.
    extent : float, default=3
        The paper's lambda, in standard deviations. A greater one lowers all probabilities, and
        keeps their order.
    metric : str or callable, default="minkowski"
    p : float, default=2
    metric_params : dict, default=None
        The distance, as in `NearestNeighbors`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows to flag. "auto" flags the probabilities above one half.
    novelty : bool, default=False
        False offers `fit_predict`, for the training rows. True offers `predict`,
        `decision_function` and `score_samples`, for new rows.
    n_jobs : int, default=None
        The number of threads. None uses all cores.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Minus the outlier probability of each training row.
    offset_ : float
        A lower score marks an outlier.
    n_neighbors_ : int
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from fastml.neighbors import LocalOutlierProbability
    >>> model = LocalOutlierProbability(n_neighbors=2, extent=2)
    >>> model.fit_predict([[0], [1], [2], [3], [4], [20]])
    array([ 1,  1,  1,  1,  1, -1])
    >>> model.negative_outlier_factor_.round(2)
    array([-0.05,  0.  ,  0.  ,  0.  , -0.05, -0.78])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborDetector._parameter_constraints,
        "extent": [POSITIVE_NUMBER],
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        extent: float = 3,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: Any = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            metric=metric,
            p=p,
            metric_params=metric_params,
            contamination=contamination,
            novelty=novelty,
            n_jobs=n_jobs,
        )
        self.extent = extent

    def _learn(self, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        self._spreads = reduce_lists(root_mean_squares, distances)  # the "standard distances"
        factors = self._factors(self._spreads, rows)
        # One infinite factor in the norm would take every other row's probability to zero.
        finite = factors[np.isfinite(factors)]
        if len(finite) < len(factors):
            warn_of_duplicates()
        unit = abs(finite).max() or 1.0
        self._norm = float(self.extent * unit * np.sqrt(np.mean((finite / unit) ** 2)))
        return self._probabilities(factors)

    def _oddness(self, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._probabilities(self._factors(reduce_lists(root_mean_squares, distances), rows))

    def _automatic_limit(self, oddness: np.ndarray) -> float:
        return 0.5

    def _factors(self, spreads: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The paper's PLOF. Among duplicates 0 / 0 is no difference, and more / 0 is infinite."""
        means = reduce_lists(partial(neighbor_means, self._spreads), rows)
        with np.errstate(all="ignore"):
            factors = spreads / means - 1
        # Where rows are evenly spaced, the norm would blow rounding up into probabilities.
        return np.where(abs(factors) > ROUNDING, factors, 0.0)

    def _probabilities(self, factors: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(factors > 0, erf(factors / (self._norm * np.sqrt(2))), 0.0)
