from dataclasses import replace

import pytest

from forestlab.dashboard.frame.selection import MOST_LABELLED
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages.runs import run_table
from forestlab.errors import MissingArtifactError
from tests.dashboard.driving import draw


def fields(store, runs):
    return {column.get("field") for column in run_table(View(store), runs).columns}


def test_only_the_settings_that_differ_get_a_column(store, samples):
    one = store.runs([samples.classification])
    assert "m" in fields(store, one)
    assert not fields(store, one) & {"trees", "engine", "criterion", "max_depth", "origin", "test_r2"}
    assert {"criterion", "origin", "test_r2"} <= fields(store, one + store.runs([samples.regression]))


def test_a_blind_sweep_has_no_test_column(store, samples):
    assert not [field for field in fields(store, store.runs([samples.blind])) if field.startswith("test_")]


def test_errors_are_numbers_in_the_unit_that_is_shown(store, samples):
    runs = [store.runs([sweep])[-1] for sweep in (samples.classification, samples.regression)]
    classes, numbers = run_table(View(store), runs).rows
    assert classes["oob_error"] == pytest.approx(100 * runs[0].metrics["oob_error"])
    assert classes["oob_error_sd"] == pytest.approx(100 * runs[0].metrics["oob_error_sd"])
    assert numbers["oob_error"] ** 2 == pytest.approx(runs[1].metrics["oob_error"])


@pytest.mark.slow
def test_a_deleted_sweep_is_listed_only_on_request_and_comes_back(connect, own_store, samples):
    client = connect(own_store)
    client.post(f"/api/items/{samples.plane}/delete")
    assert samples.plane not in draw(client, "/runs").text
    assert samples.plane in draw(client, "/runs?deleted=1").text
    client.post(f"/api/items/{samples.plane}/restore")
    assert samples.plane in draw(client, "/runs").text


def test_a_note_must_be_text_of_a_fair_length(client, samples):
    assert client.post(f"/api/items/{samples.plane}/note", json={"text": 3}).status_code == 400
    assert "at most" in client.post(f"/api/items/{samples.plane}/note", json={"text": "x" * 9000}).json["error"]


def test_the_runs_of_very_many_sweeps_are_listed_without_reading_any_sweep(store, samples):
    def unread():
        raise AssertionError("A sweep's details were read.")

    run = store.runs([samples.regression])[0]
    sweeps = [replace(run.sweep, sweep_id=str(number), load_details=unread) for number in range(MOST_LABELLED + 1)]
    runs = [replace(run, run_id=sweep.sweep_id, sweep=sweep) for sweep in sweeps]
    assert {row["name"] for row in run_table(View(store), runs).rows} == {run.name}


def test_runs_are_listed_though_a_sweep_has_lost_what_would_label_them(store, samples):
    def lost():
        raise MissingArtifactError("details.json is lost.")

    whole, run = (store.runs([sweep])[0] for sweep in (samples.classification, samples.blind))
    runs = [whole, replace(run, sweep=replace(run.sweep, load_details=lost))]
    assert [row["name"] for row in run_table(View(store), runs).rows] == [whole.name, run.name]
