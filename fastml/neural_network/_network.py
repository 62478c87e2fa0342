"""A network's parameters, and the way forward through its layers."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._kernels.network.activations import ACTIVATIONS, activate
from fastml._kernels.network.sparse import Compressed, multiply
from fastml._kernels.network.updates import PADDING
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.classes.rows import refuse_values
from fastml._support.threads import one_blas_thread, run_blocks

# A block of rows is soon done, for Ctrl-C, and its layers stay near the cache.
MOST_ROWS, FEWEST_ROWS, BLOCK_PRODUCTS = 512, 64, 2**30
# A small network is queried in longer blocks, or threads would wait for their turn in Python.
QUERY_VALUES = 2**18


class Parameters:
    """All weights and biases in the one array that the optimisers take, and views of each layer."""

    def __init__(self, sizes: list[int], dtype: Any) -> None:
        self.sizes = sizes
        shapes = [*itertools.pairwise(sizes), *((size,) for size in sizes[1:])]
        counts = [math.prod(shape) for shape in shapes]
        starts = [0, *itertools.accumulate(count + -count % PADDING for count in counts)]
        self.flat = aligned_zeros((starts[-1],), dtype)
        parts = [
            self.flat[start : start + count].reshape(shape)
            for start, count, shape in zip(starts, counts, shapes, strict=False)
        ]
        n_layers = len(sizes) - 1
        self.coefs, self.intercepts = parts[:n_layers], parts[n_layers:]
        self.starts, self.n_weights = starts, starts[n_layers]

    def randomise(self, activation: str, generator: np.random.RandomState) -> None:
        """Draw Glorot and Bengio's uniform start (2010)."""
        for coef, intercept in zip(self.coefs, self.intercepts, strict=True):
            bound = math.sqrt((2 if activation == "logistic" else 6) / sum(coef.shape))
            coef[:] = generator.uniform(-bound, bound, coef.shape)
            intercept[:] = generator.uniform(-bound, bound, intercept.shape)

    def assign(self, coefs: list[np.ndarray], intercepts: list[np.ndarray]) -> None:
        """Copy the layers of a fitted model."""
        given, parts = [*coefs, *intercepts], self.coefs + self.intercepts
        if list(map(np.shape, given)) != list(map(np.shape, parts)):
            raise ValueError(
                f"Training cannot go on with layers of sizes {self.sizes}: the fitted weights have "
                f"the shapes {list(map(np.shape, coefs))}."
            )
        for part, values in zip(parts, given, strict=True):
            part[:] = values

    def snapshot(self) -> dict[str, Any]:
        """Return copies of the layers, as a model's attributes."""
        return {
            "coefs_": [coef.copy() for coef in self.coefs],
            "intercepts_": [intercept.copy() for intercept in self.intercepts],
        }


class Network(NamedTuple):
    coefs: list[np.ndarray]
    intercepts: list[np.ndarray]
    kinds: list[int]  # of each layer's activation

    @classmethod
    def of(cls, model: Any, coefs: list[np.ndarray], intercepts: list[np.ndarray]) -> "Network":
        """Join parameters with the model's activations."""
        names = [model.activation] * (len(coefs) - 1) + [model.out_activation_]
        return cls(coefs, intercepts, [ACTIVATIONS.index(name) for name in names])

    @property
    def block_size(self) -> int:
        n_products = sum(coef.size for coef in self.coefs)
        return min(max(BLOCK_PRODUCTS // n_products, FEWEST_ROWS), MOST_ROWS)

    def forward(self, X: Any, rows: np.ndarray, layers: list[np.ndarray]) -> None:
        """Write each layer's outputs. X is a dense batch, or a `Compressed` matrix with `rows`."""
        for coef, intercept, kind, layer in zip(*self, layers, strict=True):
            if isinstance(X, tuple):
                multiply(X, rows, coef, layer)
            else:
                np.matmul(X, coef, out=layer)
            activate(kind, layer, intercept)
            X = layer

    def outputs(self, X: Any) -> np.ndarray:
        """Return the last layer for all rows of X. A dense X is converted and checked by blocks."""
        n_rows, dtype = X.shape[0], self.coefs[0].dtype
        block = max(self.block_size, QUERY_VALUES // sum(max(coef.shape) for coef in self.coefs))
        result = np.empty((n_rows, len(self.intercepts[-1])), dtype)
        compressed = compress(X.astype(dtype, copy=False)) if sparse.issparse(X) else None

        def fill(start: int, stop: int) -> None:
            inputs = compressed or np.ascontiguousarray(X[start:stop], dtype)
            if not (isinstance(inputs, tuple) or np.isfinite(inputs).all()):
                refuse_values(X)
            hidden = [np.empty((stop - start, len(b)), dtype) for b in self.intercepts[:-1]]
            self.forward(inputs, np.arange(start, stop), [*hidden, result[start:stop]])

        if n_rows <= block:
            fill(0, n_rows)
        else:
            with one_blas_thread():
                run_blocks(fill, n_rows, block)
        return result


def compress(X: Any) -> Compressed:
    """Return a CSR matrix's arrays in the types that the kernels are compiled for."""
    return X.indptr.astype(np.int64, copy=False), X.indices.astype(np.int32, copy=False), X.data
