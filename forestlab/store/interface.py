"""The store as the rest of the program sees it."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.records import JOBS, Run, Sweep, SweepDetails, sweep_of
from forestlab.store import conversion, deletion, snapshots, tracking
from forestlab.store.artifacts import Artifacts, RunFiles
from forestlab.store.catalog import Catalog
from forestlab.store.entities import Experiment, Row, Tag
from forestlab.store.liveness import Claim, heartbeat, still_running
from forestlab.store.location import Location, locate
from forestlab.store.tracking import Connection
from forestlab.store.writer import SweepWriter

if TYPE_CHECKING:
    import pandas as pd
    from mlflow import MlflowClient

    from forestlab.data.dataset import Dataset


def open_store(location: str | os.PathLike[str] | None = None) -> Store:
    """Open a folder or an MLflow URI; by default MLFLOW_TRACKING_URI, else ./mlruns.

    Opening and reading create nothing: a store that is not there reads as empty until the first write.
    """
    return Store(locate(location))


class Store:
    """Safe to share between threads."""

    def __init__(self, address: Location) -> None:
        self.address = address
        self.location = address.shown
        self.connection = Connection(address)
        self._artifacts = Artifacts(self.connection)
        self._tables = RunFiles(self._artifacts)
        self._catalog = Catalog(self.connection, self._tables)

    def __repr__(self) -> str:
        return f"Store({self.location!r})"

    @property
    def is_default(self) -> bool:
        """Whether a call that names no store reaches this one."""
        try:
            return self.address == locate(None)
        except ForestlabError:
            return False

    def prepare(self) -> None:
        """Import MLflow and create or reach the store, so that the first write need not."""
        self._catalog.entries()  # refuses a newer format before anything is written
        with self.connection.api(create=True):
            pass

    def child_env(self) -> dict[str, str]:
        """Variables that point a child process at this store. They may hold credentials."""
        telemetry = os.environ.get("MLFLOW_DISABLE_TELEMETRY", "true")
        return {"MLFLOW_TRACKING_URI": self.address.uri, "MLFLOW_DISABLE_TELEMETRY": telemetry}

    def sweeps(self, *, deleted: bool = False) -> list[Sweep]:
        """Sweeps, studies and jobs, newest first."""
        return [entry.sweep for entry in self._catalog.entries().values() if deleted or not entry.sweep.deleted]

    def runs(self, sweep_ids: Sequence[str], *, deleted: bool = False) -> list[Run]:
        """The finished runs of these sweeps, each sweep's in grid order."""
        return [run for run in self._catalog.runs(sweep_ids) if deleted or not run.deleted]

    def find(self, id_or_prefix: str) -> Sweep | Run:
        """A sweep or a finished run. It may be a deleted one."""
        return self._catalog.find(id_or_prefix)

    def refits(self, source: Sweep | Run) -> list[Sweep]:
        """The sweeps that refit this run, or a run of this sweep, on all rows. Deleted ones are among them."""
        refits = [sweep for sweep in self.sweeps(deleted=True) if sweep.all_rows_of]
        runs = [source] if isinstance(source, Run) else self.runs([source.sweep_id] if refits else [], deleted=True)
        return [sweep for sweep in refits if any(sweep.all_rows_of == run.run_id for run in runs)]

    def revision(self) -> str:
        """Changes whenever a sweep or a finished run does."""
        self._catalog.follow_renames()
        return self._catalog.revision

    def partial_sweeps(self) -> set[str]:
        """The IDs of the sweeps that may hold fewer runs than they planned: unfinished, or with a deleted one."""
        return self._catalog.partial()

    def reload(self) -> None:
        self._catalog.forget()
        self._tables.forget()

    def dataset(self, sweep: Sweep) -> Dataset:
        return snapshots.load(self._artifacts, self._catalog.entry(sweep.sweep_id).experiment, sweep)

    def document(self, sweep: Sweep, name: str) -> dict[str, Any] | None:
        """None if the sweep never had it. One that is lost or damaged is an error."""
        row = self._catalog.entry(sweep.sweep_id).row
        return self._tables.read_document(row, name, json.loads) if self._tables.has_document(row, name) else None

    def set_note(self, id_or_prefix: str, text: str) -> None:
        if len(text) > (most := tracking.VALUE_LENGTH):
            raise ForestlabError(f"A note holds at most {most:,} characters; this one has {len(text):,}.")
        with self._editing(id_or_prefix) as (client, item, row):
            if item.deleted:
                raise ForestlabError(f"{row.id[:8]} is deleted. Restore it before changing its note.")
            tracking.log(client, row, tags={Tag.NOTE: text})

    def delete(self, id_or_prefix: str) -> None:
        """Hide a run or a sweep, with its runs and refits on all rows. Nothing leaves the disk before a purge."""
        with self._editing(id_or_prefix) as (client, item, row):
            if item.deleted:
                return
            if isinstance(item, Run):
                client.delete_run(row.id)
            elif item.status == "running":
                raise still_running()
            else:
                deletion.delete_sweep(client, row)
        for refit in self.refits(item):
            if not refit.deleted and refit.status != "running":
                with self._editing(refit.sweep_id) as (client, _, row):
                    tracking.log(client, row, tags={Tag.FOLLOWED: "true"})
                    deletion.delete_sweep(client, row)

    def restore(self, id_or_prefix: str) -> None:
        """A run brings its sweep back with it, and a sweep its experiment."""
        with self._editing(id_or_prefix) as (client, item, row):
            entry = self._catalog.entry(sweep_of(item).id)
            if entry.experiment.deleted:
                client.restore_experiment(entry.experiment.id)
            if entry.sweep.deleted:
                deletion.restore_sweep(client, tracking.row_of(client.get_run(entry.row.id)))
            if isinstance(item, Run):
                client.restore_run(row.id)
        for run in self.runs([entry.sweep.sweep_id]):
            for refit in self.refits(run):
                if refit.deleted and self._catalog.entry(refit.sweep_id).row.tags.get(Tag.FOLLOWED):
                    self.restore(refit.sweep_id)

    def finish_restore(self, sweep: Sweep) -> None:
        """Call before writing to a sweep's runs. If the MLflow UI restored it, MLflow still has them as deleted."""
        entry = self._catalog.entry(sweep.sweep_id)
        if entry.row.tags.get(Tag.SPARED) and not entry.sweep.deleted:
            with self.connection.api() as client:
                deletion.restore_sweep(client, copy.deepcopy(entry.row))
            self._catalog.expire()

    def start_sweep(
        self,
        *,
        name: str,
        experiment: str,
        dataset: Dataset,
        details: SweepDetails,
        split_key: str,
        blind: bool,
        planned_runs: int,
        study: str | None = None,
        rerun_of: str | None = None,
        rerun_kind: str | None = None,
        all_rows_of: str | None = None,
    ) -> AbstractContextManager[SweepWriter]:
        """Leaving the block marks the sweep finished; an interrupt, interrupted; any other exception, failed."""
        profile = dataset.profile
        tags = conversion.parent_tags(
            "sweep",
            data_name=profile.name,
            target=profile.target,
            task=profile.task,
            fingerprint=dataset.fingerprint,
            split_key=split_key,
            split=details.split_text or None,
            weight=profile.weighting and profile.weighting.column,
            blind=blind,
            planned_runs=planned_runs,
            study=study,
            rerun_of=rerun_of,
            rerun_kind=rerun_kind,
            all_rows_of=all_rows_of,
        )
        params = {key: value for key, value in details.spec.items() if value not in ([], ())}
        params |= {"data": profile.name, "target": profile.target, "n_train": details.n_train, "n_test": details.n_test}
        save_data = partial(snapshots.save, self._artifacts, dataset)
        return self._start(name, experiment, tags, params, {"details": details.model_dump(mode="json")}, save_data)

    def log_study(
        self,
        *,
        study: str,
        name: str,
        params: Mapping[str, Any],
        metrics: Mapping[str, float],
        tables: Mapping[str, pd.DataFrame],
        rerun_of: str | None = None,
        summary: Sequence[str] = (),
    ) -> Sweep:
        """Store a study that is not a sweep. The document "params" keeps its parameters with their types."""
        tags = conversion.parent_tags("study", study=study, rerun_of=rerun_of, rerun_kind=rerun_of and "repeat")
        with self._start(name, study, tags, params, {"params": params}) as writer:
            for table, frame in tables.items():
                writer.log_table(table, frame)
            writer.log_summary(summary, metrics)
        return writer.sweep

    def start_job(
        self, kind: str, sweep: Sweep, params: Mapping[str, Any], repeats: Sweep | None = None
    ) -> AbstractContextManager[SweepWriter]:
        """One of `JOBS`. Once finished, it is among that sweep's `jobs`."""
        about = {name: getattr(sweep, name) for name in ("data_name", "target", "task")}
        links = {"rerun_of": (repeats or sweep).sweep_id, "rerun_kind": repeats and "repeat"}
        tags = conversion.parent_tags(kind, **about, **links)
        return self._start(
            f"{sweep.name}, {JOBS[kind]}", sweep.experiment, tags, {"sweep_id": sweep.sweep_id, **params}, {}
        )

    @contextmanager
    def resume_sweep(self, sweep: Sweep) -> Iterator[SweepWriter]:
        """Write on. Call `runs` inside the block: it then includes the results that an outage held back."""
        self._catalog.expire()
        self.finish_restore(sweep)
        entry = self._catalog.entry(sweep.sweep_id)
        if entry.sweep.deleted:
            raise ForestlabError(f"The sweep {sweep.sweep_id[:8]} is deleted. Restore it first.")
        if entry.alive:
            raise still_running()
        with self._claimed(entry.row) as claim:
            writer = self._writer(entry.experiment, copy.deepcopy(entry.row))
            with writer.writing(claim):
                writer.take_over(claim)
                yield writer

    @contextmanager
    def _editing(self, prefix: str) -> Iterator[tuple[MlflowClient, Sweep | Run, Row]]:
        self._catalog.expire()
        item = self.find(prefix)
        self.finish_restore(sweep_of(item))
        try:
            with self.connection.api() as client:
                yield client, item, tracking.row_of(client.get_run(item.id))
        finally:
            self._catalog.expire()

    @contextmanager
    def _start(
        self,
        name: str,
        experiment_name: str,
        tags: Mapping[str, str],
        params: Mapping[str, Any],
        documents: Mapping[str, Mapping[str, Any]],
        save_data: Callable[[Experiment], None] | None = None,
    ) -> Iterator[SweepWriter]:
        self.prepare()
        with self._claimed(None) as claim:
            with self.connection.api() as client:
                experiment = tracking.ensure_experiment(client, self.address, experiment_name)
            with self._undone_if_stopped(experiment, claim), self.connection.api() as client:
                # The run comes before its data, so that a purge can see that the copy is wanted.
                first = {Tag.WRITER: claim.token, Tag.FINGERPRINT: tags.get(Tag.FINGERPRINT, "")}
                row = tracking.create_run(client, experiment.id, name, first | heartbeat())
                if save_data:
                    save_data(experiment)
                for document, content in documents.items():
                    tags = {**tags, **self._tables.write_document(row, document, content)}
                # Only these tags make it a sweep, so every sweep that is listed can be resumed.
                tracking.log(client, row, params=conversion.params_of(params), tags={**tags, **heartbeat()})
                self._catalog.expire()
                writer = self._writer(experiment, row)
            with writer.writing(claim):
                yield writer

    @contextmanager
    def _undone_if_stopped(self, experiment: Experiment, claim: Claim) -> Iterator[None]:
        try:
            yield
        except StoreUnavailableError:
            raise
        except BaseException:
            with suppress(ForestlabError), self.connection.api() as client:
                for row in tracking.search(client, [experiment.id], f"tags.`{Tag.WRITER}` = '{claim.token}'"):
                    deletion.Eraser(self.connection, client, experiment).run(row)
            raise

    def _claimed(self, earlier: Row | None) -> Claim:
        with self.connection.explained():
            return Claim(self.address, earlier)

    def _writer(self, experiment: Experiment, row: Row) -> SweepWriter:
        return SweepWriter(self.connection, self._catalog, self._tables, experiment, row)
