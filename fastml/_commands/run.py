"""`fastml run`: an unchanged program, started as Python would start it, but patched."""

import atexit
import builtins
import contextlib
import importlib.machinery
import multiprocessing
import os
import pkgutil
import runpy
import sys
import types

from fastml._patching import patch
from fastml._support import journal

_LAUNCHERS = (__name__, "runpy")
# It lives here because a forked worker drops its exit handlers, and must go on recording.
_recording = contextlib.ExitStack()


def run(target: str, arguments: list[str], is_module: bool, with_report: bool) -> None:
    if not (is_module or os.path.exists(target)):
        print(f"fastml run: there is no file {target!r}. For a module, use -m.", file=sys.stderr)
        sys.exit(2)
    patch()
    # A fork server is not patched, so it must leave importing the program to its children.
    multiprocessing.set_forkserver_preload([])
    if with_report:
        _report_at_exit()
    sys.argv = [target, *arguments]
    try:
        _start(target, is_module)
    except Exception as error:
        error = error.with_traceback(_without_launchers(error.__traceback__))
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


def _report_at_exit() -> None:
    """The report then follows the program's own threads and exit handlers, and counts them."""
    from fastml._commands.call_report import print_calls

    calls, process = _recording.enter_context(journal.recording()), os.getpid()

    @atexit.register
    def report() -> None:
        if os.getpid() == process:  # and not in a forked child
            _recording.close()
            with contextlib.suppress(OSError, ValueError):  # the program may have closed it
                sys.stdout.flush()
            print_calls(calls)


def _start(target: str, is_module: bool) -> None:
    # runpy's public functions take `__main__` back after the last line. But threads and exit
    # handlers run later, and pickle looks for the program's classes there.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    run_as_main = vars(runpy)["_run_module_as_main"]  # what `python -m` calls
    path = os.path.abspath(target)
    if is_module:
        _search_first(os.getcwd())
        run_as_main(target)
    elif pkgutil.get_importer(path):  # a folder or a zip file
        sys.path[: not sys.flags.safe_path] = [path]
        run_as_main("__main__", alter_argv=False)
    else:
        _search_first(os.path.dirname(os.path.realpath(path)))
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __loader__=loader, __cached__=None)
        exec(compile(loader.get_data(path), path, "exec"), vars(main))


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _without_launchers(traceback: types.TracebackType | None) -> types.TracebackType | None:
    while traceback and traceback.tb_frame.f_globals.get("__name__") in _LAUNCHERS:
        traceback = traceback.tb_next
    return traceback
