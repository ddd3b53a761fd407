"""Whatever happens to a stored file or tag is named, and changes no answer in silence."""

import json
import os
import shutil
import sys
from dataclasses import asdict

import numpy as np
import pytest

import forestlab as fl
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages.scope import switcher
from forestlab.dashboard.report import render_report
from forestlab.models.regrowing import choose_run
from forestlab.store import MissingArtifactError, StoreUnavailableError, open_store, tracking
from forestlab.store.artifacts import Artifacts
from forestlab.store.entities import Tag
from forestlab.store.location import cache_folder
from forestlab.store.writer import Spool
from tests.store.samples import dataset, log_sweep, result, start

on_a_folder = pytest.mark.parametrize("location", ["folder"], indirect=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    return folder, fl.sweep("iris", models="tree,bagging,forest", m="1,2", trees=15, repeats=1, store=folder)


@pytest.fixture
def swept(original, location):
    shutil.copytree(original[0], location)
    return original[1]


@on_a_folder
@pytest.mark.parametrize("name", ["importances.parquet", "details.json"])
def test_every_flipped_bit_is_seen(swept, store, name):
    run = store.find(swept.recommended.run_id)
    owner, read = (run.run_id, lambda: run.table("importances"))
    if name == "details.json":
        owner, read = swept.sweep_id, run.sweep.load_details
    (path,) = store.address.artifact_root.glob(f"*/{owner}/artifacts/{name}")
    whole = path.read_bytes()
    for bit in np.random.default_rng(0).choice(8 * len(whole), 200, replace=False):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << int(bit % 8)
        path.write_bytes(flipped)
        with pytest.raises(MissingArtifactError, match=f"{name} is damaged.*{owner[:8]}"):
            read()
    path.write_bytes(whole)
    read()


@on_a_folder
def test_no_flipped_bit_changes_the_data(store):
    sweep = log_sweep(store, runs=0)
    (path,) = store.address.artifact_root.glob("*/data/*")
    whole, refused = path.read_bytes(), 0
    for bit in np.random.default_rng(0).choice(8 * len(whole), 200, replace=False):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << int(bit % 8)
        path.write_bytes(flipped)
        try:
            assert np.array_equal(store.dataset(sweep).X, dataset().X)
        except MissingArtifactError:
            refused += 1
    assert refused > 50


@on_a_folder
@pytest.mark.parametrize("table", ["predictions", "curves", "importances"])
def test_a_lost_table_is_named_wherever_answers_are_shown(swept, store, table):
    best = swept.recommended.run_id
    next(store.address.artifact_root.glob(f"*/{best}/artifacts/{table}.parquet")).unlink()
    shown = fl.show(swept.sweep_id, store=store)
    for text in (json.dumps(shown.to_json()["notices"]), shown._repr_html_(), render_report(View(store))):
        assert f"{table}.parquet" in text
        assert "may differ" in text
    with pytest.raises(MissingArtifactError, match=table):
        shown.conclusions.whole()
    if table == "predictions":
        assert shown.recommended is None
        with pytest.raises(fl.ForestlabError, match=f"predictions.parquet.*{best[:8]}"):
            choose_run(swept.sweep_id, store)
        with pytest.raises(MissingArtifactError, match=table):
            fl.export(best, store=store)
    else:
        assert choose_run(swept.sweep_id, store)[1].run_id == best


@on_a_folder
def test_a_rerun_says_why_it_cannot_be_compared(swept, store):
    run_id = swept.recommended.run_id
    next(store.address.artifact_root.glob(f"*/{run_id}/artifacts/curves.parquet")).unlink()
    again = fl.rerun(run_id, store=store)
    assert again.identical is None
    assert "curves.parquet" in again.to_json()["notices"][0]["message"]


@on_a_folder
def test_an_outage_is_not_taken_for_a_lost_table(swept, store, monkeypatch):
    def away(*_):
        raise StoreUnavailableError("away")

    shown = fl.show(swept.sweep_id, store=store)
    assert shown.sweep.details
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
        patch.setattr(Artifacts, "read", away)
        shown.to_json()
    assert shown.recommended.run_id == swept.recommended.run_id


@on_a_folder
def test_a_run_with_an_unknown_setting_is_named(swept, store, client):
    best = swept.recommended
    client.set_tag(best.run_id, Tag.SETTINGS, json.dumps(asdict(best.settings) | {"boost": 1}))
    store.reload()
    assert "boost" in fl.show(swept.sweep_id, store=store).to_json()["notices"][0]["message"]
    with pytest.raises(fl.ForestlabError, match=best.run_id[:8]):
        choose_run(swept.sweep_id, store)
    client.delete_run(best.run_id)
    assert choose_run(swept.sweep_id, store)[1].run_id != best.run_id


@on_a_folder
@pytest.mark.parametrize("tag", ["kind", "format", "task", "blind", "planned_runs", "rerun_kind", "summary"])
def test_a_sweep_with_a_nonsense_tag_is_named(swept, store, client, tag):
    client.set_tag(swept.sweep_id, Tag.PREFIX + tag, "[oops")
    assert Tag.PREFIX + tag in fl.show(swept.sweep_id, store=store).to_json()["damage"][0]


@on_a_folder
def test_a_lost_document_is_not_one_that_never_was(store):
    with start(store) as writer:
        writer.log_document("reveal", {})
    next(store.address.artifact_root.rglob("reveal.json")).unlink()
    with pytest.raises(MissingArtifactError, match=r"reveal\.json"):
        store.document(writer.sweep, "reveal")


@pytest.mark.slow
def test_a_new_sweep_replaces_a_truncated_copy_of_the_data(store):
    sweep = log_sweep(store, runs=0, experiment="truncated")
    store.dataset(sweep)  # a whole copy in the cache must not hide the damage
    with store.connection.api() as api:
        folder = api.get_experiment(sweep.experiment_id).artifact_location + "/data"
    Artifacts(store.connection).put(folder, {f"{sweep.fingerprint}.parquet": lambda path: path.write_bytes(b"PAR1")})
    log_sweep(store, runs=0, experiment="truncated")
    shutil.rmtree(cache_folder() / "artifacts", ignore_errors=True)
    assert store.dataset(sweep).fingerprint == sweep.fingerprint


def test_no_flipped_bit_changes_an_unsent_result():
    spool, kept, refused = Spool("flipped"), result(trees=5), 0
    spool.put(kept, 3)
    (path,) = spool.folder.iterdir()
    whole = path.read_bytes()
    for bit in np.random.default_rng(0).choice(8 * len(whole), 200, replace=False):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << int(bit % 8)
        path.write_bytes(flipped)
        found = list(spool.results())
        refused += not found
        for again, position in found:
            assert (again.metrics, again.settings, position) == (kept.metrics, kept.settings, 3)
            assert all(again.tables[name].equals(frame) for name, frame in kept.tables.items())
    assert 150 < refused < 200


@pytest.mark.slow
def test_a_damaged_download_is_fetched_again(server):
    sweep = log_sweep(open_store(server.url), runs=1)
    before = open_store(server.url).runs([sweep.sweep_id])[0].table("curves")
    for path in (cache_folder() / "artifacts").iterdir():
        path.write_bytes(b"PAR1")
    assert open_store(server.url).runs([sweep.sweep_id])[0].table("curves").equals(before)


@on_a_folder
@pytest.mark.skipif(sys.platform == "win32", reason="cannot sync a folder")
def test_files_and_folders_reach_the_disk_before_a_run_is_finished(store, monkeypatch):
    synced, at_finish, fsync, set_status = set(), [], os.fsync, tracking.set_status
    with start(store) as writer:
        monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino) or fsync(file))
        monkeypatch.setattr(tracking, "set_status", lambda *args: at_finish.append(set(synced)) or set_status(*args))
        run = writer.log_run(result(), 0)
    (folder,) = store.address.artifact_root.glob(f"*/{run.run_id}")
    assert {path.stat().st_ino for path in [folder.parent, folder, *folder.rglob("*")]} <= at_finish[0]


def test_nothing_is_chosen_from_a_damaged_sweep(tmp_path):
    blind = fl.sweep("iris", m="1,2", trees=15, repeats=1, blind=True, store=tmp_path)
    next(tmp_path.glob(f"artifacts/*/{blind.recommended.run_id}/artifacts/predictions.parquet")).unlink()
    with pytest.raises(fl.ForestlabError, match=r"predictions\.parquet"):
        fl.reveal(blind.sweep_id, store=tmp_path)
    with pytest.raises(fl.ForestlabError, match=r"predictions\.parquet"):
        fl.rerun(blind.sweep_id, top_features=2, store=tmp_path)
    assert "predictions.parquet" in str(switcher(View(open_store(tmp_path))))
