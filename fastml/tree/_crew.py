"""The threads that grow one tree together, and the buffers that each needs for itself."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._kernels.primitives.board import IS_OVER, new_board
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.tree.counts import Counts
from fastml._kernels.tree.crew import IS_LED, STAGE, Crew, assist
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.sieve import Sieve
from fastml._kernels.tree.state import SPLIT, TASK, Criterion, Search
from fastml._kernels.tree.table import Table
from fastml._support.config import thread_count
from fastml._support.threads import run_tasks
from fastml.tree._targets import Targets

# Fewer stay in one core's caches, and moving them to another's costs more than it saves.
LEAST_ENTRIES = 1_000_000
# Passing a stage's cache lines between cores takes as long as searching some thousand entries.
PART_SIZE = 4096
# A helper needs about as much memory as one feature of X.
FEATURES_PER_HELPER = 4


def _new_crew(directions: np.ndarray, n_threads: int) -> Crew:
    return Crew(
        board=new_board(n_threads),
        stage=np.zeros(1, STAGE),
        tasks=np.zeros(2, TASK),
        turns=np.zeros(len(directions), np.int64),
        directions=directions,
        finds=aligned_zeros((n_threads,), SPLIT),
        part_size=PART_SIZE,
    )


ALONE = _new_crew(np.empty(0, np.int8), 0)


def count_threads(table: Table, targets: Targets) -> int:
    """Count the threads that may grow a tree on this table, whose features are all numeric.

    Sums of fractional weights would round by the order of the search. The absolute error would
    need 70 bytes a row for each thread.
    """
    n_threads = min(thread_count(), 1 + len(table.span_of) // FEATURES_PER_HELPER)
    is_small = len(table.entries) - len(table.marks) < LEAST_ENTRIES
    if n_threads == 1 or is_small or isinstance(targets.criterion, Medians):
        return 1
    weights = targets.criterion.weights
    is_whole = weights.dtype == np.uint8 or (np.trunc(weights) == weights).all()
    is_exact = is_whole and not targets.has_negative_weights and weights.sum() < 2**53
    return n_threads if is_exact else 1


class Team:
    """A crew with its threads' buffers, for all the trees that grow on one table."""

    def __init__(
        self, table: Table, search: Search, directions: np.ndarray, n_threads: int
    ) -> None:
        self._crew = _new_crew(directions, n_threads)
        self._failures: list[Exception] = []
        self._mesh, self._seats = search.sieve.mesh, []
        for thread in range(n_threads):
            if thread:
                spare, marks = np.empty_like(table.spare), np.zeros_like(table.marks)
                table = table._replace(spare=spare, marks=marks)
            sieve = Sieve(_set_apart(self._mesh), table.spare.view(np.uint32))
            best = self._crew.finds[thread : thread + 1]
            self._seats.append((table, search._replace(sieve=sieve, best=best)))

    def run(self, lead: Callable[[Criterion, Search, Crew], bool], criterion: Criterion) -> bool:
        """Return what `lead` does, once all helpers have left: the arrays may then be resized."""
        leader, board = threading.get_ident(), self._crew.board
        helpers, board[IS_LED] = itertools.count(1), True
        for _, search in self._seats:
            search.sieve.mesh[:] = self._mesh

        def join_in(_: int) -> bool:
            if not board[IS_LED]:
                return False
            if threading.get_ident() != leader:  # only the caller may hear Ctrl-C
                self._help(criterion, next(helpers))
                return False
            try:
                return lead(_with_own_sums(criterion), self._seats[0][1], self._crew)
            finally:
                board[IS_LED] = False

        try:
            return any(run_tasks(join_in, range(len(self._seats))))
        except Exception as error:
            raise (self._failures or [error])[0] from None  # the others only follow from the first
        finally:
            board[IS_LED] = False  # Ctrl-C may come before the caller leads

    def _help(self, criterion: Criterion, thread: int) -> None:
        table, search = self._seats[thread]
        try:
            assist(table, _with_own_sums(criterion), search, self._crew, thread)
        except Exception as error:
            self._failures.append(error)
            self._crew.board[IS_OVER] = True  # or the others would wait for its part for ever
            raise


def _with_own_sums(criterion: Any) -> Any:
    """Share the targets and the node's totals, but not what a search overwrites."""
    if isinstance(criterion, Counts):
        criterion = criterion._replace(shares=_set_apart(criterion.shares))
    return criterion._replace(side=_set_apart(criterion.side))


def _set_apart(array: np.ndarray) -> np.ndarray:
    """Return zeros like `array`, on cache lines that hold nothing else."""
    padded = aligned_zeros((array.nbytes + CACHE_LINE_BYTES,), np.uint8)
    return padded[: array.nbytes].view(array.dtype).reshape(array.shape)
