"""A real Dask cluster of two worker processes, on loopback."""

import socket
import sys

import psutil
import pytest
from distributed import Client, LocalCluster

import experiments as fl
from experiments.sweeps import cluster
from tests.sweeps.samples import assert_same_numbers, classes

OPTIONS = {"target": "y", "m": "1..4", "trees": 400, "repeats": 3}
TABLE = classes(600)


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


def test_a_cluster_gives_the_local_numbers_and_keeps_no_data(client, local, store):
    assert_same_numbers(local, fl.sweep(TABLE, store=store, scheduler=client.scheduler.address, **OPTIONS))
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "forestlab" in name]
    assert not any(client.run(lambda: "mlflow" in sys.modules).values())


def test_a_worker_killed_midway_changes_nothing(client, local, store, monkeypatch):
    # Few fits are handed out at a time, so that most are still to come when the worker dies.
    monkeypatch.setattr("experiments.sweeps.pipeline.WAITING_RESULT_BYTES", 1)
    victims = [next(iter(client.cluster.workers.values())).pid]

    def kill_once(state):
        if victims and state.message == "forest m=1":
            assert 0 < state.done < state.total
            psutil.Process(victims.pop()).kill()

    result = fl.sweep(TABLE, store=store, scheduler=client.scheduler.address, progress=kill_once, **OPTIONS)
    assert not victims
    assert_same_numbers(local, result)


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
    monkeypatch.delitem(sys.modules, "experiments.sweeps.cluster")
    with pytest.raises(fl.ForestlabError, match=r"pip install 'dask\[distributed\]'"):
        fl.sweep(TABLE, "y", store=tmp_path, scheduler=address)
