"""A multilayer perceptron's steps.

For narrow layers, `team` runs a whole epoch. Otherwise BLAS computes the products, and each kernel
between them is one pass over a batch or over the parameters, where NumPy would make several.
(Rumelhart, Hinton and Williams, Learning representations by back-propagating errors, 1986.)
"""
