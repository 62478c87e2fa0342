"""Classification and regression trees (Breiman, Friedman, Olshen and Stone, 1984).

From the bottom up:

    columns, coding       a feature's values for some rows of X
    entries, sorting      those values as a sorted list; `reader` gives either form
    table, dividing       the rows and lists of each node, and how its children share them
    criteria              what a cut is worth: `classes`, `counts`, `means`, `poisson`, `medians`
    variance, shares      estimating that for a vector of cuts
    sieve, cuts           the best cut of a sorted list
    few, thresholds       cuts that need no sorting: those of tiny nodes, and random ones
    categories, routes    cuts between sets of categories
    bins                  a bound on a feature's cuts, which spares most of the sorting
    draws, splitter       the order of the features, and the best cut of a node
    grower, frontier      the whole tree, depth first or best first; `ends` starts and finishes it
    crew                  several threads in one large node
    pruning, walk         cutting a tree back, and predicting with it

What only some fits reach is marked `on_demand`, so that the others need not wait for it to compile.
"""
