"""Turning rows into *keys*: unsigned integers that order as their float32 values do.

A CPU loads and compares integers in half the time that floats take, and each step of a walk waits
for that. A tile has a row of keys for each query. Its column 0 holds the least key, for leaves to
read, and the features follow. Floats arrive as their bits, viewed as int32.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel

ZERO_KEY = 2**31
MISSING_KEY = 2**32 - 1
MAGNITUDE_BITS = 0x7FFFFFFF
INFINITY_BITS = 0x7F800000
LAST_CATEGORY_BITS = 0x4B7FFFFF  # 2^24 - 1


@helper
def key_of(bits: np.int32) -> np.uint32:
    """Return the key of a float32. Neighbouring floats have neighbouring keys; -0 is 0."""
    magnitude = np.int64(bits) & MAGNITUDE_BITS
    key = np.uint32(ZERO_KEY - magnitude if bits < 0 else ZERO_KEY + magnitude)
    return np.uint32(MISSING_KEY) if magnitude > INFINITY_BITS else key


@helper
def category_of(key: np.uint32) -> np.float32:
    """Undo `key_of` for the number of a category. Any other key gives some number in range."""
    return np.int32(min(int(np.int64(key)) & MAGNITUDE_BITS, LAST_CATEGORY_BITS)).view(np.float32)


@kernel
def fill_dense(X: np.ndarray, features: np.ndarray, keys: np.ndarray) -> bool:
    """Overwrite `keys` (n, 1 + len(features)) from X (n, d). Tell whether all of X is finite."""
    greatest = np.int32(0)
    for i in range(len(X)):
        keys[i, 0] = 0
        for j in range(X.shape[1]):
            greatest = max(greatest, np.int32(X[i, j] & MAGNITUDE_BITS))
        if len(features) == X.shape[1]:  # then they are all, in order, and the loop vectorises
            for j in range(len(features)):
                keys[i, j + 1] = key_of(X[i, j])
        else:
            for j in range(len(features)):
                keys[i, j + 1] = key_of(X[i, features[j]])
    return bool(greatest < INFINITY_BITS)


@kernel
def fill_sparse(
    csr: tuple[np.ndarray, np.ndarray, np.ndarray], column_of: np.ndarray, keys: np.ndarray
) -> None:
    """Overwrite `keys` from data, indices and indptr. `column_of` is 0 for an unused feature."""
    values, indices, indptr = csr
    for i in range(len(keys)):
        for j in range(keys.shape[1]):
            keys[i, j] = ZERO_KEY
        for k in range(indptr[i] - indptr[0], indptr[i + 1] - indptr[0]):
            keys[i, column_of[indices[k]]] = key_of(values[k])
        keys[i, 0] = 0


def with_missing_as_least(keys: np.ndarray) -> np.ndarray:
    """Return the keys, and beside them a copy in which NaN has wrapped around to the least key."""
    return np.concatenate([keys, keys + (keys == MISSING_KEY)], axis=1)
