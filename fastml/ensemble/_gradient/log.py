"""What `verbose` prints during gradient boosting."""

import time


class StageLog:
    """A table with a line for every stage, or at verbosity 1 for ever fewer: 1-10, 20-100, ..."""

    def __init__(self, verbosity: int, stages: range, has_bags: bool) -> None:
        self._verbosity, self._stages, self._started = verbosity, stages, time.monotonic()
        if verbosity:
            titles = ["Train Loss", *["OOB Improve"] * has_bags, "Remaining Time"]
            print(f"{'Iter':>10} " + "".join(f"{title:>16} " for title in titles))

    def note(self, stage: int, *figures: float) -> None:
        n_done = stage + 1 - self._stages.start
        is_round = n_done % 10 ** (len(str(n_done)) - 1) == 0
        if self._verbosity > 1 or (self._verbosity and is_round):
            seconds = (time.monotonic() - self._started) * (len(self._stages) / n_done - 1)
            left = f"{seconds / 60:.2f}m" if seconds > 60 else f"{seconds:.2f}s"
            print(f"{stage + 1:>10}", *(f"{figure:>16.4f}" for figure in figures), f"{left:>16}")
