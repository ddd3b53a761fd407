"""Open a file, a DataFrame or a built-in name. A file's format is told from its first bytes, not from its name."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from forestlab.errors import ForestlabError
from forestlab.io.delimited import read_delimited
from forestlab.io.frames import read_arrow, read_frame, read_parquet
from forestlab.io.layout import Request
from forestlab.io.records import ARFF, JSON, read_arff, read_json
from forestlab.io.sheet import Sheet
from forestlab.io.statistical import read_statistical
from forestlab.io.unpacking import TEXT_COPIES, UNPACKERS, as_utf8, require_size, unpacked
from forestlab.io.workbook import Scan, read_workbook, scan_ods, scan_xlsx
from forestlab.memory import require_memory
from forestlab.names import fold, nearest
from forestlab.wording import listed


class ArrowTable(Protocol):
    """A table of Arrow, Polars or any library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Given: TypeAlias = Source | ArrowTable | np.ndarray
READERS: dict[bytes, Callable[[IO[bytes], int, Request], Sheet]] = {
    rb"PAR1\x15": read_parquet,
    rb"ARROW1\0|\xff{4}": read_arrow,
    rb"\$FL[23]@": partial(read_statistical, "sav"),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": partial(read_statistical, "dta"),
    rb"\0{12}\xc2\xea\x81\x60": partial(read_statistical, "sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": partial(read_statistical, "xport"),
}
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


@dataclass(frozen=True)
class Builtin:
    description: str
    target: str
    frame: Callable[[], pd.DataFrame]


def _bundled(name: str, target: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    labels = bunch.target
    if "target_names" in bunch:
        # An ordered categorical keeps scikit-learn's codes, where malignant is 0.
        labels = pd.Categorical.from_codes(labels, [str(label) for label in bunch.target_names], ordered=True)
    return pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names]).assign(**{target: labels})


def _generated(name: str, target: str, **parameters: Any) -> pd.DataFrame:
    from sklearn import datasets

    X, y = getattr(datasets, f"make_{name}")(random_state=42, **parameters)
    return pd.DataFrame(X, columns=[f"x{index + 1}" for index in range(X.shape[1])]).assign(**{target: y})


def _entry(description: str, target: str, make: Callable[..., pd.DataFrame], name: str, **given: Any) -> Builtin:
    return Builtin(description, target, partial(make, name, target, **given))


BUILTIN: Mapping[str, Builtin] = {
    "breast_cancer": _entry("569 tumours, 30 features: malignant or benign", "diagnosis", _bundled, "breast_cancer"),
    "wine": _entry("178 wines, 13 features: three cultivars", "cultivar", _bundled, "wine"),
    "iris": _entry("150 flowers, 4 features: three species", "species", _bundled, "iris"),
    "digits": _entry("1,797 images of 8 × 8 pixels: ten digits", "digit", _bundled, "digits"),
    "diabetes": _entry("442 patients, 10 features: progression after a year", "progression", _bundled, "diabetes"),
    "moons": _entry(
        "500 generated points, 2 features: two interlocking arcs",
        "moon",
        _generated,
        "moons",
        n_samples=500,
        noise=0.3,
    ),
    "friedman": _entry(
        "1,000 generated rows, 10 features of which the first 5 matter: a noisy smooth function",
        "y",
        _generated,
        "friedman1",
        n_samples=1000,
        noise=1.0,
    ),
    "needles": _entry(
        "500 generated rows, 100 features of which the first 3 matter: two classes",
        "class",
        _generated,
        "classification",
        n_samples=500,
        n_features=100,
        n_informative=3,
        n_redundant=0,
        shuffle=False,
    ),
}


def builtin_of(source: Source) -> Builtin | None:
    """The built-in data set that a name means. A file of that name comes first."""
    return BUILTIN[source] if isinstance(source, str) and source in BUILTIN and not Path(source).is_file() else None


