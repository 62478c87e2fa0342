"""Kernels for an NVIDIA card, compiled by numba-cuda. Start at `tiles.py`.

A kernel is written for one thread, and `cuda.grid(1)` is that thread's number. Threads come in
whole blocks, so the last few have no work. Three rules hold throughout:

- Data lies in *columns*, (features, rows). Neighbouring threads own neighbouring rows, so what they
  read at one moment is one piece of memory.
- Each result has one owner, which adds its terms in a fixed order. With no atomic sums, a second
  run gives the same bits.
- A kernel checks no bounds, and takes C-contiguous arrays unless its docstring says otherwise.
"""

from typing import Any, TypeAlias

Array: TypeAlias = Any  # in the card's memory
