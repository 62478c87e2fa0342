import numpy as np
from numba import config

import fastml


def on_cpu():
    return fastml.config_context(device="cpu")


def blobs(n_rows, n_features, dtype=np.float64, seed=0):
    """Three clumps that overlap a little, with features that are correlated."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_features) + 0.3 * np.triu(np.ones((n_features, n_features)), 1)
    noise = rng.normal(size=(n_rows, n_features)) @ mixing
    return (noise + 3 * rng.integers(3, size=(n_rows, 1))).astype(dtype)


def size(simulated, real):
    """A card also gets inputs that fill many blocks and batches."""
    return simulated if config.ENABLE_CUDASIM else real


class Foreign:
    """Stands for an array of CuPy or PyTorch: `X[part]` on the card, with the strides of a view."""

    def __init__(self, X, part=()):
        from numba import cuda

        self._memory = cuda.to_device(X := np.ascontiguousarray(X))
        view, start = X[part], 0
        if config.ENABLE_CUDASIM:
            self.simulated = self._memory[part]
        else:
            start = self._memory.__cuda_array_interface__["data"][0]
        self.__cuda_array_interface__ = {
            "shape": view.shape,
            "typestr": view.dtype.str,
            "strides": None if view.flags.c_contiguous else view.strides,
            "data": (start + view.ctypes.data - X.ctypes.data, False),
            "version": 2,
        }
