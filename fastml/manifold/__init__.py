"""Low-dimensional maps of data, as in `sklearn.manifold`."""

from fastml._support.mirror import forward_to_sklearn
from fastml.manifold._t_sne import TSNE

__all__ = ["TSNE"]
__getattr__ = forward_to_sklearn(__name__)
