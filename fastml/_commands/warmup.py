"""`fastml warmup`: compile every kernel into the disk cache, one process to a family."""

import concurrent.futures
import contextlib
import importlib
import io
import multiprocessing
import pkgutil
import queue
import warnings
from collections.abc import Callable
from typing import Any

from fastml._commands import warmup_jobs
from fastml._commands.progress import progress_bar
from fastml._kernels._cache import cache_folders, writable_cache_folder
from fastml._kernels._jit import explain_wait
from fastml._support.config import thread_count

FAMILIES = [module.name for module in pkgutil.iter_modules(warmup_jobs.__path__)]
_finished_jobs: Any = None  # in a worker, the queue that tells the parent of each finished job


def warm_up() -> None:
    folder = writable_cache_folder()
    if folder is None:
        tried = " or ".join(map(str, cache_folders()))
        raise SystemExit(f"fastml: cannot write to {tried}. Set NUMBA_CACHE_DIR to another folder.")

    # Processes, because Numba compiles under one lock.
    context = multiprocessing.get_context("spawn")
    finished = context.Queue()
    n_workers = min(thread_count(), len(FAMILIES))
    with (
        progress_bar() as bar,
        concurrent.futures.ProcessPoolExecutor(n_workers, context, _start, (finished,)) as pool,
    ):
        task = bar.add_task("compiling", total=sum(len(jobs_of(name)) for name in FAMILIES))
        families = [pool.submit(_run_family, name) for name in FAMILIES]
        while not all(family.done() for family in families):
            with contextlib.suppress(queue.Empty):
                bar.update(task, advance=1, description=f"compiling {finished.get(timeout=0.2)}")
        for family in families:
            family.result()
    print(f"All kernels are compiled, in {folder}")


def jobs_of(family: str) -> list[Callable[[], object]]:
    return importlib.import_module(f"{warmup_jobs.__name__}.{family}").JOBS


def _start(finished: Any) -> None:
    global _finished_jobs
    _finished_jobs = finished
    warnings.simplefilter("ignore")  # tiny jobs need not converge
    with contextlib.redirect_stderr(io.StringIO()):
        explain_wait()  # it speaks only once, and here the bar says it already


def _run_family(family: str) -> None:
    for job in jobs_of(family):
        job()
        _finished_jobs.put(family)
