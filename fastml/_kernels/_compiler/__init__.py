"""Numba's compiler, less the work that kernels have no use for, which shortens a first fit.

Everything here subclasses Numba and patches nothing, so a user's own Numba code is unaffected.
"""
