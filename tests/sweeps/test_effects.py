"""Effects from end to end: what a sweep stores, with scikit-learn as the oracle."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import partial_dependence
from typer.testing import CliRunner

import forestlab as fl
from benchmarks.effects import SHAPES, additive_table, effects_of, friedman_table, pairs, tied_table
from forestlab.cli import app
from forestlab.errors import ForestlabError
from forestlab.store import open_store
from forestlab.sweeps import effects
from tests.sweeps.samples import ONE_FOREST, numbers

pytestmark = pytest.mark.slow


def mixed(labels=()):
    """A number with missing cells that interacts with a text column."""
    random = np.random.default_rng(0)
    size, other, town = *random.normal(size=(2, 500)), random.integers(5, size=500)
    y = 100 + other + size * np.array([2, -1, 0, 3, 1])[town] + town % 3 + 0.2 * random.normal(size=500)
    frame = pd.DataFrame({"size": np.where(random.random(500) < 0.1, np.nan, size), "other": other})
    target = pd.qcut(y, len(labels), labels=labels).astype(str) if labels else y
    return frame.assign(town=np.array(["Lima", "Oslo", "Cork", "Bern", "Graz"])[town], y=target)


def oracle(model, X, values):
    """With text as objects, so that scikit-learn can write any level into a column."""
    X = X.astype({name: object for name in X if X[name].dtype.kind != "f"})
    grids = {name: np.array(list(own), X[name].dtype) for name, own in values.items()}
    return partial_dependence(model, X, list(values), method="brute", custom_values=grids)["average"]


@pytest.mark.parametrize("labels", [(), ("a", "b"), ("a", "b", "c")])
def test_partial_dependence_equals_scikit_learns_on_the_exported_model(store, labels):
    result = fl.sweep(mixed(labels), "y", store=store, jobs=1, positive="b" if labels else None, **ONE_FOREST)
    model, X, table = fl.export(result).pipeline, fl.split(result).X_train, result.table("effects")
    assert list(table)[:6] == ["run_id", "feature", "value", "effect", "lower", "upper"]
    assert set(table["run_id"]) == {result.recommended.run_id} and set(table["method"]) == {"PD"}
    assert ((table["lower"] < table["effect"]) & (table["effect"] < table["upper"])).all()
    assert table[table["feature"] == "size"]["value"].isna().any()
    for (name, label), own in table.groupby(["feature", "class"], dropna=False):
        expected = oracle(model, X, {name: own["value"]})[labels.index(label) if labels[2:] else 0]
        np.testing.assert_allclose(own["effect"], expected, atol=1e-9)
    if not labels:
        surface = result.table("interactions")
        values = {surface[f"feature_{side}"].iloc[0]: surface[f"value_{side}"].unique() for side in "ab"}
        assert set(values) == {"size", "town"}
        np.testing.assert_allclose(surface["effect"], oracle(model, X, values).ravel(), atol=1e-9)


def test_a_tracked_forest_has_its_own_partial_dependence(store):
    table = numbers()
    X, model = table.drop(columns="y"), RandomForestRegressor(10, random_state=0)
    own = (
        fl.track(model.fit(X, table["y"]), X, table["y"], store=store, jobs=1).table("effects").query("feature == 'x0'")
    )
    np.testing.assert_allclose(own["effect"], oracle(model, X, {"x0": own["value"]})[0], atol=1e-9)


def test_friedmans_shapes_and_its_one_interaction(store):
    result = fl.sweep(friedman_table(0), "y", store=store, jobs=1, **ONE_FOREST | {"m": 5})
    found = json.loads(json.dumps(result.to_json(), allow_nan=False))["conclusions"]
    shapes = {one["feature"]: one["shape"] for one in found["effects"]}
    assert SHAPES.items() <= shapes.items()
    assert [sorted(one["features"]) for one in found["interactions"]] == [["x1", "x2"]]
    answer = next(answer for answer in result.answers if answer.topic == "effects")
    assert answer.lead.startswith("Predicted y rises with x4, x")


@pytest.mark.parametrize("kind", ["numbers", "no noise", "classes"])
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_an_additive_target_shows_no_interaction(kind, correlation):
    assert not any(pairs(effects_of(additive_table(seed, 600, correlation, kind), trees=10)) for seed in range(2))


def test_a_copy_of_a_feature_does_not_repeat_its_interaction():
    table = friedman_table(0)
    assert len(pairs(effects_of(table.assign(copy=table["x1"] + 0.02 * table["x10"]), trees=20, m=5))) == 1


def test_features_that_matter_only_together_are_given_no_direction():
    a, b = np.random.default_rng(0).integers(2, size=(2, 300))
    found = effects_of(pd.DataFrame({"a": a, "b": b, "y": np.where(a == b, "same", "apart")}), m=2)
    assert found.sentence.lead == "No leading feature moves the prediction one way by itself."
    assert pairs(found) == [{"a", "b"}]


def test_tied_features_get_local_effects_which_come_nearer_the_truth():
    found = effects_of(tied_table(0), m=2)
    curve = found.curve("a")
    assert (curve.method, curve.correlated_with, found.curve("noise").method) == ("ALE", "b", "PD")
    local, partial = (
        np.polyfit(curve.values.positions, curve.table[y], 1)[0] for y in ("effect", "partial_dependence")
    )
    assert abs(local - 1) < 0.6 * abs(partial - 1)


def test_dates_and_their_parts_are_told_in_their_own_words():
    days = pd.date_range("2020-01-01", periods=800)
    table = pd.DataFrame({"day": days, "y": 50.0 * (days.day_of_week == 5) + 30.0 * (days >= "2021-01-01")})
    found = effects_of(table.assign(y=table["y"] + np.sin(np.arange(800))), m=3, trees=10)
    assert "higher where day (weekday) is Sat than" in found.curve("day (weekday)").sentence
    assert "as day goes from 2020-" in found.curve("day").sentence


def test_neither_threads_nor_test_rows_change_the_effects(store, monkeypatch):
    monkeypatch.setattr(effects, "WORK", 0)
    table, options = friedman_table(1, 2500), ONE_FOREST | {"trees": 100, "blind": True, "store": store}
    first = fl.sweep(table, "y", jobs=1, **options)
    hidden = ~table.index.isin(fl.split(first).X_train.index)
    table.loc[hidden, "x4"] *= 2
    second = fl.sweep(table, "y", jobs=2, **options)
    for name in ("effects", "interactions"):
        one, other = (result.table(name).drop(columns="run_id") for result in (first, second))
        pd.testing.assert_frame_equal(one, other, check_exact=True)
    assert "50 of the 100 trees of forest m=2, on 1,000 of the 2,000" in first.conclusions.effects.lead.basis


def test_a_job_adds_features_and_makes_curves_exact(store, monkeypatch):
    monkeypatch.setattr(effects, "MOST_ROWS", 50)
    sweep = fl.sweep(numbers(p=12), "y", store=store, jobs=1, **ONE_FOREST)
    model, X = fl.export(sweep).pipeline, fl.split(sweep).X_train
    stored = list(sweep.table("effects")["feature"].unique())
    other = next(name for name in X if name not in stored)
    assert len(stored) == 10 and not sweep.conclusions.effects.lead.is_exact

    fl.effects(sweep, features=other.upper(), jobs=1)
    assert fl.effects(sweep, exact=True, jobs=1).conclusions.effects.lead.is_exact
    fl.effects(sweep, jobs=1)  # a later, rougher job replaces nothing
    table = fl.show(sweep.sweep_id, store=store.location).table("effects")
    assert list(table["feature"].unique()) == [*stored, other]
    for name in ("x0", other):
        own = table[table["feature"] == name]
        np.testing.assert_allclose(own["effect"], oracle(model, X, {name: own["value"]})[0], atol=1e-9)

    job = fl.show(sweep).sweep.effect_jobs[0].sweep_id
    with pytest.raises(ForestlabError, match="is a job on the effects of"):
        fl.effects(job, store=store)
    fl.purge(sweep)
    assert job not in [one.sweep_id for one in store.sweeps(deleted=True)]


def test_any_kind_of_run_is_measured_on_the_same_values(store):
    options = ONE_FOREST | {"models": "tree,forest,linear"}
    sweep = fl.sweep(numbers(), "y", store=store, jobs=1, **options)
    result = fl.effects(*sweep.runs, store=store, jobs=1)
    curves = {own.run.name: own.curve("x0") for own in result.conclusions.effects.by_run.values()}
    assert len(curves) == 3 and len({tuple(curve.values.positions) for curve in curves.values()}) == 1
    assert np.polyfit(curves["linear"].values.positions, curves["linear"].effect, 1)[0] == pytest.approx(2, abs=0.1)
    assert curves["tree"].table["lower"].isna().all()
    assert {trace.name for trace in result.plot("effects").data} == {*curves, None}


def test_a_tracked_forest_is_fitted_again_for_a_job(store):
    table = numbers(p=12)
    X, model = table.drop(columns="y"), RandomForestRegressor(5)
    tracked = fl.track(model.fit(X, table["y"]), X, table["y"], store=store, jobs=1)
    own = fl.effects(tracked, features=list(X), jobs=1).table("effects")
    for name, rows in own.groupby("feature"):
        np.testing.assert_allclose(rows["effect"], oracle(model, X, {name: rows["value"]})[0], atol=1e-9)
    assert own["feature"].nunique() == 12


def test_what_has_no_effect_to_measure_is_refused(store):
    sweep = fl.sweep(numbers(), "y", store=store, jobs=1, **ONE_FOREST)
    outside = fl.track(np.zeros(40), sweep=sweep)
    for id, features, message in [
        (sweep, "x00", "Did you mean 'x0'"),
        (sweep, "y", "not among the features"),
        (outside, (), "holds only the predictions"),
    ]:
        with pytest.raises(ForestlabError, match=message):
            fl.effects(id, features=features)
    with pytest.raises(ForestlabError, match="forestlab effects ID"):
        outside.table("effects")


def test_a_sweep_of_the_first_format_gets_its_effects_from_the_command_line(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/fixtures/format-1.zip", tmp_path)
    sweep, where = open_store(tmp_path).sweeps()[-1].sweep_id, ["--store", str(tmp_path)]

    def run(*words):
        return CliRunner().invoke(app, [*words, sweep, *where], catch_exceptions=False).stdout

    assert f"forestlab effects {sweep[:8]}" in run("show")
    (found,) = json.loads(run("effects", "--json", "--jobs", "1"))["runs"]
    assert {one["feature"] for one in found["effects"]} == {"größe (cm)", "colour"}
    assert run("show", "--table", "effects").startswith("run_id,feature,value,effect,lower,upper,")
    assert "In which direction?" in run("show") and "--table effects" in run("effects", "--jobs", "1")
