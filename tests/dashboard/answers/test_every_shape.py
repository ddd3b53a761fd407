"""Whatever was swept and whatever the address says, every page builds valid charts, tables and downloads."""

import json
import re
import shutil
from pathlib import Path

import plotly.graph_objects as go
import pytest

from forestlab.charts.theme import TEMPLATES
from forestlab.dashboard.components.blocks import Callout, Chart, Headline, Table, cards
from forestlab.dashboard.components.content import sections_figures, sections_html
from forestlab.dashboard.pages.overview import GLANCES, answers
from forestlab.dashboard.report import render_report
from forestlab.io.writing import to_csv
from tests.dashboard.answers.samples import PAGES, Lab, sweeps

SELECTIONS = [*sweeps(), "classes,short", "trees,unscored", "numbers,classes"]
CHANGED = {
    "errors": "oob,test,train",
    "layout": "errors",
    "spread": "repeats",
    "axis": "log",
    "heat": "test",
    "across": "methods",
    "method": "minimal_depth",
    "top": "2",
    "among": "all",
    "rows": "oob",
    "metric": "auc",
    "class": "0",
    "cost_ratio": "20",
    "tolerance": "0.001",
    "group": "1",
}
NONSENSE = dict.fromkeys([*CHANGED, "run", "search"], "<nan>") | {"top": "-3", "tolerance": "0", "cost_ratio": "1e999"}
pytestmark = pytest.mark.slow


def check(sections, validate=True):
    found = list(cards(sections))
    assert len({card.key for card in found}) == len(found)
    for card in found:
        assert to_csv(card.data()).count("\n") > 1, card.key
        if isinstance(card, Table):
            assert {len(row) for row in card.rows} == {len(card.header)}
    for key, text in sections_figures(sections).items():
        figure = json.loads(text)
        assert figure["data"], key
        if validate:
            go.Figure(figure)
        for axis in (figure["layout"]["xaxis"], figure["layout"]["yaxis"]):
            assert "title" in axis or "ticktext" in axis, key
            assert None not in (axis.get("range") or []), key
    words = re.sub("<[^>]*>", " ", sections_html(sections))
    assert not re.search(r"\b(nan|inf)\b", words.replace("&lt;nan", ""))


@pytest.mark.parametrize(
    "values", [{}, CHANGED, NONSENSE, {"layout": "runs"}], ids=["usual", "changed", "nonsense", "runs"]
)
@pytest.mark.parametrize("names", SELECTIONS)
def test_pages(lab, names, values):
    for path, page in PAGES.items():
        sections = lab.sections(path, names, **values)
        first = sections[0].blocks[0]
        assert isinstance(first, Headline) and first.sentence.endswith(".")
        check(sections, validate=values in ({}, CHANGED))
        for part in page.sections:
            part(lab.view(names, **values))


@pytest.mark.parametrize("names", SELECTIONS)
def test_overview_cards(lab, names):
    sections = answers.build(lab.view(names))
    groups = 2 if names == "numbers,classes" else 1
    assert [one.title for one in sections[1:]] == [
        "Does it predict well?",
        "What drives it?",
        "Which settings?",
    ] * groups
    questions = [question for question, _ in GLANCES.values()]
    found = [card for one in sections for card in one.blocks if card.title in questions]
    assert [card.title for card in found] == questions * groups
    linked = [card.link[1].partition("?")[0] for card in found if card.title != "How good is it?"]
    assert linked == ["/verdict", "/features", "/trajectories", "/tuning"] * groups
    check(sections)


@pytest.mark.parametrize("theme", TEMPLATES)
def test_templates_are_valid(theme):
    assert go.layout.Template(TEMPLATES[theme]).layout.paper_bgcolor == {"light": "#ffffff", "dark": "#191e1b"}[theme]


@pytest.mark.parametrize("names", ["classes", "numbers"])
@pytest.mark.parametrize("path", PAGES)
def test_a_figure_has_its_look_and_its_legend_without_the_page(lab, path, names):
    charts = lab.blocks(Chart, path, names)
    assert charts
    for chart in charts:
        figure = go.Figure(chart.figure)
        assert figure.layout.template == go.layout.Template(TEMPLATES["light"])
        listed = [trace.name for trace in figure.data if trace.showlegend]
        assert len(set(listed)) == len(listed)
        assert not chart.legend or (figure.layout.showlegend and listed), chart.key
        groups = {trace.legendgroup for trace in figure.data} & {entry.text for entry in chart.legend}
        assert groups <= {trace.legendgroup for trace in figure.data if trace.showlegend}, chart.key


def test_runs_of_different_targets_never_share_a_chart(lab):
    charts = [lab.cards("/trajectories", "numbers,classes", group=group)["curves"] for group in (0, 1)]
    titles = [chart.figure["layout"]["yaxis"]["title"]["text"] for chart in charts]
    assert titles == ["Error rate", "RMSE (progression)"]  # the older sweep first
    for chart, name, table in zip(charts, ("classes", "numbers"), ("breast_cancer", "diabetes"), strict=True):
        assert set(chart.data()["run"]) == {f"{run} ({table})" for run in lab.runs(name)}


@pytest.mark.parametrize("table", ["curves", "importances", "predictions"])
def test_a_lost_table_costs_only_its_own_charts(tmp_path, table):
    lab = Lab.build(tmp_path / "store", ["hostile"])
    lost = list(Path(lab.folder).rglob(f"{table}.parquet"))
    assert lost
    for path in lost:
        shutil.move(path, path.with_suffix(".gone"))
    drawn = {path: lab.blocks(Chart, path, "hostile") for path in PAGES}
    assert bool(drawn["/features"]) == (table != "importances")
    assert bool(drawn["/trajectories"]) == (table != "curves")
    if table == "curves":
        assert "no longer has the curves" in lab.blocks(Callout, "/trajectories", "hostile")[0].text
    for path in PAGES:
        check(lab.sections(path, "hostile"))
    assert "Is the difference real?" in render_report(lab.view("hostile"))
