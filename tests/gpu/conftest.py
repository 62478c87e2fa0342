"""These tests run on a card, or under NUMBA_ENABLE_CUDASIM=1. Each compares with the CPU."""

import importlib

import numpy as np
import pytest

import fastml
from tests.gpu.signatures import FOREIGN, SIGNATURES


@pytest.fixture
def card(monkeypatch):
    """Select the card. Return the names of the kernels launched so far, and check their types."""
    try:
        context = fastml.config_context(device="cuda")
        context.__enter__()
    except (ImportError, RuntimeError) as error:
        pytest.skip(f"{error} NUMBA_ENABLE_CUDASIM=1 selects the simulator.")
    from numba import config, cuda

    if config.ENABLE_CUDASIM:
        importlib.import_module("tests.gpu.strict_simulator").install(monkeypatch)
    launched, kind = [], type(cuda.jit(lambda: None))
    configure = kind.__getitem__

    def spy(kernel, grid):
        def start(*arguments):
            name = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__name__}"
            assert name in FOREIGN or " ".join(map(type_of, arguments)) in SIGNATURES[name]
            launched.append(kernel.py_func.__name__)
            on_grid(*arguments)

        on_grid = configure(kernel, grid)
        return start

    monkeypatch.setattr(kind, "__getitem__", spy)
    yield launched
    context.__exit__(None, None, None)


def type_of(value):
    if isinstance(value, tuple):
        return f"{type(value).__name__}({' '.join(map(type_of, value))})"
    if hasattr(value, "copy_to_host"):
        return f"{value.dtype.str[1:]}[{value.ndim}{'' if value.is_c_contiguous() else 'A'}]"
    assert np.isscalar(value), "A NumPy array would be copied to the card and back."
    return np.asarray(value).dtype.str[1:]


@pytest.fixture
def small_batches(card, monkeypatch):
    """Leave so little memory free that a batch has a few rows, and cut the uploads too."""
    from numba import cuda

    context = cuda.current_context()
    info = context.get_memory_info()._replace(free=4000)
    monkeypatch.setattr(type(context), "get_memory_info", lambda _: info)
    monkeypatch.setattr("fastml._cuda.arrays.SLAB_VALUES", 100)
