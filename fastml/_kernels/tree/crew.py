"""Several threads growing one tree, whose sorted lists are divided.

Idea. The random stream runs through the nodes in order, so one *leader* visits them all. In a
large node, searching the lists and dividing them are *stages* that it shares out by feature. A
stage may take microseconds, less than waking a thread, so the helpers wait in a kernel. Each thread
claims its own parts first, which keeps a feature in one core's cache, and then anyone's: a helper
may come late or never.

Each thread keeps the best split that it finds. Ties go to the earlier draw, as they would in one
thread, so who searched what leaves no trace.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.board import (
    IS_OVER,
    LINE,
    NO_PART,
    QUEUES,
    SPARE,
    UNFINISHED,
    claim_from_queues,
    finish_part,
)
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.python_calls import nap
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import Summary
from fastml._kernels.tree.cuts import improve
from fastml._kernels.tree.dividing import divide_spans, mark_departing
from fastml._kernels.tree.entries import PADDING
from fastml._kernels.tree.state import Criterion, Search
from fastml._kernels.tree.table import Table

IS_LED = SPARE  # on the board
STAGE = record_type(
    number="i8",
    divides="?",
    n_parts="i8",
    n_parts_each="i8",
    weight="f8", impurity="f8", base="f8", perfect="f8", shift="f8", scale="f8", slack="f8",
)  # fmt: skip
MOST_PARTS_EACH = 8
# The leader reads both ends of every list, which takes them from their owner's cache.
SHORTEST_LISTS = 256
PATIENCE = 2**16  # looks at the board: about a millisecond


class Crew(NamedTuple):
    board: np.ndarray
    stage: np.ndarray  # of one record
    tasks: np.ndarray  # that of the stage's node; or of its larger and its smaller child
    turns: np.ndarray  # of each feature's draw, if the stage is to search it; or else 0
    directions: np.ndarray  # as in `Features`
    finds: np.ndarray  # each thread's `search.best`; empty if the leader is alone
    part_size: int  # the least entries that are worth handing over


@helper
def is_worth_sharing(crew: Crew, table: Table, task: Record) -> bool:
    """Tell whether a node's lists make two parts or more."""
    return len(crew.finds) > 0 and _count_parts(table.spans, task, crew.part_size) > 1


