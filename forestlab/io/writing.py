"""Writing CSV that is safe to open in a spreadsheet, whole or not at all."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from forestlab.errors import ForestlabError
from forestlab.files import replacing
from forestlab.io.sources import Source

# A spreadsheet runs a cell that starts with one of these. A plain number such as the label "-1" is harmless.
_FORMULA = re.compile(r"^(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)(?=[\t\r]|\s*[=+\-@])")
ROWS_AT_ONCE = 50_000
OTHER_FORMATS = (".xlsx", ".xls", ".xlsm", ".ods", ".parquet", ".json", ".db", ".gz", ".zip")


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """The table as CSV, with an apostrophe before each header or text cell that would be run as a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, frame.iloc[:, position].map(_as_text, na_action="ignore"))
    names = [_as_text(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header and names, lineterminator="\n")


def csv_download(frame: pd.DataFrame) -> bytes:
    """Without the byte-order mark, Excel reads names with accents in the machine's code page."""
    return to_csv(frame).encode("utf-8-sig")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as values that JSON can hold: times as ISO text, and None for a missing or infinite cell."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(name): _as_json(cell) for name, cell in row.items()} for row in rows]


def _as_json(cell: object) -> object:
    if isinstance(cell, pd.Timestamp | pd.Timedelta):
        return cell.isoformat()
    return None if isinstance(cell, float) and math.isinf(cell) else cell


def check_output(output: str | os.PathLike[str], data: Source) -> Path:
    """Refuse a bad name before any tree is grown."""
    path = Path(output).expanduser()
    with explained(path):
        source = None if isinstance(data, pd.DataFrame) else Path(data).expanduser()
        if source and source.exists() and path.exists() and path.samefile(source):
            raise ForestlabError(f"{path} is the input, which is never overwritten. Give the output another name.")
        if path.is_dir():
            raise ForestlabError(f"{path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
        require_parent(path)
    if path.suffix.lower() in OTHER_FORMATS:
        raise ForestlabError(f"Predictions are written as CSV, not as {path.suffix}. Use {path.with_suffix('.csv')}.")
    return path


def require_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise ForestlabError(f"There is no folder {path.parent} to write {path.name} in. Create it first.")


def save_csv(frame: pd.DataFrame, path: Path) -> None:
    with explained(path), _draft(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(frame, file)


def write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    header = to_csv(frame.iloc[:0])
    stream.write(header)
    for first in range(0, len(frame), ROWS_AT_ONCE):
        stream.write(to_csv(frame.iloc[first : first + ROWS_AT_ONCE]).removeprefix(header))


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        yield path
        return
    with replacing(path.resolve()) as draft:
        yield draft


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ForestlabError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder's permissions and the free disk space."
        ) from error
