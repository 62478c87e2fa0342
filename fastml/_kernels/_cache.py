"""The disk cache of compiled kernels.

Numba's own cache misses edits to a callee, needs a writable folder at import, lets two
processes claim one file, and raises on a truncated one. Here each compiled variant has a file
of its own, named after all that decides its machine code. It is written in one atomic step
and carries a checksum, so whatever cannot be trusted is simply compiled again.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

_IMPORT = re.compile(r"^from (fastml\._kernels[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def source_digest(module: str) -> str:
    """Hash a loaded module's source and that of every kernel module it imports, at any depth."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = set()
    for parent, names in _IMPORT.findall(source):
        imported |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return _digest(source, [source_digest(name) for name in sorted(imported & sys.modules.keys())])


def cache_folders() -> list[Path]:
    """List the folders to read from."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastml")]
    package = Path(__file__).parent
    return [package / "__pycache__", Path(user_cache_dir("fastml", False), _digest(str(package)))]


def writable_cache_folder() -> Path | None:
    """Return the folder that takes new files. Without one, kernels compile in each process."""
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


class KernelCache(NullCache):
    """The compiled variants of one kernel, in the form that Numba's dispatcher expects."""

    def __init__(self, function: Callable[..., Any], before_compiling: Callable[[], None]) -> None:
        self._kernel = f"{function.__module__}.{function.__name__}"
        # Hashed at import: a file edited later no longer describes the loaded code.
        self._source = source_digest(function.__module__)
        self._before_compiling = before_compiling

    def _file_name(self, signature: Any, codegen: Any) -> str:
        config = numba.config
        variant = _digest(
            signature,
            codegen.magic_tuple(),  # the platform, the CPU and its features
            numba.__version__,
            sys.implementation.cache_tag,
            (bool(config.BOUNDSCHECK), int(config.OPT), config.DEBUGINFO_DEFAULT),
        )
        return f"{self._kernel}-{self._source}-{variant}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return _load(context, *pickle.loads(payload))
        self._before_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._kernel} holds a memory address, so it cannot be cached.")
        if (folder := writable_cache_folder()) is None:
            return
        payload = serialize.dumps(compiled._reduce())
        path = folder / self._file_name(signature, compiled.codegen)
        with contextlib.suppress(OSError):  # a full disk must not fail a fit
            _write_atomically(path, hashlib.sha256(payload).digest() + payload)
            self._remove_outdated(folder)

    def _remove_outdated(self, folder: Path) -> None:
        for path in folder.glob(f"{self._kernel}-*.kernel"):
            if self._source not in path.name:
                path.unlink(missing_ok=True)


def _load(context: Any, library: Any, description: Any, *details: Any) -> Any:
    """Load the machine code. LLVM's code, which Numba would parse now, waits until it is needed."""
    name, kind, (machine_code, bitcode) = library
    context.codegen()._engine._defined_symbols.add(description.llvm_cpython_wrapper_name)
    library = name, kind, (machine_code, llvm.parse_assembly("").as_bitcode())
    compiled = CompileResult._rebuild(context, library, description, *details)
    compiled.library._get_module_for_linking = functools.partial(llvm.parse_bitcode, bitcode)
    return compiled


def _write_atomically(path: Path, content: bytes) -> None:
    # Not tempfile: its files are private, and an image is often served by another user.
    draft = path.with_name(uuid.uuid4().hex)
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
