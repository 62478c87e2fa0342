"""Reading a few rows of a list or a frame: the general checks take longer than predicting them.

A reader returns None for whatever it is not sure of, and the general checks then take over.
"""

import sys
from typing import Any

import numpy as np

# For a longer list or frame the general checks are a small part of the work.
MOST_ROWS, MOST_ROWS_AS_OBJECTS = 256, 32
_REAL_TYPES = {bool, int, float, *(np.dtype(code).type for code in "?bBhHiIlLqQfd")}


def few_rows_as_array(X: Any, names: list[str] | None) -> np.ndarray | None:
    """Convert a short list or frame, if its columns have just these names, or none."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if type(X) is list and len(X) <= MOST_ROWS and names is None:
        return np.array(X)
    if polars and type(X) is polars.DataFrame and len(X) <= MOST_ROWS and X.columns == names:
        rows = np.array(X.rows(), object)
    elif pandas and type(X) is pandas.DataFrame and len(X) <= MOST_ROWS:
        if (None if type(X.columns) is pandas.RangeIndex else X.columns.tolist()) != names:
            return None
        rows = _join_blocks(X)
    else:
        return None
    is_mixed = rows.dtype == object and set(map(type, rows.flat)) <= _REAL_TYPES
    return rows.astype(np.float64) if is_mixed else rows


def few_rows_as_lists(X: Any, names: np.ndarray | None) -> list[list[Any]] | None:
    """Copy a short array or list, or a short frame whose columns have just these names."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    frames = pandas and pandas.DataFrame, polars and polars.DataFrame
    is_expected = type(X) in ((np.ndarray, list) if names is None else frames)
    if not is_expected or getattr(X, "ndim", 2) != 2 or not 0 < len(X) <= MOST_ROWS_AS_OBJECTS:
        return None
    if type(X) is list:
        return [*map(list, X)] if all(type(row) in (list, tuple) for row in X) else None
    if names is None:
        return X.tolist()
    if type(X) is frames[1]:
        return [*map(list, X.rows())] if X.columns == names.tolist() else None
    if X.columns.tolist() != names.tolist():
        return None
    # pandas reads one row five times sooner than a table of one row.
    is_one_row = len(X) == 1 and (first := X.iloc[0]).dtype == object
    return [first.tolist()] if is_one_row else X.to_numpy(object).tolist()


def _join_blocks(frame: Any) -> np.ndarray:
    """Like `to_numpy`, which takes 6 µs for each block. `read_csv` makes a block of every column.

    Blocks are private, so a pandas that keeps them otherwise goes the public way.
    """
    try:
        blocks = frame._mgr.blocks
        parts, places = [b.values for b in blocks], [b.mgr_locs.as_array for b in blocks]
    except AttributeError:
        parts = []
    if len(parts) < 2 or not (n_rows := len(frame)):
        return frame.to_numpy()
    for k, part in enumerate(parts):
        if type(part) is not np.ndarray:
            parts[k] = _read_extension(part, n_rows)
    return np.concatenate(parts).take(np.concatenate(places).argsort(), axis=0).T


def _read_extension(block: Any, n_rows: int) -> np.ndarray:
    """Return (columns, rows) for a block of one of pandas' own dtypes."""
    is_missing = getattr(block, "_mask", None)
    if is_missing is None:
        cells = block if block.ndim == 1 else block.ravel()
        return np.fromiter(cells, object, block.size).reshape(-1, n_rows)
    numbers = block._data[None]  # of a nullable column
    return np.where(is_missing, np.nan, numbers) if any(is_missing.tolist()) else numbers
