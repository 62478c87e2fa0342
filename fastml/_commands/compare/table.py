"""Comparisons as tables on a terminal."""

from rich.console import Console
from rich.markup import escape
from rich.table import Column, Table

from fastml._commands.compare.duel import Comparison, Step
from fastml._support.config import thread_count

TIMING_NOTE = "Times are the best of a few runs of fit and query, and exclude compile time."


def print_table(results: list[Comparison]) -> None:
    table = _table("estimator", "data", Column("agreement", justify="right", no_wrap=True))
    marks = {
        measure: "*" * n for n, measure in enumerate(dict.fromkeys(r.measure for r in results))
    }
    for result in results:
        agreement = f"{marks[result.measure]}{result.agreement:.2%}"
        table.add_row(result.estimator, result.data, *_times(result), agreement)
    console = Console(highlight=False)
    console.print(table)
    for result in results:
        if result.steps:
            console.print("\nOne fit and query, step by step:", _table_of_steps(result.steps))
        elif result.runs_on != "kernels":
            console.print(f"\n{result.estimator} gains nothing where it runs on {result.runs_on}.")
    console.print(
        "\nAgreement: " + "; ".join(mark + measure for measure, mark in marks.items()) + "."
    )
    console.print(f"{TIMING_NOTE}\nfastml's threads: {thread_count()}.")


def _table(first: str, second: str, last: Column) -> Table:
    numbers = ("sklearn", "fastml", "speed-up")
    columns = (Column(title, justify="right", no_wrap=True) for title in numbers)
    name = Column(first, no_wrap=True)
    return Table(name, second, *columns, last, box=None, pad_edge=False, collapse_padding=True)


def _table_of_steps(steps: tuple[Step, ...]) -> Table:
    table = _table("step", "estimator", Column("runs on"))
    for step in steps:
        table.add_row(escape(step.name), step.estimator, *_times(step), step.runs_on)
    return table


def _times(result: Comparison | Step) -> tuple[str, str, str]:
    durations = _duration(result.sklearn_seconds), _duration(result.fastml_seconds)
    return *durations, f"[bold]{result.speedup:.1f}x"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
