"""Structs for kernels: rows of a NumPy table, whose fields read as attributes.

Compiled code handles a record by its address, so passing one is free and writes go to the table.
"""

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any
# An int in compiled code, and any of NumPy's integers as well in plain Python.
Integer: TypeAlias = int | np.integer


def record_type(**fields: Any) -> np.dtype:
    """Return the dtype of a table with these fields."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))
