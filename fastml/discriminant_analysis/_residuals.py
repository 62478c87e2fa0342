"""The rows of X less their classes' means: a matrix that is only ever made a block at a time."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from fastml._support.classes.rows import float_rows
from fastml._support.moments import mean_and_scatter
from fastml._support.threads import run_blocks
from fastml.discriminant_analysis._roots import small_root

VALUES_PER_TASK = 2**17


class Spread(Protocol):
    """All that the solvers ask of residuals. `Residuals` describes the methods."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def scatter(self) -> np.ndarray: ...

    def root(self, ridge: float = 0, negligible: float = 0) -> np.ndarray: ...

    def fourth_powers(self, spreads: np.ndarray) -> float: ...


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

    def order(self) -> np.ndarray:
        """Return the rows' numbers, class by class."""
        if self.labels is None:
            return np.arange(len(self)) if self.rows is None else self.rows
        narrow = self.labels.astype(np.min_scalar_type(len(self.means)))  # sorted by radix
        return narrow.argsort(kind="stable")

    def root(self, ridge: float = 0, negligible: float = 0) -> np.ndarray:
        """Return a few rows with the same SVD. `small_root` describes the arguments."""
        return small_root(self, self.order(), ridge, negligible)

    def fourth_powers(self, spreads: np.ndarray) -> float:
        """Return the sum of the rows' lengths to the fourth, with the columns in these units."""

        def sum_block(start: int, stop: int) -> float:
            standardised = self[start:stop]
            standardised *= 1 / spreads
            return np.square(np.einsum("ij,ij->i", standardised, standardised)).sum()

        return sum(run_blocks(sum_block, len(self), VALUES_PER_TASK // self.shape[1] + 1))


class _Uncentred(Residuals):
    def __getitem__(self, part: slice) -> np.ndarray:
        return self._read(part if self.rows is None else self.rows[part])
