"""Mixture models."""

from fastml._support.mirror import forward_to_sklearn
from fastml.mixture._gaussian_mixture import GaussianMixture

__all__ = ["GaussianMixture"]
__getattr__ = forward_to_sklearn(__name__)
