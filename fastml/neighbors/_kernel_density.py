"""Kernel density estimation."""

import copy
import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.neighbors
from scipy.special import gammainc
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.density.summation import Cloud, Tolerance
from fastml._support.config import uses_card
from fastml._support.device import is_on_card, validate_on_card
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.extras import NeedsKernelsForExtras
from fastml._support.memory import require_memory
from fastml._support.sklearn_compat import StrOptions, check_sample_weight
from fastml._support.validation import is_finite, validate, validate_queries
from fastml.neighbors._bandwidth import RULES, check_labels, checked_bandwidths, choose_bandwidth
from fastml.neighbors._density_sums import (
    BUMPS,
    build_cloud,
    log_volume,
    make_bump,
    sum_bumps,
    with_hole,
)
from fastml.neighbors._exported_tree import exported_tree
from fastml.neighbors._metrics import make_space, uncovered_metric
from fastml.neighbors._space import Space, sample_rows

ROUNDING = 2.0**-53
# Dividing by the bandwidths rounds. This keeps a row at exactly one bandwidth outside a bump.
JUST_UNDER_ONE = 1 - 2.0**-42
# Within this share of a bandwidth a query is a training row, even after a transformer's rounding.
SAME_ROW = 2.0**-16
_CONSTRAINTS = sklearn.neighbors.KernelDensity._parameter_constraints


