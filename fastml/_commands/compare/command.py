"""`fastml compare`: the showcase's jobs in both libraries, as a table or as JSON."""

import dataclasses
import json

import sklearn

import fastml
from fastml._commands.compare.duel import Comparison, duel
from fastml._commands.compare.showcase import JOBS
from fastml._commands.compare.table import TIMING_NOTE, print_table
from fastml._commands.progress import progress_bar
from fastml._support.catalog import Entry
from fastml._support.config import thread_count


def compare_showcase(entries: list[Entry], as_json: bool) -> None:
    results = []
    with progress_bar() as bar:
        task = bar.add_task("", total=len(entries))
        for entry in entries:
            job = JOBS[entry.name]
            model = entry.load()(**job.parameters)
            result = duel(model, *job.load(), lambda stage: bar.update(task, description=stage))
            results.append(dataclasses.replace(result, data=f"{job.source} {result.data}"))
            bar.advance(task)
    if as_json:
        _print_json(results)
    else:
        print_table(results)


def _print_json(results: list[Comparison]) -> None:
    summary = {
        "fastml": fastml.__version__,
        "sklearn": sklearn.__version__,
        "threads": thread_count(),
        "note": TIMING_NOTE,
        "results": [dataclasses.asdict(result) for result in results],
    }
    print(json.dumps(summary, indent=2))
