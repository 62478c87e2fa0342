"""AdaBoost for classes: SAMME (Zhu, Zou, Rosset and Hastie, Multi-class AdaBoost, 2009)."""

import math
from collections.abc import Iterator
from typing import Any, Self, cast

import numpy as np
import sklearn.ensemble

from fastml._kernels.boosting.losses import LARGEST_EXPONENT
from fastml._kernels.boosting.weights import weigh
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml.ensemble._ada.learners import ClassTrees
from fastml.ensemble._ada.rounds import SHARED_PARAMETERS, Rounds
from fastml.ensemble._ada.shares import Shares
from fastml.ensemble._boosted_trees import BoostedTrees
from fastml.ensemble._losses import Loss
from fastml.tree import DecisionTreeClassifier
from fastml.tree._nodes import Nodes


class AdaBoostClassifier(Rounds, KernelEstimator, sklearn.ensemble.AdaBoostClassifier):
    """A weighted vote of weak classifiers, by default decision stumps.

    Parameters, methods and attributes are those of `sklearn.ensemble.AdaBoostClassifier`. The same
    `random_state` gives the same model, but where rounding chooses among equally good splits.
    Decision trees, scikit-learn's too, grow in fastml's kernels; other learners by their own `fit`.

    Examples
    --------
    >>> from fastml.ensemble import AdaBoostClassifier
    >>> model = AdaBoostClassifier().fit([[1], [2], [5], [8], [9]], ["a", "a", "b", "a", "a"])
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _known_parameters = SHARED_PARAMETERS
    _tree_class, _tree_learners, _default_depth = DecisionTreeClassifier, ClassTrees, 1
    get_metadata_routing = sklearn.ensemble.AdaBoostClassifier.get_metadata_routing

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members until there are `n_estimators`, or one is perfect or only guesses."""
        self._boost(X, y, sample_weight)
        return self

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's lead in the vote: (rows, classes), or of two, the second's."""
        return _leads(self._votes(X), self.estimator_weights_.sum())

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the class that wins each row's vote; the first, if they tie."""
        return self._winners(self._votes(X))

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the softmax of the leads: (rows, classes)."""
        return _probabilities(self.decision_function(X))

    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the natural logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @computes
    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` after each round."""
        return (_leads(votes, total) for votes, total in self._staged_votes(X))

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each round."""
        return (self._winners(votes) for votes, _ in self._staged_votes(X))

    @computes
    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each round."""
        return (_probabilities(leads) for leads in self.staged_decision_function(X))

    def _play_round(
        self, learners: Any, shares: Shares, rng: np.random.RandomState, is_first: bool
    ) -> tuple[Any, float, float]:
        member, is_missed = learners.fit_weighted(shares.values, rng)
        if is_first:
            self.classes_, self.n_classes_ = learners.classes, len(learners.classes)
        missed, total = weigh(shares.values, is_missed)
        error = missed / total
        if error == 0:
            return member, 1.0, 0.0
        if error >= 1 - 1 / self.n_classes_:
            if is_first:
                raise ValueError(
                    "The first member is worse than random, or no better, so AdaBoost cannot start."
                )
            return None, 0.0, error
        say = float(self.learning_rate) * math.log((1 - error) / error * (self.n_classes_ - 1))
        factor = math.exp(say) if say < LARGEST_EXPONENT else math.inf
        shares.multiply(is_missed, factor, total - missed + factor * missed)
        return member, say, error

    def _pack(self, trees: list[Nodes]) -> Any:
        return BoostedTrees(trees, [_ballots_of(tree) for tree in trees], self.n_features_in_)

    def _votes(self, X: Any) -> np.ndarray:
        """Return (rows, classes): the summed say of the members that predict each class."""
        if not self._has_plain_trees():
            *_, (votes, _) = self._staged_votes(X)
            return votes
        X = self._check_queries(X, for_trees=True)
        votes = np.zeros((X.shape[0], len(self.classes_)))
        self._packed().add_values(X, votes, self._says())
        return votes

    def _staged_votes(self, X: Any) -> Iterator[tuple[np.ndarray, float]]:
        """Yield one array of votes, updated after each round, with the total say so far."""
        for_trees = self._has_plain_trees()
        X = self._check_queries(X, for_trees)
        if for_trees:
            ballots = cast(BoostedTrees, self._packed()).staged_values(X)
        else:
            ballots = (np.c_[member.predict(X)] == self.classes_ for member in self.estimators_)
        votes, total = np.zeros((X.shape[0], len(self.classes_))), 0.0
        for say, ballot in zip(self._says(), ballots, strict=False):
            votes += say * ballot
            total += say
            yield votes, total

    def _winners(self, votes: np.ndarray) -> np.ndarray:
        return self.classes_.take(votes.argmax(axis=1))


def _ballots_of(tree: Nodes) -> np.ndarray:
    shares = tree.value[:, 0]
    return (shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1])).astype(np.float64)


def _leads(votes: np.ndarray, total: float) -> np.ndarray:
    """Return each class's votes less the mean of the others', as shares of the total."""
    n_classes = votes.shape[1]
    if n_classes == 2:
        return (votes[:, 1] - votes[:, 0]) / (total / 2)
    if n_classes == 1:
        return np.zeros_like(votes)
    shares = votes / total
    return shares - (shares.sum(axis=1, keepdims=True) - shares) / (n_classes - 1)


def _probabilities(leads: np.ndarray) -> np.ndarray:
    scores = leads[:, None] if leads.ndim == 1 else leads / max(leads.shape[1] - 1, 1)
    return Loss("binomial" if leads.ndim == 1 else "multinomial").probabilities(scores)
