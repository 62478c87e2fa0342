"""Checking the rows, labels and weights that a linear classifier is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from fastml._support.classes.labels import number_labels
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.validation import is_plain, record_features, validate


class Examples(NamedTuple):
    X: Any  # C-ordered or CSR, of floats. The solvers check that it is finite.
    y: np.ndarray
    labels: np.ndarray  # (n,), class numbers
    weights: np.ndarray  # (n,), without the class weights
    class_weights: np.ndarray


def read_examples(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Examples:
    """Check the input, and set the estimator's `classes_` and what it knows of the features."""
    if is_plain(X, 2) and is_plain(y, 1) and y.dtype.kind != "f" and len(X) == len(y):
        record_features(estimator, X)
        X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["C", "A"])
    else:
        options = {"accept_sparse": "csr", "order": "C", "ensure_all_finite": False}
        X, y = validate(estimator, X, y, dtype=[np.float64, np.float32], **options)
    classes, labels = _number_classes(y)
    require_two_classes(classes)
    estimator.classes_ = classes
    if sample_weight is None:
        weights = np.broadcast_to(1.0, len(y))
    else:
        weights = check_sample_weight(sample_weight, X, dtype=np.float64)
    class_weights = weigh_classes(estimator.class_weight, classes, y, weights)
    return Examples(X, y, labels, weights, class_weights)


def weigh_classes(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a factor for each class. "balanced" evens out their sums of `weights`."""
    if class_weight is None:
        return np.ones(len(classes))
    with np.errstate(divide="ignore"):
        factors = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    if class_weight == "balanced":  # infinite for a class whose rows weigh nothing
        factors[np.isinf(factors)] = 1.0
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"Class weights must be finite and not negative: {factors}.")
    return factors


def require_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError(
            "This solver needs samples of at least 2 classes in the data, but the data contains "
            f"only one class: {classes[0]}"
        )


def _number_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's check sorts y, so it runs only where y may be a quantity."""
    is_doubtful = y.dtype.kind == "f" or (y.dtype == object and not isinstance(y[0], str))
    if is_doubtful:
        check_classification_targets(y)
    labels = number_labels(y)
    if not is_doubtful and 2 * len(labels.classes) > len(y):
        check_classification_targets(y)
    return labels.classes.astype(y.dtype), labels.numbers
