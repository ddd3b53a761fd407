"""What is particular to a team's server: passwords, the cache, outages, and writers on other machines."""

import socket
import sys
import tempfile
import time
import traceback

import pandas as pd
import pytest

from forestlab.errors import ForestlabError
from forestlab.store import StoreUnavailableError, artifacts, liveness, open_store
from forestlab.store.entities import Tag
from forestlab.store.writer import Spool
from tests.store.samples import dataset, log_sweep, result, start
from tests.store.servers import PASSWORD, free_port, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def location(gate, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return gate.url


def told(refusal):
    return "".join(traceback.format_exception(refusal.value))


def test_files_are_downloaded_once_and_the_snapshot_uploaded_once(store, gate):
    data = dataset(seed=gate.server_port)
    sweep_id = log_sweep(store, data=data).sweep_id
    log_sweep(store, data=data)
    for _ in range(2):
        reader = open_store(gate.url)
        run = reader.runs([sweep_id])[0]
        assert len(run.table("curves")) == 400
        assert reader.dataset(run.sweep).fingerprint == data.fingerprint
    for name in (f"{run.run_id}/artifacts/curves.parquet", f"data/{data.fingerprint}.parquet"):
        assert sum(path.endswith(name) for path in gate.paths) == 2  # up, and down


def test_the_cache_is_bounded(store, gate, tmp_path, monkeypatch):
    monkeypatch.setenv("FORESTLAB_HOME", str(tmp_path))
    monkeypatch.setattr(artifacts, "CACHE_BYTES", 1)
    for run in open_store(gate.url).runs([log_sweep(store).sweep_id]):
        assert len(run.table("curves")) == 400
    assert len(list((tmp_path / "cache" / "artifacts").iterdir())) == 1


def test_credentials_come_from_the_address_or_the_environment(gate, monkeypatch):
    for url in (gate.bare_url, gate.url.replace("s3cr3t", "wr0ng")):
        with pytest.raises(ForestlabError, match="refused these credentials") as refusal:
            open_store(url).sweeps()
        assert "wr0ng" not in str(refusal.value)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ana")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    assert log_sweep(open_store(gate.bare_url)).status == "finished"


def test_a_failure_that_quotes_the_address_is_stored_without_the_password(store, gate):
    with pytest.raises(RuntimeError), start(store) as writer:
        raise RuntimeError(f"{gate.url} and {PASSWORD}")
    assert store.find(writer.sweep_id).error == f"RuntimeError: {gate.bare_url} and ***"


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_closed_port_is_a_clear_error(scheme):
    with pytest.raises(StoreUnavailableError, match=r"Cannot reach the store .*connection refused") as refusal:
        open_store(f"{scheme}://ana:{PASSWORD[:6]}@127.0.0.1:{free_port()}/runs").sweeps()
    assert PASSWORD[:6] not in told(refusal)


def test_a_server_that_never_answers_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(StoreUnavailableError, match="timed out"):
        open_store(f"http://127.0.0.1:{silent.getsockname()[1]}").prepare()


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again_as_often_as_mlflow_is_set_to(store, gate, monkeypatch, status):
    answers = [status, status]
    gate.meddle = lambda request: answers and answers.pop()
    with pytest.raises(StoreUnavailableError, match=f"HTTP {status}.*MAX_RETRIES"):
        store.prepare()
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    assert log_sweep(open_store(gate.url)).status == "finished"
    assert not answers


def test_a_slow_first_answer_is_waited_for(store, gate):
    gate.meddle = lambda request: len(gate.paths) == 1 and time.sleep(4.5)
    assert log_sweep(store).status == "finished"


def test_a_refused_host_name_is_not_blamed_on_the_credentials(store, gate):
    gate.host = "team.test"
    with pytest.raises(ForestlabError, match=f"Invalid Host header.*--allowed-hosts 127.0.0.1:{gate.server_port}"):
        store.sweeps()


@pytest.mark.parametrize(("status", "remedy"), [(403, "permission"), (413, "size"), (500, "log of the server")])
def test_a_refused_upload_is_named(store, gate, status, remedy):
    gate.meddle = lambda request: request.command == "PUT" and status
    with pytest.raises(ForestlabError, match=f"refused a file transfer with HTTP {status}.*{remedy}") as refusal:
        log_sweep(store)
    assert "s3cr3t" not in told(refusal)


def test_a_buckets_failure_and_its_missing_client_are_named(store, client, tmp_path, monkeypatch):
    from mlflow.store.artifact.s3_artifact_repo import S3ArtifactRepository

    def denied(*_, **__):
        raise type("ClientError", (Exception,), {"__module__": "botocore.exceptions"})("Access Denied")

    client.create_experiment(tmp_path.name, "s3://bucket/runs")
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ForestlabError, match="needs the package boto3"):
        log_sweep(store, experiment=tmp_path.name)
    for method in ("list_artifacts", "log_artifacts", "_download_file"):
        monkeypatch.setattr(S3ArtifactRepository, method, denied)
    with pytest.raises(ForestlabError, match=r"bucket .*: Access Denied\. .*AWS_ACCESS_KEY_ID"):
        log_sweep(store, experiment=tmp_path.name)


