"""Dense and sparse rows behind one interface, which is all that the rest of k-means sees.

Centres are always a C-contiguous float64 array (k, d), and weights a float64 array (n,).
"""

from typing import Any, TypeAlias

from scipy.sparse import issparse

from fastml.cluster._dense_rows import DenseRows
from fastml.cluster._sparse_rows import SparseRows

Rows: TypeAlias = DenseRows | SparseRows


def as_rows(X: Any) -> Rows:
    """Wrap a validated array or CSR matrix."""
    return SparseRows(X) if issparse(X) else DenseRows(X)
