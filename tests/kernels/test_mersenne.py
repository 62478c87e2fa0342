"""The kernels' Mersenne Twister gives the numbers of NumPy's RandomState."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._kernels._jit import kernel
from fastml._kernels.primitives import mersenne


@kernel
def draw_everything(state, seed, limits, integers, fractions, items):
    mersenne.seed(state, seed)
    for i in range(len(limits)):
        integers[i] = mersenne.draw_below(state, limits[i])
    mersenne.shuffle(state, items)
    for i in range(len(fractions)):
        fractions[i] = mersenne.draw_fraction(state)


@pytest.mark.parametrize(("seed", "n_items"), [(0, 1), (1, 2), (12345, 1024), (2**32 - 1, 1025)])
def test_stream_is_numpys(seed, n_items):
    limits = np.tile([1, 2, 3, 256, 257, 10**6, 2**31 - 1, 2**32], 100)
    integers, fractions, items = np.empty_like(limits), np.empty(700), np.arange(n_items)
    state = np.empty(mersenne.STATE_SIZE, np.uint32)
    draw_everything(state, seed, limits, integers, fractions, items)

    rng = np.random.RandomState(seed)
    assert_array_equal(integers, [rng.randint(limit, dtype=np.int64) for limit in limits])
    assert_array_equal(items, rng.permutation(n_items))
    assert_array_equal(fractions, rng.random_sample(700))
