"""The compile cache, on one tiny kernel in a package of its own."""

import importlib
import sys

import numba
import pytest
from numba.extending import is_jitted

from forestlab.forest import jit

SOURCES = {
    "__init__.py": "",
    "base.py": "BASE = 0\n",
    "constants.py": "from .base import BASE\nSTEP = BASE + 1\nUNUSED = 1\n",
    "records.py": "from collections import namedtuple\nPair = namedtuple('Pair', 'x y')\n",
    "deep/__init__.py": "",
    "deep/inner.py": f"""
from {jit.__name__} import inlined
from ..constants import STEP

@inlined
def step(x):
    return x + STEP
""",
    "outer.py": f"""
from {jit.__name__} import kernel
from tiny.deep import inner
from tiny.records import Pair

@kernel
def twice(pair):
    return 2 * inner.step(pair.x)
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the kernel afresh, and gives its result and whether it came from the cache."""
    (tmp_path / "tiny" / "deep").mkdir(parents=True)
    for name, source in SOURCES.items():
        (tmp_path / "tiny" / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run():
        outer = importlib.import_module("tiny.outer")
        try:
            return outer.twice(outer.Pair(10, 20)), bool(outer.twice.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
                del sys.modules[name]

    return run


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("outer.py", "2 *", "3 *", (33, False)),
        ("deep/inner.py", "x + STEP", "x - STEP", (18, False)),
        ("constants.py", "+ 1", "+ 5", (30, False)),
        ("base.py", "0", "4", (30, False)),
        ("records.py", "x y", "y x", (42, False)),
        ("constants.py", "UNUSED = 1", "UNUSED = 2", (22, True)),
        ("outer.py", "@kernel", "UNUSED = 1\n@kernel", (22, True)),
    ],
)
def test_a_kernel_is_compiled_again_only_if_something_that_it_uses_changes(run, tmp_path, file, old, new, expected):
    assert run() == (22, False)
    (tmp_path / "tiny" / file).write_text(SOURCES[file].replace(old, new))
    assert run() == expected


def test_no_kernels_key_holds_an_address():
    """The kernel would be compiled again on every start."""
    importlib.import_module("forestlab.measure.fit")
    modules = [module for name, module in sys.modules.items() if name.startswith("forestlab.")]
    kernels = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    ingredients = repr([jit._ingredients(kernel.py_func, {}) for kernel in kernels])
    assert "forest.instructions.count_bits" in ingredients
    assert " at 0x" not in ingredients


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: data[::-1],
    "machine code": lambda data: data.replace(b"\0\0\0\0", b"\0\0\0\1"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_cache_is_replaced(run, tmp_path, kind):
    run()
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    file.write_bytes(DAMAGE[kind](file.read_bytes()))
    assert [run(), run()] == [(22, False), (22, True)]


def test_a_kernel_runs_where_nothing_can_be_written(run, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(jit, "_say_once", said.append)
    (tmp_path / "cache").touch()
    assert run() == (22, False)
    assert "Set NUMBA_CACHE_DIR" in said[-1]
