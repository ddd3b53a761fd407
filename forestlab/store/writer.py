"""Write one sweep. Whatever ends the process, a run is either marked finished and whole, or is never read."""

from __future__ import annotations

import dataclasses
import json
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.files import replacing
from forestlab.parameters import Settings
from forestlab.records import Run, RunResult, Sweep
from forestlab.store import conversion, tracking
from forestlab.store.artifacts import RunFiles, plain, read_parquet
from forestlab.store.catalog import Catalog
from forestlab.store.entities import Experiment, Row, Tag
from forestlab.store.liveness import Claim, heartbeat
from forestlab.store.location import state_folder
from forestlab.store.previews import previews
from forestlab.store.tracking import Connection

if TYPE_CHECKING:
    import pandas as pd


class Spool:
    """A sweep's unsent results on this machine. Each is a zip file, whose checksums show any damage."""

    def __init__(self, sweep_id: str) -> None:
        self.folder = state_folder() / "spool" / sweep_id

    def __len__(self) -> int:
        return len(list(self.folder.glob("*.zip")))

    def put(self, result: RunResult, position: int) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        fields = vars(result) | {"settings": dataclasses.asdict(result.settings), "tables": list(result.tables)}
        with replacing(self.folder / f"{position}.zip") as draft, ZipFile(draft, "w") as archive:
            archive.writestr("result.json", json.dumps(fields, default=plain))
            for name, frame in result.tables.items():
                archive.writestr(name, frame.to_parquet(index=False))

    def results(self) -> Iterator[tuple[RunResult, int]]:
        for position in sorted(int(path.stem) for path in self.folder.glob("*.zip")):
            try:
                with ZipFile(self.folder / f"{position}.zip") as archive:
                    fields = json.loads(archive.read("result.json"))
                    tables = {name: read_parquet(BytesIO(archive.read(name))) for name in fields["tables"]}
            except Exception:  # damage raises errors of many kinds; the result is then fitted again
                continue
            yield RunResult(**fields | {"settings": Settings(**fields["settings"]), "tables": tables}), position

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class SweepWriter:
    """Made by `Store.start_sweep` and `Store.resume_sweep`. Any thread may call it."""

    def __init__(self, connection: Connection, catalog: Catalog, tables: RunFiles, experiment: Experiment, row: Row):
        self._connection, self._catalog, self._tables = connection, catalog, tables
        self._experiment, self._row = experiment, row
        self._lock = threading.RLock()
        self._spool = Spool(row.id)
        self._outage: StoreUnavailableError | None = None
        self._sweep: Sweep | None = None
        self.sweep_id = row.id

    @property
    def sweep(self) -> Sweep:
        """The sweep as it stands, without a trip to the store."""
        with self._lock:
            if self._sweep is None:
                alive = self._row.status == "RUNNING"
                self._sweep = conversion.sweep_of(self._row, self._experiment, self._tables, alive=alive)
            return self._sweep

    def log_run(self, result: RunResult, position: int) -> Run:
        """Store a configuration's results. If the server has gone, keep them for `resume` and raise."""
        with self._lock:
            if self._outage is None:
                try:
                    return self._log_run(result, position)
                except StoreUnavailableError as error:
                    self._outage = error
            self.keep(result, position)
            raise self._outage

    def keep(self, result: RunResult, position: int) -> None:
        """Put a result aside on this machine, for `resume` to log without fitting it again."""
        with self._connection.explained():
            self._spool.put(result, position)

    def log_table(self, name: str, frame: pd.DataFrame) -> None:
        checksums = self._tables.write(self._row, {name: frame})
        self._log(tags=checksums | {Tag.TABLES: conversion.list_tag(dict.fromkeys([*self.sweep.tables, name]))})

    def log_document(self, name: str, document: Mapping[str, Any]) -> None:
        self._log(tags=self._tables.write_document(self._row, name, document))

    def log_summary(self, sentences: Sequence[str], metrics: Mapping[str, float]) -> None:
        self._log(points=conversion.points_of(metrics), tags={Tag.SUMMARY: conversion.list_tag(sentences)})

    def log_match(self, identical: bool | None, differences: Sequence[str]) -> None:
        """`identical` is None if that cannot be told, and `differences` then say why."""
        verdict = {} if identical is None else {Tag.IDENTICAL: conversion.text_of(identical)}
        self._log(tags=verdict | {Tag.DIFFERENCES: conversion.list_tag(differences)})

    @contextmanager
    def writing(self, claim: Claim) -> Iterator[None]:
        """Record how the block ends."""
        if not self._connection.location.database:
            claim.keep_beating(self._beat)
        try:
            yield
            self._set_status("FINISHED")
        except StoreUnavailableError as error:
            kept = len(self._spool)
            results = f"The results of {kept} unsent run{'s' * (kept > 1)} are kept on this machine. " if kept else ""
            error.add_note(f"{results}When the store is back, run: forestlab resume {self.sweep_id[:8]}")
            raise
        except BaseException as error:
            # A broken pipe means that the terminal or the dashboard that showed the progress was closed.
            failed = isinstance(error, Exception) and not isinstance(error, BrokenPipeError)
            # If the store cannot take even this, the sweep reads as interrupted once the claim is released.
            with suppress(ForestlabError):
                if failed:
                    text = error.message if isinstance(error, ForestlabError) else f"{type(error).__name__}: {error}"
                    self._log(tags={Tag.ERROR: self._connection.location.scrub(text)[: tracking.VALUE_LENGTH]})
                self._set_status("FAILED" if failed else "KILLED")
            raise

    def take_over(self, claim: Claim) -> None:
        """Reopen the sweep: drop its partial runs and send what an outage held back."""
        self._log(tags={Tag.WRITER: claim.token, **heartbeat()})
        self._set_status("RUNNING")
        with self._connection.api() as client:
            children = tracking.children_of(client, self._row)
            for child in children:
                if child.status != "FINISHED" and not child.deleted:
                    tracking.set_status(client, child, "KILLED")
                    client.delete_run(child.id)
        done = {child.tags.get(Tag.POSITION) for child in children if child.status == "FINISHED"}
        for result, position in self._spool.results():
            if str(position) not in done:
                self._log_run(result, position)
        self._spool.clear()

    def _log_run(self, result: RunResult, position: int) -> Run:
        params = conversion.params_of(dataclasses.asdict(result.settings) | {"repeats": result.repeats})
        tags = conversion.child_tags(self.sweep_id, result, position)
        with self._connection.api() as client:
            row = tracking.create_run(client, self._experiment.id, result.name, tags)
            checksums = self._tables.write(row, result.tables, previews(result.tables))
            tracking.log(client, row, params=params, points=conversion.run_points(result), tags=checksums)
            tracking.set_status(client, row, "FINISHED")
        self._catalog.expire()
        return conversion.run_of(row, self.sweep, self._tables)

    def _log(self, *, tags: Mapping[str, str], points: Sequence[tracking.Point] = ()) -> None:
        with self._lock, self._connection.api() as client:
            tracking.log(client, self._row, points=points, tags=tags)
            self._changed()

    def _set_status(self, status: str) -> None:
        with self._lock, self._connection.api() as client:
            tracking.set_status(client, self._row, status)
            self._changed()

    def _changed(self) -> None:
        self._sweep = None
        self._catalog.expire()

    def _beat(self) -> None:
        # Outside the lock, so that a long upload does not look like death.
        with self._connection.api() as client:
            tracking.log(client, self._row, tags=heartbeat())
