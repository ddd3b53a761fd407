"""What may change with any release of MLflow is known to one module."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STORE = ROOT / "forestlab" / "store"
INTERNALS = STORE / "mlflow_internals.py"
SOURCES = [path for folder in ("forestlab", "dashboard", "experiments") for path in (ROOT / folder).rglob("*.py")]
PUBLIC = re.compile(r"mlflow(\.(MlflowClient|entities|exceptions|models|sklearn|types)(\.[A-Za-z]\w*)*)?")


def nodes(path):
    return ast.walk(ast.parse(path.read_text("utf-8")))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def private(path):
    """MLflow's private modules, SQLite, and in the store the underscore names of other objects."""
    for name in imports(path):
        if name.partition(".")[0] in ("mlflow", "sqlite3") and not PUBLIC.fullmatch(name):
            yield name
    for node in nodes(path) if path.parent == STORE else ():
        if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr) and ast.unparse(node.value) != "self":
            yield ast.unparse(node)


def test_one_module_holds_mlflows_private_names_and_its_sql():
    found = {path: names for path in SOURCES if (names := list(private(path)))}
    assert {"sqlite3", "client._tracking_client"} < set(found.pop(INTERNALS))
    assert found == {}


@pytest.mark.slow
def test_the_product_mocks_nothing():
    assert [path for path in SOURCES if any(name.startswith(("unittest", "mock")) for name in imports(path))] == []


def test_the_stores_modules_have_no_import_cycle():
    needs = {
        path.stem: {name.split(".")[2] for name in imports(path) if name.startswith("forestlab.store.")}
        for path in STORE.glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert set(order) == set(needs)
