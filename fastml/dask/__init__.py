"""Fitting and applying estimators on Dask arrays and data frames. It needs the extra `dask`."""

from fastml.dask._apply import apply
from fastml.dask._fit import fit

__all__ = ["apply", "fit"]
