"""A part of a kernel is compiled, or loaded, only once a run reaches it."""

import numba
import numpy as np
import pytest

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import on_demand as module
from fastml._kernels.primitives.on_demand import on_demand
from tests.processes import run

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@on_demand
def shifted_ends(values: np.ndarray, shift: int) -> tuple[float, float]:
    return values[0] + shift, values[-1] + shift


@helper
def width(values):
    low, high = shifted_ends(values, 1)
    return high - low


@kernel
def width_unless_empty(values):
    return width(values) if len(values) else -1.0


@on_demand
def mislabelled(values: np.ndarray) -> int:
    return values[0]


@kernel
def call_mislabelled(values):
    return mislabelled(values)


def test_a_part_waits_until_it_is_reached():
    variants = module.PARTS[shifted_ends].overloads
    assert width_unless_empty(np.empty(0)) == -1
    assert not variants
    assert [width_unless_empty(np.array([2.0, end])) for end in (5, 9)] == [3, 7]
    assert len(variants) == 1


def test_an_error_in_compiling_a_part_leaves_the_kernel():
    for _ in range(2):
        with pytest.raises(TypeError, match="mislabelled returns float64"):
            call_mislabelled(np.ones(1))


@pytest.mark.process
def test_a_new_process_finds_the_part_in_the_cache():
    width_unless_empty(np.ones(2))
    code = """
    from tests.kernels.test_on_demand import module, np, shifted_ends, width_unless_empty
    print(width_unless_empty(np.array([2.0, 5])), *module.PARTS[shifted_ends].stats.cache_misses)
    """
    assert run(code) == "3.0"
