import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import forestlab as fl
from forestlab.conclusions.reasons import worst_mistakes
from forestlab.data.typed import cell_texts, editable, with_cells
from forestlab.errors import ForestlabError
from forestlab.models import model as models
from forestlab.models.model import Model, held_bytes
from forestlab.models.predict import read_rows
from tests.dashboard.driving import FORESTLAB
from tests.models.samples import SMALL, new_rows, probabilities, training

pytestmark = pytest.mark.slow


def total(frame):
    return frame.filter(regex="^(base$|shap_)").sum(axis=1)


def stored(result, part, row):
    return result.table("predictions").query("part == @part and row == @row").iloc[0]


@pytest.mark.parametrize("target", ["amount", "tiny"])
@pytest.mark.parametrize("options", [{}, {"engine": "sklearn"}, {"models": "tree", "m": None}])
def test_reasons_add_up_to_a_prediction_in_its_own_units(swept, target, options):
    result = swept(target, **options)
    plain, frame = (fl.predict(result.runs[0].run_id, new_rows(), store=result.store, explain=e) for e in (False, True))
    assert list(frame) == [*plain, "base", *(f"shap_{name}" for name in result.sweep.details.features)]
    pd.testing.assert_frame_equal(frame[list(plain)], plain)
    np.testing.assert_allclose(total(frame), frame["prediction"], rtol=0, atol=1e-6 * frame["prediction"].std())
    assert frame.attrs["explained"] == "prediction"


@pytest.mark.parametrize(
    ("target", "options", "explained"),
    [
        ("code", {"positive": "-2"}, "p_-2"),
        ("code", {"positive": "10"}, "p_10"),
        ("kind", {"positive": "low"}, "p_low"),
    ],
)
def test_reasons_add_up_to_the_positive_class(swept, target, options, explained):
    frame = fl.predict(swept(target, **options), new_rows(), explain=True)
    np.testing.assert_allclose(total(frame), frame[explained], atol=1e-12)
    assert frame.attrs["explained"] == explained


def test_without_a_positive_class_they_add_up_to_the_predicted_one(swept):
    frame = fl.predict(swept("kind"), new_rows(), explain=True)
    np.testing.assert_allclose(total(frame), probabilities(frame).max(axis=1), atol=1e-12)
    assert frame["base"].nunique() == frame["prediction"].nunique() == 3


def test_a_tracked_forest_has_the_shap_packages_values(store):
    shap = pytest.importorskip("shap")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=[*"abcd"])
    y = np.where(X["a"] + X["b"] * X["c"] > 0.5, "ill", "well")
    model = RandomForestClassifier(15, random_state=0).fit(X[:150], y[:150])
    frame = fl.predict(fl.track(model, X[:150], y[:150], positive="ill", store=store), X[150:], explain=True)
    explainer = shap.TreeExplainer(model)
    np.testing.assert_allclose(frame.filter(like="shap_"), explainer.shap_values(X[150:])[..., 0], atol=1e-9)
    np.testing.assert_allclose(frame["base"], explainer.expected_value[0])


def test_the_command_writes_the_reasons(swept, store, tmp_path):
    new_rows().to_csv(tmp_path / "new.csv", index=False)
    command = [*FORESTLAB, "predict", swept("kind").sweep_id, tmp_path / "new.csv", "--store", store.location]
    frame = pd.read_csv(io.BytesIO(subprocess.run([*command, "--explain"], capture_output=True, check=True).stdout))
    np.testing.assert_allclose(total(frame), probabilities(frame).max(axis=1), atol=1e-12)


def test_a_rival_is_refused_before_its_file_is_read(swept, store):
    (run,) = swept("amount", models="linear", m=None).runs
    with pytest.raises(ForestlabError, match="splits of a tree, bagging or a forest, and linear"):
        fl.predict(run.run_id, "no such file.csv", explain=True, store=store)
    with pytest.raises(ForestlabError, match="splits of a tree"):
        fl.reasons(run.run_id, store=store)


def test_the_estimators_explain_as_predict_does(swept):
    rows = new_rows().set_axis(range(100, 160))
    for target in ("amount", "kind"):
        model, frame = fl.estimator(swept(target)), fl.predict(swept(target), rows, explain=True)
        found = model.explain(rows[model.feature_names_in_])
        pd.testing.assert_frame_equal(found, frame[list(found)], rtol=1e-12, atol=1e-12)
    rows = rows[model.feature_names_in_]
    for k, label in enumerate(model.classes_):
        np.testing.assert_allclose(total(model.explain(rows, label)), model.predict_proba(rows)[:, k], atol=1e-12)
    with pytest.raises(ValueError, match="no class 'tall'"):
        model.explain(rows, "tall")


def test_of_two_classes_an_estimator_explains_the_second():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = fl.ForestClassifier(5, random_state=0).fit(X, np.where(X[:, 0] > 0, "9", "10"))
    np.testing.assert_allclose(total(model.explain(X)), model.predict_proba(X)[:, 1], atol=1e-12)


