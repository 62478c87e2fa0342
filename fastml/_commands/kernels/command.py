"""`fastml kernels`: which kernels an estimator has, and what the compiler makes of one."""

import difflib
import warnings
from typing import Any, NoReturn

import numba

from fastml._commands.kernels import reach, views
from fastml._commands.warmup import FAMILIES, jobs_of
from fastml._kernels._compiler.listings import compile_listings


def show(name: str | None, view: str | None, variant: int | None) -> None:
    """Print the kernels of all estimators or of one, or one kernel as source or in a `view`."""
    if numba.config.DISABLE_JIT:
        _fail("NUMBA_DISABLE_JIT is set, so nothing is a kernel. Unset it.")
    if variant is not None and not view:
        _fail("--variant goes with --types, --llvm or --asm.")
    owned = {owner: reach.kernels_of(item) for owner, item in reach.estimators().items()}
    owner = next((owner for owner in owned if owner.lower() == str(name).lower()), None)
    if name is None or owner:
        if view:
            _fail(f"--{view} needs the name of a kernel; `fastml kernels` lists them.")
        if owner:
            views.print_summaries(owned[owner])
        else:
            views.print_overview(owned)
    elif view:
        _show_compiled(_find(name, owned), view, 1 if variant is None else variant)
    else:
        kernel = _find(name, owned)
        views.print_source(kernel, [owner for owner in owned if kernel in owned[owner].values()])


def _show_compiled(kernel: Any, view: str, number: int) -> None:
    signatures = _signatures(kernel)
    if not 1 <= number <= len(signatures):
        _fail(f"{reach.name_of(kernel)} has no variant {number}; it has {len(signatures)}.")
    listings = compile_listings(kernel, signatures[number - 1])
    views.print_listing(kernel, listings, view, f"variant {number} of {len(signatures)}")


def _find(name: str, owned: dict[str, dict[str, Any]]) -> Any:
    """Return the one kernel that `name` means, as its function's name after any of its folders."""
    kernels = {path: kernel for kernels in owned.values() for path, kernel in kernels.items()}
    name = name.removeprefix(reach.KERNELS)
    found = [name] if name in kernels else sorted(path for path in kernels if _means(name, path))
    if len(found) == 1:
        return kernels[found[0]]
    if found:
        _fail("\n  ".join([f"{len(found)} kernels are called {name!r}. Name one of:", *found]))
    hosts = [
        path
        for path, kernel in sorted(kernels.items())
        if any(_means(name, reach.name_of(helper)) for helper in reach.helpers_of(kernel))
    ]
    if hosts:
        _fail("\n  ".join([f"{name!r} is a helper, which is compiled into these kernels:", *hosts]))
    known = {*owned, *kernels, *(kernel.__name__ for kernel in kernels.values())}
    near = " or ".join(difflib.get_close_matches(name, known))
    hint = f"Did you mean {near}?" if near else "`fastml kernels` lists them."
    _fail(f"no kernel or estimator is called {name!r}. {hint}")


def _means(name: str, path: str) -> bool:
    (*given, function), (*folders, own) = name.split("."), path.split(".")
    return function == own and set(given) <= set(folders)


def _signatures(kernel: Any) -> list[tuple[Any, ...]]:
    """Return the argument types that the kernel gets, from the first warm-up jobs that call it."""
    name = reach.name_of(kernel)
    reached = {family: reach.kernels_of(jobs_of(family)) for family in FAMILIES}
    candidates = [family for family in FAMILIES if name in reached[family]]
    # The family of the kernel's own folder comes first, and then those with least to compile.
    candidates.sort(key=lambda family: (not name.startswith(f"{family}."), len(reached[family])))
    for family in candidates:
        with warnings.catch_warnings(action="ignore"):  # tiny jobs need not converge
            for job in jobs_of(family):
                job()
        if kernel.signatures:
            return list(kernel.signatures)
    _fail(f"no job of `fastml warmup` calls {name}, so its argument types are unknown.")


def _fail(message: str) -> NoReturn:
    raise SystemExit(f"fastml kernels: {message}")
