"""The commands, called in this process."""

import io
import json
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import forestlab as fl
from forestlab import ForestlabError, SweepSpec
from forestlab.cli import app, commands, options
from forestlab.io.writing import to_records
from tests.data.tables import faulty_table
from tests.sweeps.samples import ONE_FOREST, classes, numbers

QUICK = ("--models", "tree,bagging,forest", "--trees", "20", "--repeats", "2", "--m", "1,sqrt")
AWKWARD = "[bold]x0[/] \x1b[31m"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    classes(labels=("=no", "yes")).rename(columns={"x0": AWKWARD}).to_csv(folder / "table.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def forestlab(folder):
    def call(*arguments):
        environment = {"MLFLOW_TRACKING_URI": str(folder / "store")}
        result = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return call


@pytest.fixture(scope="module")
def swept(forestlab, folder):
    return forestlab("sweep", folder / "table.csv", "--target", "Y", *QUICK, "--json")


def test_every_field_of_the_spec_is_an_option():
    offered = {name for group in options.SWEEP for name in group.options}
    assert offered - set(options.RUNNING.options) == set(SweepSpec.model_fields) - {"data"}


def test_the_json_fields_that_scripts_rely_on(swept, forestlab):
    fields = {"run_id", "model", "m", "trees", "engine", "oob_error", "test_error", "enough_trees"}
    assert all(fields <= set(run) for run in swept["runs"])
    assert [(run["model"], run["m"], run["trees"], run["engine"]) for run in swept["runs"]] == [
        ("tree", 5, 1, "native"),
        ("bagging", 5, 20, "native"),
        ("forest", 1, 20, "native"),
        ("forest", 2, 20, "native"),
    ]
    conclusions = swept["conclusions"]
    (recommended,) = (run for run in swept["runs"] if run["run_id"] == conclusions["recommended_run_id"])
    assert recommended["m"] in conclusions["tied_m"]
    assert conclusions["top_features"][1] == "x1"
    assert forestlab("show", swept["sweep_id"][:6], "--json") == swept
    listed = {sweep["sweep_id"]: sweep["status"] for sweep in forestlab("runs", "--json")["sweeps"]}
    assert listed[swept["sweep_id"]] == "finished"


@pytest.mark.slow
def test_the_summary_fits_80_columns_and_shows_names_as_text(swept, forestlab):
    summary = forestlab("show", swept["sweep_id"])
    assert max(map(len, summary.splitlines())) <= 80
    assert all(part in summary for part in ("How many trees?", "Which m?", "Which features?", "forestlab serve"))
    assert "[bold]x0[/]" in summary
    assert "\x1b" not in summary


def test_tables_print_as_csv_that_runs_no_formula(swept, forestlab, monkeypatch):
    monkeypatch.setattr(commands, "ROWS_AT_A_TIME", 50)
    curves = pd.read_csv(io.StringIO(forestlab("show", swept["sweep_id"], "--table", "curves")))
    assert list(curves)[:7] == ["run_id", "repeat", "trees", "oob_error", "oob_coverage", "test_error", "train_error"]
    assert len(curves) == 2 * (1 + 3 * 20)
    tree = swept["runs"][0]["run_id"]
    predictions = pd.read_csv(io.StringIO(forestlab("show", tree, "--table", "predictions")))
    assert list(predictions) == ["run_id", "repeat", "part", "row", "truth", "prediction", "p_=no", "p_yes"]
    assert set(predictions["truth"]) == {"'=no", "yes"}
    assert forestlab("show", tree, "--table", "curves", "--json")["rows"][0]["oob_error"] is None
    with pytest.raises(ForestlabError, match=r"The tables are .*curves"):
        forestlab("show", tree, "--table", "curve")


@pytest.mark.slow
def test_a_table_along_time_prints_as_json(forestlab, folder):
    days = numbers().assign(day=pd.date_range("2020-01-01", periods=200))
    days.to_csv(folder / "days.csv", index=False)
    options = "--target", "y", "--time", "day", "--models", "linear", "--store", folder / "days", "--json"
    sweep = forestlab("sweep", folder / "days.csv", *options)["sweep_id"]
    rows = forestlab("show", sweep, "--table", "predictions", *options[-3:])["rows"]
    assert [pd.Timestamp(row["time"]) for row in rows] == list(days["day"][[row["row"] for row in rows]])


def test_json_has_no_infinite_cell():
    assert to_records(pd.DataFrame({"se": [1.5, float("inf"), None]})) == [{"se": 1.5}, {"se": None}, {"se": None}]


@pytest.mark.slow
def test_no_step_is_suggested_that_would_be_refused(forestlab, folder):
    def suggested(result):
        return re.findall(r"\? +forestlab (\w+)", forestlab("show", result.sweep_id, "--store", store))

    store = folder / "steps"
    linear = fl.sweep(numbers(), "y", models="linear", store=store)
    assert suggested(linear) == ["effects"]
    assert suggested(fl.track(fl.split(linear).X_test["x0"], sweep=linear, name="mine")) == []
    assert suggested(fl.sweep(numbers(), "y", store=store, **ONE_FOREST)) == ["needed"]


def test_show_takes_another_tolerance_and_a_cost(swept, forestlab):
    asked = forestlab("show", swept["sweep_id"], "--tolerance", "0.1%", "--cost-ratio", 5, "--json")["conclusions"]
    assert asked["enough_trees"] > swept["conclusions"]["enough_trees"]
    assert swept["conclusions"]["threshold"] is None
    assert 0 < asked["threshold"] < 0.5


@pytest.mark.slow
def test_rerun_and_compare(swept, forestlab):
    assert "identical to those of" in forestlab("rerun", swept["runs"][2]["run_id"][:8], "--jobs", 1)
    varied = forestlab("rerun", swept["sweep_id"], "--drop", "x3", "--drop", "x4", "--no-replace", "--json")
    assert [(run["m"], run["replace"]) for run in varied["runs"]] == [(3, True), (3, False), (1, False)]
    assert "What do fewer features cost?" in forestlab("rerun", swept["sweep_id"], "--top-features", 2)
    both = forestlab("compare", swept["runs"][1]["run_id"], varied["runs"][1]["run_id"], "--json")
    (pair,) = both["conclusions"]["comparisons"]
    assert 0 <= pair["p"] <= 1
    assert (both["sweep_id"], both["status"], both["name"]) == (swept["sweep_id"], "finished", None)
    assert [sweep["name"] for sweep in both["sweeps"]] == [swept["name"], varied["name"]]
    assert "bagging no-replace" in forestlab("runs")


@pytest.mark.slow
def test_a_spec_file_under_the_command_line_then_reveal(forestlab, folder):
    (folder / "spec.toml").write_text('data = "table.csv"\ntarget = "y"\nmodels = ["bagging"]\ntrees = 9\nblind = true')
    blind = forestlab("sweep", "--spec", folder / "spec.toml", "--trees", 12, "--json")
    assert [(run["trees"], run["test_error"]) for run in blind["runs"]] == [(12, None)]
    assert f"forestlab reveal {blind['sweep_id'][:8]}" in forestlab("show", blind["sweep_id"])
    assert "the recommendation was bagging" in forestlab("reveal", blind["sweep_id"])


def test_inspect(forestlab, folder):
    profile = forestlab("inspect", folder / "table.csv", "--target", "y", "--drop", "x3,x4", "--json")
    assert (profile["rows"], profile["task"], profile["classes"]) == (200, "classification", ["=no", "yes"])
    assert [column["role"] for column in profile["columns"]] == [*["numeric"] * 3, "ignored", "ignored", "target"]
    assert "569 rows · 30 features" in forestlab("inspect", "breast_cancer")


def test_listing_an_absent_store_creates_nothing(forestlab, tmp_path):
    assert "There are no sweeps" in forestlab("runs", "--store", tmp_path / "none")
    assert not list(tmp_path.iterdir())


def test_a_remedy_is_printed_as_flags_that_can_be_pasted(forestlab, folder):
    faulty_table().rename(columns={"twin": "its twin"}).to_csv(folder / "faulty.csv", index=False)
    command = ("inspect", folder / "faulty.csv", "--target", "outcome")
    text = " ".join(forestlab(*command).split())
    assert all(f"({flags})" in text for flags in ("--drop 'its twin'", "--na -999", "--na", "--class-weight balanced"))
    remedies = {notice["kind"]: notice["remedy"] for notice in forestlab(*command, "--json")["notices"]}
    assert remedies["leak"] == {"option": "drop", "values": ["its twin"]}
    left = forestlab(*command, "--drop", "its twin", "--na", "-999", "--json")["notices"]
    assert remedies.keys() - {notice["kind"] for notice in left} == {"leak", "missing_code"}
