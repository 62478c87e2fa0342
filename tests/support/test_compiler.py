"""The shortened compiler. It rests on private parts of Numba."""

import gc

import numba
import pytest
from numba.core import event
from numba.core.errors import TypingError

from fastml._kernels._jit import helper, kernel, subroutine

pytestmark = pytest.mark.skipif(bool(numba.config.DISABLE_JIT), reason="nothing is compiled")


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@helper
def double(x):
    return 2 * x


@subroutine
def quadruple(x):
    return double(double(x))


def test_a_helper_compiles_once_whoever_calls_it():
    @kernel
    def sextuple(x):
        return double(x) + quadruple(x)

    with event.install_recorder("numba:compile") as compiles:
        assert sextuple(0.5) == 3
    functions = [e.data["dispatcher"].py_func for _, e in compiles.buffer if e.is_start]
    assert functions.count(double) == 1


def test_the_collector_resumes_after_an_error():
    @kernel
    def broken(x):
        return x.nothing

    with pytest.raises(TypingError, match="nothing"):
        broken(1)
    assert gc.isenabled()
