"""What `--store` means: a folder, a SQLite file, a database or a tracking server."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path, PurePath
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import platformdirs

from forestlab.errors import ForestlabError

DATABASE_NAME = "mlflow.db"
DATABASES = ("postgresql", "mysql", "mssql")
SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "PGPASSWORD")
# localhost:5000, an ARN, s3://bucket or one of MLflow's own words; not a drive letter.
ADDRESS = re.compile(r"[^/\\]{2,}:|(databricks|databricks-uc|uc)$")


@dataclass(frozen=True)
class Location:
    """A store's address. `uri` may hold credentials, so only `shown` ever reaches a user."""

    uri: str = field(repr=False)
    shown: str
    database: Path | None = None  # the SQLite file of a local store

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifact_root(self) -> Path:
        """Where new experiments keep their files, unless a server decides that."""
        if self.database:
            return self.database.parent / "artifacts"
        text = os.environ.get("FORESTLAB_ARTIFACTS") or "mlruns/artifacts"
        if text.startswith("file:"):
            return path_of(text).resolve()
        if ADDRESS.match(text):
            raise ForestlabError(
                "FORESTLAB_ARTIFACTS must be a folder, not an address. To keep files in a bucket, run "
                "`mlflow server --artifacts-destination BUCKET` on the database and name that server with --store."
            )
        return Path(text).expanduser().resolve()

    @property
    def key(self) -> str:
        """A file name that stands for this store."""
        return hashlib.sha256(self.shown.encode()).hexdigest()[:16]

    def scrub(self, text: str) -> str:
        """Remove credentials from a message that another library wrote."""
        parts = urlsplit(self.uri)
        secrets = [parts.password or "", unquote(parts.password or "")]
        secrets += [value for name, value in parse_qsl(parts.query) if re.search("pass|pwd|token|secret", name, re.I)]
        secrets += [os.environ.get(name, "") for name in SECRET_VARIABLES]
        text = re.sub(r"(?<=://)[^/\s]*@", "", text.replace(self.uri, self.shown))
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return text


def locate(store: str | os.PathLike[str] | None) -> Location:
    """Resolve a folder or an MLflow URI. Without one: MLFLOW_TRACKING_URI, else ./mlruns."""
    text = os.fspath(store or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
    if text.startswith("sqlite:"):
        name = unquote(text.removeprefix("sqlite:///").partition("?")[0])
        if not text.startswith("sqlite:///") or name in ("", ":memory:"):
            raise ForestlabError("A SQLite store is written sqlite:///PATH/mlflow.db. A folder's name is enough, too.")
        return _local(Path(name), is_database=True)
    if text.startswith("file:"):
        return _local(path_of(text))
    if re.match(r"[A-Za-z][\w+.-]+://", text):
        return _remote(text)
    if ADDRESS.match(text) and not isinstance(store, os.PathLike):
        raise ForestlabError(
            "The store looks like an address that forestlab cannot use. Write an MLflow server as http://HOST:PORT; "
            "Databricks and SageMaker are not supported. For a folder of that name, put ./ before it. "
            "The store is set by --store, else by MLFLOW_TRACKING_URI."
        )
    path = Path(text).expanduser()
    return _local(path, is_database=path.suffix == ".db" and not path.is_dir())


def locks_folder(database: Path) -> Path:
    # A file store that comes to share the folder passes over "artifacts", and would fail on any other name.
    return database.parent / "artifacts" / ".locks"


def spare_file_store(path: Path) -> None:
    """Refuse to create `path` in MLflow's file store, which takes every folder in it for an experiment."""
    folder = next((place for place in (path, *path.parents) if place.exists()), path)
    if folder != path and any(any(place.glob("[0-9]*/meta.yaml")) for place in (folder, folder / ".trash")):
        raise ForestlabError(
            f"{folder} is a file-based MLflow store, which forestlab leaves alone. Name a folder outside it, "
            "as in --store forestlab-runs, or with FORESTLAB_ARTIFACTS for the files of a shared database."
        )


def file_uri(path: PurePath) -> str:
    """SQLite and MLflow both refuse a host in a file: URI, so a Windows share's goes into the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def sqlite_uri(database: PurePath) -> str:
    # Unquoted, a path with ? or %20 would open another file.
    return "sqlite:///" + quote(database.as_posix(), safe="/:")


def path_of(uri: str) -> Path:
    """The path that a file: URI names."""
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    host = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return Path(url2pathname(host + parts.path))


def cache_folder() -> Path:
    """Files that can be made or fetched again."""
    return _own_folder("cache", platformdirs.user_cache_path)


def state_folder() -> Path:
    """Locks and unsent results of sweeps on remote stores."""
    return _own_folder("state", platformdirs.user_state_path)


def _own_folder(name: str, usual: Callable[..., Path]) -> Path:
    if home := os.environ.get("FORESTLAB_HOME"):
        return Path(home, name)
    with suppress(OSError, RuntimeError):
        if os.access(folder := usual("forestlab", ensure_exists=True), os.W_OK):
            return folder
    # No writable home, as in many containers. The name is fixed so that `resume` finds the unsent results.
    user = 0 if sys.platform == "win32" else os.getuid()
    spare = Path(tempfile.gettempdir(), f"forestlab-{user}")
    spare.mkdir(mode=0o700, exist_ok=True)
    if spare.lstat().st_uid != user:
        raise ForestlabError(f"{spare} belongs to another user. Set FORESTLAB_HOME to a folder that you can write to.")
    return spare / name


def _local(path: Path, *, is_database: bool = False) -> Location:
    path = path.resolve()
    database = path if is_database else path / DATABASE_NAME
    if database.parent.is_file():
        raise ForestlabError(f"The store {database.parent} is a file. Name a folder or an MLflow URI.")
    shown = database.parent if database.name == DATABASE_NAME else database
    return Location(sqlite_uri(database), str(shown), database)


def _remote(uri: str) -> Location:
    scheme, _, rest = uri.partition("://")
    scheme = scheme.lower()
    if scheme.partition("+")[0] not in ("http", "https", *DATABASES):
        raise ForestlabError(
            f"A store cannot be a {scheme}:// address. Name a folder, or a URI that begins with "
            "http, https, sqlite, postgresql, mysql or mssql."
        )
    try:
        parts = urlsplit(uri)
        # An unescaped / or # in a password would make the rest of it look like a path, which is shown.
        valid = parts.port != 0 and "@" not in parts.path + parts.fragment
    except ValueError:
        valid = False
    if not valid or (scheme.startswith("http") and not parts.hostname):
        raise ForestlabError(
            f"The store's address is not of the form {scheme}://HOST:PORT/PATH. "
            "Percent-encode any of / ? # @ in a password."
        )
    if scheme.startswith("http"):
        rest = parts.netloc + parts.path.rstrip("/")  # drops the #/experiments/... of a pasted browser address
    # SQLAlchemy's default driver is psycopg 3, while MLflow's manual has people install psycopg2.
    driver = "+psycopg2" if scheme == "postgresql" and not find_spec("psycopg") and find_spec("psycopg2") else ""
    return Location(
        f"{scheme}{driver}://{rest}", f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    )
