"""Dense and sparse rows behind one interface, which is all that the rest of k-means sees.

Centres are an array (k, d): for dense rows float64 in C order, and for sparse rows float32 or
float64 in either order. Weights are an array (n,) of the rows' `weight_dtype`.
"""

from typing import Any, TypeAlias

from scipy.sparse import issparse

from fastml.cluster._dense_rows import DenseRows
from fastml.cluster._sparse_rows import SparseRows

Rows: TypeAlias = DenseRows | SparseRows


def as_rows(X: Any) -> Rows:
    """Wrap a validated array or CSR matrix."""
    return SparseRows(X) if issparse(X) else DenseRows(X)
