"""Open a file, a built-in name or a DataFrame. A file's format is told from its first bytes, not from its name."""

import io
import lzma
import mmap
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from experiments.data.builtin import BUILTIN, Builtin
from experiments.data.delimited import read_delimited
from experiments.data.frames import read_frame, read_parquet
from experiments.data.layout import Request
from experiments.data.limits import require_memory
from experiments.data.names import listed, nearest
from experiments.data.sheet import Sheet
from experiments.data.unpacking import CHUNK, TEXT_COPIES, UNPACKERS, require_size, unpacked
from experiments.data.workbook import read_workbook, require_room
from experiments.errors import ForestlabError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

DAMAGE = (
    OSError,
    UnicodeError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    pa.ArrowInvalid,
)


def builtin_of(source: Source) -> Builtin | None:
    """The built-in data set that a name means. A file of that name comes first."""
    return BUILTIN[source] if isinstance(source, str) and source in BUILTIN and not Path(source).is_file() else None


def source_name(source: Source) -> str:
    """What to call a source in reports, which must not show where it was kept."""
    if isinstance(source, pd.DataFrame):
        return "table"
    if not isinstance(source, str | os.PathLike):
        raise ForestlabError(f"The data must be a path, a built-in name or a DataFrame; got {type(source).__name__}.")
    if re.match(r"[a-z][a-z0-9+]+://", os.fspath(source), re.IGNORECASE):
        raise ForestlabError("forestlab does not fetch URLs. Download the file, and give its path.")
    return os.fsencode(Path(source).name).decode(errors="replace")


def open_source(source: Source, request: Request) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return read_frame(source, request)
    if builtin := builtin_of(source):
        return read_frame(builtin.frame(), request)
    with _opened(os.fspath(source)) as file:
        try:
            return _read(file, request)
        except DAMAGE as error:
            raise ForestlabError(f"{request.name} is damaged or cut off. Export or copy it again.") from error


def _opened(given: str) -> io.BufferedReader:
    path = Path(os.path.expanduser(given))  # noqa: PTH111  (pathlib's raises on a name such as ~$book.xlsx)
    try:
        if path.is_dir():
            raise ForestlabError(f"{given!r} is a folder. Give the path of one file.")
        return path.open("rb")
    except FileNotFoundError:
        bare = path.name == given and not path.suffix
        close = nearest(given, list(BUILTIN)) if bare else None
        hint = f"Did you mean {close!r}?" if close else "Check the path."
        builtin = f" The built-in data sets are {listed(BUILTIN)}." if bare else ""
        raise ForestlabError(f"There is no file {given!r}. {hint}{builtin}") from None
    except (OSError, ValueError) as error:
        raise ForestlabError(f"{given!r} cannot be opened: {getattr(error, 'strerror', error)}.") from None


def _read(file: io.BufferedReader, request: Request) -> Sheet:
    size = os.fstat(file.fileno()).st_size
    require_size(size, size, request.name)
    start = file.peek(8)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(file, request)
    require_memory(TEXT_COPIES * size, f"Reading {request.name}")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(file, request)
    if start.startswith(b"PK\x03\x04"):
        return _read_archive(file, size, request)
    unpack = next((unpack for magic, unpack in UNPACKERS.items() if start.startswith(magic)), None)
    if unpack is None and size > CHUNK:
        return read_delimited(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), request)
    return read_delimited(unpacked(unpack(file) if unpack else file, size, request.name), request)


def _read_archive(file: io.BufferedReader, size: int, request: Request) -> Sheet:
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        members = [member for member in members if not member.filename.startswith("__MACOSX/")]
        if any(member.flag_bits & 1 for member in members):
            raise ForestlabError(f"{request.name} is protected by a password. Unpack it, and give the table inside.")
        if "xl/workbook.xml" in archive.namelist():
            require_room(archive, size, request.name)
            return read_workbook(file, request)
        if len(members) != 1:
            raise ForestlabError(
                f"{request.name} is neither an .xlsx workbook nor an archive of one table. Unpack it, or save the "
                f"table as .xlsx or CSV. It holds {listed((member.filename for member in members), 4)}."
            )
        with archive.open(members[0]) as stream:
            return read_delimited(unpacked(stream, size, request.name), request)
