"""Stores of every released format, made by fixtures/make_store.py, must open, rerun and predict as they did."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import forestlab as fl
from forestlab.records import FORMAT_VERSION
from forestlab.store import open_store
from forestlab.sweeps.lineage import TABLES

pytestmark = pytest.mark.slow


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def location(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / f"format-{request.param}.zip", tmp_path)
    return tmp_path


@pytest.fixture
def named(store):
    return {sweep.name: sweep for sweep in store.sweeps() if not sweep.rerun_of}


def assert_same(old, new):
    """In all that `identical` looks at, but for the last digits, which another processor may round differently."""
    for before, after in zip(old, new, strict=True):
        assert after.settings == before.settings
        metrics = {name: value for name, value in before.metrics.items() if "seconds" not in name}
        assert {name: after.metrics[name] for name in metrics} == pytest.approx(metrics, rel=1e-9)
        for name in set(TABLES) & set(before.tables):
            assert_same_table(before.table(name).drop(columns="run_id"), after.table(name))


def assert_same_table(old, new):
    pd.testing.assert_frame_equal(old, new[old.columns], check_dtype=False, check_categorical=False, rtol=1e-9)


def test_it_opens_and_shows(store, named):
    sample, classes = named["sample"], named["classes"]
    assert {sweep.status for sweep in store.sweeps()} == {"finished"}
    assert (sample.metrics, store.document(sample, "params")) == ({"share": 0.632}, {"n": 2})
    assert (classes.note, classes.details.features) == ("A note", ("größe (cm)", "colour"))
    (rerun,) = (sweep for sweep in store.sweeps() if sweep.rerun_of)
    assert (rerun.identical, store.find(rerun.rerun_of).sweep) == (True, classes)
    for sweep in store.sweeps():
        shown = fl.show(sweep.sweep_id, store=store)
        empty = {name for one in (sweep, *shown.runs) for name in one.tables if one.table(name).empty}
        assert empty <= {"correlations", *(["predictions"] if sweep.blind else [])}
        assert "damage" not in [notice["kind"] for notice in shown.to_json()["notices"]]
        if sweep.kind == "sweep":
            assert len(shown.runs) == sweep.planned_runs
            assert shown.recommended in shown.runs or sweep.study


@pytest.mark.parametrize("name", ["classes", "regression", "groups", "time", "blind", "tracked"])
def test_a_sweep_reruns_to_the_same_numbers(store, location, named, name):
    again = fl.rerun(named[name].sweep_id, store=open_store(location), jobs=1)
    assert again.identical is not None and again.sweep.blind == (name == "blind")
    assert_same(store.runs([named[name].sweep_id]), again.runs)


def test_a_study_reruns_to_the_same_numbers(store, named):
    study = named["tree-variance"]
    again = fl.rerun(study.sweep_id, store=store, jobs=1).sweep
    assert again.metrics == pytest.approx(study.metrics, rel=1e-9) and set(again.tables) == set(study.tables)
    for name in study.tables:
        assert_same_table(study.table(name), again.table(name))
    assert_same(*(store.runs([each.params["sweep_id"]]) for each in (study, again)))


def test_a_blind_sweep_is_revealed_with_the_same_trees(store, named):
    blind = fl.show(named["blind"].sweep_id, store=store)
    revealed = fl.reveal(blind, jobs=1)
    assert revealed.summary["oob_error"].tolist() == pytest.approx(blind.summary["oob_error"].tolist(), nan_ok=True)
    assert blind.summary["test_error"].isna().all() and revealed.summary["test_error"].notna().all()


def test_its_runs_predict_what_they_did(store, location, named):
    recorded = json.loads((location / "predictions.json").read_text())
    assert {store.find(run_id).sweep.name for run_id in recorded} >= {"classes", "groups", "time", "blind", "tracked"}
    for run_id, columns in recorded.items():
        found = fl.predict(run_id, location / "new_rows.csv", store=store, jobs=1)
        assert list(found) == list(columns)
        assert_same_table(pd.DataFrame(columns), found)


def test_its_sweeps_are_compared_by_their_content(store, named):
    regression, classes = named["regression"], named["classes"]
    fewer = fl.rerun(classes.sweep_id, drop="colour", split_seed=1, store=store, jobs=1)
    assert fewer.sweep.name == "classes, without colour, split seed 1"
    contrast = fl.compare(fewer, regression.sweep_id, classes.sweep_id, store=store).conclusions.contrast
    assert [len(own) for own in contrast.subjects] == [2, 1]
    assert contrast.entries[1].side.changes == ("Columns", "Split seed")
