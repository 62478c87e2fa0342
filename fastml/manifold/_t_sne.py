"""The t-SNE estimator: its checks, and the order of its stages."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import sklearn.manifold
from scipy import sparse
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_non_negative

from fastml._support.estimator import KernelEstimator, fits
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat.manifold import exaggerated_iterations, iterations_per_check
from fastml._support.validation import validate
from fastml.manifold._affinities import all_affinities, neighbor_affinities
from fastml.manifold._descent import Descent, Outcome, Phase
from fastml.manifold._forces import BarnesHutMap, ExactMap, Map
from fastml.manifold._start import pca_start, random_start, reinflated
from fastml.neighbors._metrics import uncovered_metric


class TSNE(ReportsProgress, KernelEstimator, sklearn.manifold.TSNE):
    """t-SNE: a map of the data in a few dimensions, on which neighbours stay neighbours.

    Parameters and fitted attributes are those of `sklearn.manifold.TSNE`, and so are the
    objective, the schedule and the rules for stopping. The descent amplifies rounding, so the map
    is as good as scikit-learn's but is not the same one. The number of threads never changes it.

    `method="barnes_hut"` takes O(n log n) time per iteration and has up to three components.
    `method="exact"` has any number, and takes O(n^2) time and up to 12 n^2 bytes.
    With `metric="nan_euclidean"`, X may hold NaN.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.manifold import TSNE, trustworthiness
    >>> X = load_iris().data
    >>> embedding = TSNE(random_state=0).fit_transform(X)
    >>> embedding.shape
    (150, 2)
    >>> print(trustworthiness(X, embedding) > 0.98)
    True
    """

    _known_parameters = (
        "n_components perplexity early_exaggeration learning_rate max_iter n_iter_without_progress "
        "min_grad_norm metric metric_params init verbose random_state method angle n_jobs"
    )

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X, or the samples whose distances X holds, into `embedding_`."""
        self._embed(X)
        return self

    @fits
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return `embedding_`: float32, of shape (n_samples, n_components)."""
        self._embed(X)
        return self.embedding_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def _uncovered(self, X: Any) -> str | None:
        return uncovered_metric(self.metric, self.metric_params)

    def _embed(self, X: Any) -> None:
        X = self._checked_data(X)
        self._check_start(X.shape)
        self.learning_rate_ = self.learning_rate
        if self.learning_rate == "auto":
            self.learning_rate_ = np.maximum(X.shape[0] / self.early_exaggeration / 4, 50)
        with self._report_fit(X, steps=self.max_iter) as progress:
            make_map = self._map_maker(X)
            outcome = self._descend(make_map, self._start(X), progress)
            self.embedding_ = outcome.embedding
            self.kl_divergence_ = outcome.divergence
            self.n_iter_ = outcome.last_iteration

    def _checked_data(self, given: Any) -> Any:
        X = validate(
            self,
            given,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_min_samples=2,
            ensure_all_finite="allow-nan" if self.metric == "nan_euclidean" else True,
        )
        n_samples = X.shape[0]
        if self.perplexity >= n_samples:
            raise ValueError(
                f"perplexity ({self.perplexity}) must be less than n_samples ({n_samples})"
            )
        if self.method == "barnes_hut" and self.n_components > 3:
            raise ValueError(
                f"'n_components' should be at most 3 for method=\"barnes_hut\", not "
                f'{self.n_components}. method="exact" takes any number.'
            )
        if self.metric == "precomputed":
            self._check_distances(X)
            if sparse.issparse(X):
                return given  # still sorted by distance, as the neighbour search prefers
        return X

    def _check_distances(self, X: Any) -> None:
        if isinstance(self.init, str) and self.init == "pca":
            raise ValueError('The parameter init="pca" cannot be used with metric="precomputed".')
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"X should be a square distance matrix, but its shape is {X.shape}.")
        check_non_negative(X, 'TSNE, whose metric="precomputed" needs positive distances')
        if self.method == "exact" and sparse.issparse(X):
            raise TypeError(
                'method="exact" needs every distance, which a sparse precomputed matrix lacks. '
                'Pass a dense one, or use method="barnes_hut".'
            )

    def _check_start(self, shape: tuple[int, int]) -> None:
        if isinstance(self.init, np.ndarray):
            check_array(self.init, dtype=np.float32, ensure_2d=False, input_name="init")
            expected = shape[0], self.n_components
            if self.init.shape not in (expected, (shape[0] * self.n_components,)):
                raise ValueError(f"init should have the shape {expected}, not {self.init.shape}.")
        elif self.init == "pca" and self.n_components > min(shape):
            raise ValueError(
                f'With init="pca", n_components={self.n_components} must be between 1 and '
                f'min(n_samples, n_features)={min(shape)}. Use init="random".'
            )

    def _start(self, X: Any) -> np.ndarray:
        shape = X.shape[0], self.n_components
        if isinstance(self.init, np.ndarray):
            return np.array(self.init, np.float32).reshape(shape)
        random_state = check_random_state(self.random_state)
        if self.init == "pca":
            return pca_start(X, self.n_components, random_state)
        return random_start(shape, random_state)

    def _map_maker(self, X: Any) -> Callable[[np.ndarray], Map]:
        """Compute the affinities, and return a function that makes an embedding feel them."""
        settings = self.metric, self.metric_params, float(self.perplexity), self.verbose
        if self.method == "exact":
            return functools.partial(ExactMap, affinities=all_affinities(X, *settings))
        affinities = neighbor_affinities(X, *settings)
        return functools.partial(BarnesHutMap, affinities=affinities, angle=self.angle)

    def _descend(
        self, make_map: Callable[[np.ndarray], Map], start: np.ndarray, progress: Task
    ) -> Outcome:
        """Gather the clusters under exaggerated attraction, then let the map spread out."""
        rate, check_every = float(self.learning_rate_), iterations_per_check(self)
        descent = Descent(rate, self.min_grad_norm, check_every, self.verbose, progress)
        n_early = exaggerated_iterations(self)
        early = Phase(
            range(n_early), float(self.early_exaggeration), momentum=0.5, patience=n_early
        )
        outcome = descent.run(make_map(start), early)
        if outcome.stop_requested:
            return outcome
        self._announce(outcome, " with early exaggeration")
        remaining = range(outcome.last_iteration + 1, self.max_iter)
        late = Phase(remaining, 1.0, momentum=0.8, patience=self.n_iter_without_progress)
        outcome = descent.run(make_map(reinflated(outcome.embedding)), late)
        self._announce(outcome)
        return outcome

    def _announce(self, outcome: Outcome, how: str = "") -> None:
        if self.verbose:
            count = outcome.last_iteration + 1
            print(f"[t-SNE] KL divergence after {count} iterations{how}: {outcome.divergence:f}")
