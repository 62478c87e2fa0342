"""What `fastml run --report` prints when the program ends."""

import collections
import sys

from rich.console import Console

from fastml._support.journal import Call


def print_calls(calls: collections.Counter[Call]) -> None:
    """List on standard error what ran on kernels, and what fell back and why."""
    # The program may have replaced `sys.stderr` with a file of its own, and closed that.
    console = Console(file=sys.__stderr__, highlight=False, markup=False, soft_wrap=True)
    if not calls:
        console.print("\nfastml: the program called no estimator that fastml replaces.")
    methods = collections.defaultdict(list)
    for call, count in calls.items():
        methods[call.owner, call.fallback_cause].append(f"{call.method} {count:,}")
    for title, fell_back in ("ran on kernels", False), ("fell back to scikit-learn", True):
        rows = [(owner, cause) for owner, cause in methods if bool(cause) == fell_back]
        if calls:
            console.print(f"\nfastml: calls that {title}:{'' if rows else ' none'}", style="bold")
        for owner, cause in rows:
            reason = f" (no kernel for {cause})" if cause else ""
            console.print(f"  {owner}: {', '.join(methods[owner, cause])}{reason}")
