"""Which rows and features each tree is grown on."""

import numbers
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._kernels.isolation import sampling
from fastml._support.sklearn_compat import check_sample_weight
from fastml.ensemble._sampling import as_chances


class Samples:
    """The part of the forest that reads its parameters of sampling."""

    max_samples: Any
    max_features: Any
    bootstrap: bool
    max_samples_: int
    n_features_in_: int
    _n_samples: int
    _chances: np.ndarray  # of each row; empty if all are equal
    _with_replacement: bool

    def _sample_size(self) -> int:
        n_rows = self._n_samples
        if isinstance(self.max_samples, str):
            return min(256, n_rows)
        if not isinstance(self.max_samples, numbers.Integral):
            if self.max_samples * n_rows < 1:
                raise ValueError(f"max_samples={self.max_samples} of {n_rows} rows is no row.")
            return int(self.max_samples * n_rows)
        if int(self.max_samples) > n_rows:
            warnings.warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples "
                f"({n_rows}), so max_samples will be set to n_samples for estimation.",
                stacklevel=2,
            )
        return min(int(self.max_samples), n_rows)

    def _features_per_tree(self) -> int:
        is_count = isinstance(self.max_features, numbers.Integral)
        count = int(self.max_features * (1 if is_count else self.n_features_in_))
        if count > self.n_features_in_:
            raise ValueError(f"max_features must be <= n_features, which is {self.n_features_in_}.")
        return max(1, count)

    def _row_chances(self, X: Any, sample_weight: Any) -> np.ndarray:
        if sample_weight is None:
            return np.empty(0)
        weights = check_sample_weight(sample_weight, X, dtype=None, ensure_non_negative=True)
        chances = as_chances(weights).astype(np.float64)
        if not self.bootstrap and (n_usable := np.count_nonzero(chances)) < self.max_samples_:
            raise ValueError(
                f"Fewer non-zero entries in sample_weight ({n_usable}) than the "
                f"{self.max_samples_} rows that a tree draws. Lower max_samples, or bootstrap."
            )
        return chances

    def _population(self) -> sampling.Population:
        shape, chances = (self._n_samples, self.n_features_in_), self._chances
        return sampling.Population(*shape, self._with_replacement, chances, np.cumsum(chances))


def draw_samples(
    population: sampling.Population, trees: np.ndarray, sample_size: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Yield each tree's features, rows and `random_state`."""
    urn = sampling.new_urn(population)
    for seed, n_features in trees[["seed", "n_features"]].tolist():
        features, rows = np.empty(n_features, np.uint32), np.empty(sample_size, np.uint32)
        random_state, _ = sampling.draw_sample(population, seed, urn, features, rows)
        yield features.astype(np.intp), rows.astype(np.intp), int(random_state)
