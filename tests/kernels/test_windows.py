"""A window is the slice with the same bounds."""

import numpy as np
import pytest

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.windows import window


@kernel
def negate_window(array, start, length):
    part = window(array, start, length)
    for i in range(len(part)):
        part[i] = -part[i]
    return part.size


@pytest.mark.parametrize(("start", "length"), [(0, 5), (1, 3), (5, 0)])
def test_a_window_views_the_slice(start, length):
    array, expected = np.arange(1.0, 6), np.arange(1.0, 6)
    expected[start : start + length] *= -1
    assert negate_window(array, start, length) == length
    np.testing.assert_array_equal(array, expected)


@pytest.mark.parametrize(("start", "length"), [(-1, 2), (3, 3), (2, -1)])
def test_plain_python_refuses_a_window_that_does_not_fit(start, length):
    with pytest.raises(IndexError):
        window(np.zeros(5), start, length)
