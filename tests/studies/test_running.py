"""Running studies, logging them, and repeating them from the store."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import forestlab as fl
from forestlab.cli import app
from forestlab.experiments import bootstrap, tree_variance
from forestlab.store import open_store
from forestlab.studies import STUDIES
from forestlab.studies.record import missing

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return open_store(tmp_path_factory.mktemp("store"))


@pytest.fixture
def file(tmp_path):
    """Semicolons, decimal commas, a text column and one missing cell."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"pay, net": rng.lognormal(7, 0.5, 120), "town": rng.choice(["Lima", "Cusco"], 120)})
    table["rent"] = table["pay, net"] / 3 + rng.normal(0, 150, 120)
    table["pay"] = table["pay, net"]
    table.loc[5, "rent"] = np.nan
    table.round(2).to_csv(path := tmp_path / "pay.csv", sep=";", decimal=",", index=False)
    return path, table.round(2)


def command(store, *arguments):
    return CliRunner().invoke(app, [*arguments, "--store", store.location], catch_exceptions=False).stdout


def test_json_gives_the_main_sweep_and_the_studys_own_numbers(store):
    found = json.loads(command(store, "study", "tree_variance", "--json"))
    assert {"run_id", "model", "m", "trees", "engine", "oob_error", "test_error", "enough_trees"} <= set(
        found["runs"][0]
    )
    assert {"recommended_run_id", "tied_m", "top_features"} <= set(found["conclusions"])
    assert [run["run_id"] for run in found["runs"]] == [run.run_id for run in store.runs([found["sweep_id"]])]
    assert store.find(found["study_id"]).metrics == found["metrics"]
    assert store.find(found["sweep_id"]).study == "tree-variance"
    listed = {row["name"]: row["study_id"] for row in json.loads(command(store, "study", "--json"))["studies"]}
    assert list(listed) == list(STUDIES) and listed["tree-variance"] == found["study_id"]


def test_a_study_without_sweeps_has_the_same_fields_and_prints_its_sentences(store):
    found = json.loads(command(store, "study", "bootstrap", "--json"))
    assert (found["sweep_id"], found["runs"]) == (found["study_id"], [])
    assert found["conclusions"]["recommended_run_id"] is None
    assert "63.2%" in command(store, "study", "bootstrap")
    assert command(store, "show", found["sweep_id"], "--table", "resamples").count("\n") == 2001


@pytest.mark.parametrize("name", ["tree-variance", "bootstrap", "variance-floor", "importance"])
def test_a_rerun_is_identical(store, name):
    first = fl.run_study(name, store=store)
    again = fl.rerun(first.sweep_id, store=store.location)
    assert (again.identical, again.differences, again.sweep.rerun_of) == (True, (), first.sweep_id)


def test_a_rerun_keeps_the_engine_and_says_what_differs(store, monkeypatch):
    monkeypatch.setattr(tree_variance, "RESAMPLES", 2)
    first = fl.run_study("tree-variance", store=store, engine="sklearn")
    monkeypatch.setattr(tree_variance, "RESAMPLES", 3)
    store.delete(first.parts["moons"])
    again = fl.rerun(first.sweep_id, store=store)
    said = " ".join(again.differences)
    assert again.identical is False and again.sweep.params["engine"] == "sklearn"
    assert "bagging_disagreement_on_new_points went from" in said and "answers differs in tree_3" in said
    assert "moons could not be compared" in said


@pytest.mark.parametrize(
    ("statistic", "columns", "oracle"),
    [
        ("median", "pay, net", np.median),
        ("percentile", "PAY", lambda x: np.percentile(x, 90)),
        ("correlation", "pay,rent", lambda x, y: np.corrcoef(x, y)[0, 1]),
    ],
)
def test_bootstrap_of_a_users_columns_outlives_the_file(store, file, statistic, columns, oracle):
    path, table = file
    arguments = ["--data", str(path), "--columns", columns, "--statistic", statistic, "--decimal", ",", "--json"]
    found = json.loads(command(store, "study", "bootstrap", *arguments, "--plain-interval"))
    used = table[["pay", "rent"] if statistic == "correlation" else ["pay"]].dropna().to_numpy().T
    scipy = stats.bootstrap(tuple(used), oracle, n_resamples=2000, paired=True, method="percentile", rng=0)
    metrics = found["metrics"]
    assert (metrics["rows"], metrics["estimate"]) == (used.shape[1], pytest.approx(oracle(*used)))
    assert metrics["se"] == pytest.approx(scipy.standard_error, rel=0.1)
    assert (metrics["low"], metrics["high"]) == pytest.approx(scipy.confidence_interval, abs=metrics["se"] / 2)

    path.unlink()
    again = fl.rerun(found["sweep_id"], store=store)
    assert again.identical and fl.rerun(again).identical
    assert str(path.parent) not in json.dumps(store.document(again.sweep, "params"))


