"""What the CPU that Numba compiles for offers, and buffers that suit it."""

import math
from typing import Any

import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features

_features = numba.config.CPU_FEATURES
FEATURES = frozenset(
    feature[1:]
    for feature in (get_host_cpu_features() if _features is None else _features).split(",")
    if feature.startswith("+")
)

# AVX-512, AVX2, or the 16 bytes that NEON and SSE2 have in common.
REGISTER_BYTES = 64 if "avx512bw" in FEATURES else 32 if "avx2" in FEATURES else 16
N_REGISTERS = 32 if FEATURES & {"avx512bw", "neon"} else 16
CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate zeros that start on a cache line: a vector load across two lines costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)
