"""All that forestlab knows of MLflow beyond its public API: its tables and its private names.

This is the module to check against a new MLflow. It reads a local store with plain SQL, keeps that store's file fit
for MLflow (created whole, backed up before a migration, mended after a move), and makes the few calls that
MlflowClient lacks.
"""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from forestlab.errors import ForestlabError
from forestlab.files import replacing
from forestlab.store.entities import Experiment, Listing, Row, Tag
from forestlab.store.location import cache_folder, file_uri, locks_folder, spare_file_store, sqlite_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel

# A value that the user has set wins. MLflow's own patience with a dead server is several minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
BUSY_SECONDS = 60
BLANK_ROOT = "file:///forestlab/artifacts"  # the blank database's artifact root; a new store counts as moved from there
MLFLOW_TABLES = {"alembic_version", "experiments", "experiment_tags", "runs"}
ADDRESS_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
ID_COLUMNS = ("run_uuid", "run_id", "source_run_id", "source_id", "model_id")
CHILDREN = f"""
    FROM tags link JOIN runs ON runs.run_uuid = link.run_uuid
    LEFT JOIN tags note ON note.run_uuid = link.run_uuid AND note.key = '{Tag.NOTE}'
    WHERE link.key = '{Tag.SWEEP}' AND runs.status = 'FINISHED'
"""
CHOSEN = "run_uuid IN (SELECT value FROM json_each(?))"
# A running sweep changes the database many times a second. Listing a large store each time would leave the readers
# no time for anything else, so such a listing is kept for a few times as long as it took.
MANY_SWEEPS = 100
REST_FACTOR = 10
LONGEST_REST_SECONDS = 2.0
_importing = threading.Lock()


def quiet_mlflow() -> None:
    """Ignore the warnings of MLflow's start: about notebook widgets, proxies and pools that nothing here needs."""
    warnings.filterwarnings("ignore", "IProgress not found|SOCKS support|Selection of the SingletonThreadPool")


def load_mlflow() -> None:
    """Call before any import from mlflow, which is put off because it takes a second."""
    with _importing:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        # Else its client prints a link to each run that ends, with the password that is in the address.
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
        if "mlflow" not in sys.modules:
            quiet_mlflow()
        import mlflow  # noqa: F401

    # It logs each database error with a traceback before raising it; we report the error in a sentence.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


class SqliteSource:
    """Reads a local store with plain SQL. Not thread-safe: the catalog's lock guards it.

    MLflow's search takes a millisecond a run. These few tables have kept their columns since MLflow 1, and reading
    them directly can neither create nor migrate a database.
    """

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
                self._listing = self._list(db) if schema_of(db) else Listing()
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
        with explained(self._database):
            inode = identity(self._database)
            if inode != self._inode:
                self._close()
                self._connection = None if inode is None else connect(self._database)
                self._inode, self._version, self._listing = inode, None, Listing()

    def _close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """One transaction, so that several queries see one state."""
        if self._connection is None:
            raise ForestlabError(f"The store's database {self._database} is gone.")
        with explained(self._database), self._connection as db:
            db.execute("BEGIN")
            yield db

    def _list(self, db: sqlite3.Connection) -> Listing:
        self._moves = moves(db, self._database)
        experiments = {
            str(number): Experiment(str(number), name, self._here(uri), stage == "deleted")
            for number, name, uri, stage in db.execute(
                "SELECT experiment_id, name, artifact_location, lifecycle_stage FROM experiments"
            )
        }
        parents = self._rows(db, db.execute("SELECT run_uuid FROM tags WHERE key = ?", [Tag.FORMAT]))
        runs = db.execute(
            "SELECT link.value, group_concat(runs.name || runs.lifecycle_stage || coalesce(note.value, '')), "
            f"max(runs.lifecycle_stage = 'deleted') {CHILDREN} GROUP BY link.value"
        ).fetchall()
        stamps = {sweep_id: stamp for sweep_id, stamp, _ in runs}
        return Listing(experiments, parents, stamps, {sweep_id for sweep_id, _, thinned in runs if thinned})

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


def connect(database: PurePath) -> sqlite3.Connection:
    # "rw" never creates the file and, unlike "ro", can roll back what a killed writer left half done.
    uri = f"{file_uri(database)}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None)


