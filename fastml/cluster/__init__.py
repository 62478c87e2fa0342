"""Clustering."""

from fastml._support.mirror import forward_to_sklearn
from fastml.cluster._kmeans import KMeans

__all__ = ["KMeans"]
__getattr__ = forward_to_sklearn(__name__)
