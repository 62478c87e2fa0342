"""What `verbose` prints, in scikit-learn's format."""

import time


class RunPrinter:
    """Follows one run of EM. Level 1 names its stages, and level 2 adds times and bounds."""

    def __init__(self, level: int, interval: int, run_number: int) -> None:
        self._level, self._interval = level, interval
        self._began = self._last_printed = time.perf_counter()
        self._print(f"Initialization {run_number}", "")

    def iteration(self, number: int, change: float) -> None:
        if number % self._interval == 0:
            earlier, self._last_printed = self._last_printed, time.perf_counter()
            details = f"\t time lapse {self._last_printed - earlier:.5f}s\t ll change {change:.5f}"
            self._print(f"  Iteration {number}", details)

    def end(self, converged: bool, lower_bound: float) -> None:
        seconds = time.perf_counter() - self._began
        self._print(
            f"Initialization {'converged' if converged else 'did not converge'}.",
            f" time lapse {seconds:.5f}s\t lower bound {lower_bound:.5f}.",
        )

    def _print(self, stage: str, details: str) -> None:
        if self._level:
            print(stage + details if self._level > 1 else stage)
