"""How the numerical code is typed, compiled and cached.

Compiled functions never allocate: Python hands them their scratch arrays. That lets them run without Numba's
reference counting, which would otherwise cost more than the work of a small node.
"""

import ast
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numpy.typing import ArrayLike, NDArray
from platformdirs import user_cache_path

Floats = NDArray[np.float64]
Features = NDArray[np.float32]
Integers = NDArray[np.int64]
# Unsigned, so that Numba drops its check for negative indices.
Indices = NDArray[np.uint32]
Words = NDArray[np.uint64]
Counts = NDArray[np.uint8]
Nodes = NDArray[np.void]
# In compiled code `int(x)` keeps an unsigned type, and this does not.
signed: Callable[[Any], int] = cast(Any, np.int64)
Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def plain(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """A writable C-ordered array, copied only if need be. Numba would compile again for any other kind."""
    return np.require(values, dtype, ("C", "W", "E"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


class _Cache(caching.NullCache):
    """A file for each signature of a kernel, which starts with its own checksum.

    Numba's cache would run damaged machine code, and overlooks a change to a file that a kernel calls into.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__qualname__
        self._sources = _sources(function.__module__, {})

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._file(signature, context).read_bytes()
            checksum, code = stored[:32], stored[32:]
            if hashlib.sha256(code).digest() == checksum:
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _say_once("Compiling the tree code for this machine. This happens once.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        file, code = self._file(signature, compiled.target_context), serialize.dumps(compiled._reduce())
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(hashlib.sha256(code).digest() + code)
        except OSError as error:
            _say_once(
                f"Cannot keep the compiled code in {file.parent} ({error.strerror}), so it will be compiled again. "
                "Set NUMBA_CACHE_DIR to a folder that you can write to."
            )

    def _file(self, signature: Any, context: Any) -> Path:
        tools = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = repr((self._sources, str(signature), context.codegen().magic_tuple(), tools))
        folder = Path(numba.config.CACHE_DIR or user_cache_path("forestlab")) / "kernels"
        return folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def _sources(module: str, found: dict[str, str]) -> dict[str, str]:
    """The hash of a module, and of every module of its package that it imports, directly or not."""
    found[module], imports = _read(module)
    for name in imports:
        ours = name.partition(".")[0] == module.partition(".")[0]
        if ours and name not in found and getattr(sys.modules.get(name), "__file__", None):
            _sources(name, found)
    return found


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """A module's hash, and the dotted names that it imports at its top level."""
    module = sys.modules[name]
    source, imports = Path(str(module.__file__)).read_bytes(), []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            imports += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return hashlib.sha256(source).hexdigest(), imports


@cache
def _say_once(message: str) -> None:
    logging.getLogger("forestlab").warning(message)
