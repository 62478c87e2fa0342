"""The private names that scikit-learn reads from a clusterer."""

import numpy as np


class OneColumnPerCentre:
    """Tells the inherited `get_feature_names_out` how many columns `transform` gives."""

    cluster_centers_: np.ndarray

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)
