"""Text that names its own columns and types: JSON, JSON lines and ARFF."""

import json
import re
from collections.abc import Iterator
from typing import Any

from forestlab.errors import ForestlabError
from forestlab.io.cells import EXACT_DIGITS
from forestlab.io.frames import column_of, declared, read_columns
from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet
from forestlab.io.unpacking import BYTES_PER_OBJECT, count_lines, require_filled, require_table
from forestlab.memory import require_memory

JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"|\s*\[\s*(?:\[\s*"|\]\s*$)')
ARFF = re.compile(rb"(?i)(?:\s|%[^\n]*+)*+@relation\s")
LONGEST_PREFIX = 200  # it is copied into the name of every field below it
_SPACE = re.compile(r"\s*")


def _whole(digits: str) -> int | str:
    """A longer one is an identifier, which a float would round."""
    return int(digits) if len(digits) <= EXACT_DIGITS else digits


def _values(text: str) -> Iterator[Any]:
    """A document is one value, and JSON lines are several."""
    decoder, at = json.JSONDecoder(parse_int=_whole), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        value, at = decoder.raw_decode(text, space.end())
        yield value


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}."[:LONGEST_PREFIX])
        else:
            yield prefix + key, value


def _records(document: Any) -> list[Any]:
    """The rows of a document, whether it lists rows or columns, and under a key such as "data" or not."""
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            return [dict(zip(map(str, document[0]), row, strict=True)) for row in document[1:]]
        return document
    parts = list(document.values())
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        return _records([document["columns"], *document["data"]])
    if tables := [part for part in parts if part and isinstance(part, list) and isinstance(part[0], dict)]:
        return max(tables, key=len)
    if all(isinstance(part, list) for part in parts):
        return _records([list(document), *map(list, zip(*parts, strict=True))])
    if parts[1:] and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        by_column = all(key.isdigit() for key in parts[0]) or len(parts) < len(parts[0])
        return [{name: part[key] for name, part in document.items()} for key in parts[0]] if by_column else parts
    return [document]


def read_json(data: bytes, request: Request) -> Sheet:
    """A row for each object. The fields of a nested one become columns such as `address.town`."""
    require_memory(4 * len(data) + BYTES_PER_OBJECT * sum(map(data.count, b":,[{")), f"Reading {request.name}")
    try:
        values = list(_values(data.decode()))
        records = _records(values[0] if len(values) == 1 else values)
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("some rows are not objects")
        rows = [dict(_fields(record)) for record in records]
    except (ValueError, TypeError, RecursionError) as error:
        raise ForestlabError(
            f"{request.name} could not be read as a table in JSON ({error}). Export it again."
        ) from None
    names = list(dict.fromkeys(name for row in rows for name in row))
    require_filled(len(rows), len(names), sum(map(len, rows)), request.name, "Give its objects the same keys.")
    require_table(len(rows), len(names), request.name)
    return read_columns(names, [column_of([row.get(name) for row in rows]) for name in names], request)


def read_arff(data: bytes, request: Request) -> Sheet:
    # This is liac-arff, as scikit-learn maintains it for OpenML. SciPy's reader takes no text, accents or sparse rows,
    # and liac-arff's own release can take exponential time over a list of levels.
    from sklearn.externals import _arff as arff

    lines, width = count_lines(data), len(re.findall(rb"(?im)^\s*+@attribute\s", data))
    rows = max(lines - width, 0)
    require_filled(rows, width, rows + data.count(b","), request.name, "Keep fewer attributes.")
    require_table(rows, width, request.name, 4 * len(data))
    # It knows no dates, which the reader finds in text.
    text = re.sub(r"""(?im)^( *@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""", r"\1string", data.decode())
    try:
        document = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise ForestlabError(f"{request.name} could not be read as ARFF: {error}") from None
    names, kinds = zip(*document["attributes"], strict=True)
    cells = zip(kinds, zip(*document["data"], strict=True), strict=False)
    columns = [declared(own, filter(None, kind)) if isinstance(kind, list) else column_of(own) for kind, own in cells]
    return read_columns(names, columns, request)
