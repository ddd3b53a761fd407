"""Tables on their way into a script."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from experiments.data import Source, find_column
from experiments.data.findings import Findings
from experiments.data.layout import Request
from experiments.data.reading import Numbers, Reading
from experiments.data.sources import open_source, source_name
from experiments.data.values import infer_values, is_readable
from experiments.errors import ForestlabError
from experiments.sweeps.spec import make_spec


def frame(X: ArrayLike, y: ArrayLike) -> pd.DataFrame:
    """Arrays as a table for a sweep: the features x1, x2... and the target y."""
    return pd.DataFrame(np.asarray(X)).rename(columns=lambda index: f"x{index + 1}").assign(y=np.asarray(y))


def read_numbers(data: Source, columns: str | Sequence[str], **options: Any) -> pd.DataFrame:
    """Some columns as float64, with NaN for a missing cell. They are read as a sweep would, with its options."""
    reading_options, findings = make_spec(options).read_options, Findings()
    wanted = columns.split(",") if isinstance(columns, str) else list(columns)
    sheet = open_source(data, Request(source_name(data), reading_options, findings, expected=wanted))
    if isinstance(columns, str) and columns in sheet.columns:  # a name may hold a comma
        wanted = [columns]
    reading = Reading(sheet, reading_options, findings)
    values = {}
    for name in (find_column(typed, list(sheet.columns)) for typed in wanted):
        found = infer_values(reading, name) if is_readable(sheet.columns[name]) else None
        if not isinstance(found, Numbers) or found.is_date:
            raise ForestlabError(f"{name!r} does not hold numbers. Choose another column, or mark its words with --na.")
        values[name] = found.values
    return pd.DataFrame(values)
