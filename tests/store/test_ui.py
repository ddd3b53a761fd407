import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from forestlab.store import open_store
from forestlab.store.ui import MlflowUi, experiment_url, run_url
from tests.store.samples import ODD_NAME, log_sweep
from tests.store.servers import answers, wait_for


def get(url):
    with build_opener(ProxyHandler({})).open(url) as answer:
        return answer.read()


def gone(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


@pytest.mark.slow
def test_the_ui_waits_for_a_moved_store_serves_its_files_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = log_sweep(open_store("old"))
    store, others = open_store(ODD_NAME), set(psutil.Process().children(recursive=True))
    with socket.create_server(("127.0.0.1", 0)) as taken, MlflowUi(store, port=taken.getsockname()[1]) as ui:
        assert not ui.ready()
        shutil.move("old", ODD_NAME)
        wait_for(lambda: ui.ready() or ui.failure(), "the MLflow UI")
        assert ui.failure() is None

        run = store.runs([sweep.sweep_id])[0]
        listed = json.loads(get(f"{ui.url}/ajax-api/2.0/mlflow/artifacts/list?run_uuid={run.run_id}"))
        assert [file["path"] for file in listed["files"]] == ["curves.parquet", "predictions.parquet"]
        assert get(f"{ui.url}/get-artifact?run_uuid={run.run_id}&path=curves.parquet").startswith(b"PAR1")
        assert experiment_url(ui.url, sweep).startswith(f"{ui.url}/#/experiments/1/runs?")
        assert run_url(ui.url, run).startswith(f"{ui.url}/#/experiments/1/runs/{run.run_id}?")

        started = set(psutil.Process().children(recursive=True)) - others
        sockets = [found for process in started for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}
        assert all(process.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true" for process in started)
    assert gone(started)
    assert [path.name for path in tmp_path.iterdir()] == [ODD_NAME]


@pytest.mark.slow
def test_the_ui_stops_when_its_parent_is_killed(tmp_path):
    open_store(tmp_path).prepare()
    script = """
import sys
from forestlab.store import open_store
from forestlab.store.ui import MlflowUi
with MlflowUi(open_store(sys.argv[1])) as ui:
    print(ui.url, flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], text=True, **pipes) as parent:
        port = urlsplit(parent.stdout.readline()).port
        wait_for(lambda: answers(port), "the MLflow UI")
        started = psutil.Process(parent.pid).children(recursive=True)
        if sys.platform == "linux":  # on Windows, NumPy's import hangs on a standard input that is being read
            assert {Path(f"/proc/{process.pid}/fd/0").readlink() for process in started} == {Path(os.devnull)}
        parent.kill()
    wait_for(lambda: gone(started), "the MLflow UI to stop")


def test_a_ui_that_cannot_start_says_why(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 20)
    with MlflowUi(open_store(tmp_path)) as ui:
        assert "not a database" in wait_for(ui.failure, "the failure")
        assert not ui.ready()


def test_a_server_is_its_own_ui():
    with MlflowUi(open_store("https://ana:secret@team.test/mlflow/")) as ui:
        assert (ui.url, ui.ready()) == ("https://team.test/mlflow", True)
