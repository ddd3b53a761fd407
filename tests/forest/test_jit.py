"""The compile cache, on one tiny kernel in a package of its own."""

import importlib
import sys

import numba
import pytest

from forestlab.forest import jit

SOURCES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "unrelated.py": "",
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

@kernel
def twice(x):
    return 2 * inner.step(x)
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the kernel afresh, and gives twice(10) and whether it came from the cache."""
    (tmp_path / "tiny" / "deep").mkdir(parents=True)
    for name, source in SOURCES.items():
        (tmp_path / "tiny" / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run():
        jit._read.cache_clear()
        importlib.import_module("tiny.unrelated")
        twice = importlib.import_module("tiny.outer").twice
        try:
            return twice(10), bool(twice.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
                del sys.modules[name]

    return run


def test_a_kernel_is_compiled_again_only_if_something_that_it_imports_changes(run, tmp_path):
    assert run() == (22, False)
    (tmp_path / "tiny" / "unrelated.py").write_text("CHANGED = True\n")
    assert run() == (22, True)
    (tmp_path / "tiny" / "constants.py").write_text("STEP = 5\n")
    assert run() == (30, False)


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
