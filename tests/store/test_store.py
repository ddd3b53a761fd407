"""What every kind of store must do."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from forestlab.errors import ForestlabError
from forestlab.records import FORMAT_VERSION
from forestlab.store import MissingArtifactError, catalog, open_store, tracking
from forestlab.store.entities import Tag
from tests.store.samples import dataset, log_sweep, result, start

pytestmark = pytest.mark.slow


def ids(store, **options):
    return [sweep.sweep_id for sweep in store.sweeps(**options)]


def test_another_reader_gets_back_exactly_what_was_logged(store, location):
    with start(store, name="<b>naïve</b> 'x'", spec={"drop": ["x" * 9000]}, rerun_of="ab", rerun_kind="repeat") as w:
        w.log_run(result(2), 1)
        logged = w.log_run(result(1), 0)
        w.log_table("points", pd.DataFrame({"x": [1e-12]}))
        w.log_document("conclusions", {"tied_m": [1, 2], "é": None})
        w.log_summary(["One.", "Two."], {"best (%)": 0.25, "undefined": float("nan")})
        w.log_match(False, [f"difference {number}" * 9 for number in range(900)])

    reader = open_store(location)
    sweep = reader.find(w.sweep_id[:10].upper())
    assert (sweep.status, sweep.name, sweep.task) == ("finished", "<b>naïve</b> 'x'", "classification")
    assert (sweep.planned_runs, sweep.rerun_of, sweep.rerun_kind, sweep.identical) == (2, "ab", "repeat", False)
    assert (sweep.summary, sweep.metrics, sweep.tables) == (("One.", "Two."), {"best ___": 0.25}, ("points",))
    assert sweep.differences[-1] == f"and {901 - len(sweep.differences)} more"
    assert sweep.details.spec == {"drop": ["x" * 9000]}
    assert sweep.table("points").x.tolist() == [1e-12]
    assert reader.document(sweep, "conclusions") == {"tied_m": [1, 2], "é": None}
    assert reader.document(sweep, "absent") is None
    assert (reader.dataset(sweep).X == dataset().X).all()

    first, second = reader.runs([sweep.sweep_id])
    assert (first.run_id, first.settings, first.repeats, second.position) == (logged.run_id, result(1).settings, 2, 1)
    assert first.metrics == logged.metrics == {"oob_error": result(1).metrics["oob_error"], "tiny": 1e-300}
    assert reader.find(second.run_id[:10]) is second
    for name, frame in result(1).tables.items():
        frame.insert(0, "run_id", first.run_id)
        pd.testing.assert_frame_equal(first.table(name), frame)
        pd.testing.assert_frame_equal(logged.table(name), frame)
    with pytest.raises(MissingArtifactError):
        first.table("nodes")


def test_mlflow_sees_nested_runs_with_thinned_curves(store, client):
    sweep = log_sweep(store)
    run = store.runs([sweep.sweep_id])[0]
    seen = client.get_run(run.run_id)
    assert (seen.info.status, seen.data.tags["mlflow.parentRunId"]) == ("FINISHED", sweep.sweep_id)
    assert seen.data.params.items() >= {"model": "forest", "trees": "200", "m": "1", "engine": "native"}.items()
    assert {file.path for file in client.list_artifacts(run.run_id)} == {"curves.parquet", "predictions.parquet"}
    history = {point.step: point.value for point in client.get_metric_history(run.run_id, "oob_error")}
    assert 40 <= len(history) <= 50
    assert {1, 200} <= history.keys()
    assert history == pytest.approx(
        result(1).tables["curves"].groupby("trees").oob_error.mean()[list(history)].to_dict()
    )


def test_a_study_keeps_typed_parameters_and_more_entries_than_one_batch_holds(store, location):
    params = {f"p[{number}]": number for number in range(130)} | {"sizes": [1, 2]}
    metrics = {f"m{number}": float(number) for number in range(1100)}
    table = pd.DataFrame({"share": [0.632]})
    logged = store.log_study(study="bootstrap", name="Bootstrap", params=params, metrics=metrics, tables={"t": table})
    reader = open_store(location)
    study = reader.find(logged.sweep_id)
    assert (study.kind, study.study, study.status, study.metrics) == ("study", "bootstrap", "finished", metrics)
    assert reader.document(study, "params") == params
    pd.testing.assert_frame_equal(study.table("t"), table)
    with pytest.raises(MissingArtifactError, match="no stored data"):
        reader.dataset(study)


def test_a_reader_sees_new_runs_and_keeps_what_did_not_change(store, location):
    reader, old = open_store(location), log_sweep(store).sweep_id
    kept = reader.runs([old])
    with start(store) as writer:
        assert reader.sweeps()[0].status == "running"
        for position in range(2):
            before = reader.revision()
            assert reader.revision() == before
            writer.log_run(result(), position)
            assert reader.revision() != before
            assert len(reader.runs([writer.sweep_id])) == position + 1
    assert (reader.sweeps()[0].sweep_id, reader.sweeps()[0].status) == (writer.sweep_id, "finished")
    assert reader.runs([old]) == kept


def test_changing_a_table_leaves_the_cached_one_alone(store):
    run = store.runs([log_sweep(store).sweep_id])[0]
    frame = run.table("predictions")
    frame.loc[0, "p_yes"] = 7
    assert run.table("predictions").p_yes[0] == 1e-12


@pytest.mark.parametrize(
    ("raised", "status", "error"),
    [(KeyboardInterrupt(), "interrupted", None), (ValueError("no"), "failed", "ValueError: no")],
)
def test_a_broken_sweep_hides_its_partial_run_and_resumes(store, client, monkeypatch, raised, status, error):
    def fail(*_):
        monkeypatch.undo()
        raise raised

    with pytest.raises(type(raised)), start(store) as writer:
        whole = writer.log_run(result(1), 0)
        monkeypatch.setattr(tracking, "set_status", fail)  # everything of the run is there but the mark
        writer.log_run(result(2), 1)
    sweep = store.find(writer.sweep_id)
    assert (sweep.status, sweep.error) == (status, error)
    assert [run.run_id for run in store.runs([sweep.sweep_id], deleted=True)] == [whole.run_id]

    with store.resume_sweep(sweep) as writer:
        assert store.find(sweep.sweep_id).status == "running"
        with pytest.raises(ForestlabError, match="still running"), store.resume_sweep(sweep):
            pass
        writer.log_run(result(2), 1)
    assert (store.find(sweep.sweep_id).status, store.find(sweep.sweep_id).error) == ("finished", None)
    children = client.search_runs([sweep.experiment_id], f"tags.mlflow.parentRunId = '{sweep.sweep_id}'")
    assert [child.info.status for child in children] == ["FINISHED"] * 2


def test_notes_are_mlflows_descriptions(store, client):
    sweep = log_sweep(store)
    run = store.runs([sweep.sweep_id])[0]
    store.set_note(sweep.sweep_id, "<i>it's</i> 100%")
    assert client.get_run(sweep.sweep_id).data.tags["mlflow.note.content"] == "<i>it's</i> 100%"
    for text in ("from the UI", ""):
        client.set_tag(run.run_id, "mlflow.note.content", text)
        assert store.find(run.run_id).note == text
    with pytest.raises(ForestlabError, match="at most"):
        store.set_note(run.run_id, "x" * 5001)


def test_restoring_a_sweep_undoes_only_its_own_deletion(store, client):
    sweep_id = log_sweep(store).sweep_id
    first, second = (run.run_id for run in store.runs([sweep_id]))
    store.delete(first)
    store.delete(sweep_id)
    assert sweep_id in set(ids(store, deleted=True)) - set(ids(store))
    assert client.get_run(second).info.lifecycle_stage == "deleted"
    store.restore(sweep_id)
    assert [run.run_id for run in store.runs([sweep_id])] == [second]
    store.restore(first)
    assert len(store.runs([sweep_id])) == 2


def test_a_running_sweep_is_not_deleted(store):
    with start(store) as writer, pytest.raises(ForestlabError, match="still running"):
        store.delete(writer.sweep_id)


def test_deletions_made_in_mlflow(store, client):
    sweep_id = log_sweep(store).sweep_id
    first, second = (run.run_id for run in store.runs([sweep_id]))
    client.delete_run(first)
    assert [run.run_id for run in store.runs([sweep_id])] == [second]
    client.delete_run(sweep_id)
    assert store.runs([sweep_id]) == []
    assert store.find(second).deleted
    store.restore(second)
    assert [run.run_id for run in store.runs([sweep_id])] == [second]


def test_a_sweep_deleted_in_mlflow_while_it_runs_says_so(store, client):
    with pytest.raises(ForestlabError, match="deleted meanwhile"), start(store) as writer:
        client.delete_run(writer.sweep_id)


def test_a_deleted_experiments_name_gets_a_successor(store, client):
    name = f"it's {uuid.uuid4().hex}"
    old = log_sweep(store, experiment=name)
    client.delete_experiment(old.experiment_id)
    assert old.sweep_id not in ids(store)
    assert [log_sweep(store, runs=0, experiment=name).experiment for _ in range(2)] == [f"{name} (2)"] * 2
    store.restore(old.sweep_id)
    assert len(store.runs([old.sweep_id])) == 2


def test_foreign_runs_are_passed_over_and_spoiled_tags_are_named(store, client):
    sweep, spoiled = log_sweep(store), log_sweep(store, runs=0)
    first, second = store.runs([sweep.sweep_id])
    foreign = client.create_run(sweep.experiment_id, tags={"mlflow.parentRunId": sweep.sweep_id}).info.run_id
    client.set_terminated(foreign)
    client.set_tag(first.run_id, Tag.SETTINGS, "[oops")
    client.set_tag(spoiled.sweep_id, Tag.TABLES, "3")
    store.reload()
    assert foreign not in ids(store)
    assert Tag.TABLES in store.find(spoiled.sweep_id).damage[Tag.TABLES]
    assert [run.run_id for run in store.runs([sweep.sweep_id, foreign])] == [second.run_id]
    assert list(store.find(sweep.sweep_id).damage) == [first.run_id]


def test_a_newer_format_is_refused_by_readers_and_writers(store, client):
    sweep_id = log_sweep(store, runs=0).sweep_id
    client.set_tag(sweep_id, Tag.FORMAT, str(FORMAT_VERSION + 1))
    try:
        for action in (store.sweeps, lambda: store.find(sweep_id), lambda: log_sweep(store)):
            with pytest.raises(ForestlabError, match="Upgrade forestlab"):
                action()
    finally:
        client.delete_run(sweep_id)
    assert sweep_id not in ids(store)


def test_unknown_and_ambiguous_ids_over_several_pages(store, monkeypatch):
    monkeypatch.setattr(tracking, "PAGE", 7)
    monkeypatch.setattr(catalog, "FEW_SWEEPS", 0)
    sweep = log_sweep(store, runs=17)
    initials = [run.run_id[0] for run in store.runs([sweep.sweep_id])]
    assert len(initials) == 17
    with pytest.raises(ForestlabError, match="ambiguous"):
        store.find(max(initials, key=initials.count))
    for text in ("zzz", "", "%", "it's"):
        with pytest.raises(ForestlabError, match="no sweep or run"):
            store.find(text)


def test_ten_readers_during_a_sweep_only_ever_see_whole_runs(store, location):
    reader = open_store(location)

    def watch(sweep_id):
        while (status := reader.find(sweep_id).status) == "running":
            assert all(len(run.table("curves")) == 400 and run.metrics for run in reader.runs([sweep_id]))
            time.sleep(0.02)
        return status, len(reader.runs([sweep_id]))

    with ThreadPoolExecutor(10) as pool, start(store) as writer:
        watchers = [pool.submit(watch, writer.sweep_id) for _ in range(10)]
        for position in range(3):
            writer.log_run(result(), position)
    assert [watcher.result() for watcher in watchers] == [("finished", 3)] * 10
