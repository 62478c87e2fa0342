"""The stages that build the histograms of two new nodes, and find the best cut of each.

Only the smaller child's rows are read. The larger child takes over its parent's histograms, less
its sibling's. In a SEARCH the threads divide the strips. Many rows of few strips are first divided
among them in a SUM, so that no row is fetched twice.
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.histogram.binning import MISSING
from fastml._kernels.histogram.categories import Ranking, cut_categories
from fastml._kernels.histogram.histogram import (
    COLUMN_CELLS,
    PANEL,
    accumulate,
    add_multiple,
    clear,
    cumulate,
    unbundle,
)
from fastml._kernels.histogram.integers import CELL
from fastml._kernels.histogram.splitting import cut_numbers
from fastml._kernels.histogram.state import SUM, Layout, Scratch, Work, share
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.windows import window


@subroutine
def survey(
    layout: Layout,
    work: Work,
    scratch: Scratch,
    ranking: Ranking | None,
    pairs: np.ndarray,
    part: int,
    thread: int,
) -> None:
    """Do one part of a SUM, into the thread's `cells`, or of a SEARCH, into its `cuts`."""
    progress, cells = work.progress[0], work.cells[thread]
    first, stop = share(len(work.is_needed), part, progress.n_parts)
    first_block, stop_block = 0, 0 if progress.is_summed else work.spans.shape[1]
    if progress.stage == SUM:
        first, stop, work.has_summed[thread] = 0, len(work.is_needed), True
        first_block, stop_block = share(work.spans.shape[1], part, progress.n_parts)
    while first < stop and not work.is_needed[first]:  # fetch no more columns than needed
        first += 1
    while first < stop and not work.is_needed[stop - 1]:
        stop -= 1
    spans = work.spans[progress.small][first_block:stop_block]
    accumulate(layout, work, scratch, pairs, spans, (first, stop), cells)
    if progress.stage == SUM:
        return
    for strip in range(first, stop):
        if not work.is_needed[strip]:
            continue
        own = cells[strip % PANEL]
        for other in range(len(work.cells)):
            if work.has_summed[other] and other != thread:
                add_multiple(own, 1, work.cells[other, strip % PANEL])
                clear(work.cells[other, strip % PANEL])
        if progress.small == 0:
            _total_root(own, work)
        _finish_strip(layout, strip, own, work.sums[work.buds[progress.small].slot])
        _search_strip(layout, strip, work, scratch, ranking, thread)


@helper
def _total_root(cells: np.ndarray, work: Work) -> None:
    """Any column holds all rows, so threads that race here write the very same numbers."""
    total = simd.zeros(cells, CELL)
    for code in range(MISSING + 1):
        total += simd.load(cells, CELL * code, CELL)
    work.buds[0].gradient, work.buds[0].mass = total[0], total[1]


@helper
def _finish_strip(layout: Layout, strip: int, cells: np.ndarray, sums: np.ndarray) -> None:
    """Overwrite a strip's entries of `sums` from its `cells`, and leave those zero."""
    start, end = layout.strips[strip], layout.strips[strip + 1]
    if end.first_link > start.first_link:
        clear(window(sums, CELL * start.first_sum, CELL * (end.first_sum - start.first_sum)))
        unbundle(layout.links[start.first_link : end.first_link], cells, sums)
    for j in window(layout.members, start.first_member, end.first_member - start.first_member):
        feature = layout.features[j]
        source = entries = window(sums, CELL * feature.first_sum, CELL * (feature.n_bins + 1))
        if feature.column >= 0:
            source = window(cells, CELL * COLUMN_CELLS * feature.column, CELL * COLUMN_CELLS)
            simd.store(entries, CELL * feature.n_bins, simd.load(source, CELL * MISSING, CELL))
        cumulate(source, feature.n_bins, entries)
    clear(cells)


@helper
def _search_strip(
    layout: Layout, strip: int, work: Work, scratch: Scratch, ranking: Ranking | None, thread: int
) -> None:
    progress, rules = work.progress[0], work.rules[0]
    start, end = layout.strips[strip], layout.strips[strip + 1]
    for child in range(2):
        index = progress.large if child else progress.small
        if index < 0 or not work.buds[index].may_split:
            continue
        bud, best = work.buds[index], work.cuts[thread, child]
        sums = work.sums[bud.slot]
        if child:
            at, size = CELL * start.first_sum, CELL * (end.first_sum - start.first_sum)
            sibling = work.sums[work.buds[progress.small].slot]
            add_multiple(window(sums, at, size), -1, window(sibling, at, size))
        for j in window(layout.members, start.first_member, end.first_member - start.first_member):
            if not work.allowed[child, j]:
                continue
            feature = layout.features[j]
            entries = window(sums, CELL * feature.first_sum, len(sums) - CELL * feature.first_sum)
            if not feature.is_categorical:
                cut_numbers(np.int64(j), feature, entries, bud, rules, scratch.scores, best)
            elif ranking is not None:
                subset = work.cut_subsets[thread, child]
                cut_categories(np.int64(j), feature, entries, bud, rules, ranking, best, subset)
