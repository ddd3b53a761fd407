"""Errors by a column, from the store or from the original file."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import forestlab as fl
from forestlab.dashboard.cli import app

QUICK = {"models": "forest", "m": 1, "trees": 25, "repeats": 1, "jobs": 1}
pytestmark = pytest.mark.slow


def people(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x, sex = rng.normal(size=rows).round(3), rng.choice(["F", "<b>M</b>"], rows)
    return pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=rows).round(3),
            "sex": sex,
            "income": rng.lognormal(10, size=rows).round(2),
            "town": [f"Secretville {k}" for k in rng.integers(25, size=rows)],
            "customer_id": [f"Secret-{k}" for k in range(rows)],
            "y": np.where(np.arange(rows) == 3, np.nan, x + rng.normal(size=rows) * np.where(sex == "F", 1.5, 0.3)),
        }
    )


@pytest.fixture(scope="module")
def swept(store):
    return fl.sweep(people(), "y", drop="sex,income,town,customer_id", independent=True, store=store, **QUICK)


def expected_rmse(result, column, test_column=None):
    rows = result.table("predictions")
    labels = column[rows["row"]].to_numpy()
    if test_column is not None:
        labels = np.where(rows["part"] == "test", test_column.reindex(rows["row"]), labels)
    return (((rows["truth"] - rows["prediction"]) ** 2).groupby(labels).mean() ** 0.5).to_dict()


def rmse(result, **options):
    return fl.show(result, **options).subgroups.set_index("subgroup")["error"].to_dict()


def test_a_dropped_column_needs_no_file(swept):
    shown = fl.show(swept, by="SEX")
    assert rmse(swept, by="sex") == pytest.approx(expected_rmse(swept, people()["sex"]))
    assert shown.by_subgroup[0].sentence.startswith("Trust the model less where sex is “F”.")
    assert "<b>M</b>" not in shown._repr_html_() and "clearly worse" in repr(shown)
    assert shown.plot("subgroups").layout.title.text == "RMSE by sex"
    assert len(swept.plot("subgroups", by="income").layout.yaxis.ticktext) == 5


def test_the_store_holds_only_outlines_and_purge_removes_them(tmp_path):
    table = people().assign(patient=[f"Secret {k % 8}" for k in range(400)])
    drop = "sex,income,town,customer_id,patient"
    result = fl.sweep(table, "y", drop=drop, independent=True, store=tmp_path, **QUICK)
    kept = result.table("dropped").set_index("row")
    assert kept.nunique().to_dict() == {"by sex": 2, "by income": 5}
    assert not any(b"Secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    fl.purge(result)
    assert not list(tmp_path.rglob("*.parquet"))


def test_another_column_comes_from_the_same_rows_of_the_file(swept):
    with pytest.raises(fl.ForestlabError, match=r"does not hold 'town'.*`data=FILE`"):
        fl.show(swept, by="town")
    later = people().assign(shift=["day", "night"] * 200)
    assert rmse(swept, by="shift", data=later) == pytest.approx(expected_rmse(swept, later["shift"]))
    for other in (people()[::-1], people()[:300], people().assign(z=0.5)):
        with pytest.raises(fl.ForestlabError, match="not the table that was swept"):
            fl.show(swept, by="town", data=other)


def test_reruns_keep_the_outlines_and_add_their_own(swept):
    assert rmse(fl.rerun(swept, jobs=1), by="sex") == rmse(swept, by="sex")
    fewer = fl.rerun(swept, drop="z", jobs=1)
    assert rmse(fewer, by="sex") == pytest.approx(expected_rmse(fewer, people()["sex"]))
    assert len(rmse(fewer, by="z")) == 5


def test_a_test_files_rows_have_their_own_values(store):
    train, test = people()[["x", "sex", "town", "y"]], people(100, seed=1)
    result = fl.sweep(train, "y", drop="sex,town", test_file=test, independent=True, store=store, **QUICK)
    assert rmse(result, by="sex") == pytest.approx(expected_rmse(result, train["sex"], test["sex"]))
    assert fl.show(result, by="town", data=[test, train]).subgroups["rows"].sum() == 498
    assert "Left out: 99 rows" in " ".join(fl.show(result, by="town", data=train).by_subgroup[0].notes)


def test_a_blind_sweep_uses_no_test_row(store):
    blind = fl.sweep(people()[["x", "sex", "y"]], "y", drop="sex", blind=True, store=store, **QUICK)
    for column in ("sex", "y"):
        assert fl.show(blind, by=column).subgroups["rows"].sum() == blind.sweep.details.n_train


def test_the_commands(swept, store, tmp_path):
    def call(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--store", store.location], catch_exceptions=False).stdout

    people().to_csv(file := tmp_path / "people.csv", index=False)
    other = fl.rerun(swept, seed=1, jobs=1)
    assert "clearly worse" in call("show", swept.sweep_id, "--by", "sex")
    both = json.loads(call("compare", swept.sweep_id, other.sweep_id, "--by", "sex", "--json"))["subgroups"]
    assert [(each["metric"], each["worse"]) for each in both] == [("rmse", ["F"])] * 2
    call("report", swept.sweep_id, "--by", "town", "--data", file, "-o", tmp_path / "report.html")
    assert "RMSE by town" in (tmp_path / "report.html").read_text()
