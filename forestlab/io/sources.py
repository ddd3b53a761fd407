"""Open a file, a DataFrame or a built-in name. A file's format is told from its first bytes, not from its name."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from forestlab.errors import ForestlabError
from forestlab.io.delimited import read_delimited
from forestlab.io.frames import read_frame, read_parquet
from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet
from forestlab.io.unpacking import TEXT_COPIES, UNPACKERS, require_size, unpacked
from forestlab.io.workbook import read_workbook, require_room
from forestlab.limits import require_memory
from forestlab.wording import listed, nearest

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
