"""Multidimensional scaling.

`guttman` is the step of SMACOF, `isotonic` fits the targets of its non-metric form, and `squares`
is the product that classical scaling needs.
"""
