"""Steering the kernels of `_kernels/cuda`: NumPy arrays go in, and NumPy arrays come out.

Every module here but this one imports numba-cuda, so import them only once `uses_card()` holds.
"""

import functools
import importlib.util


@functools.cache  # which keeps no failure
def require_card() -> None:
    """Raise an error that says what is missing, unless a card or the simulator can run kernels."""
    # Without numba-cuda, `numba.cuda` would be an older target that comes with Numba.
    if importlib.util.find_spec("numba_cuda") is None:
        raise ImportError('device="cuda" needs numba-cuda: pip install "fastml-numba[cuda]"')
    from numba import cuda

    if not cuda.is_available():
        cause = cuda.cuda_error() or "numba-cuda cannot load its compiler, NVVM."
        raise RuntimeError(f'device="cuda" found no usable NVIDIA card. {cause.strip()}')
