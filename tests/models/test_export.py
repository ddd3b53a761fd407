import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import yaml

import forestlab as fl
from forestlab.models.decision import decision_for
from forestlab.models.regrowing import Regrown
from forestlab.store import open_store
from forestlab.store.artifacts import Artifacts
from forestlab.store.location import path_of
from tests.models.samples import SMALL, new_rows, probabilities, training
from tests.store.servers import Gate, Server, answers, free_port, wait_for

pytestmark = pytest.mark.slow


def loaded_alone(folder, export, *uris):
    new_rows().to_parquet(folder / "rows.parquet")
    script = Path(__file__).with_name("load_alone.py")
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    command = [sys.executable, "-I", script, folder, export.tracking_uri, *uris]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "found.json").read_text())


def assert_same_classes(found, ours):
    assert found["sklearn"] == ours["prediction"].tolist()
    assert found["pyfunc"] == ours.loc[:, "prediction":].to_dict("list")
    np.testing.assert_array_equal(found["probabilities"], probabilities(ours))


def logged(store, export):
    with store.connection.api() as api:
        return api.get_logged_model(export.model_uri.removeprefix("models:/"))


def small_sweep(store):
    return fl.sweep(training("kind"), "kind", store=store, models="forest", m=2, **SMALL)


def stop_after_upload(monkeypatch, number):
    put = Artifacts.put

    def stopped(*arguments, **keywords):
        put(*arguments, **keywords)
        signal.raise_signal(number)

    monkeypatch.setattr(Artifacts, "put", stopped)


def test_models_load_and_predict_where_forestlab_cannot_be_imported(swept, tmp_path):
    forest, tree = swept("kind"), swept("code", models="tree", m=None)
    regression = swept("amount", engine="sklearn")
    first = fl.export(forest, tmp_path / "handed over", register="churn model")
    uris = first.model_uri, first.registered_uri, f"runs:/{first.run_id}/model", first.output
    *same, coded, amounts = loaded_alone(tmp_path, first, *uris, *(fl.export(r).model_uri for r in (tree, regression)))
    for found in same:
        assert_same_classes(found, fl.predict(forest, new_rows()))
    assert_same_classes(coded, fl.predict(tree, new_rows()))
    assert set(coded["pyfunc"]["prediction"]) == {-2, 10}
    np.testing.assert_allclose(amounts["pyfunc"], fl.predict(regression, new_rows())["prediction"], rtol=1e-14)


def test_the_files_hold_a_signature_pinned_requirements_and_no_pickle(swept, store):
    export = fl.export(swept("kind"))
    entry = logged(store, export)
    assert (entry.status, entry.source_run_id, entry.params["m"]) == ("READY", export.run_id, "2")
    folder = path_of(entry.artifact_location)
    described = yaml.safe_load((folder / "MLmodel").read_text())
    inputs = {column["name"]: column["type"] for column in json.loads(described["signature"]["inputs"])}
    assert inputs == dict.fromkeys(export.inputs, "any")
    assert [export.inputs[name] for name in ("colour", "visits", "joined")] == ["string", "double", "datetime"]
    assert "customer_id" not in inputs
    assert json.loads(described["signature"]["outputs"])[0]["type"] == "string"
    pinned = {line.split("==")[0] for line in (folder / "requirements.txt").read_text().split()}
    assert pinned == {"mlflow", "scikit-learn", "skops", "numpy", "scipy", "pandas"}
    assert {file.suffix for file in folder.iterdir()} == {"", ".skops", ".txt", ".yaml", ".json", ".html"}
    with zipfile.ZipFile(folder / "model.skops") as archive:
        assert b'"forestlab' not in archive.read("schema.json")  # as a module's name; a message may say it
        for name in set(archive.namelist()) - {"schema.json"}:
            np.load(io.BytesIO(archive.read(name)), allow_pickle=False)


def test_exporting_leaves_mlflows_global_state_and_the_run_alone(swept, store):
    result = swept("kind")
    import mlflow

    def state():
        active = mlflow.active_run(), mlflow.get_active_model_id(), mlflow.last_logged_model()
        return mlflow.get_tracking_uri(), mlflow.get_registry_uri(), *active, dict(os.environ)

    before, metrics = state(), dict(result.runs[0].metrics)
    versions = [fl.export(result, register="twice").registered_uri for _ in range(2)]
    assert versions == ["models:/twice/1", "models:/twice/2"]
    assert state() == before
    assert open_store(store.location).find(result.runs[0].run_id).metrics == metrics


