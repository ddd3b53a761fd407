"""What `export -o` hands over, and what it leaves alone."""

import html
import json
import re
import shutil
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import ExtraTreesClassifier

import forestlab as fl
from forestlab.models import destination
from forestlab.models.export import TRUSTED_TYPES
from forestlab.store.artifacts import Artifacts
from forestlab.store.location import path_of
from forestlab.wording import lead_and_rest
from tests.models.samples import SMALL, new_rows, training

pytestmark = pytest.mark.slow


def card_text(folder):
    body = Path(folder, "card.html").read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def example(folder):
    return pd.DataFrame(**json.loads(Path(folder, "input_example.json").read_text()))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("target", "model", "threshold"),
    [("kind", "forest", None), ("code", "forest", 0.2), ("code", "linear", 0.8), ("amount", "boosting", None)],
)
def test_the_folder_answers_as_predict_does_and_takes_its_own_example(swept, tmp_path, target, model, threshold):
    result = swept(target) if model == "forest" else swept(target, models=model, m=None)
    folder = fl.export(result.runs[0], tmp_path / "model", threshold=threshold, store=result.store).output
    served = mlflow.pyfunc.load_model(folder)
    for rows in (new_rows().set_axis(range(100, 160)), example(folder)):
        ours = fl.predict(result.runs[0], rows, threshold=threshold, store=result.store).loc[:, "prediction":]
        if target == "amount":
            np.testing.assert_allclose(served.predict(rows), ours["prediction"], rtol=1e-12)
        else:
            pd.testing.assert_frame_equal(served.predict(rows), ours)
            assert served.metadata.get_output_schema().input_names() == list(ours)


