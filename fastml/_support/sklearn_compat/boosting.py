"""scikit-learn's private side of boosting, and where its versions differ."""

from typing import Any

from sklearn.ensemble import _gb
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import _raise_for_unsupported_routing

# From 1.10, a classifier's trees hold zero where they split, not the mean negative gradient.
ZEROES_INNER_NODES = not hasattr(_gb, "_safe_divide")

refuse_routing = _raise_for_unsupported_routing
take_rows = _safe_indexing


def check_parameters(estimator: Any) -> None:
    estimator._validate_params()
