"""An iteration of expectation-maximisation: one quick pass, and a careful one if that fell short.

The quick pass bets that the mixture changes little. It sums around the old means, drops the shares
that are too small to move the old parameters, and computes in float32 if the data is float32. The
new parameters show whether the bet held. If not, the pass is repeated with none of the shortcuts.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastml.mixture._expectation import Density
from fastml.mixture._maximisation import Estimate, TotalScatter, maximise
from fastml.mixture._moments import Passes, Sharer
from fastml.mixture._parameters import Mixture, factors_from_covariances
from fastml.mixture._workspace import Workspace

FLOAT64 = np.dtype(np.float64)
# By the size of a float: the part of a component's sums that the dropped shares may reach together.
# It is within the rounding error that adding up a few hundred terms may have.
TOLERANCE = {4: 2.0**-20, 8: 2.0**-44}
# The careful pass drops only what would cost time as subnormal numbers.
CAREFUL_TOLERANCE = 2.0**-500
# How much the sums that the tolerance refers to may shrink in one iteration.
MOST_SHRINKAGE = 2.0**6
# How much larger than a variance the squares may be that it is taken from.
MOST_CANCELLATION = {4: 2.0**6, 8: 2.0**12}
# With fewer rows times features times components, checking float32 costs more than it saves.
LEAST_FLOAT32_WORK = 2**15


class State(NamedTuple):
    mixture: Mixture
    covariances: np.ndarray | None  # None if only the factors are at hand


class EM:
    """The steps of a fit to one X. The rows' weights, if any, are positive, with a mean of 1."""

    def __init__(
        self,
        X: np.ndarray,
        kind: str,
        n_components: int,
        reg_covar: float,
        row_weights: np.ndarray | None = None,
    ) -> None:
        self.X, self.kind, self.n_components, self.reg_covar = X, kind, n_components, reg_covar
        self.row_weights = row_weights
        self._passes = self._new_passes(kind, n_components)
        self._quickest_dtype = X.dtype if X.size * n_components >= LEAST_FLOAT32_WORK else FLOAT64
        # A tied covariance is the scatter of all rows less the scatter between components, which
        # spares a product per row and iteration. Once too much cancels, it is summed directly.
        self._pools_scatter = False

    @np.errstate(all="ignore")
    def step(self, old: Mixture) -> tuple[State, float]:
        """Return the next state, and the mean log-likelihood under the old mixture."""
        dtype = old.working_dtype(self._quickest_dtype)
        share = self._sharer(old, dtype, TOLERANCE[dtype.itemsize])
        estimate = self._estimate(share, old.means.astype(dtype))
        state = self._state_if_accurate(estimate, dtype)
        if state is None or _shrinkage(old, state.mixture) > MOST_SHRINKAGE:
            centres = np.where(np.isfinite(estimate.centroids), estimate.centroids, old.means)
            del estimate, state  # wide data needs the room
            share = self._sharer(old, FLOAT64, CAREFUL_TOLERANCE)
            estimate = self._estimate_carefully(share, centres)
            state = self._state(estimate)
        return state, estimate.log_likelihood / len(self.X)

    @np.errstate(all="ignore")
    def estimate(self, share: Sharer, centres: np.ndarray) -> Estimate:
        """Run the M step alone, on given shares. The centres are a guess at the means."""
        if (dtype := self._quickest_dtype) != FLOAT64:
            estimate = self._estimate(share, centres.astype(dtype))
            if self._state_if_accurate(estimate, dtype):
                return estimate
        return self._estimate_carefully(share, centres)

    def factorise(self, covariances: np.ndarray) -> np.ndarray:
        if not covariances.max() <= np.finfo(self.X.dtype).max:
            raise _overflow_error(self.X.dtype)
        try:
            return factors_from_covariances(self.kind, covariances)
        except np.linalg.LinAlgError:
            raise ValueError(
                "Fitting the mixture model failed because some components have ill-defined "
                "empirical covariance (for instance caused by singleton or collapsed samples). "
                "Try to decrease the number of components, increase reg_covar, or scale the input "
                "data."
            ) from None

    def mean_row(self) -> np.ndarray:
        if self.row_weights is None:
            return self.X.mean(axis=0, dtype=FLOAT64)
        return np.einsum("i,ij->j", self.row_weights, self.X) / len(self.X)

    @functools.cached_property
    def total_scatter(self) -> TotalScatter:
        def whole_rows(rows: np.ndarray, start: int, space: Workspace) -> float:
            space.table[:] = 1
            return 0.0

        origin, passes = self.mean_row(), self._new_passes("full", 1)
        moments = passes.sum(self._same_everywhere(whole_rows), origin[None], n_scatters=1)
        lower = np.tril(moments.scatters[0, : len(origin), : len(origin)])
        return TotalScatter(origin, lower + np.tril(lower, -1).T)

    def _new_passes(self, kind: str, n_components: int) -> Passes:
        return Passes(self.X, self.row_weights, kind, n_components)

    def _sharer(self, mixture: Mixture, dtype: np.dtype, tolerance: float) -> Sharer:
        return density_sharer(mixture, dtype, tolerance, self.row_weights)

    def _same_everywhere(self, share: Sharer) -> Sharer:
        return share

    def _estimate(self, share: Sharer, centres: np.ndarray) -> Estimate:
        n_scatters = self.n_components if self.kind == "full" else int(self._pools_scatter)
        moments = self._passes.sum(share, centres, n_scatters)
        total = self.total_scatter if self.kind == "tied" and not self._pools_scatter else None
        estimate = maximise(self.kind, moments, centres, self.reg_covar, total)
        if total is not None and estimate.cancellation > MOST_CANCELLATION[centres.itemsize]:
            self._pools_scatter = True
        return estimate

    def _estimate_carefully(self, share: Sharer, centres: np.ndarray) -> Estimate:
        """Sum in float64, and once more around the new means if the centres prove far from them."""
        estimate = self._estimate(share, centres.astype(FLOAT64))
        if estimate.cancellation > MOST_CANCELLATION[FLOAT64.itemsize]:
            estimate = self._estimate(share, estimate.centroids)
        return estimate

    def _state_if_accurate(self, estimate: Estimate, dtype: np.dtype) -> State | None:
        if estimate.cancellation > MOST_CANCELLATION[dtype.itemsize]:
            return None
        try:
            state = self._state(estimate)
        except ValueError:  # if the cause is real, the careful pass will report it
            return None
        return state if state.mixture.working_dtype(dtype) == dtype else None

    def _state(self, estimate: Estimate) -> State:
        if not math.isfinite(estimate.log_likelihood):
            raise _overflow_error(FLOAT64)
        weights = estimate.counts / estimate.counts.sum()
        factors = self.factorise(estimate.covariances)
        return State(Mixture(self.kind, weights, estimate.means, factors), estimate.covariances)


def density_sharer(
    mixture: Mixture, dtype: np.dtype, tolerance: float, row_weights: np.ndarray | None
) -> Sharer:
    density = Density(mixture, dtype, tolerance)

    def share(rows: np.ndarray, start: int, space: Workspace) -> float:
        log_likelihood = density.share(rows, space)
        if row_weights is None:
            return log_likelihood
        return np.einsum("i,i", space.scores[: len(rows)], row_weights[start:][: len(rows)])

    return share


def _shrinkage(old: Mixture, new: Mixture) -> float:
    """Return the largest factor by which a component's weight times one of its variances fell."""
    thinning = np.maximum((new.sharpness / old.sharpness).max(axis=-1), 1)
    return (thinning * old.weights / new.weights).max()


def _overflow_error(dtype: np.dtype) -> ValueError:
    return ValueError(
        f"X holds values too large for a mixture: their squares overflow {dtype}. Scale the data."
    )
