"""Keep a local store's SQLite file fit for MLflow: create it whole, back it up before a migration, follow a move."""

import sqlite3
import uuid
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath

from forestlab.errors import ForestlabError
from forestlab.files import replacing
from forestlab.store import rows
from forestlab.store.library import SQL_STORE, load_mlflow, mlflow_version, schema_is_current
from forestlab.store.location import cache_folder, file_uri, is_file_store, spare_file_store, sqlite_uri

BUSY_SECONDS = 60
BLANK_ROOT = "file:///forestlab/artifacts"  # the blank database's artifact root; a new store counts as moved from there
MLFLOW_TABLES = {"alembic_version", "experiments", "experiment_tags", "runs"}
ADDRESS_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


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
    roots = {uri.rpartition("/")[0] + "/" for (uri,) in db.execute(query, [rows.PORTABLE])}
    return dict.fromkeys(roots - {here}, here)


def prepare(database: Path) -> None:
    """Make the database one that the installed MLflow can open and write to, whoever else is doing the same."""
    from filelock import FileLock

    with explained(database):
        # Every refusal comes before the lock, whose file would be left among someone else's.
        spare_file_store(database)
        spare_file_store(database.parent / "artifacts")
        _needs_migration(database)
        locks_folder(database).mkdir(parents=True, exist_ok=True)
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


def locks_folder(database: Path) -> Path:
    # A file store that has come to share the folder passes over "artifacts" but fails on ".locks".
    return database.parent / ("artifacts/.locks" if is_file_store(database.parent) else ".locks")


def _made_here(db: sqlite3.Connection) -> bool:
    """Whether it began as our blank database, the only one whose default experiment has our tag."""
    query = "SELECT 1 FROM experiment_tags WHERE experiment_id = 0 AND key = ?"
    return db.execute(query, [rows.PORTABLE]).fetchone() is not None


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
    load_mlflow(SQL_STORE)
    from mlflow.entities import ExperimentTag
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # In memory, since every step of every migration would wait for the disk.
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    warnings.filterwarnings("ignore", "Selection of the SingletonThreadPool")  # either pool serves
    with closing(sqlite3.connect(name, uri=True)) as db:
        store = SqlAlchemyStore(f"sqlite:///{name}&uri=true", BLANK_ROOT)
        store.set_experiment_tag("0", ExperimentTag(rows.PORTABLE, "true"))
        store.engine.dispose()
        blank = db.serialize()
    with suppress(OSError), replacing(cached, durable=True) as draft:
        draft.write_bytes(blank)
    return blank


def _migrate(database: Path) -> None:
    """Migrate a copy and swap it in, because MLflow's migrations are not atomic on SQLite."""
    load_mlflow(SQL_STORE)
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
