"""Classification and regression trees (Breiman, Friedman, Olshen and Stone, 1984).

In the order of a fit: `columns` reads X as `entries`, and `table` keeps those in order from
node to node. The `criteria` (`classes`, `counts`, `means`, `medians`) say what a cut is worth,
and pass the promising ones through a `sieve`. `cuts` finds the best cut of one column, `splitter`
the best of a node, and `grower` the whole tree, helped by `frontier` if it grows best first.
`pruning` cuts it back and `walk` predicts.
"""
