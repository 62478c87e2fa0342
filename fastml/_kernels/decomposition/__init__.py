"""The loops of PCA and NMF that BLAS does not offer.

`sparse` multiplies by the nonzeros of a matrix alone. `hals` and `multiplicative` each improve one
factor of NMF, given such products, and `repeated` takes all the steps of a query. It and `hals`
work on `tiles`.
"""
