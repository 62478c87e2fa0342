"""Threads: the total weight in each of four classes, over eight million rows."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks
from ladders import Step

N_ROWS, N_CLASSES, BLOCK = 8_000_000, 4, 500_000


@kernel
def add_weights(labels, weights, totals):
    for i in range(len(labels)):
        totals[labels[i]] += weights[i]


def class_totals(labels, weights, room):
    totals = aligned_zeros((len(labels) // BLOCK + 1, room), np.float64)  # a row for each block

    def add_block(start, stop):
        add_weights(labels[start:stop], weights[start:stop], totals[start // BLOCK])

    run_blocks(add_block, len(labels), BLOCK)
    return totals.sum(axis=0)[:N_CLASSES]


def steps():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(0, N_CLASSES, N_ROWS, np.uint8), rng.random(N_ROWS, np.float32)

    def step(label, room, threads):
        return Step(label, lambda: class_totals(labels, weights, room), threads)

    return [
        step("One thread", N_CLASSES, 1),
        step("Two threads, whose totals share cache lines", N_CLASSES, 2),
        step("Two threads, whose totals are 256 bytes apart", 32, 2),
    ]


def check(first, other):
    np.testing.assert_array_equal(other, first)