def test_locks_downloads_and_unsent_results_need_no_home(location, gate, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.delenv("FORESTLAB_HOME")
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file" / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store = open_store(location)
    with pytest.raises(StoreUnavailableError, match="1 unsent run"), start(store) as writer:
        gate.down = True
        writer.log_run(result(), 0)
    gate.down = False
    with store.resume_sweep(writer.sweep):
        assert len(store.runs([writer.sweep_id])[0].table("curves")) == 400
    assert log_sweep(open_store(tmp_path / "folder")).status == "finished"


def test_a_wrong_path_is_not_taken_for_an_empty_store(gate):
    with pytest.raises(ForestlabError, match="does not answer as an MLflow tracking server"):
        open_store(f"{gate.url}/wrong").sweeps()


def test_results_outlive_an_outage_and_resume_logs_them(store, gate, caplog, capfd):
    with pytest.raises(StoreUnavailableError, match=r"2 unsent runs .* forestlab resume") as refusal, start(store) as w:
        w.log_run(result(1), 0)
        gate.down = True
        w.keep(result(3), 2)
        w.log_run(result(2), 1)
    with pytest.raises(StoreUnavailableError):
        store.sweeps()
    assert "s3cr3t" not in told(refusal) + caplog.text + "".join(capfd.readouterr())

    gate.down = False
    sweep = store.find(w.sweep_id)
    assert sweep.status == "interrupted"
    w.keep(result(1), 0)  # as when the server took the run but its answer was lost
    with store.resume_sweep(sweep):
        runs = store.runs([sweep.sweep_id])
    assert [run.settings for run in runs] == [result(m).settings for m in (1, 2, 3)]
    pd.testing.assert_frame_equal(runs[1].table("curves").drop(columns="run_id"), result(2).tables["curves"])
    assert sum(path.endswith("runs/create") for path in gate.paths) == 5  # the sweep, three runs, one failed try
    assert not Spool(sweep.sweep_id).folder.exists()


def test_an_outage_during_a_download_is_not_a_missing_file(store, gate):
    run = open_store(gate.url).runs([log_sweep(store).sweep_id])[0]
    gate.down = True
    with pytest.raises(StoreUnavailableError) as refusal:
        run.table("curves")
    assert "s3cr3t" not in told(refusal)


def test_another_machine_goes_by_the_heartbeat(store, client, gate, tmp_path, monkeypatch):
    def beat():
        return client.get_run(writer.sweep_id).data.tags[Tag.HEARTBEAT]

    monkeypatch.setattr(liveness, "HEARTBEAT_SECONDS", 0.2)
    with pytest.raises(StoreUnavailableError), start(store) as writer:
        monkeypatch.setenv("FORESTLAB_HOME", str(tmp_path))  # from here on the writer's lock cannot be seen
        other = open_store(gate.url)
        assert other.find(writer.sweep_id).status == "running"
        revision, first = other.revision(), beat()
        wait_for(lambda: beat() != first, "a heartbeat")
        assert other.revision() == revision
        with pytest.raises(ForestlabError, match="still running"), other.resume_sweep(writer.sweep):
            pass
        gate.down = True
    gate.down = False
    assert other.find(writer.sweep_id).status == "running"
    monkeypatch.setattr(liveness, "SILENCE_SECONDS", 0.5)
    wait_for(lambda: other.find(writer.sweep_id).status == "interrupted", "the silence to be noticed")
    with other.resume_sweep(writer.sweep):
        pass
    assert other.find(writer.sweep_id).status == "finished"
