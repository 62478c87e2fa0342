"""One row from its values to its answer in a single call, since calls then cost more than walks."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.forest.keys import fill_dense
from fastml._kernels.forest.layout import Forest
from fastml._kernels.forest.leaves import add_leaves


@kernel
def average_row(
    fixed: tuple, X: np.ndarray, keys: np.ndarray, flight: np.ndarray, means: np.ndarray
) -> bool:
    """Turn the zeros in `means` into the mean leaf values of X, (1, d) of float32, if it is finite.

    Tell whether it is. `fixed` has the fields of `Forest`, the features of the keys, a one for each
    tree, and the row number 0. It is a plain tuple, whose type Numba tells sooner.
    """
    words, trees, n_keys, width, vote_bits, subsets, features, ones, rows = fixed
    if not fill_dense(X.view(np.int32), features, keys):
        return False
    forest = Forest(words, trees, n_keys, width, vote_bits, subsets)
    add_leaves(forest, np.int64(0), ones, keys, rows, flight, means)  # type: ignore[arg-type]
    for k in range(means.shape[1]):
        means[0, k] /= len(trees)
    return True
