"""What the tests of neighbour searches share."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fastml.neighbors._metrics import SPACES

# For tests of the fallback: a name that scikit-learn takes and the kernels lack.
UNCOVERED_METRIC = next(name for name in ("canberra", "braycurtis", "dice") if name not in SPACES)


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def assert_same_neighbors(ours, theirs, rtol=0.0):
    assert_array_equal(ours[1], theirs[1])
    assert_allclose(ours[0], theirs[0], rtol=rtol)
