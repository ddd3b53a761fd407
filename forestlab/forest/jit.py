"""How the numerical code is typed, compiled and cached.

Compiled functions never allocate: Python hands them their scratch arrays. That lets them run without Numba's
reference counting, which would otherwise cost more than the work of a small node.
"""

import dis
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numpy.typing import ArrayLike, NDArray
from platformdirs import user_cache_path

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
_THIS_FILE = Path(__file__).read_bytes()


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
        self._function = function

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
        code = _THIS_FILE, _ingredients(self._function, {}), list(map(_layout, signature))
        key = repr((code, context.codegen().magic_tuple(), tools))
        folder = Path(numba.config.CACHE_DIR or user_cache_path("forestlab")) / "kernels"
        return folder / f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def _ingredients(function: Any, found: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The bytecode of a function and of those of its package that it reaches, and every value that they read."""
    own = found[f"{function.__module__}.{function.__qualname__}"] = [function.__defaults__]
    package = function.__module__.partition(".")[0]
    for value in _mentions(function.__code__, function.__globals__):
        value = getattr(value, "__wrapped__", value)
        if hasattr(value, "__name__"):
            name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', value.__name__)}"
            own += name, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
            if isinstance(value, FunctionType) and name.startswith(f"{package}.") and name not in found:
                _ingredients(value, found)
        else:
            own.append((value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value)
    return found


def _mentions(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    yield from (code.co_code, code.co_names)
    for constant in code.co_consts:
        yield from _mentions(constant, scope) if isinstance(constant, CodeType) else [constant]
    value = None
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType | type):
            value = getattr(value, step.argval)
        else:
            value = scope.get(step.argval) if step.opname == "LOAD_GLOBAL" else None
        yield value


def _layout(argument: Any) -> Any:
    """Numba's name for a named tuple's type leaves out the names of its fields."""
    if isinstance(argument, numba.types.BaseNamedTuple):
        return argument.instance_class, argument.fields, list(map(_layout, argument))
    return str(argument)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("forestlab").warning(message)
