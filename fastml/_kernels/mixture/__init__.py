"""Expectation-maximisation for Gaussian mixtures, one block of rows at a time.

The E step fills a *table*, components by rows, with `distances` and turns it into
`responsibilities`. The M step lists each component's `members`, and sums their `variances` or
their whole `scatter`. (Dempster, Laird and Rubin, Maximum Likelihood from Incomplete Data via
the EM Algorithm, 1977.)
"""
