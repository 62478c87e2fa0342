"""The t-SNE estimator: its checks, and the order of its stages."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import sklearn.manifold
from scipy import sparse
from sklearn.utils import Tags

from fastml._support.config import uses_card
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat.manifold import exaggerated_iterations, iterations_per_check
from fastml._support.validation import validate
from fastml.manifold._affinities import all_affinities, neighbor_affinities
from fastml.manifold._barnes_hut import BarnesHutMap
from fastml.manifold._descent import Descent, Outcome, Phase
from fastml.manifold._forces import ExactMap, Map
from fastml.manifold._neighbor_embedding import NeighborEmbedding
from fastml.manifold._placement import Placer
from fastml.manifold._start import reinflated
from fastml.manifold._training import KeepsTraining
from fastml.neighbors._metrics import uncovered_metric


class TSNE(
    KeepsTraining, NeighborEmbedding, ReportsProgress, KernelEstimator, sklearn.manifold.TSNE
):
    """t-SNE: a map of the data in a few dimensions, on which neighbours stay neighbours.

    Parameters and fitted attributes are those of `sklearn.manifold.TSNE`, and so are the
    objective, the schedule and the rules for stopping. The descent amplifies rounding, so the map
    is as good as scikit-learn's but is not the same one. The number of threads never changes it.

    `method="barnes_hut"` takes O(n log n) time per iteration and has up to three components.
    `method="exact"` has any number, and takes O(n^2) time and up to 12 n^2 bytes.
    With `metric="nan_euclidean"`, X may hold NaN.

    Unlike scikit-learn's, it has `transform`, for which it keeps a copy of X.

    Attributes
    ----------
    bandwidths_ : ndarray of shape (n_samples,)
        The standard deviation of each row's Gaussian, in the units of the distances.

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
    >>> TSNE(random_state=0).fit(X[::2]).transform(X[1::2]).shape
    (75, 2)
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

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows in the fitted map, which stands still.

        Each row goes where its similarities on the map best match its affinities to the training
        rows, whatever else X holds. A training row gets its own place.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            With `metric="precomputed"`, the distances to the training rows.

        Returns
        -------
        float32 ndarray of shape (n_queries, n_components)
        """
        return self._place(X, self._training()["metric"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _uncovered(self, X: Any) -> str | None:
        return uncovered_metric(self.metric, self.metric_params)

    @computes
    def _place(self, given: Any, metric: str) -> np.ndarray:
        finite = "allow-nan" if metric == "nan_euclidean" else True
        options = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
        X = validate(self, given, reset=False, ensure_all_finite=finite, **options)
        is_graph = metric == "precomputed" and sparse.issparse(X)
        return self._placer.place(given.tocsr() if is_graph else X)  # keep its order by distance

    @lazy
    def _placer(self) -> Placer:
        return Placer(self.embedding_, self._placing() | self._training())

    def _placing(self) -> dict[str, float]:
        angle = self.angle if self.method == "barnes_hut" else 0
        return {"perplexity": float(self.perplexity), "angle": float(angle)}

    def _embed(self, given: Any) -> None:
        X = self._checked_data(given)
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
            del make_map  # the affinities make room for the copy of X
            self._keep_training(X, getattr(given, "dtype", None), **self._placing())

    def _checked_data(self, given: Any) -> Any:
        X = self._checked_rows(given)
        if self.method == "barnes_hut" and self.n_components > 3:
            raise ValueError(
                f"'n_components' should be at most 3 for method=\"barnes_hut\", not "
                f'{self.n_components}. method="exact" takes any number.'
            )
        if not (self.metric == "precomputed" and sparse.issparse(X)):
            return X
        if self.method == "exact":
            raise TypeError(
                'method="exact" needs every distance, which a sparse precomputed matrix lacks. '
                'Pass a dense one, or use method="barnes_hut".'
            )
        return given  # still sorted by distance, as the neighbour search prefers

    def _map_maker(self, X: Any) -> Callable[[np.ndarray], Map]:
        """Compute the affinities, and return a function that makes an embedding feel them."""
        settings = self.metric, self.metric_params, float(self.perplexity), self.verbose
        if self.method == "exact":
            affinities, self.bandwidths_ = all_affinities(X, *settings)
            return functools.partial(ExactMap, affinities=affinities)
        graph, self.bandwidths_ = neighbor_affinities(X, *settings)
        if uses_card():
            from fastml.manifold._cuda import CardMap

            return functools.partial(CardMap, affinities=graph, angle=self.angle)
        return functools.partial(BarnesHutMap, affinities=graph, angle=self.angle)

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