@contextmanager
def explained(database: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise ForestlabError(
            f"Cannot use the store's database {database}: {error}. "
            "Check the file, its permissions and the free disk space, or name another store with --store."
        ) from error


def schema_of(db: sqlite3.Connection) -> str | None:
    """MLflow's schema revision, or None for a database with nothing in it."""
    names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if not names:
        return None
    if names >= MLFLOW_TABLES and (found := db.execute("SELECT version_num FROM alembic_version").fetchone()):
        return found[0]
    file = db.execute("PRAGMA database_list").fetchone()[2]
    raise ForestlabError(f"{file} is not an MLflow database, so it is left alone. Name another store with --store.")


def moves(db: sqlite3.Connection, database: Path) -> dict[str, str]:
    """The artifact roots of the store's earlier places, each mapped to today's."""
    here = file_uri(database.parent / "artifacts") + "/"
    query = "SELECT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) WHERE key = ?"
    roots = {uri.rpartition("/")[0] + "/" for (uri,) in db.execute(query, [Tag.PORTABLE])}
    return dict.fromkeys(roots - {here}, here)


def prepare(database: Path) -> None:
    """Make the database one that the installed MLflow can open and write to, whoever else is doing the same."""
    from filelock import FileLock

    with explained(database):
        # Every refusal comes before the lock, whose file would be left among someone else's.
        spare_file_store(database)
        spare_file_store(database.parent / "artifacts")
        _needs_migration(database)
        with FileLock(locks_folder(database) / "store.lock"):
            if not database.exists() or database.stat().st_size == 0:
                with replacing(database, durable=True) as draft:
                    draft.write_bytes(_blank_database())
            if _needs_migration(database):
                _migrate(database)
            with closing(connect(database)) as db:
                relocate(db, moves(db, database))


def analyze(database: Path) -> None:
    """Without statistics SQLite picks the wrong index for the MLflow UI's charts."""
    with explained(database), closing(connect(database)) as db:
        if _made_here(db):
            db.executescript("PRAGMA analysis_limit = 1000; ANALYZE metrics;")


def identity(database: Path) -> int | None:
    """Changes when the file is replaced by another; None if there is none."""
    with explained(database):
        return database.stat().st_ino if database.is_file() else None


def _made_here(db: sqlite3.Connection) -> bool:
    """Whether it began as our blank database, the only one whose default experiment has our tag."""
    query = "SELECT 1 FROM experiment_tags WHERE experiment_id = 0 AND key = ?"
    return db.execute(query, [Tag.PORTABLE]).fetchone() is not None


def _needs_migration(database: Path) -> bool:
    """A refusal if it does but is not ours, since the MLflow that made it could not open it afterwards."""
    if not database.exists() or database.stat().st_size == 0:
        return False
    with closing(connect(database)) as db:
        schema = schema_of(db)
        if schema_is_current(schema, str(database)):
            return False
        if schema is None or _made_here(db):
            return True
    raise ForestlabError(
        f"{database} was made by an older MLflow, which could not open it once upgraded, so it is left alone. "
        f"Name another store with --store, or back it up and run: mlflow db upgrade {sqlite_uri(database)}"
    )


def _blank_database() -> bytes:
    """An empty store, built by MLflow once per version: its migrations take longer than a small sweep."""
    cached = cache_folder() / f"blank-{mlflow_version()}.db"
    with suppress(OSError):
        return cached.read_bytes()
    load_mlflow()
    from mlflow.entities import ExperimentTag

    # In memory, since every step of every migration would wait for the disk.
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    quiet_mlflow()
    with closing(sqlite3.connect(name, uri=True)) as db:
        store = create_tables(f"sqlite:///{name}&uri=true", BLANK_ROOT)
        store.set_experiment_tag("0", ExperimentTag(Tag.PORTABLE, "true"))
        store.engine.dispose()
        blank = db.serialize()
    with suppress(OSError), replacing(cached, durable=True) as draft:
        draft.write_bytes(blank)
    return blank


def _migrate(database: Path) -> None:
    """Migrate a copy and swap it in, because MLflow's migrations are not atomic on SQLite."""
    load_mlflow()
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    with closing(connect(database)) as db:
        schema = schema_of(db)
    with replacing(database.parent / "backups" / f"{database.stem}-{schema}.db", durable=True) as backup:
        _copy(database, backup)
    trial = database.with_name(f".{database.name}.migrating")
    try:
        _copy(database, trial)
        engine = sqlalchemy.create_engine(sqlite_uri(trial), poolclass=sqlalchemy.NullPool)
        _initialize_tables(engine)
        _copy(trial, database)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise ForestlabError(f"MLflow could not migrate {database}, which is unchanged: {error}") from error
    finally:
        trial.unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    with closing(connect(source)) as old, closing(sqlite3.connect(target, timeout=BUSY_SECONDS)) as new:
        old.backup(new)


def relocate(db: sqlite3.Connection, roots: dict[str, str]) -> None:
    """MLflow stores absolute addresses and has no call that changes them."""
    for old, new in roots.items():
        with db:
            db.execute("BEGIN IMMEDIATE")
            for table, columns in ADDRESS_COLUMNS.items():
                for column in columns:
                    db.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": new},
                    )


