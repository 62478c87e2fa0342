"""The support vector classifier."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn.svm
from sklearn.exceptions import NotFittedError
from sklearn.utils import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from fastml._kernels.svm.votes import count_votes
from fastml._support.estimator import computes, fits
from fastml._support.memory import require_memory
from fastml._support.progress import Task
from fastml._support.validation import is_plain, is_small_and_finite, record_features, validate
from fastml.svm._base import KernelMachine, draw_seed, read_weights
from fastml.svm._offsets import find_origin
from fastml.svm._pairs import for_each_pair, separate, tabulate
from fastml.svm._probability import calibrate, couple
from fastml.svm._progress import N_STAGES, GapMeter
from fastml.svm._small_pairs import has_small_pairs, separate_small_pairs
from fastml.svm._solver import Settings, Solution

_BYTES_PER_PAIR = 600


def _offers_probabilities(model: Any) -> bool:
    if not model._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _fit_pairs(
    settings: Settings,
    classes: list[np.ndarray],
    penalties: np.ndarray,
    seed: int | None,
    fit: Task,
) -> tuple[Sequence[Solution], Sequence[tuple[float, ...]]]:
    """Return the classifier of each two classes and, given a seed for the folds, its sigmoid."""
    if seed is None and has_small_pairs(settings, classes):
        return separate_small_pairs(settings, classes, penalties, fit), ()
    meter = GapMeter(fit) if len(classes) == 2 else None  # several may run on other threads

    def fit_pair(members: np.ndarray, signs: np.ndarray) -> tuple[Solution, tuple[float, ...]]:
        sigmoid = () if seed is None else calibrate(settings, members, signs, penalties, seed)
        return separate(settings, members, signs, penalties, meter), sigmoid

    solutions, sigmoids = zip(*for_each_pair(fit_pair, classes, settings, fit), strict=True)
    return solutions, sigmoids


class SVC(KernelMachine, sklearn.svm.SVC):
    """A support vector classifier: the widest margin between classes, in a kernel's space.

    It takes the parameters of `sklearn.svm.SVC`, and reaches the same optimum within `tol`. Each
    pair of classes gets a classifier of its own, and these vote. `C=np.inf` asks for a hard margin.

    >>> from fastml.svm import SVC
    >>> model = SVC(kernel="linear").fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.support_vectors_.ravel().tolist()
    [1.0, 3.0]
    >>> model.predict([[1.9], [2.1]]).tolist()
    ['no', 'yes']
    """

    _known_parameters = (
        "C kernel degree gamma coef0 shrinking probability tol cache_size class_weight verbose "
        "max_iter decision_function_shape break_ties random_state"
    )

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a classifier for each pair of classes. A row's weight scales its C."""
        self._check_layout(X)
        X, y = self._read_examples(X, y)
        labels, penalties = self._weigh(y, sample_weight)
        n_classes = len(self.classes_)
        n_pairs = n_classes * (n_classes - 1) // 2
        size = n_pairs * _BYTES_PER_PAIR + 8 * (n_classes - 1) * len(labels)
        require_memory(size, f"SVC on {n_classes:,} classes", "Is y a regression target?")
        seed = self._draw_seed()
        self._origin = find_origin(X) if self.kernel == "linear" else None
        settings = self._prepare(X)
        classes = [np.flatnonzero((labels == k) & (penalties > 0)) for k in range(n_classes)]
        with self._report_fit(X, y, steps=n_pairs if n_pairs > 1 else N_STAGES + 1) as fit:
            solutions, sigmoids = _fit_pairs(settings, classes, penalties, seed, fit)
            self._review(X, solutions)
            support, table = tabulate(solutions, labels, n_classes)
            n_support = np.bincount(labels[support], minlength=n_classes)
            self._keep(X, support, n_support, table, np.array([s.intercept for s in solutions]))
            if n_classes == 2:  # the public margin is then positive for the second class
                self.dual_coef_, self.intercept_ = -self.dual_coef_, -self.intercept_
            self._probA, self._probB = np.reshape(sigmoids, (-1, 2)).T.copy()
            self.n_iter_ = np.array([min(s.n_steps, 2**31 - 1) for s in solutions], np.int32)
            if self.verbose:
                print(f"Total nSV = {len(support)}")
        return self

    def _read_examples(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        # A few small integers need no check for being a regression target.
        is_labels = is_plain(y, 1) and y.dtype.kind != "f" and -1 <= y.min() <= y.max() < 10
        if is_labels and is_small_and_finite(X, 2) and len(X) == len(y):
            record_features(self, X)
            return np.array(X, np.float64, order="C"), y
        X, y = validate(self, X, y, dtype=np.float64, order="C", accept_sparse="csr")
        check_classification_targets(y)
        return X, y

    def _weigh(self, y: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
        """Find the classes. Return each row's class and its own C, which is 0 if it is left out."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        if not ((self.class_weight_ >= 0) & (self.class_weight_ < np.inf)).all():
            raise ValueError(f"class_weight must be finite and not negative: {self.class_weight}")
        weights = read_weights(sample_weight, len(y)) * self.class_weight_[labels]
        counted = labels[weights > 0]
        if not len(counted):
            raise ValueError("Invalid input - all samples have zero or negative weights.")
        if counted.min() == counted.max():
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class."
            )
        return labels, np.multiply(weights, self.C, out=weights, where=weights > 0)

    def _wants_probabilities(self) -> bool:
        return getattr(self, "probability", False) not in (False, "deprecated")

    def _draw_seed(self) -> int | None:
        """Return the seed of the folds for probabilities, if those are asked for."""
        if getattr(self, "probability", "deprecated") != "deprecated":
            warnings.warn(
                "The `probability` parameter was deprecated in scikit-learn 1.9, and 1.11 removes "
                "it. Use `CalibratedClassifierCV(SVC(), ensemble=False)` for probabilities.",
                FutureWarning,
                stacklevel=2,
            )
        if self._wants_probabilities():
            return draw_seed(self.random_state)
        if not isinstance(self.random_state, Integral):
            draw_seed(self.random_state)
        return None

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the margins: one for two classes, else one for each pair ("ovo") or class."""
        X = self._read_queries(X)
        if len(self.classes_) == 2:
            return self._margins.answer(X, self._intercept_, lambda margins: -margins[0])
        if self.decision_function_shape == "ovo":
            return self._margins.answer(X, self._intercept_, lambda margins: margins.T.copy())
        return self._margins.answer(X, self._intercept_, self._score_classes)

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes: the first of equals, unless `break_ties`."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X = self._read_queries(X)

        def winners(margins: np.ndarray) -> np.ndarray:
            if self.break_ties and len(self.classes_) > 2:
                return self._score_classes(margins).argmax(axis=1)
            return self._vote(margins, 0.0)[0].argmax(axis=0)

        return self.classes_[self._margins.answer(X, self._intercept_, winners)]

    def _vote(self, margins: np.ndarray, tie: float) -> np.ndarray:
        tally = np.zeros((2, len(self.classes_), margins.shape[1]))
        count_votes(margins, tie, tally[0], tally[1])
        return tally

    def _score_classes(self, margins: np.ndarray) -> np.ndarray:
        """Return the votes, plus the summed margins squeezed so that they only break ties."""
        votes, leads = self._vote(margins, -5e-324)  # here a margin of 0 is for the first class
        return (votes + leads / (3 * (abs(leads) + 1))).T.copy()

    @available_if(_offers_probabilities)
    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class. The likeliest may differ from `predict`."""
        X = self._read_queries(X)
        if not len(self._probA):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        sigmoids = self._probA, self._probB, len(self.classes_)
        return self._margins.answer(X, self._intercept_, lambda m: couple(m, *sigmoids))

    @available_if(_offers_probabilities)
    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def coef_(self) -> Any:
        """The normal of each pair's hyperplane, for the linear kernel."""
        return self._linear_weights(-1 if len(getattr(self, "classes_", ())) == 2 else 1)
