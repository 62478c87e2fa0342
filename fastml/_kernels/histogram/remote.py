"""Growing a tree whose rows lie on other machines.

Idea. The grower reads rows only to sum them by bin. Those sums are integers, so each machine can
make its own, and their total is exact. The grower then goes through its usual stages without any
rows, and pauses whenever it needs the sums of a node.

Layout. A node's `cells` are (members, words of a column), with members padded to whole strips.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, kernel
from fastml._kernels.histogram.categories import Ranking
from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.grower import next_stage
from fastml._kernels.histogram.histogram import PANEL, add_multiple
from fastml._kernels.histogram.integers import CELL, round_terms
from fastml._kernels.histogram.state import SEARCH, Layout, Scratch, Work, share
from fastml._kernels.histogram.survey import survey
from fastml._kernels.primitives import simd


@kernel
def add_rows(
    bins: np.ndarray,
    members: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    rules: np.ndarray,
    terms: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Add some rows to `cells`. `pairs` are theirs, flat and padded. `terms` is scratch like it."""
    round_terms(pairs, len(rows), rules[0], terms)
    for place, feature in enumerate(members):
        codes, own = bins[feature], cells[place]
        for i, row in enumerate(rows):
            at = CELL * int(codes[row])
            simd.store(own, at, simd.load(own, at, CELL) + simd.load(terms, CELL * i, CELL))


@compact_kernel
def resume(
    layout: Layout,
    limits: Limits,
    work: Work,
    scratch: Scratch,
    ranking: Ranking,
    by_strip: np.ndarray,
) -> bool:
    """Go on until the cells of `progress.small` are needed, or return False if the tree is done.

    `by_strip` (strips, words) has the cells that were needed last time.
    """
    progress = work.progress[0]
    for part in range(progress.n_parts if progress.stage == SEARCH else 0):
        first, stop = share(len(by_strip), part, progress.n_parts)
        for strip in range(first, stop):
            if work.is_needed[strip]:
                add_multiple(work.cells[0, strip % PANEL], 1, by_strip[strip])
        survey(layout, work, scratch, ranking, scratch.pairs, part, 0)
    while next_stage(layout, limits, work):
        if progress.stage == SEARCH:
            return True
    return False
