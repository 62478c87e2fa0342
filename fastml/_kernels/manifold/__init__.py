"""t-SNE's kernels: affinities, the forces between the points of a map, and a step along them."""
