import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from typer.testing import CliRunner

import forestlab as fl
from forestlab.dashboard.cli import app
from forestlab.dashboard.components.blocks import Chart, Headline
from forestlab.dashboard.report import DEFAULTS, render_report
from forestlab.errors import ForestlabError
from forestlab.wording import lead_and_rest
from tests.dashboard.answers.samples import FORMULA, NO, PAGES

pytestmark = pytest.mark.slow


@pytest.fixture
def web(lab, connect):
    return connect(lab.store)


def download(web, query):
    response = web.get(f"/csv?{query}")
    assert response.mimetype == "text/csv" and "attachment" in response.headers["Content-Disposition"]
    return pd.read_csv(io.BytesIO(response.data))


def test_a_charts_csv_has_every_number_and_follows_the_controls(lab, web):
    table = download(web, lab.query("classes", page="/trajectories", chart="curves", spread="repeats"))
    stored = lab.runs("classes")["bagging"].table("curves")
    assert list(table.query("run == 'bagging'")["oob_error"]) == pytest.approx(list(stored["oob_error"]))


def test_cells_that_begin_like_a_formula_stay_text(lab, web):
    assert f"'{FORMULA}" in set(download(web, lab.query("hostile", page="/features", chart="features"))["feature"])
    matrix = download(web, lab.query("hostile", page="/verdict", chart="confusion"))
    assert f"'{NO}" in matrix.columns and f"'{NO}" in set(matrix["truth"])


@pytest.mark.parametrize("query", ["page=/tuning&chart=../x", "page=/x&chart=curves", "page=/tuning&runs=", ""])
def test_an_unknown_chart_is_not_found(web, query):
    assert web.get(f"/csv?{query}").status_code == 404


def content_of(document):
    return json.loads(re.search(r'id="content">(.*?)</script>', document, re.S)[1])


def test_the_report_has_the_pages_sentences_and_charts_and_no_button_that_needs_a_server(lab, web):
    document = web.get(f"/report?{lab.query('blind')}").text
    content = content_of(document)
    for path in PAGES:
        for part in lead_and_rest(lab.blocks(Headline, path, "blind")[0].sentence):
            assert escape(part) in document
        assert lab.cards(path, "blind", **DEFAULTS).keys() - {"mistakes"} <= content["tables"].keys()
    assert "mistakes" not in content["tables"]  # a client's report holds no single row
    main = document[document.index("<main>") : document.index("</main>")]
    assert "data-action" not in main and "href=" not in main


def test_the_report_opens_with_a_clients_questions(lab):
    document = render_report(lab.view("numbers"))
    summary, rest = document[document.index("<main>") :].split("</section>", 1)
    questions = re.findall(r'fl-card-title">([^<]+)', summary)
    questions = [title for title in questions if title.endswith("?")]
    assert questions[:4] == ["How good is it?", "Which features?", "In which direction?", "Where does it fail?"]
    assert questions[-2:] == ["How many trees?", "Which m?"]
    assert re.findall('<section id="([^"]+)', rest)[-4:] == ["mistakes", "trees", "tuning", "provenance"]


def test_no_pages_controls_narrow_the_report(lab):
    tree = lab.runs("classes")["tree"].run_id[:8]
    narrow = {"search": "radius", "top": 1, "method": "mdi", "run": tree, "errors": "", "rows": "oob", "metric": "f1"}
    one, other = (re.sub('id="term-[^"]+"', "", render_report(lab.view("classes", **own))) for own in (narrow, {}))
    assert one == other
    assert "7 false alarms" in render_report(lab.view("classes", cost_ratio=7))


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_every_charts_csv_holds_the_numbers_that_it_draws(lab, name):
    charts = [card for path in PAGES for card in lab.cards(path, name).values() if isinstance(card, Chart)]
    charts += lab.blocks(Chart, "/features", name, across="methods")
    assert len(charts) > 20
    for chart in charts:
        held = chart.data().select_dtypes("number").to_numpy(float, na_value=np.nan).ravel()
        for trace in chart.figure["data"]:
            # A band is worked out from a mean and its spread, and the fitted curve is drawn between whole numbers.
            if "fill" in trace or "z" in trace or trace.get("name") == "Fitted curve":
                continue
            drawn = np.asarray(trace["x" if "error_x" in trace else "y"], float)
            assert all(np.isclose(held, one, rtol=1e-5).any() for one in drawn[np.isfinite(drawn)][::7]), chart.key


def test_mdi_oob_has_a_unit(lab):
    for name, unit in (("numbers", "share of variance"), ("classes", "Gini")):
        chart = lab.blocks(Chart, "/features", name, method="mdi_oob")[0]
        assert unit in chart.figure["layout"]["xaxis"]["title"]["text"] and unit in chart.data()["unit"][0]


def test_the_report_keeps_groups_apart(lab):
    document = render_report(lab.view("numbers,classes"))
    keys, figures = re.findall('id="card-([^"]+)"', document), content_of(document)["figures"]
    assert len(set(keys)) == len(keys)
    assert "Error rate" in figures["curves-oob-1"] and "progression" in figures["curves-oob-2"]


def test_a_report_needs_a_run(lab):
    with pytest.raises(ForestlabError, match="no finished run"):
        render_report(lab.view("classes", runs=""))


def run_command(lab, *arguments):
    return CliRunner().invoke(app, ["report", "--store", lab.folder, *map(str, arguments)], catch_exceptions=False)


def test_the_command_takes_a_run_and_the_options_of_the_conclusions(lab, tmp_path):
    run, path = lab.runs("classes")["bagging"], tmp_path / "report.html"
    result = run_command(lab, run.run_id[:10], "-o", path, "--tolerance", 0.02, "--cost-ratio", 7, "--json")
    assert json.loads(result.stdout) == {"path": str(path), "run_ids": [run.run_id]}
    document = path.read_text(encoding="utf-8")
    assert "within 2 points" in document and "7 false alarms" in document


def test_python_reports_a_result_as_it_was_shown(lab, tmp_path):
    shown = fl.show(lab.runs("classes")["bagging"].run_id, store=lab.folder, tolerance=0.02, cost_ratio=7)
    written = fl.report(shown, tmp_path / "report.html")
    document = written.path.read_text(encoding="utf-8")
    assert written.run_ids == (shown.runs[0].run_id,)
    assert "within 2 points" in document and "7 false alarms" in document


def test_python_reports_a_comparison_and_a_column_of_a_data_frame(tmp_path):
    frame = pd.DataFrame({"x": np.sin(np.arange(90)), "z": np.cos(np.arange(90) ** 2)}).eval("y = x + z")
    small = {"models": "bagging", "trees": 20, "repeats": 1, "store": tmp_path / "store", "jobs": 1}
    both = fl.compare(*(fl.sweep(frame, "y", seed=seed, **small) for seed in (1, 2)))
    written = fl.report(both, tmp_path / "report.html", by="town", data=frame.assign(town=["Ulm", "Oslo", "Pau"] * 30))
    assert set(written.run_ids) == {run.run_id for run in both.runs}
    assert "Oslo" in written.path.read_text(encoding="utf-8")


def test_the_command_refuses_what_it_cannot_do(lab, tmp_path):
    with pytest.raises(ForestlabError, match="Cannot write"):
        run_command(lab, lab.ids["trees"], "-o", tmp_path / "absent" / "report.html")
    with pytest.raises(ForestlabError, match="tolerance"):
        run_command(lab, lab.ids["trees"], "-o", tmp_path / "report.html", "--tolerance", "-1")
    assert not list(tmp_path.iterdir())
