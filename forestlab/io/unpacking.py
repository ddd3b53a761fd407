"""From a text file's bytes, compressed or not, to UTF-8."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import suppress
from mmap import mmap
from typing import IO, Any

import numpy as np
import pyarrow as pa

from forestlab.errors import ForestlabError
from forestlab.io.layout import Request
from forestlab.limits import MAX_EXPANSION, MAX_FILE_BYTES, require_memory, require_shape, size_text

Bytes = bytes | bytearray | mmap

CHUNK = 2**24
BLOCK = 2**19
FREE_EXPANSION = 2**28  # up to this size, how well a file was packed does not matter
TEXT_COPIES = 3  # the bytes, the parser's cells and the columns are in memory together
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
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


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def count_byte(data: Bytes, byte: bytes, start: int = 0) -> int:
    """As bytes.count, but for a mapped file too, and several times as fast."""
    codes = np.frombuffer(data, dtype=np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + BLOCK] == ord(byte))) for at in range(start, len(codes), BLOCK))


def count_lines(data: Bytes) -> int:
    return count_byte(data, b"\n") or count_byte(data, b"\r")


def unpacked(stream: IO[bytes], packed: int, name: str) -> bytearray:
    """All that a stream holds. Limits are checked on the way, so that a refusal comes early."""
    data, lines = bytearray(), 0
    for chunk in chunks(stream):
        data += chunk
        lines += count_lines(chunk)
        require_size(len(data), packed, name)
        require_shape(lines - 1, 0, name)
        require_memory((TEXT_COPIES - 1) * len(data), f"Reading just the first {size_text(len(data))} of {name}")
    return data


def as_utf8(data: Bytes, request: Request) -> Bytes:
    """Text that is UTF-8 already is not copied, which would take as long as parsing it."""
    if not request.options.encoding and data.find(b"\0") < 0:
        offsets = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
        with suppress(pa.ArrowInvalid):
            pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
            return data
    return _decoded(bytes(data), request).encode()


def _decoded(data: bytes, request: Request) -> str:
    import chardet

    given = request.options.encoding
    encoding = given or chardet.detect(data, max_bytes=len(data), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ForestlabError(
            f"{request.name} is a binary file, not a table. Give a CSV, TSV, Excel or Parquet file; "
            "if it is text, name its encoding with --encoding."
        )
    if not encoding.lower().startswith("utf-8"):
        request.findings.step(f"Read the text as {encoding} (--encoding).")
    try:
        return data.decode(encoding)
    except LookupError:
        raise ForestlabError(f"--encoding {encoding!r} is unknown. Try a name such as utf-8 or cp1251.") from None
    except UnicodeError:
        raise ForestlabError(f"{request.name} is not {encoding} text. Name its encoding with --encoding.") from None