def vacuum(database: Path, dropping: Sequence[str] = ()) -> None:
    """Rebuild the file, in whose free pages deleted rows stay readable, without the rows of these runs and models."""
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    with explained(database), closing(connect(database)) as db:
        for table, column in db.execute(query).fetchall():
            if dropping and column in ID_COLUMNS:
                chosen = f"{column} IN (SELECT value FROM json_each(?))"
                db.execute(f'DELETE FROM "{table}" WHERE {chosen}', [json.dumps(dropping)])
        db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


@cache
def mlflow_version() -> str:
    from importlib.metadata import version

    return version("mlflow")


def schema_is_current(schema: str | None, shown: str) -> bool:
    """False if the installed MLflow would migrate this schema; a refusal if it is too old to know it."""
    # Finding out means loading every migration script, so a yes is remembered.
    known = cache_folder() / f"schema-{mlflow_version()}"
    with suppress(OSError):
        if known.read_text() == schema:
            return True
    load_mlflow()
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    revisions = [script.revision for script in ScriptDirectory.from_config(_get_alembic_config("")).walk_revisions()]
    if schema is not None and schema not in revisions:
        raise ForestlabError(
            f"The database {shown} was written by a newer MLflow than the installed {mlflow_version()}. "
            "Upgrade it: pip install --upgrade mlflow"
        )
    with suppress(OSError), replacing(known) as draft:
        draft.write_text(revisions[0])
    return schema == revisions[0]


def create_tables(uri: str, artifact_root: str) -> Any:
    """MlflowClient would create them too, but with the default experiment's files in ./mlruns."""
    load_mlflow()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    return SqlAlchemyStore(uri, artifact_root)


def close_connections(uri: str) -> None:
    """MLflow keeps pools for each address, whose connections may be to a file that was since replaced."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for kind in (SqlAlchemyStore, Registry):
        if engine := kind._engine_map.get(uri):
            engine.dispose()


def artifact_repository(uri: str, *, tracking_uri: str) -> Any:
    """MlflowClient can neither remove a file nor reach one that belongs to no run, as the copy of the data does."""
    load_mlflow()
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, tracking_uri=tracking_uri)


@contextmanager
def no_active_model() -> Iterator[None]:
    """MlflowClient files each metric under the model that this thread last loaded, from whichever store."""
    from mlflow.tracking.fluent import _ACTIVE_MODEL_CONTEXT, ActiveModelContext

    theirs, empty = _ACTIVE_MODEL_CONTEXT.get(), ActiveModelContext()
    empty._model_id = None  # it starts with the environment's
    _ACTIVE_MODEL_CONTEXT.set(empty)
    try:
        yield
    finally:
        _ACTIVE_MODEL_CONTEXT.set(theirs)


class Collector:
    """The calls with which `mlflow gc` removes records from a database for good."""

    def __init__(self, client: MlflowClient) -> None:
        self._store = client._tracking_client.store
        self.remove_run = self._store._hard_delete_run
        self.remove_model = self._store._hard_delete_logged_model
        self.remove_experiment = self._store._hard_delete_experiment

    def deleted_models(self) -> list[LoggedModel]:
        ids = self._store._get_deleted_logged_models()
        return [self._store.get_logged_model(model_id, allow_deleted=True) for model_id in ids]