class KernelDensity(NeedsKernelsForExtras, KernelEstimator, sklearn.neighbors.KernelDensity):
    """Estimates a density as the mean of small bumps, one around each row.

    It has the parameters, methods and attributes of `sklearn.neighbors.KernelDensity`. A density
    errs by at most `atol + rtol * density`. With both at zero it is exact to rounding, however
    far a query is from the data. `algorithm` and `leaf_size` only shape `tree_`, which is built
    when it is first read, and `breadth_first` has no effect.

    Parameters
    ----------
    bandwidth : float, array-like of shape (n_features,) or str, default=1.0
        Beside scikit-learn's values, it takes one bandwidth for each feature, or a rule that
        finds them from the data: "nrd0" (Silverman's rule of thumb, as in R), "sheather_jones"
        (their plug-in) or "cv" (the highest leave-one-out likelihood). A rule gives every kernel
        the standard deviation that it finds for the Gaussian one.

    Attributes
    ----------
    bandwidth_ : float or ndarray of shape (n_features,)
        An array if one was given, or if a rule met several features.
    cv_results_ : dict of ndarray
        Only after "cv": the rising values of "bandwidth" around the best, each shaped as
        `bandwidth_`, and the "log_likelihood" of all left-out rows under the Gaussian kernel.

    Examples
    --------
    >>> from fastml.neighbors import KernelDensity
    >>> model = KernelDensity(bandwidth=0.5).fit([[0.0], [0.2], [3.0]])
    >>> model.score_samples([[0.1], [1.6], [50.0]]).round(2).tolist()
    [-0.65, -4.41, -4419.32]
    >>> people = [[1.62, 58], [1.70, 72], [1.75, 69], [1.83, 90]]
    >>> KernelDensity(bandwidth="nrd0").fit(people).bandwidth_.round(2).tolist()
    [0.05, 5.46]
    """

    _known_parameters = (
        "bandwidth algorithm kernel metric atol rtol breadth_first leaf_size metric_params"
    )

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_CONSTRAINTS,
        "bandwidth": [*_CONSTRAINTS["bandwidth"], StrOptions(set(RULES)), "array-like"],
    }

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
        self._fit_metric, self._fit_metric_params = self.metric, copy.deepcopy(self.metric_params)
        self._set_bandwidth(X)
        _ = self._space  # this checks the metric's parameters
        return self

    def _set_bandwidth(self, X: np.ndarray) -> None:
        (n, d), asked, metric = X.shape, self.bandwidth, (self.metric, self.metric_params)
        self.__dict__.pop("cv_results_", None)
        if not isinstance(asked, str):
            is_number = isinstance(asked, Real)
            self.bandwidth_ = asked if is_number else checked_bandwidths(asked, d, *metric)
            check_labels(asked, getattr(self, "feature_names_in_", None))
        elif asked in RULES:
            choice = choose_bandwidth(asked, X, self._fit_weights, self.kernel, *metric)
            self.bandwidth_ = choice.bandwidth
            if choice.curve:
                self.cv_results_ = choice.curve
        else:
            self.bandwidth_ = {"scott": n, "silverman": n * (d + 2) / 4}[asked] ** (-1 / (d + 4))

    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log of the density at each row."""
        return self._log_densities(X)

    def _log_densities(self, X: Any, holds_out: bool = False) -> np.ndarray:
        """With `holds_out`, a row that the unweighted fit saw leaves its own bump out."""
        check_is_fitted(self)
        if self.kernel not in BUMPS:  # set_params may have changed these three since the fit
            raise ValueError(f"kernel must be one of {list(BUMPS)}, not {self.kernel!r}.")
        if not (self.atol >= 0 and self.rtol >= 0):
            raise ValueError(f"atol and rtol must be >= 0, not {self.atol} and {self.rtol}.")
        card = None if holds_out else self._card()
        if card and is_on_card(X):
            X = validate_on_card(self, X)
        else:
            X = validate_queries(self, X, np.float64, sparse_format=False)
        is_per_feature = np.ndim(self.bandwidth_) > 0
        unit = 1.0 if self.kernel in ("gaussian", "exponential") else JUST_UNDER_ONE
        bandwidth = unit if is_per_feature else float(self.bandwidth_)
        bump = make_bump(self.kernel, bandwidth, self._space, self._fit_metric == "haversine")
        volume = log_volume(self.kernel, bandwidth, self.n_features_in_)
        if is_per_feature:
            volume += float(np.log(self.bandwidth_).sum())
        if card:
            return card.sum_bumps(self, bump, X) - volume
        tolerance = Tolerance(
            relative=min(max(float(self.rtol), ROUNDING), 1.0),
            log2_absolute=math.log2(self.atol) + volume / math.log(2) if self.atol else -math.inf,
        )
        if holds_out:
            bump = with_hole(bump, self.kernel, bandwidth, SAME_ROW, self._space)
        left_out = np.empty(len(X)) if holds_out else None
        scores = sum_bumps(self._cloud, bump, tolerance, self._space, self._in_units(X), left_out)
        if left_out is not None:
            _put_back_all_but_one(scores, left_out, len(self._fit_X))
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
        """The training rows as a `KDTree` or `BallTree`. Scoring does not use it."""
        takes_kd = self.algorithm != "ball_tree" and self._fit_metric in KDTree.valid_metrics
        metric = self._fit_metric, self._fit_metric_params or {}
        kind = KDTree if takes_kd else BallTree
        return exported_tree(kind, self._fit_X, self._fit_weights, int(self.leaf_size), *metric)

    def _card(self) -> Any:
        """Return the module that sums on the card, if that is asked for and can do it."""
        if not uses_card():
            return None
        from fastml.neighbors import _cuda

        return _cuda if _cuda.can_sum(self._space) else None

    def _in_units(self, X: np.ndarray) -> np.ndarray:
        """Measure each feature in its own bandwidth, if it has one."""
        if np.ndim(self.bandwidth_) == 0:
            return X
        with np.errstate(over="ignore"):
            rows = X - self._origin
            rows /= self.bandwidth_
        return rows

    @lazy
    def _origin(self) -> np.ndarray:
        """A spot amid the rows, so that dividing by the bandwidths costs an offset no digits."""
        rows = self._fit_X if self._fit_weights is None else self._fit_X[self._fit_weights > 0]
        sample = np.sort(sample_rows(rows, 64).astype(np.float64), axis=0)
        return sample[len(sample) // 2]

    @lazy
    def _space(self) -> Space:
        rows = self._in_units(self._fit_X)
        if rows is not self._fit_X and not is_finite(rows):
            raise ValueError("A feature's range over its bandwidth overflows float64.")
        return make_space(self._fit_metric, self._fit_metric_params, rows)

    @lazy
    def _cloud(self) -> Cloud:
        points = self._space.embed(self._in_units(self._fit_X))
        return build_cloud(points, self._fit_weights, self._space.metric.scales)


def _put_back_all_but_one(scores: np.ndarray, left_out: np.ndarray, n_rows: int) -> None:
    """Turn sums that lack all copies of a query into means over the other n - 1 rows."""
    seen = left_out > 0
    with np.errstate(divide="ignore"):
        twins = np.log((np.rint(left_out[seen] * n_rows) - 1) / n_rows)
    scores[seen] = np.logaddexp(scores[seen], twins) + math.log(n_rows / max(n_rows - 1, 1))
