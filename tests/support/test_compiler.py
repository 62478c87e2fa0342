"""The shortened compiler. It rests on private parts of Numba."""

import gc

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.errors import TypingError

from fastml._kernels._jit import compact_kernel, helper, kernel, subroutine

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


def outcomes(function, cases):
    """Return the text and the type of each result, from our compiler and from Numba's."""
    return [
        [(repr(compiled(*case)), compiled.nopython_signatures[-1].return_type) for case in cases]
        for compiled in (kernel(function), numba.njit(function))
    ]


def test_built_in_functions_give_numbas_results():
    def built_ins(a, b):
        return min(a, b), max(a, b), min(a, 2, b), int(b), a**2, b**3, b**0, 2**5

    floats = [(np.nan, 1.5), (-0.0, 0.0), (0.0, -0.0), (3.0, -2.7)]
    narrow = [(np.float32(0.1), np.float32(-1.1)), (np.int32(70_000), np.uint8(200))]
    ours, numbas = outcomes(built_ins, [*floats, *narrow])
    assert ours == numbas


def test_a_nan_wins_only_as_the_first_operand():
    extremes = kernel(lambda a, b: (min(a, b), max(a, b)))
    assert extremes(1.0, np.nan) == (1, 1)
    assert np.isnan(extremes(np.nan, 1.0)).all()


def test_views_match_numpys():
    def views(words, singles):
        halves, bits = words.view(np.int32), singles.view(np.uint32)
        one = np.float32(singles[0]).view(np.int32)
        return halves.shape, halves.strides, halves.size, halves[1, -1], halves[1][2], bits[2], one

    arguments = np.arange(6).reshape(2, 3) * -(2**31 + 5), np.arange(-9, 0, dtype="f4")[::2]
    assert kernel(views)(*arguments) == views(*arguments)


def test_indexing_matches_numpys():
    def index(cube):
        cube[-1, 0, -2] = 2.5
        column, plane = cube[1:, 0, 1], cube[::-1][0]
        return len(column), column[-1], plane.shape, plane.size, plane[0, 2], cube[0, 1][::2][1]

    cube = np.arange(24).reshape(2, 3, 4)
    for arrange in np.array, np.asfortranarray:
        assert kernel(index)(arrange(cube)) == index(arrange(cube))


def test_a_variable_keeps_its_value_across_branches_and_rounds():
    def wander(n):
        total, previous = 0, 1
        for i in range(n):
            if i % 3 == 0:
                latest = i * i
            total, previous = total + previous + latest, total
        return total + latest

    assert kernel(wander)(11) == wander(11)


@helper
def refuse_negative(x):
    if x < 0:
        raise ValueError("negative")
    return x


@subroutine
def double_unless_negative(x):
    return double(refuse_negative(x))


def test_an_exception_passes_through_helpers():
    outer = kernel(lambda x: double_unless_negative(x) + 1)
    assert outer(2) == 5
    with pytest.raises(ValueError, match="negative"):
        outer(-2)


def test_a_compact_kernel_keeps_its_loops_as_written():
    def add_up(values):
        total = 0
        for i in range(len(values)):
            total += values[i]
        return total

    def is_vectorised(compiled, dtype):
        assert compiled(np.arange(100, dtype=dtype)) == 4950
        return " x i64>" in compiled.inspect_llvm(compiled.signatures[0])

    assert is_vectorised(kernel(add_up), np.int64)
    assert not is_vectorised(compact_kernel(add_up), np.int32)


def test_a_users_own_code_compiles_as_before():
    assert kernel(lambda values: min(values[0], 1.0))(np.zeros(1)) == 0
    assert numba.njit(lambda n: min(np.arange(n)[1:] ** 2))(4) == 1


def test_a_kernel_may_not_return_an_array():
    with pytest.raises(TypingError, match="cannot return an array"):
        kernel(lambda values: values[1:])(np.zeros(3))
