"""Tables as Parquet and documents as JSON, with the tables that were read last kept in memory."""

from __future__ import annotations

import hashlib
import json
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from experiments.tracking import rows
from experiments.tracking.artifacts import Artifacts, Write
from experiments.tracking.errors import MissingArtifactError
from experiments.tracking.rows import Row

if TYPE_CHECKING:
    import pandas as pd

MEMORY_BYTES = 256 * 2**20

T = TypeVar("T")


class Tables:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str, str], tuple[pd.DataFrame, int]] = OrderedDict()
        self._bytes = 0

    def write(self, row: Row, tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
        """Returns the files' checksums, as tags for the caller to log."""
        tags = self._put(row, {_file(name, "parquet"): partial(write_parquet, frame) for name, frame in tables.items()})
        if rows.SWEEP in row.tags:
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
        if rows.SWEEP in row.tags:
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
        return _tag(file) in row.tags or self._artifacts.has(row.artifact_uri, file)

    def forget(self) -> None:
        with self._lock:
            self._kept.clear()
            self._bytes = 0

    def _put(self, row: Row, files: Mapping[str, Write]) -> dict[str, str]:
        tags = {}

        def summed(file: str, path: Path) -> None:
            files[file](path)
            tags[_tag(file)] = _checksum(path)

        self._artifacts.put(row.artifact_uri, {file: partial(summed, file) for file in files})
        return tags

    def _load(self, row: Row, file: str, parse: Callable[[Path], T]) -> T:
        def checked(path: Path) -> T:
            try:
                if (expected := row.tags.get(_tag(file))) and _checksum(path) != expected:
                    raise ValueError("its checksum differs")
                return parse(path)
            except (OSError, ValueError, KeyError, TypeError, NotImplementedError) as error:
                raise MissingArtifactError(f"The file {file} is damaged.") from error

        try:
            return self._artifacts.read(row.artifact_uri, file, checked, _version(row))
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


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return file.read(use_threads=False).to_pandas(use_threads=False)


def plain(value: Any) -> Any:
    """JSON for what the json module does not know: numpy's values, paths and dates."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _file(name: str, suffix: str) -> str:
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise MissingArtifactError(f"{name!r} cannot name a table or a document: use letters, digits, _ and -.")
    return f"{name}.{suffix}"


def _tag(file: str) -> str:
    return rows.CHECKSUM + file


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _version(row: Row) -> str:
    """A finished run's files never change; a sweep's are written again when it is resumed."""
    return "" if rows.SWEEP in row.tags else f"{row.tags.get(rows.WRITER)} {row.end}"
