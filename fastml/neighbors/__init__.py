"""Nearest neighbours, and the estimators that are built on them."""

from fastml._support.mirror import forward_to_sklearn

__all__: list[str] = []
__getattr__ = forward_to_sklearn(__name__)
