"""AdaBoost for numbers: R2 (Drucker, Improving Regressors using Boosting Techniques, 1997)."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import sklearn.ensemble

from fastml._kernels.boosting.medians import row_medians
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.ensemble._ada.learners import ValueTrees
from fastml.ensemble._ada.rounds import SHARED_PARAMETERS, Rounds
from fastml.ensemble._ada.shares import Shares
from fastml.ensemble._boosted_trees import BoostedTrees
from fastml.tree import DecisionTreeRegressor
from fastml.tree._nodes import Nodes

OPINIONS_PER_TASK = 2**16


class AdaBoostRegressor(Rounds, KernelEstimator, sklearn.ensemble.AdaBoostRegressor):
    """A weighted median of weak regressors, by default trees of depth three.

    Parameters, methods and attributes are those of `sklearn.ensemble.AdaBoostRegressor`. The same
    `random_state` gives the same model, but where rounding chooses among equally good splits.
    Decision trees, scikit-learn's too, grow in fastml's kernels; other learners by their own `fit`.

    Examples
    --------
    >>> from fastml.ensemble import AdaBoostRegressor
    >>> X, y = [[x] for x in range(20)], [10] * 10 + [30] * 10
    >>> AdaBoostRegressor(random_state=0).fit(X, y).predict([[2], [17]]).tolist()
    [10.0, 30.0]
    """

    _known_parameters = SHARED_PARAMETERS + " loss"
    _tree_class, _tree_learners, _default_depth = DecisionTreeRegressor, ValueTrees, 3
    get_metadata_routing = sklearn.ensemble.AdaBoostRegressor.get_metadata_routing

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members until there are `n_estimators`, or one is perfect or too weak."""
        self._boost(X, y, sample_weight)
        return self

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the weighted median of the members' predictions."""
        for_trees = self._has_plain_trees()
        X, says = self._check_queries(X, for_trees), self._says()
        if not for_trees:
            return _medians(self._opinions(X, for_trees), says)
        trees, medians, ones = self._packed(), np.empty(X.shape[0]), np.ones(len(says))

        def settle(start: int, stop: int) -> None:
            opinions = np.zeros((stop - start, trees.n_trees))
            trees.add_values(X[start:stop], opinions, ones)
            row_medians(opinions, says, says.sum() / 2, medians[start:stop])

        run_blocks(settle, len(medians), OPINIONS_PER_TASK // len(says) + 1)
        return medians

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        for_trees = self._has_plain_trees()
        opinions, says = self._opinions(self._check_queries(X, for_trees), for_trees), self._says()
        for count in range(1, len(says) + 1):
            yield _medians(opinions, says[:count])

    def _play_round(
        self, learners: Any, shares: Shares, rng: np.random.RandomState, is_first: bool
    ) -> tuple[Any, float, float]:
        weights = shares.values
        member, predictions = learners.fit_resampled(weights, rng)
        losses = np.subtract(np.ravel(predictions), learners.y, dtype=np.float64)
        np.abs(losses, out=losses)[weights == 0] = 0
        if not np.isfinite(worst := losses.max()):
            raise ValueError("A member's errors are NaN or infinite.")
        losses /= worst or 1.0
        if self.loss != "linear":
            losses = losses * losses if self.loss == "square" else 1 - np.exp(-losses)
        error = (weights * losses).sum()
        if error == 0:
            return member, 1.0, 0.0
        if error >= 0.5:
            return member if is_first else None, 0.0, error
        say = float(self.learning_rate) * math.log((1 - error) / error)
        weights *= np.exp(say * (losses - 1))
        shares.normalise()
        return member, say, error

    def _pack(self, trees: list[Nodes]) -> Any:
        values = [tree.value[:, 0, :1] for tree in trees]
        return BoostedTrees(trees, values, self.n_features_in_, np.arange(len(trees)))

    def _opinions(self, X: Any, for_trees: bool) -> np.ndarray:
        """Return each member's predictions: (rows, members)."""
        require_memory(8 * X.shape[0] * len(self), "Asking all members", "Ask for fewer rows.")
        opinions = np.zeros((X.shape[0], len(self)))
        if for_trees:
            self._packed().add_values(X, opinions, np.ones(len(self)))
        else:
            for column, member in zip(opinions.T, self.estimators_, strict=True):
                column[:] = np.ravel(member.predict(X))
        return opinions


def _medians(opinions: np.ndarray, says: np.ndarray) -> np.ndarray:
    """Return the weighted median of each row's first opinions, one for each say."""
    medians = np.empty(len(opinions))

    def settle(start: int, stop: int) -> None:
        row_medians(opinions[start:stop], says, says.sum() / 2, medians[start:stop])

    run_blocks(settle, len(medians), OPINIONS_PER_TASK // len(says) + 1)
    return medians