@on_demand
def _count_parts(spans: np.ndarray, task: Record, size: int) -> int:
    n_entries = 0
    for span in window(spans, task.first_span, task.n_spans):
        n_entries += span.length
    return min(n_entries // size, task.n_spans) * (n_entries >= SHORTEST_LISTS * task.n_spans)


@on_demand
def search_together(
    table: Table, criterion: Criterion, search: Search, crew: Crew, task: Record, node: Summary
) -> None:
    """Search the features that have a turn, and overwrite `search.best`."""
    stage, finds = crew.stage[0], crew.finds
    _, stage.weight, stage.impurity, stage.base, stage.perfect = node[:5]
    stage.shift, stage.scale, stage.slack, stage.divides = node.shift, node.scale, node.slack, False
    for find in finds:
        find.score, find.turn = -np.inf, 0
    _post(crew, table, task)
    while True:
        part = _wait_for_part(crew, 0, UNFINISHED)
        if part < 0:
            break
        _search_part(table, criterion, search, crew, part)
    for find in finds:
        if (find.score, -find.turn) > (finds[0].score, -finds[0].turn):
            finds[0] = find
    for span in window(table.spans, task.first_span, task.n_spans):
        crew.turns[span.feature] = 0


@on_demand
def divide_together(table: Table, crew: Crew, larger: Record, smaller: Record) -> None:
    """Do what `divide_spans` would do for all of a node's spans."""
    crew.stage[0].divides, crew.tasks[1] = True, smaller
    _post(crew, table, larger)
    mark_departing(table, larger, smaller)
    while True:
        part = _wait_for_part(crew, 0, UNFINISHED)
        if part < 0:
            return
        _divide_part(table, crew, part)


@compact_kernel
def assist(table: Table, criterion: Criterion, search: Search, crew: Crew, thread: int) -> None:
    """Take parts of the leader's stages, until it leaves."""
    stage, marked_for = crew.stage[0], -1
    while True:
        part = _wait_for_part(crew, thread, IS_LED)
        if part < 0:
            return
        if not stage.divides:
            _search_part(table, criterion, search, crew, part)
            continue
        if marked_for != stage.number:  # shared marks would cross between cores row by row
            mark_departing(table, crew.tasks[0], crew.tasks[1])
            marked_for = stage.number
        _divide_part(table, crew, part)


@helper
def _post(crew: Crew, table: Table, task: Record) -> None:
    stage, crew.tasks[0] = crew.stage[0], task
    most = max(_count_parts(table.spans, task, crew.part_size), 1)  # draws may have emptied lists
    n_threads = min(len(crew.finds), most)
    stage.n_parts_each = min(most // n_threads, MOST_PARTS_EACH)
    stage.n_parts, stage.number = n_threads * stage.n_parts_each, stage.number + 1
    atomics.write(crew.board, UNFINISHED, stage.n_parts)
    for done in range(n_threads):
        atomics.write(crew.board, QUEUES + LINE * (n_threads - 1 - done), stage.n_parts_each)


@helper
def _wait_for_part(crew: Crew, thread: int, condition: int) -> int:
    """Claim a part, or return NO_PART once the counter `condition` is no longer positive."""
    n_looks = 0
    while atomics.read(crew.board, condition) > 0:
        owner, n_left = claim_from_queues(crew.board, thread, len(crew.finds))
        if n_left >= 0:  # only with a part may the stage be read
            return owner * crew.stage[0].n_parts_each + n_left
        if atomics.read(crew.board, IS_OVER):
            raise RuntimeError("Another thread failed, and its part will never be done.")
        atomics.pause()
        n_looks += 1
        if n_looks > PATIENCE:  # on a crowded machine, the thread that it waits for needs the core
            nap()
    return NO_PART


@helper
def _stretch_of(crew: Crew, part: int) -> tuple[int, int]:
    """Return the first of the node's spans that a part has, and their count."""
    n_spans, n_parts = crew.tasks[0].n_spans, crew.stage[0].n_parts
    first = part * n_spans // n_parts
    return first, (part + 1) * n_spans // n_parts - first


@helper
def _divide_part(table: Table, crew: Crew, part: int) -> None:
    first, count = _stretch_of(crew, part)
    kept = window(table.spans, crew.tasks[0].first_span + first, count)
    new = window(table.spans, crew.tasks[1].first_span + first, count)
    divide_spans(table.entries, kept, new, table.marks, table.spare)
    finish_part(crew.board)


@on_demand
def _search_part(table: Table, criterion: Criterion, search: Search, crew: Crew, part: int) -> None:
    stage, task, mesh, best = crew.stage[0], crew.tasks[0], search.sieve.mesh[0], search.best[0]
    measures = stage.impurity, stage.base, stage.perfect, stage.shift, stage.scale, stage.slack
    node, mesh.node_weight = Summary(task.n_rows, stage.weight, *measures), stage.weight
    first, count = _stretch_of(crew, part)
    for span in window(table.spans, task.first_span + first, count):
        feature, turn = span.feature, crew.turns[span.feature]
        mesh.gap, mesh.wins_ties = table.reader.columns.profiles[feature].gap, turn < best.turn
        if turn == 0 or (best.score >= node.perfect and not mesh.wins_ties):
            continue
        padded = window(table.entries, span.start, span.length + PADDING)
        if improve(criterion, search, task, node, padded, crew.directions[feature], True):
            # One thread stops at the first perfect split, though a later one may round higher.
            best.feature, best.turn, best.score = feature, turn, min(best.score, node.perfect)
    finish_part(crew.board)
