import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from forestlab.dashboard import server
from forestlab.dashboard.security import Access
from forestlab.errors import ForestlabError
from forestlab.store import open_store
from tests.dashboard.driving import LONG_SWEEP, PATIENCE_SECONDS, serving, wait_for

fetch = build_opener(ProxyHandler({})).open
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_server_its_job_and_the_mlflow_ui(samples, tmp_path, stop):
    store = samples.copy(tmp_path / "store")
    with serving(tmp_path / "store") as served:
        fetch(Request(served.url + LONG_SWEEP, method="POST")).close()
        wait_for(lambda: store.sweeps()[0].status == "running")
        children = psutil.Process(served.process.pid).children(recursive=True)
        assert len(children) >= 2
        served.process.send_signal(stop)
        assert served.process.wait(PATIENCE_SECONDS) == 0
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    wait_for(lambda: store.sweeps()[0].status == "interrupted")


def test_a_port_in_use_gives_way_to_the_next():
    with server.listen("127.0.0.1", 0) as taken, server.listen("127.0.0.1", taken.getsockname()[1]) as second:
        assert second.getsockname()[1] > taken.getsockname()[1]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lab.invalid"])
def test_beyond_loopback_nothing_listens_without_a_password(tmp_path, monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    with pytest.raises(ForestlabError, match="FORESTLAB_PASSWORD"):
        server.serve(open_store(tmp_path), Access(host=host), port=0, mlflow=True, browser=False, say=print)


def test_with_a_password_there_is_no_mlflow_ui(samples):
    with serving(samples.folder, env={"FORESTLAB_PASSWORD": "secret"}) as served:
        assert "MLflow" not in served.output
        assert psutil.Process(served.process.pid).children() == []
        with pytest.raises(HTTPError, match="401"):
            fetch(served.url)


def test_the_help_and_the_pages_load_nothing_slow():
    def loaded(module):
        code = f"import sys, {module}; print(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not loaded("forestlab.dashboard.cli") & {"numpy", "pandas", "pydantic", "dash", "flask"}
    assert not loaded("forestlab.dashboard.server") & {"numba", "sklearn", "mlflow"}
