"""A run's files: by path where they are local, otherwise through MLflow and a cache on disk."""

from __future__ import annotations

import hashlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from experiments.errors import ForestlabError
from experiments.tracking.connection import Connection
from experiments.tracking.disk import replacing
from experiments.tracking.errors import MissingArtifactError, StoreUnavailableError
from experiments.tracking.library import load_mlflow
from experiments.tracking.location import cache_folder, path_of

if TYPE_CHECKING:
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

CACHE_BYTES = 2 * 2**30

Write = Callable[[Path], object]
T = TypeVar("T")


class Artifacts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._cache = cache_folder() / "artifacts"
        self._repository = cache(self._open_repository)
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

    def _open_repository(self, uri: str) -> ArtifactRepository:
        load_mlflow()
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        try:
            return get_artifact_repository(uri, tracking_uri=self._connection.location.uri)
        except ImportError as error:
            raise ForestlabError(f"The store's artifacts need the package {error.name}. Install it with pip.") from None


def _split(uri: str) -> tuple[str, str]:
    """The experiment's root and the path below it. Each new repository costs a request, so its runs share one."""
    root, *inside = uri.rsplit("/", 2 if uri.endswith("/artifacts") else 1)
    return root, "/".join(inside)


def _folder(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return path_of(uri)
    return Path(uri) if Path(uri).is_absolute() else None
