"""How numbers and names are written, and which column a user means. Plain text, never markup."""

from __future__ import annotations

import difflib
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from forestlab.errors import ForestlabError
from forestlab.metrics import METRICS
from forestlab.parameters import Task

if TYPE_CHECKING:
    from forestlab.records import Run, Sweep

ABSENT = "–"
METHOD_NAMES = {
    "oob_permutation": "OOB permutation",
    "forward_permutation": "forward permutation",
    "mdi": "MDI",
    "mdi_oob": "MDI-oob",
    "minimal_depth": "minimal depth",
    "test_permutation": "test permutation",
}
PART_NAMES = {"oob": "OOB", "forward": "forward", "cv": "cross-validated", "test": "test", "all": "held-out"}
NAMES_SHOWN = 12


def number(value: float | None, digits: int = 3) -> str:
    """`digits` significant digits, but whole numbers in full: 0.0123, 3.10, 3,204, 925M, 1,260M, 1.20e+12."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if value == 0:
        return "0"
    scientific = f"{abs(value):.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if 7 <= exponent < 12:  # squared prices end up here, and one unit keeps a column of them comparable
        return number(value / 1e6, digits) + "M"
    text = f"{abs(value):,.{max(0, digits - 1 - exponent)}f}" if -5 < exponent < 7 else scientific
    return f"−{text}" if value < 0 else text


def _hundredths(share: float) -> str:
    # Below 1%, one decimal would hide the difference between 0.04% and none.
    return number(100 * share, 2) if abs(share) < 0.01 else f"{100 * share:.1f}".replace("-", "−")


def percent(share: float | None) -> str:
    return ABSENT if share is None or not math.isfinite(share) else f"{_hundredths(share)}%"


def error_text(value: float | None, task: Task | None, sd: float | None = None) -> str:
    """An error rate as a percentage, or a mean squared error; with `sd`, as mean ± SD."""
    write = number if task == "regression" else percent
    return write(value) if sd is None or not math.isfinite(sd) else f"{write(value)} ± {write(sd)}"


def gap_text(value: float | None, task: Task | None, *, unit: bool = True) -> str:
    """A difference between two errors: percentage points for classes."""
    if task == "regression" or value is None or not math.isfinite(value):
        return number(value)
    return f"{_hundredths(value)} points" if unit else _hundredths(value)


def metric_text(metric: str, value: float | None, task: Task | None) -> str:
    """Any of METRICS, with or without a prefix such as `oob_`."""
    unit = METRICS[metric.rpartition("_")[2]].unit
    return error_text(value, task) if unit == "error" else percent(value) if unit == "share" else number(value)


def tolerance_text(tolerance: float, task: Task | None) -> str:
    return f"{100 * tolerance:g}%" if task == "regression" else count(100 * tolerance, "point")


def error_name(task: Task | None, part: str) -> str:
    """Such as "OOB error" or "test MSE"."""
    return f"{PART_NAMES[part]} {'MSE' if task == 'regression' else 'error'}"


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves "OOB error" alone."""
    return text[:1].upper() + text[1:]


def error_axis(sweep: Sweep) -> str:
    """An axis title that carries the unit."""
    return f"Mean squared error ({sweep.target}²)" if sweep.task == "regression" else "Error rate"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {number(p, 2)}"


def seconds_text(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return ABSENT
    return f"{number(1000 * seconds, 2)} ms" if seconds < 1 else f"{number(seconds, 2)} s"


def value_text(value: object) -> str:
    """A setting's value."""
    if value is None:
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def setting_text(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else value_text(value)


def count(n: float, noun: str) -> str:
    return f"{n:,.10g} {noun}{'' if n == 1 else 's'}"


def listing(items: Iterable[str], most: int = 8, word: str = "and") -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    names = list(items)
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def run_labels(runs: Sequence[Run]) -> dict[str, str]:
    """Names by run id. Runs that share a name get their sweep's, or else the start of their id."""
    names = Counter(run.name for run in runs)
    within = Counter((run.name, run.sweep.name) for run in runs)

    def label(run: Run) -> str:
        if names[run.name] == 1:
            return run.name
        return f"{run.name} ({run.sweep.name if within[run.name, run.sweep.name] == 1 else run.run_id[:8]})"

    return {run.run_id: label(run) for run in runs}


def fold(name: str) -> str:
    """A name without the differences that nobody means: letter case, spaces, underscores and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def listed(names: Iterable[str], most: int = NAMES_SHOWN) -> str:
    """The first few names, quoted, for a message."""
    every = list(names)
    shown = ", ".join(repr(name) for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def nearest(name: str, names: Sequence[str]) -> str | None:
    """The likeliest of `names` to have been meant by a mistyped or shortened one."""
    wanted, folded = fold(name), [fold(other) for other in names]
    close = difflib.get_close_matches(wanted, folded, n=1) or [key for key in folded if wanted and wanted in key]
    return names[folded.index(close[0])] if close else None


def find_column(name: str, names: Sequence[str]) -> str:
    """The one of `names` that `name` means: itself, or else the only one that differs in case or spacing."""
    if name in names:
        return name
    wanted = fold(name)
    matches = [other for other in names if fold(other) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ForestlabError(f"{name!r} could be any of the columns {listed(matches)}. Type the one you mean exactly.")
    hint = f" Did you mean {close!r}?" if (close := nearest(name, names)) else ""
    raise ForestlabError(f"There is no column {name!r}.{hint} The columns are {listed(names)}.")


def find_columns(typed: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that a list means. Where it was split at a comma that is part of a name, the pieces are rejoined."""
    exact = set(names)
    with_commas = {fold(name) for name in names if "," in name}
    most = max((name.count(",") for name in with_commas), default=0)
    found, at = [], 0
    while at < len(typed):
        joined = (size for size in range(most + 1, 1, -1) if fold(",".join(typed[at : at + size])) in with_commas)
        size = 1 if typed[at] in exact else next(joined, 1)
        name = ",".join(typed[at : at + size])
        found.append(name if name in exact else find_column(name, names))
        at += size
    return found