@pytest.mark.parametrize(("rows", "percentile"), [(4, 50), (10, 90), (10, 5), (40, 90), (25, 50)])
def test_a_percentile_gets_the_exact_interval_and_no_end_that_the_rows_cannot_give(store, rows, percentile):
    table = pd.DataFrame({"pay": np.random.default_rng(rows).exponential(size=rows)})
    options = {"columns": "pay", "statistic": "percentile", "percentile": percentile, "resamples": 50}
    result = fl.run_study("bootstrap", store=store, data=table, **options)
    exact = stats.quantile_test(table["pay"], p=percentile / 100).confidence_interval(0.95)
    assert [result.metrics.get(end, np.nan) for end in ("low", "high")] == pytest.approx(list(exact), nan_ok=True)
    assert ("too few" in result.sentences[0]) == np.isnan(exact).any()
    assert f"{percentile}th percentile of pay" in result.sentences[0]


def test_a_mean_of_few_rows_gets_about_student_s_interval(store):
    table = pd.DataFrame({"pay": stats.norm.ppf(np.linspace(0.05, 0.95, 10))})
    metrics = fl.run_study("bootstrap", store=store, data=table, columns="pay", resamples=20_000).metrics
    student = stats.ttest_1samp(table["pay"], 0).confidence_interval()
    assert (metrics["low"], metrics["high"]) == pytest.approx(student, rel=0.05)


def test_bootstrap_reads_one_column_at_full_precision(store, tmp_path):
    (path := tmp_path / "one.csv").write_text("\n".join(["t", "NA", *(str(1e9 + step / 8) for step in range(41))]))
    result = fl.run_study("bootstrap", store=store, data=path, columns="t")
    assert result.metrics["estimate"] == 1e9 + 2.5
    assert fl.rerun(result.sweep_id, store=store).identical


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "town"}, "'town' does not hold numbers"),
        ({"columns": "rnet"}, "rent"),
        ({"columns": "pay", "statistic": "mode"}, "one of mean, median"),
        ({"columns": "pay", "statistic": "correlation"}, "takes 2"),
        ({"columns": "pay", "percentile": 10}, "goes with `statistic` percentile"),
        ({"columns": "pay", "statistic": "percentile", "percentile": 101}, "from 0 to 100"),
        ({"columns": "pay", "resamples": 1}, "`resamples`"),
        ({"columns": "pay", "engine": "fast"}, "`engine`"),
        ({}, "both `data=FILE` and `columns=NAME`"),
    ],
)
def test_bootstrap_refusals_log_nothing(tmp_path, file, options, message):
    with pytest.raises(fl.ForestlabError, match=message):
        fl.run_study("bootstrap", store=tmp_path / "store", data=file[0], **options)
    assert not (tmp_path / "store").exists()


def test_other_refusals(store):
    with pytest.raises(fl.ForestlabError, match="Did you mean pruning"):
        fl.run_study("prunning", store=store)
    with pytest.raises(fl.ForestlabError, match="takes no `statistic`"):
        fl.run_study("pruning", store=store, statistic="mean")
    flat = pd.DataFrame({"a": [1.0, 1.0, 1.0], "b": [1.0, 2.0, 3.0]})
    with pytest.raises(fl.ForestlabError, match="columns that vary"):
        fl.run_study("bootstrap", store=store, data=flat, columns="a,b", statistic="correlation")


def test_a_study_is_missing_again_once_its_sweep_is_deleted(tmp_path):
    store = open_store(tmp_path)
    result = fl.run_study("convergence", store=store)
    assert missing(store, ["convergence", "pruning"]) == ["pruning"]
    store.delete(result.main.sweep_id)
    assert missing(store, ["convergence"]) == ["convergence"]


def test_a_script_runs_as_a_module_and_as_a_copy(store, tmp_path):
    def run(*start):
        arguments = [sys.executable, *start, "--store", store.location, "--resamples", "50", "--json"]
        return json.loads(subprocess.run(arguments, capture_output=True, check=True, cwd=tmp_path).stdout)

    own, copy = run("-m", "forestlab.experiments.bootstrap"), run(shutil.copy(bootstrap.__file__, tmp_path))
    assert (own["study"], copy["study"]) == ("bootstrap", "bootstrap.py")
    assert own["metrics"] == copy["metrics"]
    with pytest.raises(fl.ForestlabError, match="your own script"):
        fl.rerun(copy["sweep_id"], store=store)


def test_reading_results_and_studies_loads_nothing_that_fits():
    code = "import sys, forestlab.studies.study; print(sorted({'numba', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_list_matches_the_scripts_and_is_light():
    scripts = {file.stem.replace("_", "-") for file in Path(bootstrap.__file__).parent.glob("[a-z]*.py")}
    assert scripts == set(STUDIES)
    code = "import sys, forestlab.studies; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
