"""For each family, `JOBS`: small fits and queries that together reach every compiled variant."""
