"""Where scikit-learn's versions grow isolation trees differently."""

import sklearn

# In a node with NaN, 1.9 draws the threshold and then the side for NaN. 1.10 swaps the two.
DRAWS_MISSING_SIDE_FIRST = not sklearn.__version__.startswith("1.9.")
