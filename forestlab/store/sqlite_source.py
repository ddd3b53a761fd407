"""Read a local store with plain SQL.

Importing MLflow takes over a second and its search a millisecond a run. These few tables have kept their columns
since MLflow 1, and reading them directly can neither create nor migrate a database.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from forestlab.errors import ForestlabError
from forestlab.store import local, rows
from forestlab.store.rows import Experiment, Listing, Row

CHILDREN = f"""
    FROM tags link JOIN runs ON runs.run_uuid = link.run_uuid
    LEFT JOIN tags note ON note.run_uuid = link.run_uuid AND note.key = '{rows.NOTE}'
    WHERE link.key = '{rows.SWEEP}' AND runs.status = 'FINISHED'
"""
CHOSEN = "run_uuid IN (SELECT value FROM json_each(?))"
# A running sweep changes the database many times a second. Listing a large store each time would leave the readers
# no time for anything else, so such a listing is kept for a few times as long as it took.
MANY_SWEEPS = 100
REST_FACTOR = 10
LONGEST_REST_SECONDS = 2.0


class SqliteSource:
    """Not thread-safe: the catalog's lock guards it."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._version: int | None = None
        self._listing = Listing()
        self._rests_until = 0.0
        self._moves: dict[str, str] = {}

    def __del__(self) -> None:
        self._close()

    def listing(self, *, fresh: bool) -> Listing:
        self._follow_file()
        started = time.monotonic()
        resting = not fresh and len(self._listing.parents) >= MANY_SWEEPS and started < self._rests_until
        if self._connection is None or resting:
            return self._listing
        with self._reading() as db:
            (version,) = db.execute("PRAGMA data_version").fetchone()
            if version != self._version:
                self._listing = self._list(db) if local.schema_of(db) else Listing()
                self._version = version
                now = time.monotonic()
                self._rests_until = now + min(REST_FACTOR * (now - started), LONGEST_REST_SECONDS)
        return self._listing

    def children(self, parents: Sequence[Row]) -> list[Row]:
        query = f"SELECT link.run_uuid {CHILDREN} AND link.value IN (SELECT value FROM json_each(?))"
        with self._reading() as db:
            ids = db.execute(query, [json.dumps([parent.id for parent in parents])])
            return self._rows(db, ids, params="key = 'repeats'")  # the others repeat the settings tag

    def parents_of(self, prefix: str) -> set[str]:
        query = f"SELECT link.value {CHILDREN} AND link.run_uuid >= ? AND link.run_uuid < ?"
        with self._reading() as db:
            return {parent for (parent,) in db.execute(query, [prefix, prefix + "~"])}

    def _follow_file(self) -> None:
        """A store may appear, vanish or be replaced while the dashboard runs."""
        with local.explained(self._database):
            inode = local.identity(self._database)
            if inode != self._inode:
                self._close()
                self._connection = None if inode is None else local.connect(self._database)
                self._inode, self._version, self._listing = inode, None, Listing()

    def _close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """One transaction, so that several queries see one state."""
        if self._connection is None:
            raise ForestlabError(f"The store's database {self._database} is gone.")
        with local.explained(self._database), self._connection as db:
            db.execute("BEGIN")
            yield db

    def _list(self, db: sqlite3.Connection) -> Listing:
        self._moves = local.moves(db, self._database)
        experiments = {
            str(number): Experiment(str(number), name, self._here(uri), stage == "deleted")
            for number, name, uri, stage in db.execute(
                "SELECT experiment_id, name, artifact_location, lifecycle_stage FROM experiments"
            )
        }
        parents = self._rows(db, db.execute("SELECT run_uuid FROM tags WHERE key = ?", [rows.FORMAT]))
        stamps = db.execute(
            "SELECT link.value, group_concat(runs.name || runs.lifecycle_stage || coalesce(note.value, '')) "
            f"{CHILDREN} GROUP BY link.value"
        )
        return Listing(experiments, parents, dict(stamps))

    def _rows(self, db: sqlite3.Connection, ids: sqlite3.Cursor, params: str = "TRUE") -> list[Row]:
        chosen = [json.dumps([run_id for (run_id,) in ids])]
        columns = "run_uuid, experiment_id, name, status, start_time, end_time, lifecycle_stage, artifact_uri"
        found = {
            run_id: Row(run_id, str(number), name or "", status, start or 0, end, stage == "deleted", self._here(uri))
            for run_id, number, name, status, start, end, stage, uri in db.execute(
                f"SELECT {columns} FROM runs WHERE {CHOSEN}", chosen
            )
        }
        for run_id, key, value in db.execute(f"SELECT run_uuid, key, value FROM tags WHERE {CHOSEN}", chosen):
            found[run_id].tags[key] = value or ""
        for run_id, key, value in db.execute(
            f"SELECT run_uuid, key, value FROM params WHERE {CHOSEN} AND {params}", chosen
        ):
            found[run_id].params[key] = value
        # By run, since a run has dozens of metrics and its id would be decoded for each.
        metrics = "SELECT key, value FROM latest_metrics WHERE run_uuid = ? AND NOT is_nan"
        for row in found.values():
            row.metrics = dict(db.execute(metrics, [row.id]))
        return list(found.values())

    def _here(self, uri: str | None) -> str:
        """Where a file is now, though the store was moved and no writer has repaired it yet."""
        for old, new in self._moves.items():
            if uri and uri.startswith(old):
                return new + uri.removeprefix(old)
        return uri or ""
