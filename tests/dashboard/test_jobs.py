import io
import json
import logging
import tempfile

import numba
import psutil
import pytest

from forestlab.dashboard import workspace
from forestlab.dashboard.app import create_app
from forestlab.dashboard.jobs import JobQueue, Order
from forestlab.dashboard.security import Access
from forestlab.dashboard.worker import Reporter
from forestlab.forest import jit
from forestlab.sweeps.progress import Progress
from tests.dashboard.driving import LONG_SWEEP, ended, job_state, order, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def client(connect, own_store):
    return connect(own_store)


def worker():
    (process,) = [child for child in psutil.Process().children() if "forestlab.dashboard.worker" in child.cmdline()]
    return process


def test_reveal_resume_and_a_refit_run_in_turn(client, own_store, samples):
    responses = [
        order(client, "reveal", id=samples.blind[:8]),
        order(client, "resume", id=samples.interrupted),
        order(client, "top-features", id=samples.classification, top_features=2),
    ]
    assert job_state(client, responses[-1].json["id"])["state"] == "queued"
    jobs = [ended(client, response) for response in responses]
    assert [job["state"] for job in jobs] == ["finished"] * 3
    revealed, resumed, refit = (own_store.find(job["link"].removeprefix("/?runs=")) for job in jobs)
    assert (revealed.rerun_of, revealed.blind) == (samples.blind, False)
    assert (resumed.sweep_id, resumed.status) == (samples.interrupted, "finished")
    assert refit.details.features == ("size", "colour")


def test_a_jobs_file_is_guarded_and_goes_with_the_job_or_the_server(own_store, samples, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with JobQueue(own_store) as jobs:
        client, locked = (
            create_app(own_store, jobs=jobs, uploads=tmp_path, access=access).server.test_client()
            for access in (Access(), Access(password="sesame"))
        )
        first, second = (ended(client, order(client, "export", id=samples.plane))["id"] for _ in range(2))
        address = f"/api/jobs/{first}/file"
        with client.get(address) as response:
            assert response.data == next(folder.rglob(first)).read_bytes()
            assert response.headers["Content-Disposition"].startswith("attachment; filename=forestlab-")
        assert client.get(address, headers={"Host": "rebound.invalid"}).status_code == 400
        assert locked.get(address).status_code == 401
        assert client.get("/api/jobs/%2e%2e/file").status_code == 404
        client.post(f"/api/jobs/{first}/dismiss")
        assert client.get(address).status_code == 404
        assert [path.name for path in folder.glob("*/*")] == [second]
    assert not list(folder.iterdir())


def test_a_study_that_was_run_meanwhile_is_not_run_again(client):
    one = order(client, "study", name="bootstrap")
    assert order(client, "study", name="bootstrap").json == one.json
    with client.application.app_context():  # "Run all", cut down to one quick study
        rest = workspace.current().jobs.submit(Order("The rest", "studies", {"names": ["bootstrap"]}))
    link = ended(client, one)["link"]
    wait_for(lambda: job_state(client, rest)["state"] == "finished")
    assert job_state(client, rest)["link"] == link
    assert ended(client, order(client, "study", name="bootstrap"))["link"] != link  # "Run again"


def test_a_refusal_is_the_jobs_message(client, samples):
    job = ended(client, order(client, "reveal", id=samples.classification))
    assert job["state"] == "failed"
    assert "is not blind" in job["message"]
    assert client.get(f"/api/jobs/{job['id']}/file").status_code == 404
    client.post(f"/api/jobs/{job['id']}/dismiss")
    assert client.get("/api/pulse").json["jobs"] == []


def test_cancel_keeps_the_finished_runs_and_never_starts_a_waiting_job(client, own_store, samples):
    before = len(own_store.sweeps())
    running, waiting = client.post(LONG_SWEEP), order(client, "rerun", id=samples.plane)
    link = wait_for(lambda: job_state(client, running.json["id"])["link"])
    sweep_id = own_store.find(link.removeprefix("/?runs=")).sweep_id
    wait_for(lambda: own_store.runs([sweep_id]))
    assert 0 < job_state(client, running.json["id"])["share"] < 1
    for response in (waiting, running):
        client.post(f"/api/jobs/{response.json['id']}/cancel")
        assert ended(client, response)["state"] == "cancelled"
    wait_for(lambda: own_store.find(sweep_id).status == "interrupted")
    assert own_store.runs([sweep_id])
    assert len(own_store.sweeps()) == before + 1


def test_a_killed_job_fails_and_the_queue_goes_on(client, samples):
    doomed, following = client.post(LONG_SWEEP), order(client, "rerun", id=samples.plane)
    wait_for(lambda: job_state(client, doomed.json["id"])["link"])
    worker().kill()
    assert ended(client, doomed)["state"] == "failed"
    assert "identical" in ended(client, following)["message"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"order": "rerun", "arguments": {"id": "ffffffff"}}, "no sweep or run"),
        ({"order": "rerun", "arguments": {}}, "id"),
        ({"order": "study", "arguments": {"name": "os"}}, "no study"),
        ([], "order and arguments"),
    ],
)
def test_a_bad_order_is_refused_at_once(client, body, message):
    response = client.post("/api/jobs", json=body)
    assert response.status_code == 400
    assert message in response.json["error"]


def test_the_tray_tells_of_compiling_until_the_work_moves_on(tmp_path, monkeypatch):
    reporter = Reporter(output := io.StringIO())
    monkeypatch.setattr(logging.getLogger("forestlab"), "handlers", [reporter])
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_say_once", jit._say_once.__wrapped__)
    monkeypatch.setattr("forestlab.dashboard.worker.REPORT_SECONDS", 0)
    logging.getLogger("forestlab").warning("A notice that names a --flag.")
    jit.kernel(lambda: 1)()
    reporter.progress(Progress(None, 0, 10, None, "Growing"))
    reporter.progress(Progress(None, 5, 10, 61, "Growing", 0.5))
    first, waiting, moving = (json.loads(line)["message"] for line in output.getvalue().splitlines())
    assert first.startswith("Compiling")
    assert waiting == f"Growing · 0 of 10 trees\n{first}"
    assert moving == "Growing · 5 of 10 trees · 1 min 01 s left"
