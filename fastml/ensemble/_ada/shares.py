"""The weights that AdaBoost gives the rows, from one round to the next."""

import numpy as np

from fastml._kernels.boosting.weights import reweigh


class Shares:
    """`values` add up to one. They are of no use if `total`, their sum before that, overflowed."""

    def __init__(self, weights: np.ndarray) -> None:
        self._is_present = (weights > 0).view(np.uint8)
        self.values = np.ldexp(weights, -np.frexp(weights.max())[1])  # so that their sum is finite
        self.normalise()

    def normalise(self) -> None:
        self.multiply(self._is_present, 1.0, self.values.sum())

    def multiply(self, flags: np.ndarray, factor: float, total: float) -> None:
        """Multiply the flagged rows by `factor`, after which all must add up to `total`."""
        self.total = float(total)
        reweigh(self.values, flags, factor, self.total, self._is_present)
