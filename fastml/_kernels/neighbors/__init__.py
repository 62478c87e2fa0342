"""Exact neighbour searches: by kd-tree, by an integer filter, and over sparse rows."""
