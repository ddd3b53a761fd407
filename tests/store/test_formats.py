"""Stores of every released format, made by fixtures/make_store.py, must keep opening."""

import shutil
from pathlib import Path

import pytest

import forestlab as fl
from forestlab.records import FORMAT_VERSION
from forestlab.store import open_store

pytestmark = pytest.mark.slow


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def location(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / f"format-{request.param}.zip", tmp_path)
    return tmp_path


def test_it_opens_and_shows(store):
    study, *dependent, rerun, regression, classes = store.sweeps()
    assert {sweep.status for sweep in store.sweeps()} == {"finished"}
    assert (study.metrics, store.document(study, "params"), len(study.table("rows"))) == (
        {"share": 0.632},
        {"n": 2},
        80,
    )
    assert (classes.note, classes.details.features) == ("A note", ("größe (cm)", "colour"))
    assert (rerun.identical, store.find(rerun.rerun_of).sweep) == (True, classes)
    for sweep in (classes, regression, *dependent):
        shown = fl.show(sweep.sweep_id, store=store)
        assert len(shown.runs) == sweep.planned_runs
        assert shown.to_json()["conclusions"]["recommended_run_id"] in [run.run_id for run in shown.runs]
        assert all(len(run.table(name)) for run in shown.runs for name in run.tables)


def test_it_reruns_to_the_same_errors(store, location):
    for sweep in (one for one in store.sweeps()[1:] if not one.rerun_of):
        again = fl.rerun(sweep.sweep_id, store=open_store(location))
        for old, new in zip(store.runs([sweep.sweep_id]), again.runs, strict=True):
            assert new.settings == old.settings
            # Not `identical`: another processor may round the last digit differently.
            errors = {name: value for name, value in old.metrics.items() if name.endswith("_error")}
            assert {name: new.metrics[name] for name in errors} == pytest.approx(errors, rel=1e-9)


def test_its_sweeps_are_compared_by_their_content(store):
    *_, regression, classes = store.sweeps()
    fewer = fl.rerun(classes.sweep_id, drop="colour", split_seed=1, store=store, jobs=1)
    assert fewer.sweep.name == "classes, without colour, split seed 1"
    contrast = fl.compare(fewer, regression.sweep_id, classes.sweep_id, store=store).conclusions.contrast
    assert [len(own) for own in contrast.subjects] == [2, 1]
    assert contrast.entries[1].side.changes == ("Columns", "Split seed")
