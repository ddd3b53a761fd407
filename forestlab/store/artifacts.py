"""A store's files: tables as Parquet and documents as JSON."""

from __future__ import annotations

import hashlib
import json
import os
import posixpath
import re
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from forestlab.errors import ForestlabError, MissingArtifactError, StoreUnavailableError
from forestlab.files import replacing
from forestlab.store.entities import Row, Tag
from forestlab.store.location import cache_folder, path_of
from forestlab.store.mlflow_internals import artifact_repository
from forestlab.store.tracking import Connection

if TYPE_CHECKING:
    import pandas as pd

CACHE_BYTES = 2 * 2**30
MEMORY_BYTES = 256 * 2**20
Write = Callable[[Path], object]
T = TypeVar("T")


class Artifacts:
    """Files by address: by path where they are local, else through MLflow and a cache on this machine."""

    def __init__(self, connection: Connection) -> None:
        self.location = connection.location
        self._connection = connection
        self._cache = cache_folder() / "artifacts"
        self._repository = cache(partial(artifact_repository, tracking_uri=connection.location.uri))
        self._fetched = CACHE_BYTES  # bytes since the cache was last trimmed

    def put(self, uri: str, files: Mapping[str, Write]) -> None:
        """Store files under `uri`. Each value writes its file to the path that it is given."""
        with self._connection.explained():
            if folder := _folder(uri):
                for name, write in files.items():
                    with replacing(folder / name, durable=True) as draft:
                        write(draft)
                return
            with tempfile.TemporaryDirectory(prefix="forestlab-") as scratch:
                for name, write in files.items():
                    write(Path(scratch, name))
                root, inside = _split(uri)
                self._repository(root).log_artifacts(scratch, inside)

    def has(self, uri: str, name: str) -> bool:
        if folder := _folder(uri):
            return (folder / name).is_file()
        with self._connection.explained():
            root, inside = _split(uri)
            return any(posixpath.basename(file.path) == name for file in self._repository(root).list_artifacts(inside))

    def read(self, uri: str, name: str, parse: Callable[[Path], T], version: str = "", *, fresh: bool = False) -> T:
        """What `parse` makes of the file. `version` tells apart the contents of one that can be rewritten.

        A cached copy is fetched again if `parse` finds it damaged, or if `fresh` is set.
        """
        if folder := _folder(uri):
            if not (folder / name).is_file():
                raise MissingArtifactError(f"The store has no file {folder / name}.")
            return parse(folder / name)
        key = "\n".join([self._connection.location.shown, uri, name, version])
        path = self._cache / hashlib.sha256(key.encode()).hexdigest()[:32]
        if not fresh:
            with suppress(OSError, MissingArtifactError):
                os.utime(path)
                return parse(path)
        with self._connection.explained():
            self._download(uri, name, path)
        return parse(path)

    def remove(self, uri: str, name: str) -> None:
        """Remove a file, or a folder with all that is in it."""
        with self._connection.explained():
            if (folder := _folder(uri)) is None:
                self._repository(uri).delete_artifacts(name)
                self._trim(0)  # the names in the cache do not tell whose a file is
            elif (folder / name).is_dir():
                shutil.rmtree(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)

    def prune(self, uri: str) -> None:
        """Remove a local folder, as far as it holds no files."""
        folder = _folder(uri)
        for path, _, _ in os.walk(folder, topdown=False) if folder else ():
            with suppress(OSError):
                Path(path).rmdir()

    def _download(self, uri: str, name: str, path: Path) -> None:
        self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of the data
        if self._fetched >= CACHE_BYTES // 8:
            self._trim(CACHE_BYTES)
        root, inside = _split(uri)
        try:
            with self._connection.explained(), tempfile.TemporaryDirectory(dir=self._cache) as scratch:
                Path(self._repository(root).download_artifacts(f"{inside}/{name}", scratch)).replace(path)
        except StoreUnavailableError:
            raise
        except ForestlabError:
            if self.has(uri, name):
                raise
            shown = self._connection.location.scrub(uri)
            raise MissingArtifactError(f"The store has no file {shown}/{name}.") from None
        self._fetched += path.stat().st_size

    def _trim(self, room: int) -> None:
        """Drop the files that were used longest ago."""
        self._fetched, total = 0, 0
        with suppress(OSError):  # another process is trimming too
            files = [(path.stat(), path) for path in self._cache.iterdir() if path.is_file()]
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += stat.st_size
                if total > room:
                    path.unlink(missing_ok=True)


def _split(uri: str) -> tuple[str, str]:
    """The experiment's root and the path below it. Each new repository costs a request, so its runs share one."""
    root, *inside = uri.rsplit("/", 2 if uri.endswith("/artifacts") else 1)
    return root, "/".join(inside)


