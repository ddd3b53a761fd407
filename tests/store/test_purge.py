"""A purged sweep, or one that never got started, leaves nothing of its data."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.store import open_store
from forestlab.store.artifacts import RunFiles
from forestlab.store.location import cache_folder
from forestlab.store.writer import Spool
from tests.dashboard.driving import FORESTLAB, serving
from tests.store.samples import contents, dataset, log_sweep, result, start

LABEL, LEVEL = "zqxlabel", "zqxlevel"
pytestmark = pytest.mark.slow


def private_sweep(store):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "ward": rng.choice([LEVEL, "b"], 60)})
    frame["y"] = np.where(frame.x > 0, LABEL, "no")
    grid = {"models": "tree,bagging,forest", "m": 1, "trees": 8, "repeats": 1}
    return fl.sweep(frame, "y", name="patients", positive=LABEL, cost_ratio=3, store=store, **grid)


def telling(folder):
    return [path for path, content in contents(folder).items() if b"zqx" in content]


def test_no_byte_of_a_folder_store_tells_a_label(tmp_path):
    store = open_store(tmp_path)
    other, swept = log_sweep(store), private_sweep(store)
    fl.export(swept, register="risk")
    store.set_note(swept.runs[0].run_id, f"about {LABEL}")
    store.delete(swept.runs[0].run_id)
    (tmp_path / "backups").mkdir()
    shutil.copy(tmp_path / "mlflow.db", tmp_path / "backups" / "mlflow-0123.db")
    assert {"mlflow.db", "mlflow-0123.db", "details.json"} <= {path.name for path in telling(tmp_path)}

    before = contents(tmp_path)
    plan = fl.purge(swept, dry_run=True)
    assert contents(tmp_path) == before
    assert {"its exported models (1)", "version 1 of the registered model risk"} < set(plan.removed)
    assert fl.purge(swept) == plan
    assert plan.left == ()
    assert telling(tmp_path) == []
    assert len(list(tmp_path.glob("artifacts/[!.]*"))) == 1
    assert [sweep.sweep_id for sweep in store.sweeps(deleted=True)] == [other.sweep_id]
    assert [len(run.table("curves")) for run in store.runs([other.sweep_id])] == [400, 400]
    backup = open_store(tmp_path / "backups" / "mlflow-0123.db")
    assert [sweep.sweep_id for sweep in backup.sweeps(deleted=True)] == [other.sweep_id]


def test_each_kind_of_store_gives_up_what_it_can(store, client):
    swept = private_sweep(store)
    fl.export(swept, register="ward risk")
    open_store(store.address.uri).dataset(swept.sweep)
    Spool(swept.sweep_id).put(result(), 0)
    done = fl.purge(swept)
    assert swept.sweep_id not in [sweep.sweep_id for sweep in store.sweeps(deleted=True)]
    assert client.get_experiment_by_name("patients") is None
    assert not client.search_registered_models("name = 'ward risk'")
    assert not Spool(swept.sweep_id).folder.exists()
    assert any("mlflow gc" in sentence for sentence in done.left) == store.address.is_server
    if store.address.is_server:
        assert not list((cache_folder() / "artifacts").iterdir())
        assert "zqx" not in str(client.get_run(swept.sweep_id).data.tags)
        assert not any(client.list_artifacts(run_id) for run_id in [swept.sweep_id, swept.runs[0].run_id])


def test_shared_data_goes_with_its_last_sweep_and_others_runs_stay(store, client):
    first, second = (log_sweep(store, experiment="shared", data=dataset(7)) for _ in range(2))
    foreign = client.create_run(first.experiment_id).info.run_id
    store.delete(second.sweep_id)
    done = fl.purge(first.sweep_id, store=store)
    assert second.sweep_id[:8] in done.left[0]
    assert store.dataset(second).fingerprint == second.fingerprint
    assert "the stored copy of the data" in set(fl.purge(second.sweep_id, store=store).removed) - set(done.removed)
    assert client.get_run(foreign).info.lifecycle_stage == "active"
    if store.address.database:
        assert not list(store.address.artifact_root.rglob("*.parquet"))


def test_a_running_sweep_and_a_single_run_are_refused(store):
    with start(store) as writer:
        run = writer.log_run(result(), 0)
        for id, cause in ((writer.sweep_id, "still running"), (run.run_id, "is one run")):
            with pytest.raises(fl.ForestlabError, match=cause):
                fl.purge(id, store=store)
    assert len(store.runs([writer.sweep_id])) == 1


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_stopped_start_leaves_nothing_of_its_own(tmp_path, monkeypatch, earlier):
    store, write = open_store(tmp_path), RunFiles.write_document
    store.prepare()
    for _ in range(earlier):
        log_sweep(store)

    def files():
        return {path: content for path, content in contents(tmp_path / "artifacts").items() if path.suffix != ".lock"}

    before = files()

    def interrupted(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(RunFiles, "write_document", interrupted)
    with pytest.raises(KeyboardInterrupt):
        log_sweep(store)
    assert files() == before


def test_the_command_asks_first(tmp_path):
    store = open_store(tmp_path)
    command = [*FORESTLAB, "purge", log_sweep(store).sweep_id[:8], "--store", str(tmp_path)]
    unasked = subprocess.run(command, input="y\n", capture_output=True, text=True, check=False)
    assert (unasked.returncode, "--yes" in unasked.stderr, len(store.sweeps())) == (2, True, 1)
    pty = pytest.importorskip("pty")
    for answer, remaining in ((b"\n", 1), (b"y\n", 0)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=False)
        os.close(keyboard)
        os.close(terminal)
        assert "the stored copy of the data" in asked.stderr
        assert len(store.sweeps(deleted=True)) == remaining


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGHUP")
def test_uploads_go_when_the_terminal_closes(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the server would inherit "ignore"
    try:
        with serving(tmp_path / "store", "--no-mlflow", env={"TMPDIR": str(scratch)}) as served:
            (next(scratch.glob("forestlab-uploads-*")) / "table.csv").write_text(LABEL)
            served.process.send_signal(signal.SIGHUP)
            assert served.process.wait(60) == 0
    finally:
        signal.signal(signal.SIGHUP, before)
    assert telling(scratch) == []
