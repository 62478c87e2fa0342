"""Predicting with many trees at once, for forests and for boosting.

`layout` packs the trees, and `keys` a tile of rows. `walk` sends rows to their leaves, and
`leaves` reads those: it adds up their values, which it has `borrowed`, or lists their numbers.
`serving` does it all for one row. `bootstrap` draws the rows that a tree is grown on.
"""