def test_a_tracked_forest_is_handed_over(store, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a", "b", "<c>"])
    model = ExtraTreesClassifier(8).fit(X, X["a"] > 0)
    folder = fl.export(fl.track(model, X, X["a"] > 0, store=store), tmp_path / "model").output
    found = mlflow.pyfunc.load_model(folder).predict(X + 0.1)
    np.testing.assert_array_equal(found[["p_False", "p_True"]], model.predict_proba(X + 0.1))
    assert "An ExtraTrees ensemble of 8 trees" in card_text(folder)
    assert "This cannot be told" in card_text(folder) and "<c>" in card_text(folder)


def test_the_store_a_folder_and_a_zip_get_the_same_files(swept, store, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    before = empty.stat().st_ino
    export = fl.export(swept("kind"), empty)
    with store.connection.api() as api:
        logged = api.get_logged_model(export.model_uri.removeprefix("models:/"))
    assert contents(empty) == contents(path_of(logged.artifact_location))
    assert empty.stat().st_ino == before
    assert {"MLmodel", "requirements.txt", "input_example.json", "card.html"} < set(contents(empty))
    assert not any(str(tmp_path.parent).encode() in content for content in contents(empty).values())
    with zipfile.ZipFile(fl.export(swept("kind"), tmp_path / "risk.zip").output) as archive:
        assert {name for name in archive.namelist() if name[-1] != "/"} == {f"risk/{n}" for n in contents(empty)}


@pytest.mark.parametrize(
    ("name", "message"),
    [("full", "not empty"), ("full/notes.txt", "exists"), ("old.zip", "exists"), ("no/model", "There is no folder")],
)
def test_a_name_that_is_taken_is_refused_first(tmp_path, name, message):
    (tmp_path / "full").mkdir()
    for file in ("full/notes.txt", "old.zip"):
        (tmp_path / file).write_text("mine")
    with pytest.raises(fl.ForestlabError, match=message):
        fl.export("no such run", tmp_path / name)
    assert contents(tmp_path) == {"full/notes.txt": b"mine", "old.zip": b"mine"}


@pytest.mark.parametrize("name", ["new", "empty", "new.zip"])
@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_breaks_off_leaves_nothing(tmp_path, monkeypatch, name, fault):
    (tmp_path / "empty").mkdir()

    def second_fails(real):
        calls = []

        def call(*arguments):
            calls.append(real(*arguments))
            if len(calls) == 2:
                raise fault

        return call

    owner, step = {"new": (shutil, "copyfile"), "empty": (Path, "rename")}.get(name, (zipfile.ZipFile, "write"))
    monkeypatch.setattr(owner, step, second_fails(getattr(owner, step)))
    with pytest.raises((fl.ForestlabError, KeyboardInterrupt)), destination.staging(tmp_path / name) as folder:
        for file in "abc":
            (folder / file).write_text(file)
    assert [path.name for path in tmp_path.rglob("*")] == ["empty"]


def test_what_arrives_in_the_folder_meanwhile_is_kept(swept, tmp_path, monkeypatch):
    result, put = swept("kind"), Artifacts.put
    monkeypatch.setattr(Artifacts, "put", lambda *all: (put(*all), (tmp_path / "card.html").write_text("mine")))
    with pytest.raises(fl.ForestlabError, match="not empty"):
        fl.export(result, tmp_path)
    assert contents(tmp_path) == {"card.html": b"mine"}


def test_the_example_is_typical_and_nobodys(swept, tmp_path):
    (row,) = example(fl.export(swept("kind"), tmp_path / "model").output).to_dict("records")
    table = training("kind")
    assert row["colour"] in set(table["colour"].mode()) and type(row["visits"]) is int
    numbers = ["size", "reading", "trace"]
    for name in numbers:
        assert table[name].quantile(0.4) < row[name] < table[name].quantile(0.6)
    assert table[numbers].eq(pd.Series(row)[numbers]).sum(axis=1).max() <= 1
    assert not any(name in card_text(tmp_path / "model") for name in table["customer_id"])


def test_the_card_gives_the_sweeps_figure_and_what_the_threshold_does(swept, tmp_path):
    result = swept("code")
    export = fl.export(result, tmp_path / "model", threshold=0.2)
    text, test = card_text(export.output), result.runs[0].table("predictions").query("part == 'test'")
    assert lead_and_rest(result.conclusions.details[0].sentence)[1] in text
    assert "Errors are measured on more rows like these" in text and "trained on 128 rows" in text
    called, truth = test[f"p_{export.positive}"] >= 0.2, test["truth"] == export.positive
    assert f"{export.notices[0]} On the 32 test rows it finds {called[truth].mean():.1%}" in text
    assert f"At its threshold, the model is wrong for {(called != truth).mean():.1%} of the 32 test rows" in text
    assert all(name in text for name in export.inputs)


def test_the_card_of_a_forecast_says_so(store, tmp_path):
    days = pd.date_range("2021-01-01", periods=200)
    table = pd.DataFrame({"day": days, "x": np.arange(200) % 9 / 4, "y": days.day_of_week + np.arange(200) / 50})
    result = fl.sweep(table, "y", time="day", store=store, models="forest", m=1, **SMALL)
    folder = fl.export(result, tmp_path / "model").output
    assert f"up to {days[159].date()}" in card_text(folder) and result.sweep.details.tested_on in card_text(folder)
    assert example(folder).at[0, "day"] == "2021-04-10"
    assert np.isfinite(mlflow.pyfunc.load_model(folder).predict(example(folder))).all()


@pytest.mark.parametrize("ordinal", ["all", ""])
def test_the_stored_forest_is_lean_and_predicts_the_same(store, tmp_path, ordinal):
    result = fl.sweep(training("kind"), "kind", store=store, models="forest", m=2, ordinal=ordinal, **SMALL)
    whole, file = fl.export(result, tmp_path / "model").pipeline, tmp_path / "model/model.skops"
    stored = skops.io.load(file, trusted=list(TRUSTED_TYPES))
    np.testing.assert_array_equal(stored.predict_proba(new_rows()), whole.predict_proba(new_rows()))
    assert file.stat().st_size < len(skops.io.dumps(whole)) / 20
    if ordinal:
        np.testing.assert_allclose(stored[-1].feature_importances_, whole[-1].feature_importances_, atol=1e-6)
        assert whole[-1][0].tree_.value[0].sum() == pytest.approx(1) and not stored[-1][0].tree_.value[0].any()
