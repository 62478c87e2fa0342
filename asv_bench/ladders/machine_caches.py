"""Caches: copying a table of 20,000 x 500 float32 from columns into rows."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.transpose import copy_rows
from ladders import Step

N_ROWS, N_COLUMNS = 20_000, 500


@kernel
def copy_in_strips(columns, strip, rows):
    for top in range(0, len(rows), strip):
        part = rows[top : top + strip]
        for j in range(len(columns)):
            column = columns[j, top : top + strip]
            for i in range(len(part)):
                part[i, j] = column[i]


def steps():
    columns = np.random.default_rng(0).random((N_COLUMNS, N_ROWS), np.float32)

    def step(label, copy, option):
        rows = aligned_zeros((N_ROWS, N_COLUMNS), np.float32)
        return Step(label, lambda: copy(columns, option, rows) or rows)

    return [
        step("A whole column at a time", copy_in_strips, N_ROWS),
        step("Strips of 64 rows", copy_in_strips, 64),
        step("`copy_rows`: squares turned in registers, and prefetching", copy_rows, 0),
    ]


def check(first, other):
    np.testing.assert_array_equal(other, first)
