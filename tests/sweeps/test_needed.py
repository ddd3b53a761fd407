"""Needed features from end to end: what a sweep measures itself, and the job."""

import json

import pandas as pd
import pytest

import forestlab as fl
from benchmarks.needed import bystander_table
from forestlab.errors import ForestlabError
from forestlab.sweeps import needs
from tests.sweeps.samples import ONE_FOREST, classes, numbers

pytestmark = pytest.mark.slow
TABLES = ("needs", "selection_curve", "selection_order")


def test_a_sweep_tells_causes_from_a_bystander(store):
    result = fl.sweep(bystander_table(0), "y", store=store, jobs=1, **ONE_FOREST)
    found = json.loads(json.dumps(result.to_json(), allow_nan=False))["conclusions"]
    assert "bystander" in found["signal_features"]
    assert found["needed_features"] == ["cause", "small_cause"]
    small = next(need for need in found["feature_needs"] if need["features"] == ["small_cause"])
    assert 0 < small["lower"] < 0.5**2 < small["upper"]
    assert found["smallest_set"] is None
    assert len(result.plot("needed").data) == len(found["feature_needs"])
    with pytest.raises(ForestlabError, match="forestlab needed"):
        result.plot("selection")


@pytest.mark.parametrize(("rare", "trees"), [(False, needs.FEWEST_TREES), (True, needs.MOST_TREES)])
def test_ample_rows_take_fewer_trees_unless_a_class_is_rare(store, monkeypatch, rare, trees):
    monkeypatch.setattr(needs, "AMPLE_ROWS", 300)
    table = bystander_table(0)
    table["y"] = table["y"] > table["y"].quantile(0.9) if rare else table["y"]
    found = fl.needed(fl.sweep(table, "y", store=store, jobs=1, **ONE_FOREST), jobs=1)
    shown = fl.show(found)
    assert set(shown.table("needs")["trees"]) == {trees}
    assert "cause" in shown.conclusions.needed_features and "bystander" not in shown.conclusions.needed_features
    assert shown.conclusions.needs.selection.features[0] == "cause"


def test_costly_refits_wait_for_the_job_whose_results_show_on_the_sweep(store, monkeypatch):
    monkeypatch.setattr(needs, "SMALL_WORK", 0)
    sweep = fl.sweep(numbers(), "y", store=store, jobs=1, blind=True, **ONE_FOREST)
    assert sweep.conclusions.needed_features is None
    assert "is not measured yet" in sweep.conclusions.needs.sentence

    fl.needed(sweep, jobs=1)
    shown = fl.show(sweep.sweep_id, store=store.location)
    job = shown.sweep.needed
    assert shown.conclusions.needed_features == ["x0", "x1"]
    assert shown.conclusions.needs.selection.features == ("x0", "x1")
    assert shown.table("selection_curve")["features"].tolist() == [0, 1, 2, 3, 4, 5]
    assert (job.kind, job.rerun_of, job.summary[0]) == ("needed", sweep.sweep_id, shown.conclusions.needs.sentence)

    again = fl.rerun(job.sweep_id, store=store, jobs=2)
    assert again.identical
    store.delete(again.sweep_id)
    assert fl.show(sweep).sweep.needed.sweep_id == job.sweep_id
    with pytest.raises(ForestlabError, match="Name that sweep"):
        fl.needed(job.sweep_id, store=store)

    fl.purge(sweep)
    assert {job.sweep_id, again.sweep_id}.isdisjoint(one.sweep_id for one in store.sweeps(deleted=True))


def test_an_interrupted_job_shows_nothing_until_it_is_resumed(store):
    def stop(progress):
        if progress.message == "Keeping fewer features":
            raise KeyboardInterrupt

    sweep = fl.sweep(classes(), "y", store=store, jobs=1, **ONE_FOREST)
    with pytest.raises(KeyboardInterrupt):
        fl.needed(sweep, jobs=1, progress=stop)
    job = store.sweeps()[0]
    assert (job.status, fl.show(sweep).sweep.needed) == ("interrupted", None)
    fl.resume(job.sweep_id, store=store, jobs=1)
    resumed, whole = fl.show(sweep), fl.needed(sweep, jobs=1)
    assert resumed.sweep.needed.sweep_id == job.sweep_id != whole.sweep.needed.sweep_id
    for name in TABLES:
        pd.testing.assert_frame_equal(resumed.table(name), whole.table(name))


def test_the_test_rows_play_no_part(store):
    train, tests = numbers(), (numbers(50, seed=1), numbers(60, seed=2))
    one, other = (fl.sweep(train, "y", test_file=test, store=store, jobs=1, **ONE_FOREST) for test in tests)
    pd.testing.assert_frame_equal(one.table("needs"), other.table("needs"), rtol=1e-4)


def test_a_tracked_forest_is_refitted_by_its_nearest_settings(store):
    from sklearn.ensemble import ExtraTreesRegressor

    frame = numbers(150, 2)
    X, y = frame.drop(columns="y"), frame["y"]
    tracked = fl.track(ExtraTreesRegressor(10, random_state=0).fit(X, y), X, y, store=store, jobs=1)
    found = fl.needed(tracked, jobs=1).conclusions.needs
    assert found.features == ["x0", "x1"]
    assert "nearest" in found.notes[0]
