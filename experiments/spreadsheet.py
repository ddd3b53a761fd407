"""CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

# A spreadsheet runs a cell that starts with one of these. A plain number such as the label "-1" is harmless.
_FORMULA = re.compile(r"^(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)(?=[\t\r]|\s*[=+\-@])")


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """The table as CSV, with an apostrophe before each header or text cell that would be run as a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, frame.iloc[:, position].map(_as_text, na_action="ignore"))
    names = [_as_text(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header and names, lineterminator="\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
