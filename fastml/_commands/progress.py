"""The progress bar of the commands that take a while."""

from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


def progress_bar() -> Progress:
    """Return a bar on standard error that vanishes when done."""
    console = Console(stderr=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    # In a notebook rich draws on a widget, and warns at each update if there is none.
    visible = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not visible
    )
