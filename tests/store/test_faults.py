"""Real `forestlab` processes that race, are killed, run out of disk or lose their server."""

import os
import shutil
import signal
import sqlite3
import sys
from contextlib import ExitStack, closing

import pytest

from forestlab.store import open_store
from forestlab.store.entities import Tag
from forestlab.store.location import state_folder
from forestlab.store.writer import Spool
from tests.store.commands import (
    FOREST,
    LONG,
    LONG_RUNS,
    SHORT,
    answer,
    forestlab,
    numbers,
    refusal,
    started,
    wait_for_runs,
)
from tests.store.samples import ODD_NAME, contents
from tests.store.servers import POSTGRES, Gate, Server, postgres_schema, wait_for

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    found = numbers(open_store(folder), forestlab(folder, *LONG)["sweep_id"])
    assert len(found) == LONG_RUNS
    return found


@pytest.fixture(scope="module")
def short_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    return folder, forestlab(folder, *SHORT)["sweep_id"]


@pytest.fixture
def new_machine(tmp_path):
    """An environment without the cached blank database, so that MLflow has to build one."""
    return os.environ | {"FORESTLAB_HOME": str(tmp_path / "home")}


def test_eight_sweeps_at_once_on_a_new_store(tmp_path, new_machine, short_store):
    folder = tmp_path / "store"
    with ExitStack() as stack:
        processes = [stack.enter_context(started(folder, *SHORT, env=new_machine)) for _ in range(8)]
        ids = [answer(process)["sweep_id"] for process in processes]
    store = open_store(folder)
    assert [(sweep.status, sweep.experiment) for sweep in store.sweeps()] == [("finished", "wine")] * 8
    alone = numbers(open_store(short_store[0]), short_store[1])
    assert all(numbers(store, sweep_id) == alone for sweep_id in ids)
    assert len(list(folder.rglob("data/*"))) == 1


@posix
def test_interrupts_during_creation_leave_a_store_that_opens(tmp_path, new_machine):
    folder = tmp_path / "store"
    for number in (signal.SIGINT, signal.SIGKILL):
        shutil.rmtree(folder / "artifacts/.locks", ignore_errors=True)
        with started(folder, *SHORT, env=new_machine) as process:
            wait_for((folder / "artifacts/.locks" / "store.lock").exists, "the creation to begin")
            process.send_signal(number)
            process.communicate()
        assert open_store(folder).sweeps() == []
    assert forestlab(folder, *SHORT, env=new_machine)["status"] == "finished"


@posix
def test_ctrl_c_sigterm_and_kill_lose_nothing(tmp_path, unbroken):
    store, command, kept = open_store(tmp_path), LONG, set()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with started(tmp_path, *command) as process:
            sweep_id = wait_for_runs(process, store, len(kept) + 2).sweep_id
            process.send_signal(number)
            assert "Traceback" not in process.communicate()[1]
        assert store.find(sweep_id).status == "interrupted"
        found = numbers(store, sweep_id)
        assert found == {settings: unbroken[settings] for settings in found}
        now = {run.run_id for run in store.runs([sweep_id])}
        assert kept < now
        command, kept = ["resume", sweep_id[:8]], now

    assert [sweep["status"] for sweep in forestlab(tmp_path, "runs")["sweeps"]] == ["interrupted"]
    resumed = forestlab(tmp_path, *command)
    assert resumed["status"] == "finished"
    assert kept < {run["run_id"] for run in resumed["runs"]}
    assert numbers(store, sweep_id) == unbroken


@posix
def test_a_full_disk_is_explained_and_the_sweep_resumes(tmp_path, unbroken):
    import resource

    store = open_store(tmp_path)
    store.prepare()
    room = (tmp_path / "mlflow.db").stat().st_size + 200_000  # as no file may grow past this, the database fills up
    with started(tmp_path, *LONG, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as full:
        assert "Free some disk space" in refusal(full)
    (sweep,) = store.sweeps()
    assert sweep.status in ("failed", "interrupted")
    assert 0 < len(store.runs([sweep.sweep_id])) < LONG_RUNS
    forestlab(tmp_path, "resume", sweep.sweep_id)
    assert numbers(store, sweep.sweep_id) == unbroken


def test_a_copy_at_an_odd_path_reruns_without_touching_the_original(tmp_path, short_store):
    original, sweep_id = short_store
    before = contents(original)
    shutil.copytree(original, tmp_path / ODD_NAME)
    assert forestlab(ODD_NAME, "rerun", sweep_id, cwd=tmp_path)["identical"] is True
    moved = (tmp_path / ODD_NAME).rename(tmp_path / "moved")
    assert forestlab(moved, "rerun", sweep_id, cwd=tmp_path)["identical"] is True
    assert contents(original) == before
    assert list(tmp_path.iterdir()) == [moved]


def test_a_newer_format_is_refused_and_nothing_is_written(tmp_path, short_store):
    folder = shutil.copytree(short_store[0], tmp_path / "store")
    with closing(sqlite3.connect(folder / "mlflow.db")) as db, db:
        db.execute("UPDATE tags SET value = '99' WHERE key = ?", [Tag.FORMAT])
    before = contents(folder)
    for command in (["runs"], SHORT):
        with started(folder, *command) as process:
            assert "Upgrade forestlab" in refusal(process)
    assert contents(folder) == before


@pytest.mark.parametrize("database", ["sqlite", *["postgres"] * bool(POSTGRES)])
def test_a_server_killed_midway_costs_no_fit_and_leaks_no_password(tmp_path, database):
    with ExitStack() as stack:
        server = stack.enter_context(
            Server(tmp_path, database == "postgres" and stack.enter_context(postgres_schema()))
        )
        url = stack.enter_context(Gate(server)).url
        store = open_store(url)
        with started(url, "sweep", "breast_cancer", *FOREST, "--m", "1..16") as process:
            sweep_id = wait_for_runs(process, store, 1).sweep_id
            server.kill()
            message = refusal(process)
        assert "Cannot reach the store" in message
        assert f"forestlab resume {sweep_id[:8]}" in message
        spooled = [repr(result.metrics["fit_seconds"]) for result, _ in Spool(sweep_id).results()]

        server.start()
        assert store.find(sweep_id).status == "interrupted"
        logged = {run.run_id for run in store.runs([sweep_id])}
        resumed = forestlab(url, "resume", sweep_id)
        # A second fit would have taken another time, down to the last digit.
        times = [repr(run.metrics["fit_seconds"]) for run in store.runs([sweep_id]) if run.run_id not in logged]
        assert sum(time in spooled for time in times) >= max(1, len(spooled) - 1)
        assert (resumed["status"], len(resumed["runs"])) == ("finished", 16)
        assert forestlab(url, "rerun", resumed["runs"][-1]["run_id"])["identical"] is True
        told = message + str(resumed) + str(forestlab(url, "runs"))
    assert "s3cr3t" not in told
    assert not any(b"s3cr3t" in content for content in (contents(tmp_path) | contents(state_folder())).values())
