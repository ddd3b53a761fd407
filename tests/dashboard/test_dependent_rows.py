"""The pages, the charts and the form, for sweeps that hold out groups or later rows."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest

import forestlab as fl
from forestlab.charts import timeline
from forestlab.conclusions import along_time
from forestlab.dashboard.components.blocks import Callout, Chart, cards
from forestlab.dashboard.components.content import page_sections, sections_figures, sections_html
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import PAGES, runs
from forestlab.dashboard.pages.footing import footings
from forestlab.dashboard.report import render_report
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from forestlab.sweeps.plan import feature_names
from tests.dashboard.driving import draw, upload
from tests.dashboard.samples import QUICK, series, visits
from tests.dashboard.test_new_sweep import csv, drafted

pytestmark = pytest.mark.slow


def sections(store, path, *sweep_ids):
    (page,) = (one for one in PAGES if one.path == path)
    return list(page_sections(page, View(store, f"runs={','.join(sweep_ids)}")))


def opening(store, path, sweep_id):
    return next(block for block in sections(store, path, sweep_id)[0].blocks if isinstance(block, Callout))


@pytest.mark.parametrize(
    ("task", "options"), [("regression", {}), ("classification", {}), ("regression", {"blind": True})]
)
def test_along_time_every_chart_is_drawn_and_nothing_is_called_oob(tmp_path, task, options):
    result = fl.sweep(series(task), "outcome", time="date", m="1,2", store=tmp_path, **QUICK, **options)
    keys = set()
    for path in ("/", "/trajectories", "/tuning", "/features", "/verdict", "/run"):
        found = sections(result.store, path, result.sweep_id)
        headings = [list(card.data().columns) for card in cards(found) if card.data]
        assert not re.findall(
            r"(?i).{0,30}(?:oob|out.of.bag)", f"{sections_html(found)}{sections_figures(found)}{headings}"
        )
        assert all(card.figure["data"] for card in cards(found) if isinstance(card, Chart))
        keys |= {card.key for card in cards(found)}
    assert keys >= {"curves", "enough-trees", "error-by-m", "trees-by-m", "intervals", "time"}
    assert 'id="card-time"' in render_report(View(result.store, f"runs={result.sweep_id}"))


def test_the_time_chart_shows_the_truth_with_a_gap_before_each_period(store, samples):
    actual, last_known, _ = fl.show(samples.timed, store=store).plot("time").data
    known, table = np.isfinite(actual.y), series()
    assert (~known).sum() == 3
    assert actual.y[known] == pytest.approx(table["outcome"].tail(known.sum()).to_numpy(), abs=1e-4)
    assert actual.x[-1] == table["date"].iloc[-1].timestamp() * 1000
    before = table["outcome"].shift().tail(known.sum()).to_numpy()
    for stretch in np.split(np.arange(known.sum()), np.flatnonzero(~known) - np.arange(3)):
        assert last_known.y[known][stretch] == pytest.approx(before[stretch[0]], abs=1e-4)


def test_a_long_series_is_averaged_within_its_periods(store, samples, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_POINTS", 20)
    result = fl.show(samples.timed, store=store)
    actual, last_known, _ = result.plot("time").data
    assert len(actual.y) <= 27 and len(set(last_known.y[np.isfinite(actual.y)].round(3))) == 4
    assert np.nanmean(actual.y) == pytest.approx(along_time(result.recommended)["truth"].mean(), rel=0.05)


def test_only_a_sweep_along_time_has_a_time_chart_and_a_last_known_value(store, samples):
    timed, grouped = (fl.show(one, store=store) for one in (samples.timed, samples.grouped))
    assert "last known value" in timed.plot("verdict").layout.title.subtitle.text.replace("<br>", " ")
    assert "They count patients" in grouped.plot("verdict").layout.title.subtitle.text
    with pytest.raises(ForestlabError, match="along a time column"):
        grouped.plot("time")


@pytest.mark.parametrize("path", ["/", "/run"])
def test_a_page_opens_with_what_its_errors_are_errors_on(client, store, samples, path):
    chosen, plain = (opening(store, path, one) for one in (samples.grouped, samples.regression))
    assert (chosen.title, chosen.tone) == ("Errors are measured on new patients.", "good")
    assert "would have claimed" in chosen.text
    assert "Random rows will be held out" in draw(client, chosen.link[1]).text
    assert (plain.title, plain.tone) == ("Errors are measured on more rows like these.", "quiet")


def test_the_report_states_its_grounds_and_asks_nothing_of_a_client(store, samples):
    chosen, plain = (
        footings([fl.show(one, store=store).sweep], linked=False)[0] for one in (samples.grouped, samples.regression)
    )
    assert "would have claimed" in chosen.text and "ask for" not in chosen.text
    assert plain.text.endswith("errors on new ones may be larger.") and "name that column" not in plain.text


def test_errors_on_different_rows_share_no_axis(own_store, samples):
    plain = fl.rerun(samples.timed, independent=True, store=own_store, jobs=1)
    found = sections(own_store, "/", samples.timed, plain.sweep_id)
    assert "get no paired verdict: the one is tested on the last" in found[0].blocks[0].lead
    assert "cannot be compared" in found[1].blocks[0].text
    assert [card.title for card in cards(found[1:])].count("How many trees?") == 2
    view = View(own_store, f"runs={samples.timed},{plain.sweep_id}")
    rows = {row["id"]: row for row in runs.sweep_table(view, view.sweeps).rows}
    assert (rows[samples.timed]["held_out"], rows[plain.sweep_id]["held_out"]) == ("along date", "random rows")
    assert rows[samples.timed]["forward_error"] > rows[plain.sweep_id]["oob_error"]


@pytest.mark.parametrize(
    ("values", "kind", "column"),
    [
        ({}, "groups", "patient_id"),
        ({"hold_out": "independent", "group": "colour"}, "rows", None),
        ({"hold_out": "group", "group": "patient_id"}, "groups", "patient_id"),
        ({"hold_out": "time", "time": "size", "group": "patient_id"}, "time", "size"),
    ],
)
def test_the_form_holds_out_what_is_asked_for(client, store, samples, values, kind, column):
    for data in (f"upload:{upload(client, csv(visits()))}", f"stored:{samples.grouped}"):
        validation = drafted(client, store, data=data, target="outcome", **values)[1].profile.validation
        assert (validation.kind, validation.column) == (kind, column)


@pytest.mark.parametrize(
    ("values", "message"),
    [({"hold_out": "group"}, "Choose the group column"), ({"hold_out": "time", "time": "colour"}, "colour")],
)
def test_the_form_shows_a_refusal_beside_the_field_that_mends_it(client, values, message):
    data = f"upload:{upload(client, csv(visits()))}"
    text = draw(client, f"/new?{urlencode({'data': data, 'target': 'outcome', **values})}").text
    assert re.search(f'{message}[^"]*"[^/]*notice-warning', text) and "Hold out" in text
    assert "Start the sweep" not in text


def test_a_calendar_part_is_listed_and_can_be_left_out(client, store, samples):
    for data in (f"upload:{upload(client, csv(series()))}", f"stored:{samples.timed}"):
        assert "the weekday of date" in draw(client, f"/new?data={data}&target=outcome").text
        spec, dataset, _ = drafted(client, store, data=data, target="outcome", **{"role.date (weekday)": "ignored"})
        assert set(feature_names(spec, dataset.profile)) == {"size", "noise", "colour", "date"}


def test_a_profile_names_the_test_file_as_what_is_held_out():
    rows = series()
    profile = load(rows[:200], target="outcome", test=rows[200:]).profile
    assert profile.validation.kind == "time" and "Held out: the test file's 40 rows." in str(profile)
