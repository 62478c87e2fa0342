"""PCA. The `estimator` picks a solver: `exact` (or its `wide` form), `arpack` or `sketched`.

They `centre` X, find its `spectrum` and `count` the axes to keep. `queries` uses those axes.
"""
