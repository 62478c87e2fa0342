"""Random forests (Breiman, 2001) and extra trees (Geurts, Ernst and Wehenkel, 2006).

`model` holds a fitted forest and answers from it. `fitting` checks and plans a fit, `growing`
shares its trees among the threads, and `out_of_bag` scores them. `classifiers` and `regressors`
add what depends on y.
"""
