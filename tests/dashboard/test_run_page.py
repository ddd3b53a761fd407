import csv
import io
import math
import re

import numpy as np
import pytest

from forestlab.charts.regions import regions_figure
from forestlab.charts.tree import Span, unfold
from forestlab.charts.tuning import pruning_chart
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.jobs import place
from forestlab.dashboard.pages.final_model import final_model
from forestlab.dashboard.worker import WORK
from forestlab.data.dataset import decode
from forestlab.data.splitting import split
from forestlab.profile import Column
from forestlab.splits import value_text
from tests.dashboard.driving import draw
from tests.dashboard.samples import HOSTILE_FEATURES


def tree_of(store, sweep_id):
    return store.runs([sweep_id])[0]


def meets(rows, condition):
    """Reads a condition as a person would."""
    if condition.endswith(" (or missing)"):
        plain = condition.removesuffix(" (or missing)")
        return meets(rows, plain) | rows[next(word for word in plain.split() if word in rows)].isna()
    name, is_, levels = condition.partition(" is ")
    if levels in ("missing", "not missing"):
        return rows[name].isna() == (levels == "missing")
    return (
        rows[name].isin(re.split(" or |, ", levels.removeprefix("one of (").removesuffix(")")))
        if is_
        else rows.eval(condition.replace("≤", "<="))
    )


@pytest.mark.parametrize("sweep", ["classification", "regression"])
@pytest.mark.parametrize("depth", [1, 3, 8])
def test_each_rule_picks_out_the_rows_of_its_node(store, samples, sweep, depth):
    run = tree_of(store, getattr(samples, sweep))
    dataset = store.dataset(run.sweep)
    rows = decode(dataset).iloc[split(dataset, test_size=0.2, seed=42).train]
    ends = list(unfold(run.table("nodes"), dataset.profile, depth).ends())
    assert 2 <= len(ends) <= 2**depth
    assert sum(end.rows for end in ends) == len(rows)
    for end in ends:
        outcomes = rows["outcome"][np.logical_and.reduce([meets(rows, part) for part in end.rule.whole.split(" and ")])]
        assert len(outcomes) == end.rows, end.rule
        if sweep == "classification":
            assert (outcomes == end.prediction).mean() == pytest.approx(end.purity)
        else:
            assert float(end.prediction.replace(",", "")) == pytest.approx(outcomes.mean(), abs=0.51)


def test_a_single_tree_is_drawn_with_only_the_settings_that_it_takes(client, store, samples):
    tree, *_, forest = (draw(client, f"/run?run={run.run_id}").text for run in store.runs([samples.classification]))
    assert "could not be drawn" not in tree + forest
    assert "Leaf size" in tree and "Sample share" not in tree and "Sample share" in forest


def test_a_split_on_absence_alone_is_worded_as_one():
    column = Column(name="age", role="numeric", missing=3)
    assert Span(high=math.inf, missing=False).text(column) == "age is not missing"
    assert Span(low=math.inf).text(column) == "age is missing"


@pytest.mark.parametrize(
    ("value", "column", "text"),
    [
        (0.10000000149, {}, "0.1"),
        (1234567.5, {}, "1234567.5"),
        (1e9 + 0.125, {"offset": 1e9}, "1000000000.125"),
        (86_400, {"role": "date"}, "1970-01-02"),
        (3_660, {"role": "date", "clock": True}, "01:01:00"),
    ],
)
def test_a_threshold_keeps_the_digits_that_matter(value, column, text):
    assert value_text(value, Column(**{"name": "x", "role": "numeric", **column})) == text


def test_the_pruning_path_marks_the_tree_that_was_kept(store, samples):
    run = tree_of(store, samples.plane)
    figure = pruning_chart(run).figure
    assert figure["data"][-1]["x"] == [run.table("nodes")["feature"].isna().sum()]


def test_each_cell_of_the_plane_has_the_colour_of_its_prediction(store, samples):
    run = store.runs([samples.plane])[-1]
    regions = run.table("regions")
    figure, _ = regions_figure(regions, run.sweep.table("points"), run.sweep.details)
    cells = figure["data"][0]
    shown = [int(cells["z"][cells["y"].index(y)][cells["x"].index(x)]) for x, y in regions[["x", "y"]].to_numpy()]
    assert shown == regions["prediction"].cat.codes.tolist()
    assert figure["layout"]["yaxis"]["ticktext"] == ["blue", "green", "red"]


def test_a_name_that_begins_like_a_formula_is_downloaded_as_text(client, samples):
    response = client.get("/csv", query_string={"page": "/run", "chart": "columns", "runs": samples.hostile})
    names = [row["name"] for row in csv.DictReader(io.StringIO(response.data.decode("utf-8-sig")))]
    assert f"'{HOSTILE_FEATURES[1]}" in names


@pytest.mark.slow
def test_the_button_refits_on_all_rows_and_the_two_runs_then_link_to_each_other(own_store, samples):
    run = tree_of(own_store, samples.regression)
    view = View(own_store, "")
    (offer,) = final_model(view, run)
    order = place(own_store, offer.button.order, offer.button.arguments)
    (final,) = WORK[order.work](**order.arguments, store=own_store, progress=None).runs
    (forth,), (back,) = final_model(view, run), final_model(view, final)
    assert forth.button is None and forth.link[1].endswith(f"run={final.run_id[:8]}")
    assert "no row is left to test it on" in back.text and back.link[1].endswith(f"run={run.run_id[:8]}")
    assert final.sweep.sweep_id not in [sweep.sweep_id for sweep in View(own_store, "").sweeps]
