"""`weight=` from the file to the answers, with scikit-learn's weighted metrics as the oracle."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor

import forestlab as fl
from benchmarks.harness import compare_runs
from forestlab.conclusions import class_table, confusion_matrix, estimates, roc_curve
from forestlab.conclusions.held_out import losses
from forestlab.conclusions.intervals import coverage
from forestlab.conclusions.intervals import tested_intervals as intervals_of
from forestlab.conclusions.reliability import reliability
from forestlab.conclusions.stats import mean_variance
from forestlab.conclusions.subgroups import by_subgroup
from forestlab.conclusions.validation import footing
from forestlab.data.loading import load, reload
from forestlab.errors import ForestlabError
from forestlab.explain.intervals import Calibration
from forestlab.profile import ReadOptions
from forestlab.sweeps import race

SMALL = {"trees": 20, "repeats": 1, "m": 2, "models": "forest", "jobs": 1}
BY_W = ReadOptions(weight="w")


def table(rows=300, *, classes=False):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, rows)).round(3)
    y = 2 * a + np.exp(b / 2) * noise
    columns = {"a": a, "b": b, "kind": random.choice(list("pqrs"), rows), "w": np.exp(b).round(3)}
    return pd.DataFrame(columns | {"y": np.where(y > 0.5, "yes", "no") if classes else y})


def rows_of(run, part):
    rows = run.table("predictions")
    return rows[rows["part"] == part]


def measured(run):
    return {name: value for name, value in run.metrics.items() if "seconds" not in name}


@pytest.fixture(scope="module")
def numbers(store):
    return fl.sweep(table(), "y", weight="w", store=store, **SMALL | {"models": "forest,tree,linear,boosting"})


@pytest.fixture(scope="module")
def classes(store):
    return fl.sweep(table(classes=True), "y", weight="w", positive="yes", store=store, **SMALL)


@pytest.mark.parametrize(
    ("cell", "shown"), [("-2", "'-2'"), ("", "missing"), ("inf", "'inf'"), ("heavy", "'heavy'"), ("<5", "'<5'")]
)
def test_a_bad_weight_is_refused_with_its_row(tmp_path, cell, shown):
    frame = table().astype({"w": str})
    frame.loc[[6, 40], "w"] = cell
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(ForestlabError, match=rf"'w' in t.* rows 7 \({shown}\) and 41"):
        fl.inspect(path, "y", weight="w")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": 0}, {}, "Every weight in 'w'.* is 0"),
        ({}, {"weight": "kind"}, "data rows 1 .* and 295 more"),
        ({}, {"weight": "y"}, "also asked for"),
        ({}, {"keep": "w"}, "also asked for"),
        ({}, {"weight": "ww"}, "`weight`: "),
        ({}, {"weight": np.ones(300)}, "name of a column"),
        ({}, {"test_file": table().drop(columns="w")}, "has no column 'w'"),
        ({}, {"test_file": table().assign(w=-1)}, "data rows 1 "),
    ],
)
def test_weights_that_cannot_serve_are_refused(change, options, message):
    with pytest.raises(ForestlabError, match=message):
        fl.inspect(table().assign(**change), "y", **{"weight": "w"} | options)


def test_a_row_of_weight_zero_is_as_good_as_absent():
    frame = table(classes=True)
    frame.loc[:9, ["w", "y", "kind"]] = 0, "maybe", "t"
    frame.loc[10, ["w", "y"]] = np.nan, None
    found, absent = (load(own, target="y", options=BY_W, test=own) for own in (frame, frame[11:]))
    assert found.profile.classes == ("no", "yes") and [each.name for each in found.profile.features] == [
        "a",
        "b",
        "kind",
    ]
    for name in ("X", "y", "weights"):
        np.testing.assert_array_equal(found.arrays[name], absent.arrays[name])
    said = " ".join(notice.message for notice in found.profile.notices)
    assert said.count("Left out 10 rows") == said.count("Dropped 1 row ") == 2


def test_a_snapshot_can_take_keep_and_lose_its_weights():
    plain, weighted = load(table(), target="y"), load(table(), target="y", options=BY_W, test=table(50))
    np.testing.assert_array_equal(reload(plain, options=BY_W).weights, table()["w"])
    np.testing.assert_array_equal(reload(weighted, target="a", options=BY_W).weights, weighted.weights)
    cleared = reload(weighted, options=ReadOptions())
    assert cleared.weights is None and cleared.profile.weighting is None
    with pytest.raises(ForestlabError, match="stored copy lacks 'w'"):
        reload(cleared, options=BY_W)


def test_uneven_weights_count_as_fewer_rows():
    values = np.random.default_rng(0).normal(size=400)
    assert mean_variance(values, None, np.full(400, 7.0)) == pytest.approx(mean_variance(values))
    assert mean_variance(values, None, np.where(np.arange(400) < 40, 1, 1e-12)) == pytest.approx(
        mean_variance(values[:40]), rel=0.03
    )


def test_prediction_intervals_cover_the_weight_and_not_the_rows():
    errors, nothing = np.tile([1.0, 1, 1, 10], 500), np.zeros(2000)
    ends = (Calibration.of(errors, nothing, weights=own).bounds(nothing, None, 0.5)[1][0] for own in (None, errors))
    assert list(ends) == [1, 10]


@pytest.mark.slow
def test_regression_figures_are_scikit_learns(numbers):
    for run in numbers.runs:
        for part, rows in run.table("predictions").groupby("part", observed=True):
            np.testing.assert_array_equal(rows["weight"], table()["w"][rows["row"]])
            oracles = {"error": metrics.mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
            for name, oracle in oracles.items():
                expected = oracle(rows["truth"], rows["prediction"], sample_weight=rows["weight"])
                assert run.metrics[f"{part}_{name}"] == pytest.approx(expected), (run.name, part)
            assert losses(run, part, "error").mean == pytest.approx(run.metrics[f"{part}_error"])
    run = numbers.recommended
    test = rows_of(run, "test")
    train = table().drop(test["row"])
    assert run.sweep.details.train_mean == pytest.approx(np.average(train["y"], weights=train["w"]))
    assert coverage(run, 0.8).coverage == pytest.approx(
        np.average(intervals_of(run, 0.8)["covered"], weights=test["weight"])
    )
    found = by_subgroup(run, table()["kind"].astype("category"), "test").table.set_index("subgroup")
    own = test[table()["kind"][test["row"]].to_numpy() == "q"]
    expected = metrics.root_mean_squared_error(own["truth"], own["prediction"], sample_weight=own["weight"])
    assert found["error"]["q"] == pytest.approx(expected)


@pytest.mark.slow
def test_class_figures_are_scikit_learns(classes):
    run = classes.recommended
    rows = rows_of(run, "oob")
    truth, called, share = rows["truth"] == "yes", rows["prediction"] == "yes", rows["p_yes"]
    weighted = {"sample_weight": rows["weight"] / rows["weight"].mean()}
    for name, oracle, output in (
        ("error", metrics.zero_one_loss, called),
        ("precision", metrics.precision_score, called),
        ("recall", metrics.recall_score, called),
        ("f1", metrics.f1_score, called),
        ("auc", metrics.roc_auc_score, share),
        ("brier", metrics.brier_score_loss, share),
    ):
        found = estimates(run, "oob")[name]
        assert found.low < found.value == pytest.approx(oracle(truth, output, **weighted)), name
    np.testing.assert_allclose(confusion_matrix(run, "oob"), metrics.confusion_matrix(truth, called, **weighted))
    assert class_table(run, "oob")["recall"][1] == pytest.approx(run.metrics["oob_recall"])
    expected = metrics.roc_curve(truth, share, drop_intermediate=False, **weighted)[:2]
    np.testing.assert_allclose(roc_curve(run, "oob")[["false_positive_rate", "recall"]].T, expected)
    bins = reliability(run, "yes", "oob").table
    assert np.average(bins["observed"], weights=bins["weight"]) == pytest.approx(
        np.average(truth, weights=rows["weight"])
    )


@pytest.mark.slow
def test_equal_weights_change_nothing_and_nor_does_their_unit(store, classes):
    def swept(frame, **options):
        return fl.sweep(frame, "y", positive="yes", store=store, **SMALL | options)

    frame = table(classes=True)
    plain, equal = swept(frame.drop(columns="w")), swept(frame.assign(w=0.3), weight="w")
    for one, other in ((plain, equal), (classes, swept(frame.assign(w=frame["w"] * 1e-7 / 3), weight="w"))):
        assert measured(one.recommended) == measured(other.recommended)
        assert one.sweep.split_key == other.sweep.split_key
        assert [answer.sentence for answer in one.answers] == [answer.sentence for answer in other.answers]
    (pair,) = compare_runs([plain.recommended, classes.recommended]).pairs
    assert pair.p is None and "unweighted" in pair.reason and "weighted by w" in pair.reason


@pytest.mark.slow
def test_a_weighted_sweep_says_so_repeats_and_predicts_without_weights(store, numbers):
    assert str(numbers).count("weighted by w") == 1
    assert "weighted by w; the 300 rows count as about" in footing(numbers.sweep).message
    assert "weighted by w" in json.dumps(numbers.to_json())
    assert fl.rerun(numbers, store=store, jobs=1).identical
    assert len(fl.predict(numbers, table(5)[["a", "b", "kind"]], store=store, jobs=1, interval=0.5)) == 5
    assert fl.rerun(numbers.recommended, store=store, jobs=1, weight="").sweep.name.endswith("unweighted")
    assert fl.refit(numbers, store=store, jobs=1).sweep.weight == "w"


@pytest.mark.slow
@pytest.mark.parametrize(("tie", "part"), [({"time": "t"}, "forward"), ({"group": "t"}, "oob")])
def test_weights_go_with_time_and_groups(store, tie, part):
    run = fl.sweep(table().assign(t=np.arange(300) // 5), "y", weight="w", store=store, **SMALL | tie).recommended
    rows = rows_of(run, part)
    expected = metrics.mean_squared_error(rows["truth"], rows["prediction"], sample_weight=rows["weight"])
    found = estimates(run, part)["error"]
    assert found.low < found.value == pytest.approx(expected)


@pytest.mark.slow
def test_a_tracked_model_pairs_with_a_sweep_of_the_same_weights(store):
    swept = fl.sweep(table().drop(columns="kind"), "y", weight="w", store=store, **SMALL)
    rows = fl.split(swept, store=store)
    model = RandomForestRegressor(10, random_state=0).fit(rows.X_train, rows.y_train, rows.weight_train)
    data = rows.X_train, rows.y_train, rows.X_test, rows.y_test
    tracked = fl.track(model, *data, weight=(rows.weight_train, rows.weight_test), store=store, jobs=1)
    assert tracked.runs[0].metrics["test_r2"] == pytest.approx(model.score(*data[2:], rows.weight_test))
    assert compare_runs([swept.recommended, tracked.runs[0]]).pairs[0].p is not None
    assert fl.rerun(tracked, store=store, jobs=1).identical


@pytest.mark.slow
def test_a_race_projects_the_weighted_loss(store, monkeypatch):
    monkeypatch.setattr(race, "CHEAP", 0)
    monkeypatch.setattr(race, "ROUND_WORK", 1)
    result = fl.sweep(table(600), "y", weight="w", models="forest", repeats=1, store=store, jobs=1)
    stopped = [run for run in result.runs if run.stopped_early and run.settings.trees > 16]
    assert stopped
    for run in stopped:
        rows = rows_of(run, "oob")
        plain, projected = metrics.mean_squared_error(rows["truth"], rows["prediction"]), run.metrics["projected_loss"]
        assert plain < 0.8 * projected and projected == pytest.approx(run.metrics["oob_error"], rel=0.15)


@pytest.mark.slow
def test_an_export_needs_no_weights_and_shap_starts_from_the_weighted_mean(store, numbers):
    new = table(5)[["a", "b", "kind"]]
    found = fl.predict(numbers, new, store=store, jobs=1, explain=True)
    np.testing.assert_allclose(fl.export(numbers, store=store, jobs=1).pipeline.predict(new), found["prediction"])
    frame = table()
    model = fl.ForestRegressor(1, bootstrap=False).fit(frame[["a", "b"]], frame["y"], frame["w"])
    assert model.explain(new[["a", "b"]])["base"][0] == pytest.approx(np.average(frame["y"], weights=frame["w"]))


def test_an_estimator_takes_sample_weight():
    frame = table()
    X, y, weights = frame[["a", "b", "kind"]], frame["y"], frame["w"].where(frame.index >= 10, 0)
    model, absent = (
        fl.ForestRegressor(30, oob_score=True, random_state=0).fit(X[first:], y[first:], weights[first:])
        for first in (0, 10)
    )
    np.testing.assert_array_equal(model.predict(X), absent.predict(X))
    assert np.isnan(model.oob_prediction_[:10]).all()
    assert model.oob_score_ == pytest.approx(
        metrics.r2_score(y[10:], model.oob_prediction_[10:], sample_weight=weights[10:])
    )
    with pytest.raises(ValueError, match="-1 at position 3"):
        model.fit(X, y, weights.where(frame.index != 3, -1))
