"""t-SNE and SNE.

Distances become `affinities`, on a `graph` of neighbours. In t-SNE a `team` of threads then finds
the `attraction` along its edges and the `repulsion` through a `map_tree`, and takes a `step`.
`all_pairs` has the exact forces, `gaussian` those of SNE, and `placement` adds rows to a map.
"""
