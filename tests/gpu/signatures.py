"""The argument types that each kernel is launched with.

The tests on a card or in the simulator hold the launches to this table, and `test_compiles.py`
compiles it. "f4[2]" is a C-ordered matrix, and "fX" stands for both float32 and float64.
"""

EDGES = "Edges(i8[1] i8[1] u4[1] f4[1])"
TABLE = {
    "columns.load_columns": ["fX[2] i8 i8 f4[2] i8 i4[1]", "fX[2] i8 i8 f8[2] i8 i4[1]"],
    "columns.flatten": ["f8[2] f8[1]"],
    "columns.copy_rows": ["f8[2] i8[1] f8[2]"],
    "columns.take_rows": ["fX[2] i8[1] f8[2]"],
    "columns.standardise": ["f8[2] f8[1] f8[1]"],
    "columns.scale_to_unit_length": ["f8[2]"],
    "columns.add_parts": ["f8[2] f8[1]"],
    "neighbors.find_nearest": ["fX[2] fX[2] i8 Screen(f8 f8 f8) i8 f8[2] i8[2]"],
    "density.sum_bumps": ["f8[2] f8[2] f8[1] Bump(i8 f8 b1) f8[1]"],
    "kmeans.label_rows": ["fX[2] f8[2] i4[1] f8[1] i4[1]"],
    "kmeans.measure_centres": ["fX[2] f8[2] f8[2]"],
    "kmeans.sum_clusters": ["fX[2] f8[1] i4[1] f8[1] f8[3]"],
    "kmeans.try_candidates": ["fX[2] f8[2] i8 f8[2]"],
    "kmeans.sum_potentials": ["f8[2] f8[1] i8 f8[2]"],
    "kmeans.find_rows": ["f8[1] f8[1] i8 i8[1] f8[1] i8[1]"],
    "mixture.full_distances": ["fX[2] f8[2] f8[3] f8[2]"],
    "mixture.diagonal_distances": ["fX[2] f8[2] f8[2] f8[2]"],
    "mixture.share_rows": ["f8[2] f8[1] f8[1] i8[1]"],
    "mixture.sum_scatters": ["fX[2] f8[2] f8[1] f8[2] f8[4]"],
    "mixture.sum_variances": ["fX[2] f8[2] f8[1] f8[2] f8[4]"],
    "tsne.place_points": ["f4[2] u4[1] f4[2]"],
    "tsne.enclose_children": ["f4[2] i8 i8"],
    "tsne.repel": ["f4[2] i8 u4[1] f4 b1 f4[2] f4[2]"],
    "tsne.attract": [f"f4[2] {EDGES} b1 f4[2]"],
    "tsne.edge_divergence": [f"f4[2] {EDGES} b1 f4[1]"],
    "tsne.take_step": ["f4[2] f4[2] f4[2] f4[2] f4[2] Pace(f4 f4 f4 f4) f4[2]"],
    "forest.sum_leaves": ["f4[2] Forest(i8[1] i4[2] f8[1] f8[2]) f8[2]"],
}
# These read other libraries' arrays, of any type. "A" marks any strides.
FOREIGN = {
    "columns.load_columns": [
        f"{rows} i8 i8 {columns} i8 i4[1]"
        for rows, columns in [("f2[2A]", "f4[2]"), ("f2[2]", "f8[2]"), ("i8[2F]", "f8[2]")]
    ],
    "columns.flatten": ["i8[1A] i8[1]", "f2[2A] f2[1]", "b1[2F] b1[1]"],
    "columns.copy_rows": ["f2[2A] i8[1] f2[2]"],
}
SIGNATURES = {
    name: [
        *dict.fromkeys(line.replace("fX", real) for line in lines for real in ("f4", "f8")),
        *FOREIGN.get(name, []),
    ]
    for name, lines in TABLE.items()
}