def _folder(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return path_of(uri)
    return Path(uri) if Path(uri).is_absolute() else None


class RunFiles:
    """A run's tables and documents, checked against their checksums. Recent tables stay in memory."""

    def __init__(self, artifacts: Artifacts) -> None:
        self.artifacts = artifacts
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str, str], tuple[pd.DataFrame, int]] = OrderedDict()
        self._bytes = 0

    def write(
        self, row: Row, tables: Mapping[str, pd.DataFrame], beside: Mapping[str, Write] | None = None
    ) -> dict[str, str]:
        """Returns the files' checksums, as tags for the caller to log. The files `beside` them are never read."""
        files = {_file(name, "parquet"): partial(write_parquet, frame) for name, frame in tables.items()}
        tags = self._put(row, {**files, **(beside or {})})
        if Tag.SWEEP in row.tags:
            for name, frame in tables.items():
                self._keep((row.id, name, ""), frame.reset_index(drop=True))
        return tags

    def read(self, row: Row, name: str) -> pd.DataFrame:
        """The table, which the caller may change freely. A child run's has `run_id` as its first column."""
        key = (row.id, name, _version(row))
        with self._lock:
            if kept := self._kept.get(key):
                self._kept.move_to_end(key)
        if kept:
            frame = kept[0]
        else:
            frame = self._load(row, _file(name, "parquet"), read_parquet)
            self._keep(key, frame)
        frame = frame.copy(deep=False)
        if Tag.SWEEP in row.tags:
            frame.insert(0, "run_id", row.id)
        return frame

    def write_document(self, row: Row, name: str, document: Mapping[str, Any]) -> dict[str, str]:
        text = json.dumps(document, indent=1, ensure_ascii=False, default=plain)
        return self._put(row, {_file(name, "json"): lambda path: path.write_text(text, "utf-8")})

    def read_document(self, row: Row, name: str, parse: Callable[[bytes], T]) -> T:
        return self._load(row, _file(name, "json"), lambda path: parse(path.read_bytes()))

    def has_document(self, row: Row, name: str) -> bool:
        """Whether it was ever stored, as far as can be told."""
        file = _file(name, "json")
        return Tag.CHECKSUM + file in row.tags or self.artifacts.has(row.artifact_uri, file)

    def forget(self) -> None:
        with self._lock:
            self._kept.clear()
            self._bytes = 0

    def _put(self, row: Row, files: Mapping[str, Write]) -> dict[str, str]:
        tags = {}

        def summed(file: str, path: Path) -> None:
            files[file](path)
            tags[Tag.CHECKSUM + file] = _checksum(path)

        self.artifacts.put(row.artifact_uri, {file: partial(summed, file) for file in files})
        return tags

    def _load(self, row: Row, file: str, parse: Callable[[Path], T]) -> T:
        def checked(path: Path) -> T:
            try:
                if (expected := row.tags.get(Tag.CHECKSUM + file)) and _checksum(path) != expected:
                    raise ValueError("its checksum differs")
                return parse(path)
            except (OSError, ValueError, KeyError, TypeError, NotImplementedError) as error:
                raise MissingArtifactError(f"The file {file} is damaged.") from error

        try:
            return self.artifacts.read(row.artifact_uri, file, checked, _version(row))
        except MissingArtifactError as error:
            raise MissingArtifactError(
                f"{error} It belongs to {row.name} ({row.id[:8]}). Restore it from a backup, or run the sweep again."
            ) from error

    def _keep(self, key: tuple[str, str, str], frame: pd.DataFrame) -> None:
        size = 8 * frame.size + 4096  # near enough, and memory_usage() takes longer than reading a small table
        if size > MEMORY_BYTES // 2:
            return
        with self._lock:
            self._bytes += size - self._kept.pop(key, (None, 0))[1]
            self._kept[key] = frame, size
            while self._bytes > MEMORY_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1][1]


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    with path.open("wb") as file:
        pq.write_table(table, file, write_statistics=False)


def read_parquet(source: Path | IO[bytes]) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with pq.ParquetFile(source) as file:
        return file.read(use_threads=False).to_pandas(use_threads=False)


def plain(value: Any) -> Any:
    """JSON for what the json module does not know: numpy's values, paths and dates."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _file(name: str, suffix: str) -> str:
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise MissingArtifactError(f"{name!r} cannot name a table or a document: use letters, digits, _ and -.")
    return f"{name}.{suffix}"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _version(row: Row) -> str:
    """A finished run's files never change; a sweep's are written again when it is resumed."""
    return "" if Tag.SWEEP in row.tags else f"{row.tags.get(Tag.WRITER)} {row.end}"
