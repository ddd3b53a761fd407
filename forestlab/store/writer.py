"""Write one sweep. Whatever ends the process, a run is either marked finished and whole, or is never read."""

from __future__ import annotations

import dataclasses
import json
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.files import replacing
from forestlab.parameters import Settings
from forestlab.records import Run, RunResult, Sweep
from forestlab.store import calls, layout, rows
from forestlab.store.artifacts import RunFiles, plain, read_parquet, write_parquet
from forestlab.store.catalog import Catalog
from forestlab.store.connection import Connection
from forestlab.store.liveness import Claim
from forestlab.store.location import state_folder
from forestlab.store.rows import Experiment, Row

if TYPE_CHECKING:
    import pandas as pd


class Spool:
    def __init__(self, sweep_id: str) -> None:
        self.folder = state_folder() / "spool" / sweep_id

    def __len__(self) -> int:
        return len(list(self.folder.glob("*.json")))

    def put(self, result: RunResult, position: int) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, frame in result.tables.items():
            write_parquet(frame, self.folder / f"{position}-{name}.parquet")
        fields = vars(result) | {"settings": dataclasses.asdict(result.settings), "tables": list(result.tables)}
        # Written last: a result without it is incomplete, and is fitted again.
        with replacing(self.folder / f"{position}.json") as draft:
            draft.write_text(json.dumps(fields, default=plain))

    def results(self) -> Iterator[tuple[RunResult, int]]:
        for position in sorted(int(path.stem) for path in self.folder.glob("*.json")):
            try:
                fields = json.loads((self.folder / f"{position}.json").read_text())
                tables = {name: read_parquet(self.folder / f"{position}-{name}.parquet") for name in fields["tables"]}
            except (OSError, ValueError):  # damaged, so it too is fitted again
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
                self._sweep = layout.sweep_of(self._row, self._experiment, self._tables, alive=alive)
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
        self._log(tags=checksums | {rows.TABLES: layout.list_tag(dict.fromkeys([*self.sweep.tables, name]))})

    def log_document(self, name: str, document: Mapping[str, Any]) -> None:
        self._log(tags=self._tables.write_document(self._row, name, document))

    def log_summary(self, sentences: Sequence[str], metrics: Mapping[str, float]) -> None:
        self._log(points=layout.points_of(metrics), tags={rows.SUMMARY: layout.list_tag(sentences)})

    def log_match(self, identical: bool | None, differences: Sequence[str]) -> None:
        """`identical` is None if that cannot be told, and `differences` then say why."""
        verdict = {} if identical is None else {rows.IDENTICAL: layout.text_of(identical)}
        self._log(tags=verdict | {rows.DIFFERENCES: layout.list_tag(differences)})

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
        except Exception as error:
            # If the store cannot take even this, the sweep reads as interrupted once the claim is released.
            with suppress(ForestlabError):
                text = str(error) if isinstance(error, ForestlabError) else f"{type(error).__name__}: {error}"
                self._log(tags={rows.ERROR: self._connection.location.scrub(text)[: calls.VALUE_LENGTH]})
                self._set_status("FAILED")
            raise
        except BaseException:
            with suppress(ForestlabError):
                self._set_status("KILLED")
            raise

    def take_over(self, claim: Claim) -> None:
        """Reopen the sweep: drop its partial runs and send what an outage held back."""
        self._log(tags={rows.WRITER: claim.token, rows.HEARTBEAT: str(calls.now())})
        self._set_status("RUNNING")
        with self._connection.api() as api:
            children = calls.children_of(api, self._row)
            for child in children:
                if child.status != "FINISHED" and not child.deleted:
                    calls.set_status(api, child, "KILLED")
                    api.delete_run(child.id)
        done = {child.tags.get(rows.POSITION) for child in children if child.status == "FINISHED"}
        for result, position in self._spool.results():
            if str(position) not in done:
                self._log_run(result, position)
        self._spool.clear()

    def _log_run(self, result: RunResult, position: int) -> Run:
        params = layout.params_of(dataclasses.asdict(result.settings) | {"repeats": result.repeats})
        tags = layout.child_tags(self.sweep_id, result, position)
        with self._connection.api() as api:
            row = calls.create_run(api, self._experiment.id, result.name, tags)
            checksums = self._tables.write(row, result.tables)
            calls.log(api, row, params=params, points=layout.run_points(result), tags=checksums)
            calls.set_status(api, row, "FINISHED")
        self._catalog.expire()
        return layout.run_of(row, self.sweep, self._tables)

    def _log(self, *, tags: Mapping[str, str], points: Sequence[calls.Point] = ()) -> None:
        with self._lock, self._connection.api() as api:
            calls.log(api, self._row, points=points, tags=tags)
            self._changed()

    def _set_status(self, status: str) -> None:
        with self._lock, self._connection.api() as api:
            calls.set_status(api, self._row, status)
            self._changed()

    def _changed(self) -> None:
        self._sweep = None
        self._catalog.expire()

    def _beat(self) -> None:
        # Outside the lock, so that a long upload does not look like death.
        with self._connection.api() as api:
            calls.log(api, self._row, tags={rows.HEARTBEAT: str(calls.now())})
