"""The command line: `fastml compare`, `run`, `kernels` and `warmup`."""

import argparse
import sys

import fastml
from fastml._support.catalog import CATALOG, Entry


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:  # each command imports only what it needs
        if options.command == "compare":
            from fastml._commands.compare.command import compare_showcase

            chosen = dict.fromkeys(entry for entries in options.names for entry in entries)
            compare_showcase(list(chosen or CATALOG.values()), options.json)
        elif options.command == "run":
            from fastml._commands.run import run

            run(options.program[0], options.program[1:], options.is_module, options.report)
        elif options.command == "kernels":
            from fastml._commands.kernels.command import show

            show(options.name, options.view, options.variant)
        else:
            from fastml._commands.warmup import warm_up

            warm_up()
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fastml", description=fastml.__doc__)
    parser.add_argument("--version", action="version", version=f"fastml {fastml.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    compare = commands.add_parser(
        "compare", help="time the estimators beside scikit-learn's, and check their answers"
    )
    compare.add_argument(
        "names",
        nargs="*",
        type=_select,
        metavar="NAME",
        help="an estimator, the start of its name, or its module; all of them by default",
    )
    compare.add_argument("--json", action="store_true", help="print JSON instead of a table")

    run = commands.add_parser(
        "run",
        help="run a program with scikit-learn's estimators replaced by fastml's",
        usage="fastml run [--report] (script.py | -m module) [argument ...]",
    )
    run.add_argument(
        "--report", action="store_true", help="then list what ran on kernels and what fell back"
    )
    run.add_argument("-m", action="store_true", dest="is_module", help="run a module")
    run.add_argument(
        "program", nargs=argparse.PARSER, help="the script or module, and its own arguments"
    )

    kernels = commands.add_parser("kernels", help="list the kernels, or show one")
    kernels.add_argument("name", nargs="?", metavar="NAME", help="an estimator or a kernel")
    views = kernels.add_mutually_exclusive_group()
    for view, what in {"types": "inferred types", "llvm": "LLVM code", "asm": "assembly"}.items():
        views.add_argument(
            f"--{view}", dest="view", action="store_const", const=view, help=f"show its {what}"
        )
    kernels.add_argument(
        "--variant", type=int, metavar="N", help="which of its compiled variants; 1 by default"
    )

    commands.add_parser("warmup", help="compile every kernel now, so that no later fit waits")
    return parser


def _select(name: str) -> list[Entry]:
    wanted = name.lower()
    found = [e for e in CATALOG.values() if e.module == wanted or e.name.lower().startswith(wanted)]
    if not found:
        raise argparse.ArgumentTypeError(f"no estimator {name!r}; there are {', '.join(CATALOG)}")
    return found
