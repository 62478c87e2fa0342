"""What `verbose` prints, in the words of scikit-learn's log."""

import sys
import time
from typing import Any

from fastml._support.config import thread_count


def announce_trees(model: Any, indices: range, n_trees: int) -> None:
    for i in indices if model.verbose > 1 else ():
        print(f"Building estimator {i + 1} of {n_trees} for this parallel run (total {n_trees})...")


def say_done(model: Any, n_trees: int, began: float) -> None:
    if model.verbose:
        print(
            f"[Parallel(n_jobs={thread_count()})]: Done {n_trees:3d} out of {n_trees:3d} | "
            f"elapsed: {time.perf_counter() - began:6.1f}s finished",
            file=sys.stdout if model.verbose >= 50 else sys.stderr,
        )
