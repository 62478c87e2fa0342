"""The distances between a matrix's own rows, block by block, for work that visits all pairs.

Unlike `_pairwise.py`, this uses inner products where they are quicker. Those are right to about
twelve digits, and exact for small integers.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.neighbors.sparse_search import measure_sparse
from fastml._kernels.spatial import metrics
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml._kernels.spatial.products import UNSAFE, finish_products, sparse_products
from fastml._support.threads import run_blocks
from fastml.neighbors._space import Space, sample_rows, with_values
from fastml.neighbors._sparse_search import compressed

Span = tuple[int, int]

# From so many features on, BLAS's products are quicker than direct differences.
WIDE = 64
FEW_ROWS = 512
BLOCK_DISTANCES = 2**16
PANEL_VALUES = 2**16


def panels_of(n: int, size: int) -> list[Span]:
    return [(start, min(start + size, n)) for start in range(0, n, size)]


def blocks_of(X: Any, order: np.ndarray, space: Space) -> "Blocks":
    """Prepare the validated rows `X[order]`, dense or CSR. Use them under `one_blas_thread`."""
    if sparse.issparse(X):
        return SparseProducts(X[order], space)
    points = np.require(space.embed(X), requirements="A")
    has_products = space.metric.kind in (metrics.EUCLIDEAN, metrics.SQUARES, metrics.COSINE)
    if not has_products or X.shape[1] < WIDE:
        return Blocks(points, order, space)
    is_short = len(order) <= FEW_ROWS and X.shape[1] >= 4 * FEW_ROWS
    return (GramProducts if is_short else DenseProducts)(points, order, space)


class Blocks:
    """Measures by direct differences, under any metric."""

    def __init__(self, points: Any, order: np.ndarray, space: Space) -> None:
        self._points, self._order, self._space = points, order, space
        size = np.clip(PANEL_VALUES // points.shape[1] // 32 * 32, 32, 256)
        self.panels = panels_of(len(order), int(size))

    def between(self, ours: Span, theirs: Span) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the distances between two panels, some rows at a time, after the first's number."""
        measure = self._measurer(theirs)
        step = max(1, BLOCK_DISTANCES // (theirs[1] - theirs[0]))
        for start in range(*ours, step):
            with np.errstate(over="ignore", invalid="ignore"):
                block = self._space.report(measure((start, min(start + step, ours[1]))))
            if ours == theirs:  # a zero row is at cosine distance 1 from all rows but itself
                np.fill_diagonal(block[:, start - ours[0] :], 0.0)
            yield start, block

    def _measurer(self, theirs: Span) -> Callable[[Span], np.ndarray]:
        return lambda ours: self._exact(np.arange(*ours), np.arange(*theirs))

    def _exact(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        queries = self._points[self._order[ours]].astype(np.float64, copy=False)
        rows, counts = self._order[None, theirs], np.array([len(theirs)])
        block = np.empty((len(ours), len(theirs)))
        metric = metrics.quick_to_compile(self._space.metric)
        measure_rows(self._points, rows, counts, queries, metric, scratch_for(len(ours)), block)
        return block


class Products(Blocks):
    """Measures by inner products, and directly where they cancel."""

    _sizes: np.ndarray

    def _finished(self, block: np.ndarray, ours: Span, theirs: Span) -> np.ndarray:
        if theirs[0] <= ours[0] < theirs[1]:  # spare the diagonal a second measure
            np.fill_diagonal(block[:, ours[0] - theirs[0] :], 0.0)
        sizes = self._sizes[slice(*ours)], self._sizes[slice(*theirs)]
        if finish_products(self._space.metric.kind, *sizes, block):
            is_unsafe = block == UNSAFE
            rows, columns = (np.flatnonzero(is_unsafe.any(axis)) for axis in (1, 0))
            if len(rows):
                block[np.ix_(rows, columns)] = self._exact(rows + ours[0], columns + theirs[0])
        return block


class DenseProducts(Products):
    """Keeps a centred copy of the rows, and multiplies two panels at a time."""

    def __init__(self, points: np.ndarray, order: np.ndarray, space: Space) -> None:
        super().__init__(points, order, space)
        # Few rows still make several panels for the threads to share, if each is worth a task.
        size = max(len(order) // 8, math.isqrt(2**23 // points.shape[1]), 96)
        self.panels = panels_of(len(order), min(size, 256))
        self._centred, self._sizes = np.empty(points.shape), np.ones(len(points))
        origin, scales = _origin(points, space), space.metric.scales

        @np.errstate(over="ignore", invalid="ignore")
        def centre(start: int, stop: int) -> None:
            rows = _centred(points[order[start:stop]], origin, scales, self._centred[start:stop])
            if space.metric.kind != metrics.COSINE:
                self._sizes[start:stop] = np.vecdot(rows, rows)

        run_blocks(centre, len(points), 1 + PANEL_VALUES // points.shape[1])

    def _measurer(self, theirs: Span) -> Callable[[Span], np.ndarray]:
        others = self._centred[slice(*theirs)].T
        return lambda ours: self._finished(self._centred[slice(*ours)] @ others, ours, theirs)


class GramProducts(Products):
    """Keeps all products of a few long rows. The threads share the features, and copy no more."""

    def __init__(self, points: np.ndarray, order: np.ndarray, space: Space) -> None:
        super().__init__(points, order, space)
        self.panels = panels_of(len(order), 256)
        scales, is_ready = space.metric.scales, _needs_no_centring(points, space)

        @np.errstate(over="ignore", invalid="ignore")
        def multiply(start: int, stop: int) -> np.ndarray:
            rows = points[:, start:stop]
            if not is_ready:
                rows = _centred(rows, _origin(rows, space), scales[start:stop])
            return rows @ rows.T

        with np.errstate(over="ignore", invalid="ignore"):
            total = functools.reduce(operator.iadd, run_blocks(multiply, len(scales), 2 * FEW_ROWS))
        self._products = total[order][:, order]
        is_cosine = space.metric.kind == metrics.COSINE
        self._sizes = np.ones(len(order)) if is_cosine else self._products.diagonal().copy()

    def _measurer(self, theirs: Span) -> Callable[[Span], np.ndarray]:
        products = self._products[:, slice(*theirs)]
        return lambda ours: self._finished(products[slice(*ours)].copy(), ours, theirs)


@np.errstate(over="ignore", invalid="ignore")
def _needs_no_centring(points: np.ndarray, space: Space) -> bool:
    """Tell whether BLAS can read the rows where they lie, with few products that cancel."""
    if points.dtype != np.float64 or (space.metric.scales != 1).any():
        return False
    sample = sample_rows(points, 8)
    gaps = sample - np.roll(sample, 1, axis=0)
    return bool(np.median(np.vecdot(sample, sample)) < 16 * np.median(np.vecdot(gaps, gaps)))


def _origin(points: np.ndarray, space: Space) -> np.ndarray | float:
    """Unlike a mean, a median leaves whole numbers exact, and so their ties."""
    if space.metric.kind == metrics.COSINE:
        return 0.0
    sample = np.sort(sample_rows(points, 8), axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def _centred(rows: np.ndarray, origin: Any, scales: np.ndarray, out: Any = None) -> np.ndarray:
    rows = np.subtract(rows, origin, out=out, dtype=np.float64)
    if (scales != 1).any():
        rows *= scales
    return rows


class SparseProducts(Products):
    def __init__(self, X: Any, space: Space) -> None:
        """X is overwritten."""
        X.sum_duplicates()
        if X.shape[1] > 2**16:  # hashed features leave most columns empty
            used, columns = np.unique(X.indices, return_inverse=True)
            X = sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], len(used) + 1))
        self._points, self._space = space.embed(X), space
        self.panels = panels_of(X.shape[0], 1024)
        self._by_row = compressed(self._points, space.metric)
        values, kind = self._by_row.values, space.metric.kind
        with np.errstate(over="ignore"):
            terms = with_values(X, abs(values) if kind == metrics.MANHATTAN else values**2)
            self._sizes = np.ones(X.shape[0]) if kind == metrics.COSINE else terms.sum(axis=1)

    def _measurer(self, theirs: Span) -> Callable[[Span], np.ndarray]:
        metric, (starts, features, values) = self._space.metric, self._by_row
        by_column = compressed(self._points[slice(*theirs)].tocsc(), metric)

        def measure(ours: Span) -> np.ndarray:
            block = np.empty((ours[1] - ours[0], theirs[1] - theirs[0]))
            sparse_products(metric.kind, (starts[ours[0] :], features, values), by_column, block)
            return self._finished(block, ours, theirs)

        return measure

    def _exact(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        metric, block = self._space.metric, np.empty((len(ours), len(theirs)))
        rows, queries = (compressed(self._points[chosen], metric) for chosen in (theirs, ours))
        measure_sparse(metric.kind, rows, queries, block)
        return block
