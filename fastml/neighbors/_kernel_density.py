"""Kernel density estimation."""

import copy
import math
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from scipy.special import gammainc
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.density.summation import Cloud, Tolerance
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.memory import require_memory
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.validation import validate, validate_queries
from fastml.neighbors._density_sums import BUMPS, build_cloud, log_volume, make_bump, sum_bumps
from fastml.neighbors._metrics import make_space, uncovered_metric
from fastml.neighbors._space import Space

ROUNDING = 2.0**-53


class KernelDensity(KernelEstimator, sklearn.neighbors.KernelDensity):
    """Estimates a density as the mean of small bumps, one around each row.

    It has the parameters, methods and attributes of `sklearn.neighbors.KernelDensity`. A density
    errs by at most `atol + rtol * density`. With both at zero it is exact to rounding, however
    far a query is from the data. `algorithm` and `leaf_size` only shape `tree_`, which is built
    when it is first read, and `breadth_first` has no effect.

    Examples
    --------
    >>> from fastml.neighbors import KernelDensity
    >>> model = KernelDensity(bandwidth=0.5).fit([[0.0], [0.2], [3.0]])
    >>> model.score_samples([[0.1], [1.6], [50.0]]).round(2).tolist()
    [-0.65, -4.41, -4419.32]
    """

    _known_parameters = (
        "bandwidth algorithm kernel metric atol rtol breadth_first leaf_size metric_params"
    )

    def _uncovered(self, X: Any) -> str | None:
        return uncovered_metric(self.metric, self.metric_params)

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep the rows and their weights. The first query builds an index of them."""
        if self.algorithm == "kd_tree" and self.metric not in KDTree.valid_metrics:
            raise ValueError(f"invalid metric for a kd_tree: {self.metric!r} needs a ball_tree.")
        self._fit_X = X = validate(self, X, dtype=[np.float64, np.float32], order="C")
        self._fit_weights = None
        if sample_weight is not None:
            self._fit_weights = check_sample_weight(
                sample_weight, X, dtype=np.float64, ensure_non_negative=True
            )
        n, d = X.shape
        rules = {"scott": n, "silverman": n * (d + 2) / 4}
        is_rule = isinstance(self.bandwidth, str)
        self.bandwidth_ = rules[self.bandwidth] ** (-1 / (d + 4)) if is_rule else self.bandwidth
        self._fit_metric, self._fit_metric_params = self.metric, copy.deepcopy(self.metric_params)
        _ = self._space  # this checks the metric's parameters
        return self

    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log of the density at each row."""
        check_is_fitted(self)
        if self.kernel not in BUMPS:  # set_params may have changed these three since the fit
            raise ValueError(f"kernel must be one of {list(BUMPS)}, not {self.kernel!r}.")
        if not (self.atol >= 0 and self.rtol >= 0):
            raise ValueError(f"atol and rtol must be >= 0, not {self.atol} and {self.rtol}.")
        X = validate_queries(self, X, np.float64, sparse_format=False)
        bandwidth = float(self.bandwidth_)
        bump = make_bump(self.kernel, bandwidth, self._space, self._fit_metric == "haversine")
        volume = log_volume(self.kernel, bandwidth, self.n_features_in_)
        tolerance = Tolerance(
            relative=min(max(float(self.rtol), ROUNDING), 1.0),
            log2_absolute=math.log2(self.atol) + volume / math.log(2) if self.atol else -math.inf,
        )
        scores = sum_bumps(self._cloud, bump, tolerance, self._space, X)
        scores -= volume
        return scores

    @computes
    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood of all rows together."""
        return self.score_samples(X).sum()

    @computes
    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw rows from the density. As in scikit-learn, the kernel must be gaussian or tophat."""
        check_is_fitted(self)
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(
                f"sample takes a gaussian or tophat kernel, not {self.kernel}."
            )
        n, d = self._fit_X.shape
        require_memory(16.0 * n_samples * (d + 1), "The sample", "Draw it in parts.")
        rng = check_random_state(random_state)
        fractions = rng.random_sample(n_samples)
        if self._fit_weights is None:
            rows = (fractions * n).astype(np.intp)
        else:
            cumulative = np.cumsum(self._fit_weights / self._fit_weights.max())
            rows = np.searchsorted(cumulative, fractions * cumulative[-1])
        drawn = rng.standard_normal((n_samples, d))
        if self.kernel == "tophat":
            # A normal vector's squared length has a known distribution, which makes it uniform.
            squares = np.einsum("ij,ij->i", drawn, drawn)
            drawn *= (gammainc(d / 2, squares / 2) ** (1 / d) / np.sqrt(squares))[:, None]
        drawn *= self.bandwidth_
        drawn += self._fit_X[rows]
        return drawn

    @lazy
    def tree_(self) -> Any:
        """scikit-learn's tree of the training rows. Scoring does not use it."""
        takes_kd = self.algorithm != "ball_tree" and self._fit_metric in KDTree.valid_metrics
        return (KDTree if takes_kd else BallTree)(
            self._fit_X,
            leaf_size=self.leaf_size,
            metric=self._fit_metric,
            sample_weight=self._fit_weights,
            **(self._fit_metric_params or {}),
        )

    @lazy
    def _space(self) -> Space:
        return make_space(self._fit_metric, self._fit_metric_params, self._fit_X)

    @lazy
    def _cloud(self) -> Cloud:
        points = self._space.embed(self._fit_X)
        return build_cloud(points, self._fit_weights, self._space.metric.scales)
