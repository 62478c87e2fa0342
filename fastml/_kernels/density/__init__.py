"""Kernel density estimation: the bump around each point, and the sum of all bumps."""
