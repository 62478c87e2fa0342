"""Which kernels a piece of fastml can call, found by following the names in its code.

Nothing is listed by hand, so nothing can drift. A class counts as a whole, so the answer may hold
a kernel that only another user of a shared class calls.
"""

import dis
import gc
import importlib.util
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.core.dispatcher import Dispatcher

import fastml
from fastml._kernels.primitives.on_demand import PARTS
from fastml._support.catalog import MODULES

KERNELS = "fastml._kernels."


def name_of(kernel: Any) -> str:
    """Return the path below `_kernels`, as in "isolation.sweep.sweep_dense"."""
    return f"{kernel.__module__.removeprefix(KERNELS)}.{kernel.__name__}"


def estimators() -> dict[str, Any]:
    """Return fastml's estimators, and the functions in their modules, `metrics` and `dask`."""
    modules = [getattr(fastml, name) for name in sorted({*MODULES.values(), "metrics"})]
    found = {name: getattr(module, name) for module in modules for name in module.__all__}
    if importlib.util.find_spec("distributed"):  # of the extra `dask`
        found["dask.fit"] = fastml.dask.fit
    return found


def kernels_of(start: Any) -> dict[str, Any]:
    """Return the kernels that a class or function can call, by name."""
    kernels = (item for item in _reached_from(start) if isinstance(item, Dispatcher))
    return dict(sorted((name_of(kernel), kernel) for kernel in kernels))


def helpers_of(kernel: Any) -> list[FunctionType]:
    """Return the functions that are compiled into a kernel, nearest first, except `simd`'s."""
    functions = filter(_is_our_function, _reached_from(kernel.py_func)[1:])
    return [function for function in functions if ".simd." not in function.__module__]


def _reached_from(start: Any) -> list[Any]:
    reached, seen = [start], {id(start)}
    for item in reached:  # which grows meanwhile
        for other in _held_by(item):
            if id(other) not in seen:
                seen.add(id(other))
                reached.append(other)
    return reached


def _held_by(item: Any) -> list[Any]:
    if isinstance(item, ModuleType):
        return []
    if isinstance(item, Dispatcher):
        return [item.py_func]
    if isinstance(item, type):
        return [*vars(item).values(), *item.__bases__] if _is_ours(item.__module__) else []
    if not isinstance(item, FunctionType):
        return gc.get_referents(item)  # a table, a partial or a property, say
    # A decorator's closure holds what it wraps.
    held = [item.__closure__, item.__defaults__, item.__kwdefaults__, PARTS.get(item)]
    return [*held, *_named_in(item.__code__, item.__globals__)] if _is_our_function(item) else held


def _named_in(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """Yield the globals that the code reads, and what it takes from fastml's modules."""
    named = [scope[name] for name in code.co_names if name in scope]
    modules = [item for item in named if isinstance(item, ModuleType) and _is_ours(item.__name__)]
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        modules += [importlib.import_module(name) for name in code.co_names if _is_ours(name)]
    yield from named
    for module in modules:
        exported = {*vars(module), *vars(module).get("__all__", ())}  # some load on first use
        yield from (getattr(module, name) for name in code.co_names if name in exported)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named_in(inner, scope)


def _is_our_function(item: Any) -> bool:
    return isinstance(item, FunctionType) and _is_ours(item.__globals__.get("__name__", ""))


def _is_ours(module: str) -> bool:
    """The GPU's code is left out, as only an extra can import it."""
    return module.startswith("fastml.") and "cuda" not in module
