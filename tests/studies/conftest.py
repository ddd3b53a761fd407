from functools import cache

import pytest

import forestlab as fl
from forestlab.store import open_store
from forestlab.studies.record import StudyResult


def _runner(folders, engine):
    """Runs a study the first time it is asked for, and gives it as a fresh reader of the store finds it.

    One with options has a store of its own, or the pages would show it in place of the plain one.
    """
    shared = folders.mktemp(engine)

    @cache
    def run(name, **options):
        folder = folders.mktemp(engine) if options else shared
        id = fl.run_study(name, store=folder, engine=engine, **options).sweep_id
        store = open_store(folder)
        return StudyResult(store.find(id), store)

    return run


@pytest.fixture(scope="session")
def on_native(tmp_path_factory):
    return _runner(tmp_path_factory, "native")


@pytest.fixture(scope="session")
def on_sklearn(tmp_path_factory):
    return _runner(tmp_path_factory, "sklearn")
