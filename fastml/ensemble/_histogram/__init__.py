"""Gradient boosting on histograms.

`estimators` and `base` are the classes. `columns` reads X, `bins` turns it into bytes, and `layout`
arranges those for the kernels. In `fitting`, `boosting` adds a round of `trees` at a time, each
from a `grower` within the `constraints`, until `stopping` ends it. `export` serves other libraries.
"""
