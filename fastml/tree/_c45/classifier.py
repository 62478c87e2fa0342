"""The estimator."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.c45.walk import Tree
from fastml._support.categories import Codes, number
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.sklearn_compat import Interval, StrOptions
from fastml._support.tables import read_labels
from fastml.tree._c45.fitting import CRITERIA, learn_tree
from fastml.tree._c45.predicting import probabilities
from fastml.tree._c45.reading import read_queries
from fastml.tree._c45.text import as_text


class C45Classifier(ClassifierMixin, KernelEstimator, BaseEstimator):
    """Quinlan's C4.5 decision tree, release 8.

    A numeric column is split at a threshold, and a categorical one into a branch for each
    category. A row whose value is missing goes down all branches in fractions. The grown tree
    is pruned by a pessimistic estimate of its errors.

    Parameters
    ----------
    criterion : {"gain_ratio", "entropy", "chi2"}, default="gain_ratio"
        How a node's test is chosen: by the highest gain ratio among the tests of at least
        average gain, by the highest gain, or by the lowest p-value of Pearson's chi-squared
        test. With "chi2", a node is split only if that is below `significance`.
    min_cases : float, default=2
        The weight that at least two branches of a test must receive.
    max_depth : int, default=None
        The most tests on a path. None sets no limit.
    confidence : float or None, default=0.25
        The confidence level for pruning, in (0, 1). Lower values prune more; None prunes nothing.
    subtree_raising : bool, default=True
        Whether pruning may replace a subtree by its largest branch, and not only by a leaf.
    significance : float, default=0.05
        The level of the chi-squared test. Only `criterion="chi2"` uses it.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The categorical columns, as positions, names or a boolean mask. "from_dtype" takes those
        of categorical dtype and those that hold text or booleans. None takes none.

    Attributes
    ----------
    tree_ : named tuple of read-only arrays
        `feature`, `threshold`, `first_child`, `n_children`, `category` and `value`, each with an
        entry for every node, breadth first from the root. Node i tests the column `feature[i]`,
        which is -1 at a leaf. Its `n_children[i]` children start at `first_child[i]`. The first
        child of a numeric test takes the values up to `threshold[i]`, which is NaN at other
        nodes. A child j of a categorical test takes `categories_[feature[i]][category[j]]`;
        `category` is -1 at other nodes. `value[i]` is the training weight of each class.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    categories_ : dict of {int: list}
        The sorted categories of each categorical column, by its position.
    is_categorical_ : ndarray of shape (n_features_in_,)
        Whether each column is categorical.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    References
    ----------
    J. R. Quinlan, C4.5: Programs for Machine Learning, Morgan Kaufmann, 1993.

    J. R. Quinlan, Improved Use of Continuous Attributes in C4.5, Journal of Artificial
    Intelligence Research 4, 1996.

    Examples
    --------
    >>> from fastml.tree import C45Classifier
    >>> X = [["sunny", 70], ["sunny", 65], ["sunny", 90], ["sunny", 85], ["sunny", 95],
    ...      ["rain", 80], ["rain", 70], ["rain", 65], ["rain", 66]]
    >>> y = ["play", "play", "stay", "stay", "stay", "stay", "stay", "stay", "stay"]
    >>> model = C45Classifier().fit(X * 2, y * 2)
    >>> print(model.export_text(feature_names=["outlook", "humidity"]))
    outlook = rain: stay (8)
    outlook = sunny:
    |   humidity <= 70: play (4)
    |   humidity > 70: stay (6)
    >>> model.predict_proba([["sunny", 68], ["sunny", None]])
    array([[1. , 0. ],
           [0.4, 0.6]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "criterion": [StrOptions(set(CRITERIA))],
        "min_cases": [Interval(Real, 0, None, closed="neither")],
        "max_depth": [Interval(Integral, 1, None, closed="left"), None],
        "confidence": [Interval(Real, 0, 1, closed="neither"), None],
        "subtree_raising": ["boolean"],
        "significance": [Interval(Real, 0, 1, closed="right")],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    }

    def __init__(
        self,
        *,
        criterion: str = "gain_ratio",
        min_cases: float = 2,
        max_depth: int | None = None,
        confidence: float | None = 0.25,
        subtree_raising: bool = True,
        significance: float = 0.05,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.criterion = criterion
        self.min_cases = min_cases
        self.max_depth = max_depth
        self.confidence = confidence
        self.subtree_raising = subtree_raising
        self.significance = significance
        self.categorical_features = categorical_features

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune the tree.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)
            Numbers, text and categories. None, NaN, pandas' NA and null are missing.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many cases each row counts for. The scale matters: weight 2 is a repeated row.
            But weights that add up to 1, as in boosting, are shares of the rows that have any.

        Returns
        -------
        self : C45Classifier
        """
        labels = read_labels(self, y)
        tree, self.categories_ = learn_tree(self, X, labels, sample_weight)
        self._arrays, self.classes_ = tree._asdict(), labels.classes
        self.is_categorical_ = np.isin(np.arange(self.n_features_in_), list(self.categories_))
        return self

    @lazy
    def tree_(self) -> Tree:
        """The fitted tree, as read-only arrays."""
        tree = Tree(**{name: np.asarray(array).view() for name, array in self._arrays.items()})
        for array in tree:
            array.flags.writeable = False
        return tree

    @lazy
    def _codes(self) -> Codes:
        return {j: number(listed) for j, listed in self.categories_.items()}

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the shares of the classes in each row's leaf.

        A missing value, or a category that `fit` never saw, mixes the branches of a test by their
        training weights. A known category that never reached a test gets that node's shares.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        return probabilities(self.tree_, read_queries(self, X, self._codes))

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row; of equal ones, the first in `classes_`.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def export_text(
        self, *, feature_names: Sequence[str] | None = None, max_depth: int | None = None
    ) -> str:
        """Return the tree as text, with a line for each branch.

        A leaf reads "class (n/e)": n training cases reach it, of which e are of other classes.

        Parameters
        ----------
        feature_names : sequence of str, default=None
            By default the frame's column names, or else x0, x1 and so on.
        max_depth : int, default=None
            The levels to show. A subtree that is cut off is written as a leaf, followed by "...".

        Returns
        -------
        text : str
        """
        check_is_fitted(self)
        if feature_names is None:
            numbered = [f"x{j}" for j in range(self.n_features_in_)]
            feature_names = getattr(self, "feature_names_in_", numbered)
        if isinstance(feature_names, str) or len(feature_names) != self.n_features_in_:
            raise ValueError(f"feature_names must be a list of {self.n_features_in_} names.")
        return as_text(self, list(feature_names), max_depth)

    def get_depth(self) -> int:
        """Return the most tests on a path from the root to a leaf."""
        check_is_fitted(self)
        ends = self.tree_.first_child + self.tree_.n_children
        depth, level_end = 0, 1
        while level_end < len(ends):
            depth, level_end = depth + 1, ends[level_end - 1]
        return depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        check_is_fitted(self)
        return int(np.count_nonzero(self.tree_.n_children == 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