def test_a_moved_store_exports_and_serves_its_earlier_models(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new é"
    result = small_sweep(old)
    fl.export(result, register="kept")
    shutil.copytree(old, new)
    shutil.rmtree(old, ignore_errors=True)
    export = fl.export(result.sweep_id[:8], store=new, register="kept")
    for found in loaded_alone(tmp_path, export, "models:/kept/1", "models:/kept/2"):
        assert_same_classes(found, fl.predict(result.sweep_id, new_rows(), store=new))
    assert not (old / "artifacts").exists()


def test_a_tracking_server_takes_and_registers_a_model(tmp_path, monkeypatch):
    (tmp_path / "server").mkdir()
    with Server(tmp_path / "server") as server:
        result = small_sweep(server.url)
        export = fl.export(result.sweep_id, store=server.url, register="remote")
        assert (export.tracking_uri, export.registered_uri) == (server.url, "models:/remote/1")
        assert fl.export(result, register="remote").registered_uri == "models:/remote/2"
        for found in loaded_alone(tmp_path, export, export.model_uri, export.registered_uri):
            assert_same_classes(found, fl.predict(result.sweep_id, new_rows(), store=server.url))

        stored = set((tmp_path / "server").rglob("models/m-*"))
        assert len(stored) == 2
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            stop_after_upload(patched, signal.SIGINT)
            fl.export(result)
        assert set((tmp_path / "server").rglob("models/m-*")) == stored

        with Gate(server) as gate:

            class BeforeMlflow3(gate.RequestHandlerClass):
                def do_POST(self):
                    return self.send_error(404) if "logged-models" in self.path else self.relay()

            gate.RequestHandlerClass = BeforeMlflow3
            with pytest.raises(fl.ForestlabError, match=r"cannot store logged models.*MLflow 3"):
                fl.export(result.sweep_id, store=gate.url)


def test_a_sweep_stands_for_its_recommended_run(swept, store):
    result = swept("kind", models="tree,forest", m="1,3")
    assert fl.export(result.sweep_id[:8], store=store).run_id == result.recommended.run_id
    tree = result.runs[0]
    assert fl.predict(fl.show(tree, store=store), new_rows()).attrs["run_id"] == tree.run_id
    with pytest.raises(fl.ForestlabError, match="Name one of its runs"):
        fl.export(swept("kind", models="tree", m=None, max_depth="1,2"))


@pytest.mark.parametrize("target", ["kind", "amount", "tiny"])
@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"repeats": 2, "resplit": True}, "test"),
        ({"blind": True, "trees": 3}, "oob"),
        ({"test_size": 0}, "oob"),
        ({"test_size": 0, "models": "tree", "m": None}, "train"),
    ],
)
def test_trees_that_differ_from_the_stored_ones_are_refused(swept, store, monkeypatch, target, options, part):
    result = swept(target, independent=True, **options)
    (run,) = result.runs
    assert Regrown(store, run).check.part == part
    assert len(fl.predict(result, new_rows())) == 60

    other = replace(run, settings=replace(run.settings, min_samples_leaf=3))
    monkeypatch.setattr("forestlab.models.export.choose_run", lambda *_: (store, other))
    with pytest.raises(fl.ForestlabError, match=f"did not grow back.*forestlab rerun {run.run_id[:8]}"):
        fl.export(result)
    with store.connection.api() as api:
        assert run.run_id not in {model.source_run_id for model in api.search_logged_models([run.sweep.experiment_id])}


@pytest.mark.parametrize("name", ["", " ", "a/b", "a:b", "..", "a@champion", "x" * 300])
def test_a_name_that_the_registry_cannot_serve_is_refused_first(name):
    with pytest.raises(fl.ForestlabError, match="`register` needs a name"):
        fl.export("no such run", register=name)


def test_a_failed_upload_leaves_no_model(tmp_path, monkeypatch):
    result = small_sweep(tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Artifacts, "put", full)
    with pytest.raises(fl.ForestlabError, match="Free some disk space"):
        fl.export(result)
    with result.store.connection.api() as api:
        assert list(api.search_logged_models([result.sweep.experiment_id])) == []


