"""Boosting: many small trees, each fitted to what the earlier ones got wrong."""
