"""Decision trees."""

from fastml._support.mirror import forward_to_sklearn
from fastml.tree._classes import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
__getattr__ = forward_to_sklearn(__name__)
