import json
import re
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.options import as_text, by_label
from forestlab.dashboard.pages.new.draft import draft
from forestlab.dashboard.report import render_report
from forestlab.parameters import PARAMETERS
from forestlab.sweeps.lookup import stored_spec
from tests.dashboard.driving import draw, ended, upload
from tests.dashboard.samples import table
from tests.data.tables import customers, faulty_table
from tests.data.test_more_formats import FORMATS

FLAG = re.compile(rf"--(no-)?({'|'.join(PARAMETERS).replace('_', '-')})(?![\w:-])")
pytestmark = pytest.mark.slow


def csv(frame):
    return frame.to_csv(index=False).encode()


def drafted(client, store, **values):
    """The spec, data set and order that the form's values stand for."""
    with client.application.app_context():
        sweep = draft(View(store, urlencode(values)))
        return *sweep.resolve(), sweep.order()


def test_the_form_waits_for_a_target_then_gives_the_size_of_the_job(client):
    address = f"/new?data=upload:{upload(client, csv(table('classification')))}"
    assert "Start the sweep" not in draw(client, address).text
    ready = draw(client, f"{address}&target=outcome&m=1,2&trees=50&repeats=2")
    assert "6 runs · 10 fits · 302 trees on 96 training rows" in ready.text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("trees=1,000", "“Trees”"),
        ("min_samples_leaf=1+5", "a space inside"),
        ("m=9", "“Features per split (m)” 9"),
        ("trees=many", "“Trees”"),
        ("replace=0&max_samples=1", "“No” in “Replacement” with “Sample share” 1"),
        ("models=", "at least one model"),
    ],
)
def test_a_bad_option_is_explained_in_the_form_and_starts_nothing(client, query, message):
    assert message in draw(client, f"/new?data=builtin:iris&{query}").text
    refused = client.post(f"/api/sweeps?data=builtin:iris&{query}")
    assert refused.status_code == 400
    assert message in refused.json["error"] and not FLAG.search(refused.json["error"])


@pytest.mark.parametrize("content", [b"", b"\0\1\2\3" * 100])
def test_a_file_that_is_no_table_is_explained(client, content):
    text = draw(client, f"/new?data=upload:{upload(client, content)}").text
    assert "notice-warning" in text
    assert "could not be drawn" not in text


@pytest.mark.parametrize("kind", ["sav", "dta", "xpt", "ods", "feather", "json", "json lines", "arff"])
def test_an_upload_may_be_of_any_format(client, store, tmp_path, kind):
    token = upload(client, FORMATS[kind](customers(), tmp_path), "upload")
    _, dataset, _ = drafted(client, store, data=f"upload:{token}", test=token, target="churn")
    assert (dataset.profile.rows, dataset.profile.test_rows) == (60, 60)


def test_reading_options_and_roles_reach_the_sweep(connect, own_store, tmp_path):
    frame = table("regression").fillna(-200).assign(code=np.arange(120) % 4, **{"a, b": np.arange(120) % 7})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table("classification").to_excel(book, sheet_name="first", index=False)
        frame.to_excel(book, sheet_name="second", index=False, startrow=2)
    client = connect(own_store)
    values = {
        "data": f"upload:{upload(client, (tmp_path / 'book.xlsx').read_bytes(), 'book.xlsx')}",
        **{"sheet": "second", "header_row": 3, "na": -200, "target": "outcome", "models": "forest", "trees": 5},
        **{"role.code": "categorical", "role.a, b": "ignored"},
    }
    assert ended(client, client.post("/api/sweeps", query_string=values))["state"] == "finished"
    profile = own_store.sweeps()[0].details.report
    columns = {column.name: column for column in profile.columns}
    assert (profile.name, profile.task, profile.rows) == ("book.xlsx", "regression", 120)
    assert (columns["noise"].missing, columns["code"].role, columns["a, b"].role) == (12, "categorical", "ignored")


def test_a_test_file_takes_the_place_of_the_split(client, store):
    frame = table("classification")
    train, test = upload(client, csv(frame[:100])), upload(client, csv(frame[100:]))
    _, dataset, _ = drafted(client, store, data=f"upload:{train}", test=test, target="outcome")
    assert dataset.held_out.sum() == 20


def test_a_test_file_without_the_target_is_sent_to_the_predict_page(client):
    frame = table("classification")
    train, test = upload(client, csv(frame[:100])), upload(client, csv(frame[100:].drop(columns="outcome")))
    text = draw(client, f"/new?data=upload:{train}&test={test}&target=outcome").text
    assert "use the Predict page" in text and "Leave it out" in text and "forestlab predict" not in text


def test_a_stored_table_is_offered_by_its_sweep_and_not_by_its_final_model(connect, own_store, samples):
    final = fl.refit(samples.regression, store=own_store)
    text = draw(connect(own_store), "/new").text
    assert f"stored:{samples.regression[:12]}" in text and final.sweep_id[:12] not in text


def test_a_rerun_orders_only_what_was_changed(client, store, samples):
    stored = f"stored:{samples.classification}"
    assert drafted(client, store, data=stored, trees="20", m="1, 2")[2].arguments == {"id": samples.classification}
    spec, _, order = drafted(client, store, data=stored, trees="30", m="", **{"role.noise": "ignored"})
    assert order.arguments == {"id": samples.classification, "trees": "30", "m": None, "features": ["size", "colour"]}
    assert (spec.trees, spec.repeats) == (30, 2)


