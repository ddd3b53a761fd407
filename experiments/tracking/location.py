"""What `--store` means: a folder, a SQLite file, a database or a tracking server."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import platformdirs

from experiments.errors import ForestlabError

DATABASE_NAME = "mlflow.db"
DATABASES = ("postgresql", "mysql", "mssql")
SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "PGPASSWORD")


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
        return Path(os.environ.get("FORESTLAB_ARTIFACTS") or "mlruns/artifacts").expanduser().resolve()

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
    path = Path(text).expanduser()
    return _local(path, is_database=path.suffix == ".db" and not path.is_dir())


def sqlite_uri(database: Path) -> str:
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
    home = os.environ.get("FORESTLAB_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("forestlab")


def state_folder() -> Path:
    """Locks and unsent results of sweeps on remote stores."""
    home = os.environ.get("FORESTLAB_HOME")
    return Path(home, "state") if home else platformdirs.user_state_path("forestlab")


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
