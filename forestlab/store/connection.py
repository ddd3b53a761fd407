"""The way to MLflow, with its failures turned into refusals that name the cause and hold no credentials.

MLflow wraps most of them in one exception class, so only their text tells them apart.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import responses
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.store import local
from forestlab.store.library import SQL_STORE, load_mlflow, schema_is_current
from forestlab.store.location import Location, file_uri, state_folder

if TYPE_CHECKING:
    from mlflow.store.tracking.abstract_store import AbstractStore

CLIENTS = ("mlflow", "sqlalchemy", "requests", "urllib3")
BUCKETS = ("boto", "s3transfer", "azure", "google.api_core", "google.auth", "google.cloud")
STATUS = re.compile(r"(?:error code |too many )(\d{3})\b|\b(\d{3}) (?:Client|Server) Error")
OUTAGE = re.compile(r"API request to .* failed with (timeout )?exception|OperationalError", re.S)
DENIED = re.compile(r"UNAUTHENTICATED|PERMISSION_DENIED|authentication failed")
DOWNLOAD_HEADING = re.compile(r"\AThe following failures occurred.*?#####\n", re.S)
REMEDIES = {
    403: "Ask its administrator for permission; a proxy before it may be what refuses.",
    413: "Have the limit on a request's size raised, in the server or the proxy before it.",
    429: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
    503: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
}
CONNECT_SECONDS = 4


def refusal(location: Location, error: Exception) -> ForestlabError | None:
    """None for an error that is not the store's. The sentence holds no credentials."""
    shown, library, text = location.shown, type(error).__module__, DOWNLOAD_HEADING.sub("", str(error))
    reason = location.scrub(text).strip().partition("\n")[0][:500].rstrip(".")
    if isinstance(error, ModuleNotFoundError):  # MLflow imports a bucket's client at its first use
        package = "boto3" if str(error.name).startswith("boto") else error.name
        return ForestlabError(f"The store {shown} needs the package {package}. Install it with pip.")
    if any(type(link).__module__.startswith(BUCKETS) for link in (error, error.__context__)):
        return ForestlabError(
            f"Cannot use the bucket that holds the files of the store {shown}: {reason}. This machine goes to it "
            "directly, so check its own credentials and endpoint; for S3, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
            "and MLFLOW_S3_ENDPOINT_URL."
        )
    if not isinstance(error, OSError) and not library.startswith(CLIENTS):
        return None
    if "must be in the 'active' state" in text:
        return ForestlabError("The sweep or its experiment was deleted meanwhile. Restore it, then resume it.")
    if location.database:
        full = re.search("disk is full|No space left|disk I/O|too large|quota", text)
        remedy = " Free some disk space and try again." if full else ""
        return ForestlabError(f"Cannot write to the store {shown}: {reason}.{remedy}")
    if isinstance(error, OSError) and error.filename:
        return ForestlabError(f"Cannot use a file on this machine for the store {shown}: {reason}.")
    return _remote(shown, f"{type(error).__name__} {text}", reason, in_transit=library.startswith("requests"))


def _remote(shown: str, text: str, reason: str, *, in_transit: bool) -> ForestlabError:
    status = int(found[1] or found[2]) if (found := STATUS.search(text)) else None
    for_file = "/mlflow-artifacts/" in text
    if "Invalid Host header" in text:
        host = urlsplit(shown).netloc
        return ForestlabError(
            f"The server {shown} does not accept the host name {host} (Invalid Host header). "
            f"Use a name that it accepts, or have it started with --allowed-hosts {host}."
        )
    if status == 401 or (not for_file and (status == 403 or DENIED.search(text))):
        return ForestlabError(
            f"The store {shown} refused these credentials. Check those in its address, or for a server set "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if status:
        kind = StoreUnavailableError if status in (408, 429) or status >= 500 else ForestlabError
        return kind(
            f"The store {shown} refused {'a file transfer' if for_file else 'a request'} with HTTP {status} "
            f"({responses.get(status, 'unknown')}). {REMEDIES.get(status, 'The log of the server has the cause.')}"
        )
    if in_transit or OUTAGE.search(text):
        cause = re.search(r"Connection refused|timed out|Failed to resolve|certificate verify failed", text)
        slow = " If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT." if "Read timed out" in text else ""
        return StoreUnavailableError(
            f"Cannot reach the store {shown}: {cause[0].lower() if cause else reason}. "
            f"Check the address and that the server is running.{slow}"
        )
    return ForestlabError(f"The store {shown} refused a request: {reason}.")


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
