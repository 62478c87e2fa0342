"""Printing kernels: in colour at a terminal, and as plain text into a pipe."""

import collections
import inspect
import re
import textwrap
from typing import Any

from numba import types
from rich.console import Console
from rich.syntax import Syntax

from fastml._commands.kernels.reach import helpers_of, name_of
from fastml._kernels._compiler.listings import Listings, vector_arithmetic, vector_bits
from fastml._kernels.primitives.machine import REGISTER_BYTES

WIDTH = 100


def print_overview(owned: dict[str, dict[str, Any]]) -> None:
    """Estimators with the same kernels share an entry, which has a line for each folder."""
    sharers = collections.defaultdict(list)
    for owner, kernels in owned.items():
        if kernels:
            sharers[tuple(kernels)].append(owner)
    console = _console()
    for names, owners in sharers.items():
        folders = collections.defaultdict(list)
        for folder, *_, function in (name.split(".") for name in names):
            folders[folder].append(function)
        console.print(textwrap.fill(", ".join(owners), WIDTH), style="bold")
        for folder, functions in folders.items():
            line = f"  {folder + ':':<15}{' '.join(dict.fromkeys(functions))}"
            console.print(textwrap.fill(line, WIDTH, subsequent_indent=" " * 17))
        console.print()
    console.print("`fastml kernels NAME` describes an estimator's kernels, or shows one kernel.")


def print_summaries(kernels: dict[str, Any]) -> None:
    console = _console()
    for name, kernel in kernels.items():
        console.print(name, style="bold")
        if summary := (inspect.getdoc(kernel.py_func) or "").partition("\n\n")[0]:
            console.print(textwrap.indent(textwrap.fill(summary, WIDTH - 4), "    "))
    if not kernels:
        console.print("It calls no kernel itself.")


def print_source(kernel: Any, owners: list[str]) -> None:
    """Print the kernel, the helpers in its own file, and where its other helpers are."""
    function = kernel.py_func
    own, others = [], collections.defaultdict(list)
    for helper in helpers_of(kernel):
        if helper.__module__ == function.__module__:
            own.append(helper)
        else:
            others[name_of(helper).rpartition(".")[0]].append(helper.__name__)
    head = [f"{inspect.getfile(function)}:{function.__code__.co_firstlineno}"]
    head += [f"Used by {', '.join(owners)}."]
    head += [f"From {module}: {', '.join(names)}." for module, names in sorted(others.items())]
    _print(head, "\n\n".join(map(inspect.getsource, [function, *own])), "python")


def print_listing(kernel: Any, listings: Listings, view: str, variant: str) -> None:
    head = [f"{name_of(kernel)}, {variant}", *_vector_width(listings)]
    if view == "types":
        _print(head, _annotated(kernel.py_func, listings), "python")
    elif view == "llvm":
        _print(head, listings.llvm, "llvm")
    else:
        _print(head, listings.assembly, "gas")


def _vector_width(listings: Listings) -> list[str]:
    registers = f"fastml's vectors have {8 * REGISTER_BYTES} bits on this CPU"
    if not (bits := vector_bits(listings)):
        return [f"Vector width: none, as it computes on scalars ({registers})."]
    kinds = vector_arithmetic(listings).most_common()
    counts = ", ".join(f"{count} on {dtype}x{lanes}" for (lanes, dtype), count in kinds)
    return [f"Vector width: {bits} bits ({registers}).", f"Vector operations: {counts}."]


def _annotated(function: Any, listings: Listings) -> str:
    """List the arguments' types, and end each line with those of the variables that it assigns."""
    lines = [line for pair in listings.arguments.items() for line in _with_fields(*pair)]
    source, first = inspect.getsourcelines(function)
    for number, line in enumerate(source, first):
        assigned = listings.variables.get(number, {}).items()
        note = ", ".join(f"{name}: {_short(kind)}" for name, kind in assigned)
        lines.append(line.rstrip() + (note and f"  # {note}"))
    return "\n".join(lines)


def _with_fields(name: str, kind: Any) -> list[str]:
    if not isinstance(kind, types.BaseNamedTuple):
        return [f"# {name}: {_short(kind)}"]
    fields = zip(kind.fields, kind, strict=True)
    return [line for field, part in fields for line in _with_fields(f"{name}.{field}", part)]


def _short(kind: Any) -> str:
    """Numba spells out each field of a named tuple or a record."""
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class.__name__
    return re.sub(r"Record\(.*?;\d+;(True|False)\)", "record", str(types.unliteral(kind)))


def _print(head: list[str], code: str, language: str) -> None:
    mark = "; " if language == "llvm" else "# "
    wrapper = textwrap.TextWrapper(WIDTH, mark, f"{mark}  ", break_long_words=False)
    text = "\n".join([*map(wrapper.fill, head), "", code.rstrip()])
    console = _console()
    if console.is_terminal:
        console.print(Syntax(text, language, theme="ansi_dark").highlight(text), end="")
    else:
        console.print(text)


def _console() -> Console:
    """Unlike `print`, it stops quietly when `head` or `less` closes the pipe."""
    return Console(soft_wrap=True, highlight=False, markup=False, emoji=False)
