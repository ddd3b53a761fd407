import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import forestlab as fl
from forestlab.cli import app
from tests.models.samples import new_rows


@pytest.fixture(scope="module")
def table():
    """The rarer class comes first in the alphabet."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 3)), columns=list("abc"))
    return frame.assign(y=np.where(frame["a"] + random.normal(size=400) > 1, "fraud", "ok"))


@pytest.fixture(scope="module")
def costly(table, store):
    return fl.sweep(table, "y", store=store, trees=25, m=1, repeats=1, models="tree,forest", cost_ratio=8)


def test_predictions_are_those_that_the_sweep_counted(costly, table):
    advice, stored = costly.conclusions.threshold, costly.recommended.table("predictions")
    test = table.iloc[stored.loc[stored["part"] == "test", "row"]]
    frame = fl.predict(costly.sweep_id, test, store=costly.store)
    called, outcome = frame["prediction"] == "fraud", advice.outcome("test")
    assert (frame.attrs["positive"], frame.attrs["threshold"]) == ("fraud", advice.threshold)
    assert test["y"][called].value_counts().to_dict() == {
        "fraud": outcome.true_positives,
        "ok": outcome.false_positives,
    }
    assert called.sum() > (frame["p_fraud"] > 0.5).sum()
    assert "8 false alarms" in frame.attrs["notices"][-1]


def test_a_given_threshold_or_cost_ratio_comes_first(costly, table):
    frame = fl.predict(costly, table, threshold=0.8)
    assert (frame["p_fraud"] == 0.8).any()
    assert (frame["prediction"] == "fraud").equals(frame["p_fraud"] >= 0.8)
    cheap = fl.show(costly, cost_ratio=0.2)
    assert fl.predict(cheap, table).attrs["threshold"] == cheap.conclusions.threshold.threshold > 0.5


def test_a_named_positive_class_takes_the_cost_ratio(table, store):
    result = fl.sweep(table, "y", store=store, trees=9, repeats=1, models="bagging", cost_ratio=3, positive="ok")
    assert fl.predict(result, table).attrs["positive"] == "ok"


def test_a_single_tree_says_that_it_has_no_threshold(costly, table):
    tree = next(run for run in costly.runs if run.settings.model == "tree")
    attrs = fl.predict(tree, table, store=costly.store).attrs
    assert attrs["threshold"] is None and "no OOB probabilities" in attrs["notices"][-1]


@pytest.mark.parametrize("target", ["kind", "amount"])
def test_a_threshold_needs_two_classes(swept, target):
    with pytest.raises(fl.ForestlabError, match="needs a target with two classes"):
        fl.predict(swept(target), new_rows(), threshold=0.5)


@pytest.mark.parametrize("threshold", [-0.1, 30, float("nan"), "high"])
def test_a_threshold_is_a_probability(costly, table, threshold):
    with pytest.raises(fl.ForestlabError, match="from 0 to 1"):
        fl.predict(costly, table, threshold=threshold)


def test_the_command_takes_a_threshold_and_columns(costly, table, tmp_path):
    table.to_csv(tmp_path / "new.csv", index=False)
    words = ["predict", costly.sweep_id, str(tmp_path / "new.csv"), "-o", str(tmp_path / "out.csv"), "--json"]
    words += ["--threshold", "0.3", "--with", "y,b", "--with", "a", "--store", costly.store.location]
    said = json.loads(CliRunner().invoke(app, words).stdout)
    assert (said["positive"], said["threshold"]) == ("fraud", 0.3)
    assert said["columns"] == ["y", "b", "a", "prediction", "p_fraud", "p_ok"]
