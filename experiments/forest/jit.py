"""How the numerical code is compiled and cached.

Compiled functions never allocate: Python hands them their scratch arrays. That lets them run without Numba's
reference counting, which would otherwise cost more than the work of a small node.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder())
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = users_folder


def inlined(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


@cache
def _cache_folder() -> Path:
    # Numba notices a change to a kernel's own file only, not to the files it calls into, nor to bounds checking.
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    package = Path(__file__).parent.parent
    for source in sorted([*package.glob("forest/**/*.py"), *package.glob("measure/**/*.py")]):
        digest.update(source.read_bytes())
    return Path(numba.config.CACHE_DIR or user_cache_path("forestlab")) / "kernels" / digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Explains the pause of a first run, once."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("experiments."):
            self.said = True
            logging.getLogger("forestlab").warning("Compiling the tree code for this machine. This happens once.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
