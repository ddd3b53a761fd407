"""A real Dask cluster of two worker processes, on loopback."""

import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest
from distributed import Client, LocalCluster

import forestlab as fl
from forestlab.sweeps import cluster
from tests.sweeps.samples import assert_same_numbers, classes

OPTIONS = {"target": "y", "m": "1..4", "trees": 400, "repeats": 3}
TABLE = classes(600)
pytestmark = pytest.mark.slow


def start(workers):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    )


@pytest.fixture(scope="module")
def client():
    with start(2) as running, Client(running, set_as_default=False) as connected:
        yield connected


@pytest.fixture(scope="module")
def local(store):
    return fl.sweep(TABLE, store=store, **OPTIONS)


def wait_until_nothing_is_left(client):
    def held(dask_scheduler):
        return [*dask_scheduler.tasks, *(name for name in dask_scheduler.worker_plugins if name != "shuffle")]

    deadline = time.monotonic() + 60
    while left := client.run_on_scheduler(held) or any(client.run(lambda dask_worker: len(dask_worker.data)).values()):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


def test_a_cluster_gives_the_local_numbers_and_keeps_no_data(client, local, store):
    assert_same_numbers(local, fl.sweep(TABLE, store=store, scheduler=client.scheduler.address, **OPTIONS))
    wait_until_nothing_is_left(client)
    assert min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 1
    assert not any(client.run(lambda: "mlflow" in sys.modules).values())


def test_a_worker_killed_midway_changes_nothing(client, local, store, monkeypatch):
    # Few fits are handed out at a time, so that most are still to come when the worker dies.
    monkeypatch.setattr("forestlab.sweeps.executors.WAITING_RESULT_BYTES", 1)
    victims = [next(iter(client.cluster.workers.values())).pid]

    def kill_once(state):
        if victims and state.message == "forest m=1":
            assert 0 < state.done < state.total
            psutil.Process(victims.pop()).kill()

    result = fl.sweep(TABLE, store=store, scheduler=client.scheduler.address, progress=kill_once, **OPTIONS)
    assert not victims
    assert_same_numbers(local, result)


def test_a_killed_client_leaves_nothing_behind_and_new_workers_start(client, tmp_path):
    script = """
import sys, psutil, forestlab as fl
def die(state):
    if state.done:
        psutil.Process().kill()
fl.sweep("iris", store=sys.argv[1], scheduler=sys.argv[2], progress=die)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path, client.scheduler.address], capture_output=True)
    assert done.returncode not in (0, 1), done.stderr
    wait_until_nothing_is_left(client)
    client.cluster.scale(3)
    client.wait_for_workers(3, timeout=120)


def test_stopped_races_leave_no_thread_waiting_on_the_cluster(client, local, store, monkeypatch):
    monkeypatch.setattr("forestlab.sweeps.race.CHEAP", 0)
    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0)
    before, address = set(threading.enumerate()), client.scheduler.address
    for trees in range(1, 100, 20):

        def stop(state, trees=trees):
            if state.done >= trees:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            fl.sweep(TABLE, "y", store=store, scheduler=address, progress=stop)
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("forestlab"):
            thread.join(60)
            assert not thread.is_alive()
    assert_same_numbers(local, fl.sweep(TABLE, store=store, scheduler=address, **OPTIONS))


def test_losing_every_worker_leaves_a_sweep_to_resume(local, store, monkeypatch):
    monkeypatch.setattr("forestlab.sweeps.executors.WAITING_RESULT_BYTES", 1)
    monkeypatch.setattr(cluster, "NEXT_WORKER_SECONDS", 0.3)

    def end_the_workers(state):
        if state.message == "forest m=2":
            doomed.scale(0)
            doomed.sync(doomed._correct_state)

    with start(1) as doomed, pytest.raises(fl.ForestlabError, match=r"(?s)has no workers.*forestlab resume"):
        fl.sweep(TABLE, store=store, scheduler=doomed.scheduler_address, progress=end_the_workers, **OPTIONS)
    sweep_id = store.sweeps()[0].sweep_id
    assert 0 < len(store.runs([sweep_id])) < len(local.runs)
    assert_same_numbers(local, fl.resume(sweep_id, store=store))


def test_a_scheduler_that_goes_away_leaves_a_sweep_to_resume(local, store):
    with start(1) as doomed, pytest.raises(fl.ForestlabError, match="went away"):
        fl.sweep(
            TABLE,
            store=store,
            scheduler=doomed.scheduler_address,
            progress=lambda state: state.sweep_id and doomed.close(),
            **OPTIONS,
        )
    assert_same_numbers(local, fl.resume(store.sweeps()[0].sweep_id, store=store))


def test_an_unreachable_scheduler_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours, pytest.raises(fl.ForestlabError, match="Cannot reach a Dask scheduler"):
        ours.bind(("127.0.0.1", 0))
        fl.sweep(TABLE, "y", store=tmp_path, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert not list(tmp_path.iterdir())


def test_a_cluster_without_workers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 0.3)
    with start(0) as empty, pytest.raises(fl.ForestlabError, match="has no workers"):
        fl.sweep(TABLE, "y", store=tmp_path, scheduler=empty.scheduler_address)


def test_the_missing_extra_is_named(client, tmp_path, monkeypatch):
    address = client.scheduler.address
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "forestlab.sweeps.cluster")
    with pytest.raises(fl.ForestlabError, match=r"pip install 'dask\[distributed\]'"):
        fl.sweep(TABLE, "y", store=tmp_path, scheduler=address)


def test_a_cluster_races_as_this_machine_does(client, store, monkeypatch):
    monkeypatch.setattr("forestlab.sweeps.race.CHEAP", 0)
    options = {"target": "y", "models": "bagging,forest", "store": store}
    local = fl.sweep(TABLE, **options)
    assert any(run.stopped_early for run in local.runs)
    assert_same_numbers(local, fl.sweep(TABLE, scheduler=client.scheduler.address, **options))
