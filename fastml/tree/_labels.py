"""Numbering the classes in y."""

import numpy as np
from sklearn.utils.multiclass import check_classification_targets


def number_classes(y: np.ndarray) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """Check `y`, (rows, outputs). Return each output's classes, and its rows' class numbers.

    scikit-learn's check takes as long as several small trees, and integers cannot fail it.
    """
    are_integers = y.dtype.kind in "biu"
    if not are_integers:
        check_classification_targets(y)
    classes, labels = zip(*(np.unique(part, return_inverse=True) for part in y.T), strict=True)
    if are_integers and sum(map(len, classes)) > len(y) // 2:
        check_classification_targets(y)  # it may warn that these look like numbers
    return classes, labels
