"""What another MLflow or another program made is left as it is."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import forestlab as fl
from forestlab.errors import ForestlabError
from forestlab.store import mlflow_internals, open_store, tracking
from forestlab.store.location import locate, locks_folder
from forestlab.store.mlflow_internals import load_mlflow
from forestlab.store.ui import MlflowUi
from tests.store.samples import contents, log_sweep
from tests.store.servers import Server, wait_for
from tests.store.test_local import downgrade, schema

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")


def client_of(uri):
    load_mlflow()
    from mlflow import MlflowClient

    return MlflowClient(uri)


def everything(folder):
    return set(folder.rglob("*")), contents(folder)


@pytest.mark.parametrize("store", [None, "mlruns/inner/most", "sqlite:///mlruns/other.db"])
def test_nothing_is_put_in_a_file_store(tmp_path, store):
    client_of((tmp_path / "mlruns").as_uri()).create_experiment("theirs")
    before = everything(tmp_path)
    with pytest.raises(ForestlabError, match=r"file-based MLflow store.*`store`"):
        log_sweep(open_store(store))
    assert everything(tmp_path) == before


def test_a_shared_database_puts_no_files_in_a_file_store(tmp_path):
    client_of((tmp_path / "mlruns").as_uri()).create_experiment("theirs")
    with open_store("any").connection.api(create=True) as api, pytest.raises(ForestlabError, match="file-based"):
        tracking.ensure_experiment(api, locate("postgresql://127.0.0.1/runs"), "toy")


def test_a_folder_already_shared_with_a_file_store_serves_both(tmp_path):
    theirs = client_of((tmp_path / "mlruns").as_uri())
    theirs.create_experiment("theirs")
    old = log_sweep(open_store("ours"))
    shutil.copytree("ours", "mlruns", dirs_exist_ok=True)
    store = open_store()
    assert len(store.runs([old.sweep_id])[0].table("curves")) == 400
    assert log_sweep(store).status == "finished"
    assert {experiment.name for experiment in theirs.search_experiments()} == {"Default", "theirs"}


def test_an_older_mlflows_database_is_read_but_never_migrated(tmp_path):
    uri, database = f"sqlite:///{(tmp_path / 'mlflow.db').as_posix()}", tmp_path / "mlflow.db"
    client_of(uri).create_experiment("theirs")
    sweep = log_sweep(open_store(uri))
    before = contents(tmp_path)
    mlflow_internals.analyze(database)
    assert contents(tmp_path) == before

    downgrade(uri)
    shutil.rmtree(locks_folder(database))
    older, before, store = schema(database), everything(tmp_path), open_store(uri)
    assert len(store.runs([sweep.sweep_id])) == 2
    for write in (lambda: log_sweep(store), lambda: store.set_note(sweep.sweep_id, "seen")):
        with pytest.raises(ForestlabError, match=r"older MLflow.*mlflow db upgrade sqlite:///"):
            write()
    with MlflowUi(store) as ui:
        assert "older MLflow" in wait_for(ui.failure, "the refusal")
    assert (schema(database), everything(tmp_path)) == (older, before)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE runs (miles)",
        "CREATE TABLE alembic_version (version_num)",
        "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('abc')",
    ],
)
def test_another_programs_database_is_left_alone(tmp_path, script):
    with closing(sqlite3.connect("app.db")) as db:
        db.executescript(script)
    before, store = everything(tmp_path), open_store("app.db")
    for action in (store.sweeps, store.prepare, lambda: mlflow_internals.prepare(tmp_path / "app.db")):
        with pytest.raises(ForestlabError, match=r"app\.db is not an MLflow database"):
            action()
    assert everything(tmp_path) == before


@pytest.mark.parametrize("spell", [str, lambda path: path.as_uri()], ids=["path", "uri"])
def test_a_servers_experiment_whose_files_would_stay_on_this_machine_is_refused(server, tmp_path, spell):
    client = client_of(server.url)
    theirs = client.create_experiment(tmp_path.name, spell(tmp_path / "files"))
    with pytest.raises(ForestlabError, match=r"this machine's disk.*`experiment`"):
        log_sweep(open_store(server.url), experiment=tmp_path.name)
    assert (client.search_runs([theirs]), list(tmp_path.iterdir())) == ([], [])
    assert client.get_experiment(theirs).lifecycle_stage == "active"


def test_a_server_that_serves_no_files_is_refused_and_the_name_stays_free(tmp_path, monkeypatch):
    open_store(tmp_path).prepare()
    monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", str(tmp_path / "files"))
    with Server(tmp_path) as server:
        with pytest.raises(ForestlabError, match="started with --artifacts-destination"):
            log_sweep(open_store(server.url))
        client = client_of(server.url)
        assert [experiment.name for experiment in client.search_experiments()] == ["Default"]
        assert client.get_experiment_by_name("toy") is None
    assert not (tmp_path / "files").exists()


def test_mlflows_global_settings_are_neither_used_nor_changed(location, tmp_path, monkeypatch, capfd):
    load_mlflow()
    import mlflow

    theirs = f"sqlite:///{(tmp_path / 'theirs.db').as_posix()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", theirs)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", theirs)
    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_LOGGING", "true")
    monkeypatch.setenv("MLFLOW_ACTIVE_MODEL_ID", "m-theirs")

    def work():
        swept = fl.sweep("iris", name="global", models="forest", m=1, trees=5, repeats=1, store=location)
        fl.export(swept, register="global")
        assert fl.show(swept.sweep_id, store=location).runs[0].metrics == swept.runs[0].metrics
        fl.purge(swept)
        return mlflow.get_tracking_uri(), mlflow.get_active_model_id()

    with ThreadPoolExecutor(1) as pool:  # a new thread takes its active model from the environment
        assert pool.submit(work).result() == (theirs, "m-theirs")
    assert {path.name for path in tmp_path.iterdir()} <= {"store", "artifacts"}
    assert "View run" not in capfd.readouterr().out
