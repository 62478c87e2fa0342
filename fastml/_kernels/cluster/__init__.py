"""Kernels for clustering."""
