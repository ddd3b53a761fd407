"""From a text file's bytes, compressed or not, to UTF-8."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from typing import IO, Any

import chardet

from forestlab.errors import ForestlabError
from forestlab.io.layout import Request
from forestlab.limits import MAX_EXPANSION, MAX_FILE_BYTES, require_shape
from forestlab.memory import require_memory, size_text

CHUNK = 2**24
FREE_EXPANSION = 2**28  # up to this size, how well a file was packed does not matter
TEXT_COPIES = 4  # the bytes, their UTF-8, the parser's cells and the columns are in memory together
BYTES_PER_OBJECT = 120  # a library's cell, a Python object and the column's entry
SPARSEST = 100  # cells of the rectangle per filled cell, once the rectangle is large
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


def require_size(size: int, packed: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ForestlabError(
            f"{name} holds more than {size_text(MAX_FILE_BYTES)}, which is the limit. Use a part of it."
        )
    if packed and size > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise ForestlabError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a table, unpack it or save it as CSV, and give that file."
        )


def require_table(rows: int, columns: int, name: str, besides: int = 0, cell_bytes: int = BYTES_PER_OBJECT) -> None:
    """Refuse a table by the shape that its file states, before a library builds it."""
    require_shape(rows, columns, name)
    require_memory(besides + cell_bytes * rows * columns, f"Reading {name}")


def require_filled(rows: int, columns: int, filled: int, name: str, remedy: str) -> None:
    """Refuse a table whose file is small only because it leaves out nearly every cell."""
    if rows * columns > max(SPARSEST * filled, 10**7):
        raise ForestlabError(f"{name} reaches to row {rows:,} and column {columns:,} but is nearly empty. {remedy}")


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def count_lines(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")


def unpacked(stream: IO[bytes], packed: int, name: str) -> bytes:
    """All that a stream holds. Limits are checked on the way, so that a refusal comes early."""
    data, lines = io.BytesIO(), 0
    for chunk in chunks(stream):
        data.write(chunk)
        lines += count_lines(chunk)
        require_size(data.tell(), packed, name)
        require_shape(lines - 1, 0, name)
        require_memory((TEXT_COPIES - 1) * data.tell(), f"Reading just the first {size_text(data.tell())} of {name}")
    return data.getvalue()


def as_utf8(data: bytes, request: Request) -> bytes:
    given = request.options.encoding
    encoding = given or chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ForestlabError(
            f"{request.name} is a binary file, not a table. Give a file such as CSV, Excel, Parquet or SPSS; "
            "if it is text, name its encoding with --encoding."
        )
    if encoding == "ascii" and not given:  # which is UTF-8 as it stands
        return data
    if not encoding.lower().startswith(("ascii", "utf-8")):
        request.findings.step(f"Read the text as {encoding} (--encoding).")
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise ForestlabError(f"--encoding {encoding!r} is unknown. Try a name such as utf-8 or cp1251.") from None
    except UnicodeError:
        raise ForestlabError(f"{request.name} is not {encoding} text. Name its encoding with --encoding.") from None
