"""Predicting with many trees at once, for forests and for boosting.

`layout` packs the trees, and `keys` a tile of rows. `walk` sends rows to their leaves, and
`leaves` reads those: it adds up their values, or lists their numbers. `bootstrap` draws the rows
that a tree is grown on.
"""
