"""Numbering the classes of each output."""

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from fastml._support.classes.labels import number_labels


def number_classes(y: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Check `y`, (rows, outputs). Return each output's classes, and its rows' class numbers.

    scikit-learn's check takes as long as several small trees, and integers cannot fail it.
    """
    are_integers = y.dtype.kind in "biu"
    if not are_integers:
        check_classification_targets(y)
    outputs = [number_labels(column) for column in y.T]
    classes = [output.classes.astype(y.dtype) for output in outputs]
    if are_integers and sum(map(len, classes)) > len(y) // 2:
        check_classification_targets(y)  # it may warn that these look like numbers
    return classes, [output.numbers for output in outputs]