def as_source(data: Given, what: str = "The data") -> Source:
    """A path as it is, and any table in memory as a DataFrame. An array's columns are x0, x1 and so on."""
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        return data
    if isinstance(data, np.ndarray) and data.ndim == (1 if data.dtype.names else 2):
        return pd.DataFrame(data, columns=data.dtype.names or [f"x{at}" for at in range(data.shape[1])])
    if hasattr(data, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column speaks Arrow too
            return pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
    raise ForestlabError(
        f"{what} must be a file, a built-in name, a table of pandas, Polars or Arrow, or a 2-D array; "
        f"got {type(data).__name__}."
    )


def with_target(X: Given, y: Any) -> tuple[pd.DataFrame, str]:
    """Features and their target's values, paired by position, as one table and the name of its last column."""
    frame = as_source(np.array(X, dtype=object) if isinstance(X, list) else X)
    if not isinstance(frame, pd.DataFrame):
        raise ForestlabError("With a file, the target is the name of one of its columns.")
    if np.shape(y) not in ((len(frame),), (len(frame), 1)):
        raise ForestlabError(f"y must hold one value for each of the {len(frame):,} rows; its shape is {np.shape(y)}.")
    values = (y if isinstance(y, pd.DataFrame) else pd.DataFrame(y if np.ndim(y) > 1 else pd.Series(y))).iloc[:, 0]
    own = getattr(y, "name", values.name)
    if isinstance(own, str) and own in frame.columns:
        raise ForestlabError(f"X holds {own!r}, which is also y. Give the target's name in place of its values.")
    name = own if own and isinstance(own, str) else "y"
    while fold(name) in map(fold, map(str, frame.columns)):
        name += " (target)"
    return pd.concat([frame, values.set_axis(frame.index).rename(name)], axis=1), name


def source_name(source: Source) -> str:
    """What to call a source in reports, which must not show where it was kept."""
    if isinstance(source := as_source(source), pd.DataFrame):
        return "table"
    if re.match(r"[a-z][a-z0-9+]+://", os.fspath(source), re.IGNORECASE):
        raise ForestlabError("forestlab does not fetch URLs. Download the file, and give its path.")
    return os.fsencode(Path(source).name).decode(errors="replace")


def open_source(source: Source, request: Request) -> Sheet:
    if isinstance(source := as_source(source), pd.DataFrame):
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
    start = file.peek(32)
    read = next((read for magic, read in READERS.items() if re.match(magic, start)), None)
    require_memory((1 if read else TEXT_COPIES) * size, f"Reading {request.name}")
    if read:
        return read(file, size, request)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(file, request, Scan())
    if start.startswith(b"PK\x03\x04"):
        return _read_archive(file, size, request)
    unpack = next((unpack for magic, unpack in UNPACKERS.items() if start.startswith(magic)), None)
    return _read_text(unpack(file) if unpack else file, size, request)


def _read_text(stream: IO[bytes], packed: int, request: Request) -> Sheet:
    data = as_utf8(unpacked(stream, packed, request.name), request)
    read = read_json if JSON.match(data) else read_arff if ARFF.match(data) else read_delimited
    return read(data, request)


def _read_archive(file: io.BufferedReader, size: int, request: Request) -> Sheet:
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        members = [member for member in members if not member.filename.startswith("__MACOSX/")]
        if any(member.flag_bits & 1 for member in members):
            raise ForestlabError(f"{request.name} is protected by a password. Unpack it, and give the table inside.")
        for part, scan in (("xl/workbook.xml", scan_xlsx), ("content.xml", scan_ods)):
            if part in archive.namelist():
                return read_workbook(file, request, scan(archive, size, request.name))
        if len(members) != 1:
            raise ForestlabError(
                f"{request.name} is neither a workbook nor an archive of one table. Unpack it, or save the "
                f"table as .xlsx or CSV. It holds {listed((member.filename for member in members), 4)}."
            )
        with archive.open(members[0]) as stream:
            return _read_text(stream, size, request)
