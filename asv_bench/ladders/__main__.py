"""Time ladders: `python -m ladders [NAME ...] [--record]`, in `asv_bench/`."""

import argparse
import csv
import importlib
import io
import pkgutil
import sys
import timeit
from pathlib import Path

from threadpoolctl import threadpool_limits

import fastml

FOLDER = Path(__file__).parent
RECORDED = FOLDER.parent / "recorded" / "ladders"
MOST_REPEATS, SECONDS_OF_REPEATS = 7, 0.5


def climb(ladder):
    """Yield a row of the table for each step, whose answer must be the first step's."""
    answers, times = [], []
    for step in ladder.steps():
        with threadpool_limits(step.threads), fastml.config_context(n_threads=step.threads):
            answers.append(step.run())  # which may compile
            times.append(best_time(step.run))
        ladder.check(answers[0], answers[-1])
        gains = [times[-2] / times[-1], times[0] / times[-1]] if len(times) > 1 else []
        yield [step.label, f"{rounded(times[-1] * 1e3, 3)} ms"] + (
            [f"{rounded(gain, 2)}x" for gain in gains] or ["", ""]
        )


def best_time(run):
    times = []
    while len(times) < MOST_REPEATS and sum(times) < SECONDS_OF_REPEATS:
        times.append(timeit.timeit(run, number=1))
    return min(times)


def rounded(value, digits):
    return f"{float(f'{value:.{digits}g}'):,g}"


def main():
    parser = argparse.ArgumentParser(prog="python -m ladders", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all ladders")
    parser.add_argument("--record", action="store_true", help="rewrite the manual's tables")
    arguments = parser.parse_args()
    sys.path.insert(0, str(FOLDER.parents[1]))  # the twins are in tests/reference
    known = [module.name for module in pkgutil.iter_modules([FOLDER]) if module.name[0] != "_"]
    for name in arguments.names or known:
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["Step", "Time", "Gain", "In all"])
        writer.writerows(climb(importlib.import_module(f"ladders.{name}")))
        print(name, table.getvalue(), sep="\n", flush=True)
        if arguments.record:
            (RECORDED / f"{name}.csv").write_text(table.getvalue())


if __name__ == "__main__":
    main()
