"""The way to MLflow's own store object, with its failures turned into refusals that hold no credentials."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from experiments.errors import ForestlabError
from experiments.tracking import local
from experiments.tracking.library import SQL_STORE, load_mlflow, schema_is_current
from experiments.tracking.location import Location, file_uri, state_folder
from experiments.tracking.refusals import refusal

if TYPE_CHECKING:
    from mlflow.store.tracking.abstract_store import AbstractStore

CONNECT_SECONDS = 4


class Connection:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._lock = threading.Lock()
        self._store: AbstractStore | None = None
        self._identity: int | None = None

    @contextmanager
    def api(self, *, create: bool = False) -> Iterator[AbstractStore]:
        """MLflow's store. Errors inside the block become refusals."""
        with self.explained():
            with self._lock:
                file = self.location.database
                if file and not create and local.identity(file) is None:
                    raise ForestlabError(f"The store {self.location.shown} is gone: it was moved or deleted.")
                if self._store is None or (file and local.identity(file) != self._identity):
                    self._store = self._open()
                    self._identity = local.identity(file) if file else None
            yield self._store

    def exists(self) -> bool:
        """Readers ask first, because opening an empty database creates MLflow's tables in it."""
        if self.location.database:
            return self.location.database.is_file()
        if self._store is not None or self.location.is_server:
            return True
        with self.explained():
            return self._database_schema() is not None

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except ForestlabError:
            raise
        except Exception as error:
            if (explanation := refusal(self.location, error)) is None:
                raise
            # The cause is dropped because its text may quote the address, password and all.
            raise explanation from None

    def _open(self) -> AbstractStore:
        if self.location.is_server:
            return self._open_server()
        if self.location.database:
            local.prepare(self.location.database)
            return self._open_database()
        from filelock import FileLock

        with FileLock(state_folder() / self.location.key / "store.lock"):
            schema = self._database_schema()
            if schema is not None and not schema_is_current(schema, self.location.shown):
                raise ForestlabError(
                    f"The database {self.location.shown} has the schema of an older MLflow. "
                    "Back it up, then run: mlflow db upgrade URI"
                )
            return self._open_database()

    def _open_database(self) -> AbstractStore:
        load_mlflow(SQL_STORE)
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        # MLflow keeps one pool for each address, whose connections may be to a file that was since replaced.
        if engine := SqlAlchemyStore._engine_map.get(self.location.uri):
            engine.dispose()
        return SqlAlchemyStore(self.location.uri, file_uri(self.location.artifact_root))

    def _open_server(self) -> AbstractStore:
        load_mlflow()
        from mlflow.store.tracking.rest_store import RestStore
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import augmented_raise_for_status, http_request

        uri = self.location.uri
        endpoint = "/api/2.0/mlflow/experiments/search"
        answer = http_request(get_default_host_creds(uri), endpoint, "POST", json={"max_results": 1})
        if answer.status_code in (401, 403):
            augmented_raise_for_status(answer)
        if not answer.ok or "json" not in answer.headers.get("Content-Type", ""):
            raise ForestlabError(
                f"{self.location.shown} does not answer as an MLflow tracking server (HTTP {answer.status_code}). "
                "Check the address."
            )
        return RestStore(lambda: get_default_host_creds(uri))

    def _database_schema(self) -> str | None:
        """Ask before MLflow does: it would retry a dead server for minutes and migrate a live one unasked."""
        import sqlalchemy
        from alembic.migration import MigrationContext

        os.environ.setdefault("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS))
        try:
            engine = sqlalchemy.create_engine(self.location.uri, poolclass=sqlalchemy.NullPool)
        except ImportError as error:
            raise ForestlabError(
                f"The store {self.location.shown} needs the database driver {error.name}. Install it with pip."
            ) from None
        with engine.connect() as connection:
            return MigrationContext.configure(connection).get_current_revision()
