"""What `verbose` prints for a job that scikit-learn would have handed to joblib."""

import itertools
import sys
import time

from fastml._support.config import thread_count

TREES_PER_LINE = 50


class Log:
    """Follows a job on `n_trees` trees. Each line is one write, so threads may share a log."""

    def __init__(self, verbose: int, n_trees: int) -> None:
        self._verbose, self._n_trees, self._n_threads = verbose, n_trees, thread_count()
        self._began, self._counter = time.perf_counter(), itertools.count(1)

    def begin_tree(self, number: int) -> None:
        if self._verbose > 1:
            sys.stdout.write(f"building tree {number + 1} of {self._n_trees}\n")

    def end_tree(self) -> None:
        n_done = next(self._counter)
        if n_done % TREES_PER_LINE == 0 and n_done < self._n_trees:
            self._say(f"{n_done:3d} tasks     ", "")

    def finish(self, n_done: int) -> None:
        self._say(f"{n_done:3d} out of {self._n_trees:3d}", " finished")

    def _say(self, done: str, ending: str) -> None:
        if self._verbose:
            (sys.stdout if self._verbose >= 50 else sys.stderr).write(
                f"[Parallel(n_jobs={self._n_threads})]: Done {done} | "
                f"elapsed: {time.perf_counter() - self._began:6.1f}s{ending}\n"
            )
