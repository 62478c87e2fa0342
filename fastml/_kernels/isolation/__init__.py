"""Isolation forests: drawing each tree's sample, growing the tree, and scoring rows."""
