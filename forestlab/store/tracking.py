"""The way to MlflowClient, and its calls in our terms. Its failures become refusals that hold no credentials."""

from __future__ import annotations

import itertools
import math
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import responses
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from forestlab.errors import ForestlabError, StoreUnavailableError
from forestlab.store import mlflow_internals
from forestlab.store.entities import Experiment, Row, Tag
from forestlab.store.location import Location, file_uri, spare_file_store, state_folder

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

PAGE = 1000
NAME_LENGTH = 240
VALUE_LENGTH = 5000
CONNECT_SECONDS = 4
CLIENTS = ("mlflow", "sqlalchemy", "requests", "urllib3")
BUCKETS = ("boto", "s3transfer", "azure", "google.api_core", "google.auth", "google.cloud")
STATUS = re.compile(r"(?:error code |too many )(\d{3})\b|\b(\d{3}) (?:Client|Server) Error")
OUTAGE = re.compile(r"API request to .* failed with (timeout )?exception|OperationalError", re.S)
DENIED = re.compile(r"UNAUTHENTICATED|PERMISSION_DENIED|authentication failed")
NOT_MLFLOW = re.compile(r"error code (400|404|405|501)|not in a valid JSON format|INTERNAL_ERROR: Response:")
DOWNLOAD_HEADING = re.compile(r"\AThe following failures occurred.*?#####\n", re.S)
REMEDIES = {
    403: "Ask its administrator for permission; a proxy before it may be what refuses.",
    413: "Have the limit on a request's size raised, in the server or the proxy before it.",
    429: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
    503: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
}

Point = tuple[str, float, int]  # a metric's name, value and step


class Connection:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._lock = threading.Lock()
        self._client: MlflowClient | None = None
        self._identity: int | None = None

    @contextmanager
    def api(self, *, create: bool = False) -> Iterator[MlflowClient]:
        """MLflow's client. Errors inside the block become refusals."""
        with self.explained():
            with self._lock:
                file = self.location.database
                if file and not create and mlflow_internals.identity(file) is None:
                    raise ForestlabError(f"The store {self.location.shown} is gone: it was moved or deleted.")
                if self._client is None or (file and mlflow_internals.identity(file) != self._identity):
                    self._client = self._open()
                    self._identity = mlflow_internals.identity(file) if file else None
            yield self._client

    def exists(self) -> bool:
        """Readers ask first, because opening an empty database creates MLflow's tables in it."""
        if self.location.database:
            return self.location.database.is_file()
        if self._client is not None or self.location.is_server:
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
            if (explanation := _refusal(self.location, error)) is None:
                raise
            # The cause is dropped because its text may quote the address, password and all.
            raise explanation from None

    def _open(self) -> MlflowClient:
        location = self.location
        mlflow_internals.load_mlflow()
        from mlflow import MlflowClient

        if location.database:
            mlflow_internals.prepare(location.database)
            mlflow_internals.close_connections(location.uri)
        elif not location.is_server:
            self._prepare_shared_database()
        # Given both addresses, it uses neither of MLflow's global ones.
        client = MlflowClient(tracking_uri=location.uri, registry_uri=location.uri)
        if location.is_server:
            self._greet(client)
        return client

    def _greet(self, client: MlflowClient) -> None:
        from mlflow.exceptions import MlflowException

        try:
            client.search_experiments(max_results=1)
        except MlflowException as error:
            if not NOT_MLFLOW.search(str(error)):
                raise
            raise ForestlabError(
                f"{self.location.shown} does not answer as an MLflow tracking server. Check the address."
            ) from None

    def _prepare_shared_database(self) -> None:
        from filelock import FileLock

        with FileLock(state_folder() / self.location.key / "store.lock"):
            if (schema := self._database_schema()) is None:
                mlflow_internals.create_tables(self.location.uri, file_uri(self.location.artifact_root))
            elif not mlflow_internals.schema_is_current(schema, self.location.shown):
                raise ForestlabError(
                    f"The database {self.location.shown} has the schema of an older MLflow. "
                    "Back it up, then run: mlflow db upgrade URI"
                )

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


def now() -> int:
    return time.time_ns() // 1_000_000


def row_of(run: entities.Run) -> Row:
    info, data = run.info, run.data
    metrics = {key: value for key, value in data.metrics.items() if not math.isnan(value)}
    return Row(
        info.run_id,
        str(info.experiment_id),
        info.run_name or "",
        info.status,
        info.start_time or 0,
        info.end_time or None,
        info.lifecycle_stage == "deleted",
        info.artifact_uri,
        dict(data.tags),
        dict(data.params),
        metrics,
    )


