"""A notebook gets the page's own chart, the terminal its verdict, and any kind of model can be drawn."""

import subprocess
import sys
from dataclasses import replace

import plotly.graph_objects as go
import pytest

import forestlab as fl
from forestlab.charts import CHARTS, plot, scores
from forestlab.charts.scope import Scope
from forestlab.conclusions import conclude
from forestlab.dashboard.components.blocks import Chart, Headline, cards
from forestlab.dashboard.components.content import page_sections
from forestlab.dashboard.frame.view import View
from forestlab.errors import ForestlabError, MissingArtifactError
from forestlab.kinds import KINDS
from forestlab.store import open_store
from tests.dashboard.answers.samples import PAGES, Lab, traces
from tests.dashboard.answers.test_every_shape import CHANGED, check

pytestmark = pytest.mark.slow


def concluded(lab, names):
    return conclude([run for name in names.split(",") for run in lab.runs(name).values()])


def assert_same(figure, chart):
    own = go.Figure(chart.figure)
    assert figure.data and go.Figure(figure.data).to_json() == go.Figure(own.data).to_json()
    assert (figure.layout.xaxis, figure.layout.yaxis) == (own.layout.xaxis, own.layout.yaxis)


@pytest.mark.parametrize(("name", "key"), [("needed", "needed"), ("groups", "permuted-groups")])
def test_the_needed_features_are_plotted_as_on_their_page(lab, name, key):
    assert_same(plot(concluded(lab, "classes"), name), lab.cards("/features", "classes")[key])


@pytest.mark.parametrize("names", ["classes", "numbers", "blind", "hostile"])
@pytest.mark.parametrize("name", list(CHARTS)[:4])
def test_a_plot_is_the_first_chart_of_its_page(lab, name, names):
    figure = plot(concluded(lab, names), name)
    assert_same(figure, lab.blocks(Chart, f"/{name}", names)[0])
    title = figure.layout.title
    assert title.text and title.subtitle.text.startswith("Predicting ") and "<i>" not in title.subtitle.text


@pytest.mark.parametrize(
    ("name", "names", "options", "address", "key"),
    [
        ("trajectories", "classes", {"errors": "test,train", "log": True}, {"errors": "test,train", "axis": "log"}, ""),
        ("trajectories", "numbers", {"spread": "repeats"}, {"spread": "repeats"}, ""),
        ("tuning", "classes", {"metric": "brier"}, {}, "brier-by-m"),
        ("tuning", "blind", {"setting": "max_depth"}, {}, "brier-by-max_depth"),
        ("features", "classes", {"method": "mdi", "top": 3}, {"method": "mdi", "top": 3}, ""),
        ("verdict", "classes", {"metric": "auc", "rows": "oob"}, {"metric": "auc", "rows": "oob"}, ""),
        ("threshold", "classes", {"cost_ratio": 7}, {"cost_ratio": 7}, "costs"),
        ("roc", "classes", {"rows": "oob"}, {"rows": "oob"}, "roc"),
        ("precision-recall", "classes", {"rows": "test"}, {"rows": "test"}, "precision-recall"),
        ("predictions", "numbers", {"rows": "test"}, {"rows": "test"}, "predicted-and-actual"),
        ("residuals", "numbers", {"rows": "oob"}, {"rows": "oob"}, "residuals"),
    ],
)
def test_options_do_what_the_controls_do(lab, name, names, options, address, key):
    found = lab.cards(f"/{name}" if f"/{name}" in PAGES else "/verdict", names, **address)
    assert_same(plot(concluded(lab, names), name, **options), found[key or next(iter(found))])


@pytest.mark.parametrize(
    ("names", "name", "options", "reason"),
    [
        ("classes", "curves", {}, "'trajectories', 'tuning', 'features', 'verdict'.*'waterfall'.$"),
        ("classes", "waterfall", {"size": 3}, "Choose from 'row', "),
        ("classes", "threshold", {}, "as in cost_ratio=5"),
        ("classes", "residuals", {}, "holds classes"),
        ("numbers", "roc", {}, "is a number"),
        ("classes", "tuning", {"top": 3}, "no option 'top'.*'setting', 'metric'"),
        ("classes", "tuning", {"setting": "max_depth"}, "no swept setting 'max_depth'.*'m'"),
        ("classes", "features", {"top": 0}, "from 1"),
        ("classes", "features", {"run": "tree", "method": "oob_permutation"}, "Choose from 'mdi'"),
        ("numbers", "verdict", {"metric": "auc"}, "'rmse', 'mse'"),
        ("blind", "verdict", {"rows": "test"}, "Choose from 'all', 'oob'"),
        ("trees", "trajectories", {}, "No run has a curve"),
        ("trees", "tuning", {}, "no OOB error"),
        ("unscored", "verdict", {"rows": "test"}, "Choose from 'all'"),
        ("numbers,classes", "verdict", {}, "different things .progression in diabetes and"),
    ],
)
def test_what_cannot_be_drawn_says_why(lab, names, name, options, reason):
    with pytest.raises(ForestlabError, match=reason):
        plot(concluded(lab, names), name, **options)


