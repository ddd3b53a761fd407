"""A store in a folder: creation, moves, migration and damage."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from forestlab.errors import ForestlabError
from forestlab.store import MissingArtifactError, mlflow_internals, open_store
from forestlab.store.location import file_uri
from forestlab.store.mlflow_internals import load_mlflow
from tests.store.samples import ODD_NAME, contents, dataset, log_sweep, result, start


@pytest.fixture
def location(tmp_path):
    return tmp_path / "store"


def schema(database):
    with closing(mlflow_internals.connect(database)) as db:
        return mlflow_internals.schema_of(db)


def downgrade(uri):
    load_mlflow()
    import sqlalchemy
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    config = _get_alembic_config(uri)
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.downgrade(config, "-2")


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX reads //tmp/x as /tmp/x, which stands in for a share")
def test_sqlite_and_mlflow_take_the_address_of_a_windows_share(store, location):
    store.prepare()
    from mlflow.utils.uri import is_local_uri

    share = PureWindowsPath(f"/{location}/mlflow.db")
    assert share.drive.startswith("\\\\")
    assert schema(share) == schema(location / "mlflow.db")
    assert is_local_uri(file_uri(share.parent))
    assert file_uri(PureWindowsPath("C:/my runs")) == "file:///C:/my%20runs"


def test_a_reader_creates_nothing_and_follows_the_store_coming_and_going(store, location):
    reader = open_store(location)
    assert (reader.sweeps(), reader.runs(["abc"])) == ([], [])
    with pytest.raises(ForestlabError, match="no sweep or run"):
        reader.delete("abc")
    assert not location.exists()
    for _ in range(2):
        sweep = log_sweep(store)
        assert [found.sweep_id for found in reader.sweeps()] == [sweep.sweep_id]
        reader.set_note(sweep.sweep_id, "seen")
        assert store.find(sweep.sweep_id).note == "seen"
        shutil.rmtree(location)
        assert reader.sweeps() == []


@pytest.mark.slow
def test_reading_neither_imports_mlflow_nor_changes_a_file(store, location):
    log_sweep(store)
    before = contents(location)
    script = """
import sys
from forestlab.store import open_store
store = open_store(sys.argv[1])
(sweep,) = store.sweeps()
print(len(store.runs([sweep.sweep_id])[0].table("curves")), sweep.details.n_train, "mlflow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, location], text=True).split() == [
        "400",
        "30",
        "False",
    ]
    assert contents(location) == before


def test_a_copy_reads_and_writes_only_its_own_files(store, location, tmp_path):
    old = log_sweep(store)
    folder = shutil.copytree(location, tmp_path / ODD_NAME)
    for path in location.rglob("*.parquet"):
        path.write_bytes(b"the original's")
    before, copy = contents(location), open_store(folder)
    assert len(copy.runs([old.sweep_id])[0].table("curves")) == 400
    assert copy.dataset(copy.find(old.sweep_id)).fingerprint == old.fingerprint

    log_sweep(copy, data=dataset(seed=1))
    assert contents(location) == before
    assert {path.name for path in tmp_path.iterdir()} == {"store", ODD_NAME}
    from mlflow import MlflowClient

    assert len(MlflowClient(copy.address.uri).list_artifacts(copy.runs([old.sweep_id])[0].run_id)) == 2


def test_a_store_moved_under_a_writer_is_not_recreated(store, location, tmp_path):
    with pytest.raises(ForestlabError, match="moved or deleted"), start(store) as writer:
        location.rename(tmp_path / "moved")
        writer.log_run(result(), 0)
    assert not location.exists()
    assert open_store(tmp_path / "moved").sweeps()[0].status == "interrupted"


@pytest.mark.slow
def test_a_database_that_mlflow_made_keeps_its_other_experiments_in_place(tmp_path):
    load_mlflow()
    from mlflow import MlflowClient

    uri = f"sqlite:///{(tmp_path / 'team.db').as_posix()}"
    client = MlflowClient(uri)
    theirs = client.create_experiment("toy", str(tmp_path / "elsewhere"))
    sweep = log_sweep(open_store(uri), experiment="toy")
    assert client.get_experiment(theirs).artifact_location == str(tmp_path / "elsewhere")
    assert len(open_store(uri).runs([sweep.sweep_id])[0].table("curves")) == 400


@pytest.mark.slow
def test_one_snapshot_serves_two_sweeps_and_outlives_the_first(store, location):
    first, second = log_sweep(store), log_sweep(store)
    assert len(list(location.rglob("data/*.parquet"))) == 1
    store.delete(first.sweep_id)
    command = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", store.address.uri]
    subprocess.run(command, env=os.environ | store.child_env(), cwd=location, check=True, capture_output=True)
    assert [sweep.sweep_id for sweep in store.sweeps(deleted=True)] == [second.sweep_id]
    assert len(list(location.rglob("curves.parquet"))) == 2
    assert store.dataset(second).fingerprint == dataset().fingerprint


def test_lost_and_damaged_files_spoil_only_themselves(store, location):
    log_sweep(store, runs=1)
    next(location.rglob("curves.parquet")).unlink()
    for name in ("predictions.parquet", "data/*.parquet"):
        next(location.rglob(name)).write_bytes(b"PAR1")
    reader = open_store(location)
    (run,) = reader.runs([reader.sweeps()[0].sweep_id])
    with pytest.raises(MissingArtifactError, match="no file"):
        run.table("curves")
    with pytest.raises(MissingArtifactError, match="damaged"):
        run.table("predictions")
    with pytest.raises(MissingArtifactError, match="damaged"):
        reader.dataset(run.sweep)


def test_a_file_that_is_no_database_is_refused_and_left_alone(store, location):
    location.mkdir()
    (location / "mlflow.db").write_text("not a database" * 20)
    for action in (store.sweeps, store.prepare):
        with pytest.raises(ForestlabError, match="not a database"):
            action()
    assert (location / "mlflow.db").read_text() == "not a database" * 20


def test_an_older_schema_is_read_as_it_is_and_backed_up_before_a_write_migrates_it(store, location):
    sweep, database = log_sweep(store), location / "mlflow.db"
    current = schema(database)
    downgrade(store.address.uri)
    older, later = schema(database), open_store(location)
    assert len(later.runs([sweep.sweep_id])) == 2
    assert schema(database) == older != current

    log_sweep(later)
    backup = location / "backups" / f"mlflow-{older}.db"
    assert (schema(database), schema(backup)) == (current, older)
    assert (len(later.sweeps()), len(open_store(backup).sweeps())) == (2, 1)


def test_a_newer_mlflows_schema_is_not_written_to(store, location):
    log_sweep(store)
    with closing(sqlite3.connect(location / "mlflow.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    with pytest.raises(ForestlabError, match="newer MLflow"):
        log_sweep(open_store(location))
    assert len(store.sweeps()) == 1
