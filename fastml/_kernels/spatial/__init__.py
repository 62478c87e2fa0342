"""Distances between rows: the tiled pass and the kd-tree."""