@pytest.mark.parametrize("target", ["amount", "kind"])
def test_a_held_model_answers_as_one_that_is_grown_again(swept, store, monkeypatch, target):
    monkeypatch.setattr(models, "NODES_AT_ONCE", 10_000)
    (run,) = swept(target, trees=170).runs
    X, held = read_rows(run, new_rows()).X, Model(store, run, 2).hold()
    assert 1 < len(held._batches) < 4
    size = sum(array.nbytes for part in (*held._batches, *held._splits) for array in part)
    assert held_bytes(run) == pytest.approx(size, rel=0.1)
    level = None if target == "kind" else 0.8
    tables = [one.table(one.answer(X, spread=True, explain=True), None, level) for one in (held, Model(store, run, 1))]
    pd.testing.assert_frame_equal(*tables, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("part", ["test", "oob"])
def test_a_mistake_is_explained_by_the_trees_that_made_it(swept, part):
    result = swept("tiny")
    errors = result.table("predictions").query("part == @part").eval("abs(prediction - truth)")
    mistakes = worst_mistakes(result.runs[0], part)
    assert mistakes["miss"].abs().tolist() == errors.nlargest(12).tolist()
    for row in mistakes["row"][:3]:
        found = fl.reasons(result, row)
        assert found.prediction[0] == pytest.approx(stored(result, part, row)["prediction"], rel=1e-9, abs=0)
        assert ("left it out of their bags" if part == "oob" else "never saw it") in found.basis

    result = swept("kind")
    wrong = stored(result, part, worst_mistakes(result.runs[0], part)["row"][0])
    found = fl.reasons(result, "worst", rows=part)
    assert found.labels[0] == wrong["prediction"] != wrong["truth"]
    assert found.prediction[0] == pytest.approx(wrong[f"p_{wrong['prediction']}"])


def test_a_row_that_earlier_trees_scored_says_so(store):
    frame = pd.DataFrame({"day": range(200), "x": np.sin(np.arange(200))}).assign(y=lambda own: own["x"] ** 2)
    result = fl.sweep(frame, "y", time="day", blind=True, models="forest", m=1, store=store, **SMALL)
    assert "these reasons do not add up to that one" in fl.reasons(result, "worst").basis
    assert "training rows" in fl.reasons(result).basis
    with pytest.raises(ForestlabError, match="not among the forward rows"):
        fl.reasons(result, 199)


def test_the_charts_draw_the_values(swept):
    result = swept("kind")
    worst = fl.reasons(result, "worst")
    _, bars, ends, _ = result.plot("waterfall", top=3).data
    assert len(bars.x) == 4
    assert [bars.base[0], bars.base[-1] + bars.x[-1]] == pytest.approx(list(ends.x))
    assert list(ends.x) == pytest.approx([worst.shap.base[0], worst.prediction[0]])

    sample, figure = fl.reasons(result, positive="low"), result.plot("reasons", positive="low", top=2)
    leading = sample.table.iloc[:, 1:].abs().mean().nlargest(2).index
    assert [f"shap_{name}" for name in figure.layout.yaxis.ticktext] == list(leading)
    assert sorted(x for trace in figure.data for x in trace.x) == pytest.approx(
        sorted(sample.table[leading].values.flat)
    )
    for options, message in [({"row": 10**6}, "not among"), ({"rows": "cv"}, "no 'cv' rows"), ({"top": 0}, "from 1")]:
        with pytest.raises(ForestlabError, match=message):
            result.plot("waterfall", **options)


@pytest.mark.parametrize("all_rows", [False, True])
def test_a_new_row_is_drawn_as_predict_explains_it(swept, all_rows):
    result, rows = swept("amount"), new_rows()
    priced = fl.predict(result, rows, explain=True, all_rows=all_rows)
    every, third = (fl.reasons(result, row, data=rows, all_rows=all_rows) for row in (None, 2))
    np.testing.assert_allclose(every.table, priced[every.table.columns])
    np.testing.assert_allclose(third.table, priced[third.table.columns].iloc[[2]])
    assert " ".join(repr(third).split()).startswith(third.sentence()) and "A new row" in third.basis
    for row, options in [(0, {}), (2, {"row": 2})]:
        ends = result.plot("waterfall", data=rows, all_rows=all_rows, **options).data[2]
        assert ends.x[1] == pytest.approx(priced["prediction"].iloc[row])
    assert f"{len(rows)} new rows" in result.plot("reasons", data=rows).layout.title.subtitle.text.replace("<br>", " ")
    for options, message in [({"row": len(rows)}, "from 0 to"), ({"rows": "test"}, "one of the two")]:
        with pytest.raises(ForestlabError, match=message):
            result.plot("waterfall", data=rows, **options)


def test_typed_cells_are_encoded_as_a_files_are(store):
    daily = training("amount").assign(day=pd.date_range("2021-01-01", periods=160))
    (run,) = fl.sweep(daily, "amount", time="day", models="forest", m=2, store=store, **SMALL).runs
    features = Model(store, run, 1).features
    X = read_rows(run, new_rows().assign(seen=lambda rows: rows["seen"].dt.floor("s"), day=daily["day"])).X
    assert len(editable(features)) < len(features)
    for row in X[1:12]:
        cells = {features[f].name: cell_texts(features[f], row[[f]])[0] for f in editable(features)}
        np.testing.assert_allclose(with_cells(features, X[:1], cells)[0], row, rtol=1e-6)
    for name, wanted in {"colour": "one of 'blue'", "size": "a number", "joined": "a date"}.items():
        with pytest.raises(ForestlabError, match=f"'{name}' must be {wanted}"):
            with_cells(features, X[:1], {name: "what"})