def experiment_of(found: entities.Experiment) -> Experiment:
    return Experiment(found.experiment_id, found.name, found.artifact_location, found.lifecycle_stage == "deleted")


def every(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """All pages of one of the client's searches."""
    yield from (page := search(*arguments, **options))
    while page.token:
        yield from (page := search(*arguments, **options, page_token=page.token))


def search(client: MlflowClient, experiments: Iterable[str], where: str, *, only_deleted: bool = False) -> list[Row]:
    from mlflow.entities import ViewType

    ids, view = list(experiments), ViewType.DELETED_ONLY if only_deleted else ViewType.ALL
    # Oldest first, so that runs which arrive between two pages shift nothing.
    found = every(client.search_runs, ids, where, view, PAGE, ["start_time ASC"]) if ids else ()
    return list({run.info.run_id: row_of(run) for run in found}.values())


def children_of(client: MlflowClient, parent: Row) -> list[Row]:
    """Partial and deleted ones too."""
    return search(client, [parent.experiment_id], f"tags.`{Tag.SWEEP}` = '{parent.id}'")


def ensure_experiment(client: MlflowClient, location: Location, name: str) -> Experiment:
    """The experiment of that name. A deleted one keeps its name for good, so its successor is "name (2)"."""
    from mlflow.exceptions import MlflowException

    name = name.strip()[:NAME_LENGTH] or "forestlab"
    # Without this tag the MLflow UI opens an experiment on its empty GenAI page.
    tags = {"mlflow.experimentKind": "custom_model_development", Tag.OURS: "true"}
    if location.database:
        tags[Tag.PORTABLE] = "true"
    for number in itertools.count(1):
        candidate = name if number == 1 else f"{name} ({number})"
        found: Any = client.get_experiment_by_name(candidate)
        created = None
        if found is None:
            folder = None
            if not location.is_server:
                spare_file_store(location.artifact_root)
                # Not the experiment's number, which two databases that share a folder would both use.
                folder = file_uri(location.artifact_root / uuid.uuid4().hex[:8])
            try:
                created = client.create_experiment(candidate, folder, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # else another process was quicker
                    raise
            found = client.get_experiment_by_name(candidate)
        if found.lifecycle_stage == "active":
            break
    scheme = urlsplit(found.artifact_location).scheme
    if location.is_server and (scheme == "file" or len(scheme) < 2):  # one letter is a drive
        if created:  # a server shows its default location no sooner; the new name leaves the wanted one free
            client.rename_experiment(created, f"forestlab-unused-{uuid.uuid4().hex[:8]}")
            client.delete_experiment(created)
        remedy = "Have it started with" if created else "Name a new experiment with --experiment, on a server that has"
        raise ForestlabError(
            f"The server {location.shown} keeps the files of the experiment {candidate!r} at the path "
            f"{found.artifact_location}, so they would land on this machine's disk and not reach it. "
            f"{remedy} --artifacts-destination and no --default-artifact-root."
        )
    return experiment_of(found)


def create_run(client: MlflowClient, experiment_id: str, name: str, tags: Mapping[str, str]) -> Row:
    return row_of(client.create_run(experiment_id, tags={**tags, Tag.USER: "forestlab"}, run_name=name[:NAME_LENGTH]))


def log(
    client: MlflowClient,
    row: Row,
    *,
    params: Mapping[str, str] | None = None,
    points: Sequence[Point] = (),
    tags: Mapping[str, str] | None = None,
) -> None:
    """Log one batch, and keep `row` in step. Undefined values are left out."""
    from mlflow.entities import Metric, Param, RunTag

    moment = now()
    metrics = [Metric(key, float(value), moment, step) for key, value, step in points if math.isfinite(value)]
    entries = [Param(key, value[:VALUE_LENGTH]) for key, value in (params or {}).items()]
    labels = [RunTag(key, value) for key, value in (tags or {}).items()]
    with mlflow_internals.no_active_model():
        client.log_batch(row.id, metrics, entries, labels, synchronous=True)
    row.metrics |= {metric.key: metric.value for metric in metrics}
    row.params |= {entry.key: entry.value for entry in entries}
    row.tags |= tags or {}


def set_status(client: MlflowClient, row: Row, status: str) -> None:
    end = None if status == "RUNNING" else now()
    if end:
        client.set_terminated(row.id, status, end)
    else:
        client.update_run(row.id, status)
    row.status, row.end = status, end


def _refusal(location: Location, error: Exception) -> ForestlabError | None:
    """None for an error that is not the store's. MLflow has one class for most, so their text tells them apart."""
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