def test_a_tree_that_only_folds_have_scored_has_a_verdict_chart(lab):
    assert plot(concluded(lab, "unscored"), "verdict").layout.title.text == "Error on the held-out rows"


@pytest.mark.parametrize(
    ("names", "said"), [("classes", "its test error"), ("rivals", "its cross-validated error, or else its test error")]
)
def test_the_caption_names_each_error_that_stands_in_for_oob(lab, names, said):
    caption = lab.cards("/trajectories", names)["curves"].caption
    assert f"A model that has no OOB error shows {said}." in caption


def test_regression_is_drawn_as_rmse(lab):
    found = concluded(lab, "numbers")
    figure = plot(found, "tuning")
    ring = next(trace for trace in figure.data if trace.name == "Recommended")
    assert ring.y[0] ** 2 == pytest.approx(found.lead_run.metrics["oob_error"])
    assert figure.layout.yaxis.title.text == "RMSE (progression)"


def test_only_the_score_that_decides_marks_a_value_as_worse(lab):
    def names(**options):
        return {trace.name for trace in plot(concluded(lab, "classes"), "tuning", **options).data}

    assert names() == names(metric="brier")
    assert "Filled: tied with the best" in names() - names(metric="error")


def test_plotly_waits_for_the_first_plot():
    code = "import sys, forestlab.api, forestlab.charts; assert 'plotly' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("metric", "best"), [("auc", max), ("brier", min)])
def test_a_crowded_chart_keeps_the_best_by_its_own_metric(lab, monkeypatch, metric, best):
    monkeypatch.setattr(scores, "MOST_ROWS", 1)
    found = concluded(lab, "classes")
    chart = scores.interval_chart(Scope(found), found.verdict, "test", metric)
    assert chart.figure["data"][0]["x"] == [
        pytest.approx(best(run.metrics[f"test_{metric}"] for run in found.verdict.runs))
    ]


def test_the_terminal_and_the_page_reach_one_verdict(tmp_path):
    result = fl.sweep("iris", models="forest", m="1,2,4", trees=20, store=tmp_path, jobs=1)
    lab = Lab(str(tmp_path), open_store(tmp_path), {"own": result.sweep_id})
    command = [sys.executable, "-c", "from forestlab.dashboard.cli import main; main()", "show", result.sweep_id]
    shown = subprocess.run([*command, "--store", tmp_path], capture_output=True, text=True, check=True)
    usual, everyone = (lab.blocks(Headline, "/verdict", "own", among=among)[0].sentence for among in ("", "all"))
    assert usual in " ".join(shown.stdout.split())
    lab.ids["picked"] = ".".join([result.sweep_id[:8], *(run.run_id[:6] for run in result.runs)])
    assert lab.blocks(Headline, "/verdict", "picked")[0].sentence == everyone != usual


def without_trees(run):
    """A single tree's results as those of a model that has only test predictions."""
    tables = "predictions", "confusion", "repeats"

    def table(name):
        if name not in tables:
            raise MissingArtifactError(name)
        return run.table(name)

    metrics = {name: value for name, value in run.metrics.items() if name.startswith("test_")}
    own = {"run_id": "f" * 32, "name": "linear", "settings": replace(run.settings, model="linear")}
    return replace(run, metrics=metrics, tables=tables, table=table, **own)


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("values", [{}, CHANGED, {"layout": "runs", "run": "f" * 8}], ids=["usual", "changed", "own"])
@pytest.mark.parametrize("names", ["classes", "numbers"])
def test_a_model_without_trees_is_drawn_beside_the_others(lab, names, values, alone):
    view, linear = View(lab.store, lab.query(names, **values)), without_trees(lab.runs(names)["tree"])
    view._selection = replace(view.selection, runs=(linear,) if alone else (*view.runs, linear))
    found = {}
    for page in PAGES.values():
        sections = list(page_sections(page, view))
        check(sections)
        assert not [one for each in sections for one in each.blocks if "no longer has" in getattr(one, "text", "")]
        found |= {card.key: card for card in cards(sections)}
        for part in page.sections:
            part(view)
    if not values:
        assert "linear" in found["intervals"].figure["layout"]["yaxis"]["ticktext"]
    if not values and not alone:
        level = traces(found["curves"], "linear")[0]
        assert level["line"]["color"] == KINDS["linear"].colour
        assert level["y"] ** (2 if names == "numbers" else 1) == pytest.approx(linear.metrics["test_error"])
