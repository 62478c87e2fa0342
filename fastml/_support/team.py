"""Running a team: threads that stay in one kernel, and share its stages through a board."""

from collections.abc import Callable

import numpy as np

from fastml._kernels.primitives.board import IS_OVER, has_unclaimed_parts
from fastml._kernels.primitives.python_calls import nap
from fastml._support.threads import run_tasks


def run_team(work: Callable[[int], None], board: np.ndarray, n_threads: int) -> None:
    """Have each thread call `work(thread)` until the board says that the job is over.

    The first stage must be open. `work` must return now and then for Ctrl-C, and after a long wait.
    """

    def join_in(thread: int) -> None:
        try:
            while not board[IS_OVER]:
                work(thread)
                # On a crowded machine, spinning on would keep the core from whoever works.
                while not (board[IS_OVER] or has_unclaimed_parts(board)):
                    nap()
        finally:
            board[IS_OVER] = True  # after Ctrl-C, the rest of the team stops too

    try:
        run_tasks(join_in, range(n_threads))
    finally:
        board[IS_OVER] = True  # Ctrl-C may come before the caller joins in
