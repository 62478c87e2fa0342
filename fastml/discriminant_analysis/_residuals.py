"""The rows of X less their classes' means: a matrix that is only ever made a block at a time."""

import dataclasses
from typing import Any

import numpy as np

from fastml._support.classes.rows import float_rows
from fastml._support.moments import mean_and_scatter


@dataclasses.dataclass(frozen=True)
class Residuals:
    X: np.ndarray  # (n, d), of any real dtype and layout
    means: np.ndarray  # (k, d), or (d,) if all the rows have one mean
    labels: np.ndarray | None = None  # (n,), with several means
    rows: np.ndarray | None = None  # those of X that belong to the matrix, if not all
    class_scales: np.ndarray | None = None  # (k,): multiply the classes' residuals

    def __len__(self) -> int:
        return len(self.X if self.rows is None else self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.X.shape[1]

    def __getitem__(self, part: slice) -> np.ndarray:
        """Return some rows, as a new float64 array."""
        rows = part if self.rows is None else self.rows[part]
        if self.labels is None:
            return np.subtract(self._read(rows), self.means, order="C")
        block = self.means.take(self.labels[rows], axis=0)
        np.subtract(self._read(rows), block, out=block)
        if self.class_scales is not None:
            block *= self.class_scales[self.labels[rows], None]
        return block

    def _read(self, rows: Any) -> np.ndarray:
        if isinstance(rows, slice):
            return float_rows(self.X, rows)
        # `take` is the quickest, but it would copy the whole of any other X.
        can_take = self.X.flags.c_contiguous and self.X.flags.aligned
        return np.asarray(self.X.take(rows, axis=0) if can_take else self.X[rows], np.float64)

    def of_rows(self, rows: np.ndarray) -> "Residuals":
        """Return the residuals of these rows of X, in this order."""
        return dataclasses.replace(self, rows=rows)

    def scatter(self) -> np.ndarray:
        """Return the matrix's transpose times itself."""
        # `mean_and_scatter` centres the rows itself, so a single mean need not be taken from them.
        rows = self if self.labels is not None else _Uncentred(**vars(self))
        return mean_and_scatter(rows, dtype=np.float64).scatter


class _Uncentred(Residuals):
    def __getitem__(self, part: slice) -> np.ndarray:
        return self._read(part if self.rows is None else self.rows[part])