def test_a_runs_form_holds_its_own_settings(client, store, samples):
    run = store.runs([samples.classification])[-1]
    spec, _, _ = drafted(client, store, data=f"stored:{run.run_id}")
    assert (spec.models, spec.m) == (("forest",), ("2",))


def test_a_stored_table_can_take_another_target(client, store, samples):
    values = {"target": "size", "positive": "sold", "m": "1", "role.noise": "ignored"}
    spec, dataset, _ = drafted(client, store, data=f"stored:{samples.classification}", **values)
    assert (dataset.profile.task, spec.positive, spec.features) == ("regression", None, ("colour", "outcome"))


@pytest.fixture
def tuned(own_store):
    """The form's address for a sweep with options that a rerun could lose."""
    options = {"criterion": "entropy", "class_weight": "balanced", "positive": "sold", "na": ["-99,0", 7, 8]}
    frame = table("classification").assign(later=lambda f: f["outcome"].shift(fill_value="kept"))
    result = fl.sweep(frame, "outcome", store=own_store, models="forest", m=1, trees=5, repeats=1, **options)
    return f"stored:{result.sweep_id}"


def test_a_rerun_on_another_target_runs_what_the_form_shows(connect, own_store, tuned):
    client = connect(own_store)
    for target, name, positive in (("later", "forest m=1 entropy balanced", "sold"), ("size", "forest m=1", None)):
        spec, _, order = drafted(client, own_store, data=tuned, target=target)
        again = fl.rerun(**order.arguments, store=own_store)
        assert (again.runs[0].name, again.sweep.details.positive) == (name, positive)
        assert stored_spec(again.sweep) == spec


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("na=", "no longer holds the cells"),
        ("na=7, 8", "no longer holds the cells"),
        ("models=bagging", "applies to forests only"),
        ("target=size&class_weight=balanced", "classification only"),
    ],
)
def test_a_rerun_that_cannot_run_as_shown_is_refused(connect, own_store, tuned, query, message):
    client = connect(own_store)
    assert message in draw(client, f"/new?data={tuned}&{query}").text
    assert client.post(f"/api/sweeps?data={tuned}&{query}").status_code == 400


def test_stored_marks_are_shown_as_they_can_be_typed(connect, own_store, tuned):
    client = connect(own_store)
    shown = as_text(drafted(client, own_store, data=tuned)[0].na)
    assert drafted(client, own_store, data=tuned, na=f"{shown}, 9")[0].na == ("-99,0", "7", "8", "9")


def test_every_parameter_with_a_place_has_its_field(client):
    text = draw(client, f"/new?data=upload:{upload(client, csv(table('classification')))}&target=outcome").text
    assert [name for name, each in PARAMETERS.items() if each.form and f'"param": "{name}"' not in text] == []


def test_the_form_offers_each_remedy_and_shows_no_flag(client):
    address = f"/new?data=upload:{upload(client, csv(faulty_table()))}&target=outcome&na=?&role.spare=ignored"
    text = draw(client, address).text
    assert not FLAG.search(text)
    assert "See “Missing marks”." in text and "day first (“Dates”)" in text
    for change in (
        {"role.twin": "ignored"},
        {"role.answer": "feature"},
        {"role.width": "categorical"},
        {"na": "?, -999"},
        {"class_weight": "balanced"},
    ):
        assert json.dumps(json.dumps(change)) in text


def test_pages_and_report_show_no_flag_and_only_the_notices_that_apply(connect, own_store):
    options = {"models": "tree,forest", "m": 1, "trees": 5, "repeats": 1, "drop": "spare", "na": "?"}
    whole = fl.sweep(faulty_table(), "outcome", store=own_store, **options)
    part = fl.rerun(whole.sweep_id, features="depth,zip", store=own_store)
    assert whole.notices[0].kind == "leak"
    client = connect(own_store)
    for result in (whole, part):
        query = f"runs={result.sweep_id}"
        pages = [draw(client, f"{path}?{query}").text for path in ("/", "/run")]
        form = draw(client, f"/new?data=stored:{result.sweep_id}").text
        with client.application.app_context():
            report = re.sub(r"<(script|style).*?</\1>", "", render_report(View(own_store, query)), flags=re.S)
        for text in (*pages, form, report, repr(result), result._repr_html_()):
            assert ("gives the target away" in text) == (result is whole)
            assert "-999 recurs" in text and not FLAG.search(text)
        assert all(urlencode({"na": "?, -999"}) in text for text in pages)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Check --header-row.", "Check “Header row”."),
        ("Use --task regression or --decimal ','.", "Use “A number” in “Read it as” or “Comma” in “Decimal mark”."),
        ("The table's '--seed' is no --target.", "The table's '--seed' is no “Column to predict”."),
    ],
)
def test_options_are_named_by_their_labels(message, shown):
    assert by_label(message) == shown


def test_a_jobs_refusal_shows_no_flag(connect, own_store, samples):
    client = connect(own_store)
    asked = {"order": "top-features", "arguments": {"id": samples.classification, "top_features": 99}}
    job = ended(client, client.post("/api/jobs", json=asked))
    assert job["state"] == "failed" and job["message"].startswith("The number of leading features must be")
