"""Text columns from the table to the nodes table, the rules and the export."""

import io

import mlflow
import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.charts.tree import rules_frame, unfold
from forestlab.data.bands import band_order
from forestlab.data.loading import load, reload
from forestlab.errors import ForestlabError
from forestlab.profile import Column, ReadOptions
from forestlab.splits import levels_in, name_splits
from forestlab.sweeps.formats import sweep_options

SMALL = {"trees": 15, "repeats": 1, "jobs": 1, "models": "forest", "m": 2, "independent": True}
AGES = ("<18", "18-34", "35-64", "65+")


def table(rows=900, levels=60, seed=0):
    random = np.random.default_rng(seed)
    town, days = random.integers(levels, size=rows), random.integers(0, 400, rows)
    frame = {
        "town": pd.Series([f'town, "{code}"' for code in town]).mask(random.random(rows) < 0.05),
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
        "age": random.choice(AGES, rows),
        "size": pd.Categorical(random.choice(list("SML"), rows), list("SML"), ordered=True),
        "colour": random.choice(["red", "green", "blue"], rows),
        "y": np.sin(town * 99.0) * 2 + (days > 200) + random.normal(size=rows) / 4,
    }
    return pd.DataFrame(frame)


@pytest.mark.parametrize(
    "bands",
    [
        AGES,
        ("Under $5,000", "$5,000 to $9,999", "$10k-$20k", "$1,000,000 or more"),
        ("(-inf, -1.5]", "(-1.5, 0.2]", "(0.2, 3.0]"),
        ("less than 1 year", "1 year", "2-5 years", "more than 5 years"),
        ("0", "1", "2", "3+"),
    ],
)
def test_bands_are_put_in_order(bands):
    assert band_order(sorted(bands, reverse=True)) == bands


@pytest.mark.parametrize("labels", [("1", "2", "3"), ("T1", "T2"), ("1-5", "3-9"), ("A1-2", "B3-4"), ("0-9", "other")])
def test_codes_are_no_bands(labels):
    assert band_order(labels) is None


def test_a_column_keeps_an_order_only_if_it_has_one_or_is_told_to():
    dataset = load(table(), target="y")
    again = reload(dataset, options=ReadOptions(drop=("day",), ordinal=("Colour",))).profile
    assert dataset.profile.features[2].levels == AGES
    assert dataset.profile.unordered(()) == again.unordered(()) == {"town", "colour"}
    assert again.unordered(["Colour"]) == {"town"} and not again.unordered(["all"])
    assert [step for step in again.steps if "order of" in step] == [
        "Kept the written order of the levels in 'age', 'size', 'colour'."
    ]
    with pytest.raises(ForestlabError, match="`ordinal`: There is no column 'twon'"):
        fl.inspect(table(), "y", ordinal="twon")


def test_format_1_split_every_column_in_its_written_order():
    assert sweep_options({"ccp_alpha": None, "models": [], "engine": "native"}, 1)["ordinal"] == ["all"]


def test_thresholds_on_codes_and_seconds_are_named():
    columns = [
        Column(name="c", role="categorical", levels=("a", "b,", "c")),
        Column(name="d", role="date", scale=86400),
    ]
    nodes = pd.DataFrame(
        [(1, 2, "c", 1.5), (3, 4, "c", 0.5), (5, 6, "d", 1.5 * 86400), *[(-1, -1, None, np.nan)] * 4],
        columns=["left", "right", "feature", "threshold"],
    )
    named = name_splits(nodes, columns)
    assert named[["left_levels", "right_levels"]][:2].to_numpy().tolist() == [['a, "b,"', "c"], ["a", '"b,"']]
    assert named["date"].dropna().to_dict() == {2: "1970-01-02"} and named["threshold"].count() == 1


@pytest.mark.slow
def test_a_rerun_can_keep_the_written_order_and_scikit_learn_says_that_it_does(tmp_path):
    sets = fl.sweep(table(), "y", store=tmp_path, **SMALL)
    written, theirs = fl.rerun(sets, ordinal="town", jobs=1), fl.rerun(sets, engine="sklearn", jobs=1)
    assert sets.runs[0].metrics["test_error"] < 0.6 * written.runs[0].metrics["test_error"]
    assert fl.rerun(written, ordinal="", jobs=1).runs[0].metrics["test_error"] == sets.runs[0].metrics["test_error"]
    said = [[each.columns for each in own.notices if each.kind == "coded_levels"] for own in (sets, theirs)]
    assert said == [[], [("town", "colour")]]


@pytest.mark.slow
def test_the_nodes_table_alone_predicts_as_the_tree_does(tmp_path):
    result = fl.sweep(table(), "y", store=tmp_path, **SMALL | {"models": "tree", "m": None, "max_depth": 5})
    nodes, rows = result.runs[0].table("nodes"), table(200, seed=1)
    records = list(pd.read_csv(io.StringIO(nodes.to_csv()), parse_dates=["date"]).itertuples())

    def follow(row, node=records[0]):
        if node.left < 0:
            return node.value
        value = row[node.feature]
        if pd.isna(value):
            left = node.missing_left
        else:
            left = value <= node.date if node.feature == "day" else value in levels_in(str(node.left_levels))
        return follow(row, records[node.left if left else node.right])

    assert list(rows.apply(follow, axis=1)) == pytest.approx(list(fl.predict(result, rows)["prediction"]))
    root = unfold(nodes, result.sweep.profile, 1)
    assert root.children[0].condition.short.removesuffix(" (or missing)").endswith(" more)")
    assert nodes["left_levels"][0] in rules_frame(list(root.ends()))["rule"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "options"), [(0, {}), (2, {}), (3, {}), (2, {"models": "tree", "m": None})])
def test_an_export_equals_predict_on_unseen_and_missing_levels(tmp_path, classes, options):
    frame, rows = table(), table(300, levels=70, seed=1)
    if classes:
        frame["y"] = pd.qcut(frame["y"], classes, labels=list("abc")[:classes]).astype(str)
    result = fl.sweep(frame, "y", store=tmp_path, **SMALL | options)
    rule = {"threshold": 0.3} if classes == 2 else {}
    export, expected = fl.export(result.runs[0], store=tmp_path, **rule), fl.predict(result, rows, **rule)
    mlflow.set_tracking_uri(export.tracking_uri)
    try:
        model, served = mlflow.sklearn.load_model(export.model_uri), mlflow.pyfunc.load_model(export.model_uri)
    finally:
        mlflow.set_tracking_uri(None)
    answers = served.predict(rows)["prediction"] if classes else served.predict(rows)
    assert list(model.predict(rows)) == list(answers) == list(expected["prediction"])
    if classes:
        assert np.array_equal(model.predict_proba(rows), expected.filter(like="p_"))