@pytest.mark.parametrize(("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_stopped_export_leaves_no_model_and_no_file(tmp_path, monkeypatch, number, stop):
    result = small_sweep(tmp_path)
    stop_after_upload(monkeypatch, number)
    with pytest.raises(stop):
        fl.export(result)
    with result.store.connection.api() as api:
        assert list(api.search_logged_models([result.sweep.experiment_id])) == []
    assert list(tmp_path.rglob("m-*")) == []
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_the_scoring_server_takes_what_pandas_makes_of_the_training_file(store, tmp_path):
    path, port = tmp_path / "members.csv", free_port()
    frame = training("kind")[["visits", "member", "joined", "size", "kind"]]
    frame["member"] = frame["member"].astype(str).str.upper()
    frame["shop"] = frame["visits"].add(frame["size"].gt(0)).replace(0, None)
    frame.to_csv(path, index=False, na_rep="")
    result = fl.sweep(path, "kind", categorical="shop", store=store, models="forest", m=2, **SMALL)
    folder, rows = fl.export(result, tmp_path / "model").output, pd.read_csv(path)
    assert [rows[name].dtype.kind for name in ("visits", "member", "shop")] == ["i", "b", "f"]

    # The application that `mlflow models serve` starts.
    command = [sys.executable, "-m", "uvicorn", "--port", str(port), "mlflow.pyfunc.scoring_server.app:app"]
    model = {"__pyfunc_model_path__": folder}
    expected = fl.predict(result, path).to_dict("records")
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | model) as server:
        try:
            wait_for(lambda: answers(port) or server.poll() is not None, "the scoring server")
            for body in (
                {"data": path.read_bytes(), "headers": {"Content-Type": "text/csv"}},
                {"json": {"dataframe_split": json.loads(rows.to_json(orient="split"))}},
                {"json": {"dataframe_records": json.loads(rows.to_json(orient="records"))}},
            ):
                answer = requests.post(f"http://127.0.0.1:{port}/invocations", **body, timeout=120)
                assert answer.json() == {"predictions": expected}
            example = json.loads(Path(folder, "serving_input_example.json").read_text())
            answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=example, timeout=120)
            assert [list(row) for row in answer.json()["predictions"]] == [list(expected[0])]
        finally:
            server.kill()


@pytest.mark.parametrize("labels", [("yes", "no"), (10, -2), (False, True)])
def test_a_cost_ratio_or_a_threshold_moves_the_exports_decisions_as_it_moves_predicts(store, labels):
    frame = training("code")
    frame["code"] = np.where(frame["code"] == 10, *labels)
    result = fl.sweep(frame, "code", cost_ratio=8, store=store, models="forest", m=2, **SMALL)
    positive, rows = decision_for(result.runs[0], None).positive, new_rows()
    chances = fl.predict(result, rows)[f"p_{positive}"]
    tie = float(chances.sort_values().iloc[30])
    for threshold in (None, tie):
        export = fl.export(result, threshold=threshold)
        assert export.to_json()["threshold"] == (tie if threshold else decision_for(result.runs[0], None).threshold)
        assert ("as asked" if threshold else "as recommended") in export.notices[0]
        decided = export.pipeline.predict(rows)
        assert list(decided.astype(str) == positive) == list(chances >= export.threshold)
        assert list(decided) == list(fl.predict(result, rows, threshold=threshold)["prediction"])


def test_columns_that_pandas_shifted_are_refused(store, tmp_path):
    import mlflow

    file = tmp_path / "rows.csv"
    file.write_text("a,b,y\n" + "".join(f"{a % 11}.5,{a % 7},{int(a % 11 > 5)},\n" for a in range(80)))
    result = fl.sweep(file, "y", models="bagging", trees=5, repeats=1, store=store)
    export, rows = fl.export(result), pd.read_csv(file, index_col=False)
    expected = fl.predict(result, file)["prediction"].tolist()
    for model in (export.pipeline, mlflow.pyfunc.load_model(logged(store, export).artifact_location)):
        with pytest.raises(Exception, match=r"index_col=False.*'y'"):
            model.predict(pd.read_csv(file))
        for given in (rows, rows[["a", "b"]]):
            assert pd.DataFrame(model.predict(given)).iloc[:, 0].tolist() == expected


def test_timedeltas_read_as_levels_agree(store):
    codes = np.arange(60) % 4
    rows = pd.DataFrame({"wait": pd.to_timedelta([60, 90_000.5, -5, 0], unit="s")[codes], "y": codes % 2})
    result = fl.sweep(rows, "y", categorical="wait", models="bagging", trees=5, repeats=1, store=store)
    assert fl.export(result).pipeline.predict(rows).tolist() == rows["y"].tolist()
