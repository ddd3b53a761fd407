import functools

import pytest

import forestlab as fl
from forestlab.store import open_store
from tests.models.samples import SMALL, training


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    return open_store(tmp_path_factory.mktemp("models") / "store")


@pytest.fixture(scope="package")
def swept(store):
    """A sweep of the awkward table, made once for each set of options."""

    @functools.cache
    def sweep(target, **options):
        return fl.sweep(training(target), target, store=store, **SMALL | {"models": "forest", "m": 2} | options)

    return sweep


@pytest.fixture(autouse=True)
def _leaves_no_stray_store(tmp_path_factory, monkeypatch):
    here = tmp_path_factory.mktemp("cwd")
    monkeypatch.chdir(here)
    yield
    assert list(here.iterdir()) == []
