"""The progress bar of the commands that take a while."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


def progress_bar() -> Progress:
    """Return a bar on standard error that vanishes when done."""
    console = Console(stderr=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    visible = console.is_terminal or console.is_jupyter
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not visible
    )
