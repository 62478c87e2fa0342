"""Quinlan's C4.5.

`fitting` leads from X (`reading`, `coding`) and the weighted `cases` through `growing` to pruning
(`finishing`). The `classifier` then uses the tree for `predicting`, or writes it as `text`.
"""
