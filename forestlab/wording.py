"""How numbers and names are written. Plain text, never markup."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeGuard

from forestlab.metrics import METRICS
from forestlab.parameters import Task

if TYPE_CHECKING:
    from forestlab.records import Run, Sweep

STOPPED = "(stopped early)"
ABSENT = "–"
MISSING = "missing"  # in the place of a feature's value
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
MOST_LEADS = 4
FULL_BELOW = 10  # the power of ten from which a number is written with an exponent
NOISE = 1e-12  # a share, or a part of a figure, that only rounding can have left


class Said(str):
    """An answer's text. Its `lead` is a short sentence to act on, and the statistics follow."""

    lead: str

    def __new__(cls, lead: str, *statistics: str) -> Self:
        text = super().__new__(cls, " ".join(filter(None, [lead, *statistics])))
        text.lead = lead
        return text


def lead_and_rest(text: str) -> tuple[str, str]:
    """Text that was not `Said` is all lead."""
    lead = text.lead if isinstance(text, Said) else text
    return lead, text[len(lead) :].lstrip()


def headed(label: str, text: str) -> str:
    """Text about one of several sweeps, which says so unless it names a run of that sweep."""
    if not label or f"({label})" in text:
        return text
    word = label.split()[0].rstrip(",")  # and not a file's name or a symbol
    return f"{capital(label) if word.isalpha() and word[1:] else label}: {text}"


def each_once(texts: Mapping[str, Iterable[str]]) -> list[str]:
    """Several sweeps' sentences, by label. What holds for them all needs no heading."""
    speakers: dict[str, list[str]] = {}
    for label, own in texts.items():
        for text in filter(None, own):
            speakers.setdefault(text, []).append(label)
    return [text if len(own) == len(texts) else headed(" / ".join(own), text) for text, own in speakers.items()]


def together(answers: Mapping[str, str], sweeps: int) -> Said:
    """Answers to one question, by label, on a line each. Not all of the `sweeps` need have one."""
    parts = {label: lead_and_rest(text) for label, text in answers.items()}
    leads = each_once({label: [lead] for label, (lead, _) in parts.items()})
    if len(leads) > MOST_LEADS:
        whole = each_once({label: [text] for label, text in answers.items()})
        return Said(f"The {len(answers)} sweeps have {len(leads)} different answers.", "\n".join(whole))
    if len(leads) == 1 < sweeps:
        everyone = "both sweeps" if sweeps == 2 else f"all {sweeps} sweeps"
        leads = [headed(everyone if len(answers) == sweeps else " / ".join(answers), leads[0])]
    return Said("\n".join(leads), "\n".join(each_once({label: [rest] for label, (_, rest) in parts.items()})))


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _exponent(value: float, digits: int) -> int:
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{max(0, decimals)}f}".replace("-", "−")


def number(value: float | None, digits: int = 3, *, like: float | None = None) -> str:
    """`digits` significant digits, but whole numbers in full: 0.0123, 3.10, 3,204, 1.20e+12.

    A spread or an interval's end takes the notation and the decimals of the value that it is `like`.
    """
    if not _known(value):
        return ABSENT
    size = like if _known(like) and like else value
    if size == 0:
        return "0"
    exponent = _exponent(size, digits)
    if -5 < exponent < FULL_BELOW:
        return _fixed(value, digits - 1 - exponent)
    return f"{_fixed(value / 10.0**exponent, digits - 1)}e{exponent:+03d}"


def _hundredths(share: float, like: float | None = None) -> str:
    size = like if _known(like) and abs(like) > NOISE else share
    if abs(size) <= NOISE:
        return "0"
    # Below 1%, one decimal would hide the difference between 0.04% and none.
    return _fixed(100 * share, max(1, 1 - _exponent(100 * size, 2)))


def percent(share: float | None, *, like: float | None = None) -> str:
    return f"{_hundredths(share, like)}%" if _known(share) else ABSENT


def shown(error: Any, task: Task | None) -> Any:
    """Stored errors as people read them: a rate as it is, and a mean squared error as its root."""
    import numpy as np  # which --help does without

    return np.sqrt(np.maximum(error, 0)) if task == "regression" and error is not None else error


def shown_gap(gap: Any, one: Any, other: Any, task: Task | None) -> Any:
    """A gap or a spread among stored errors near `one` and `other`, in the unit of `shown`.

    a − b = (√a − √b)(√a + √b), so the gap between two MSEs becomes exactly that between their RMSEs.
    """
    if task != "regression" or gap is None:
        return gap
    return gap / (shown(one, task) + shown(other, task) + sys.float_info.min)


def error_texts(value: float | None, task: Task | None, sd: float | None = None) -> tuple[str, str]:
    """A stored error as a percentage or an RMSE, and "± SD" to match it, if there is one."""
    if not _known(value):
        return ABSENT, ""
    write, size = number if task == "regression" else percent, shown(value, task)
    return write(size), f"± {write(shown_gap(sd, value, value, task), like=size)}" if _known(sd) else ""


def error_text(value: float | None, task: Task | None, sd: float | None = None) -> str:
    return " ".join(error_texts(value, task, sd)).strip()


def gap_text(value: float | None, task: Task | None, *, unit: bool = True, like: float | None = None) -> str:
    """A difference between two `shown` errors: percentage points for classes."""
    if task == "regression" or not _known(value):
        return number(value, like=like)
    return _hundredths(value, like) + (" points" if unit else "")


def metric_text(metric: str, value: float | None, task: Task | None) -> str:
    """Any of METRICS, with or without a prefix such as `oob_`."""
    return estimate_texts(metric, [value], task)[0]


def estimate_texts(metric: str, values: Sequence[float | None], task: Task | None) -> list[str]:
    """A metric's value and then the ends of its interval, all to the value's precision."""
    unit = METRICS[metric.rpartition("_")[2]].unit
    values = [shown(value, task) for value in values] if unit == "error" else values
    if unit == "share" or (unit == "error" and task != "regression"):
        return [percent(value, like=values[0]) for value in values]
    # A score runs up to 1, so one that is near zero warrants no more decimals than any other.
    like = max(0.1, abs(values[0] or 0)) if metric.endswith(("r2", "auc")) else values[0]
    return [number(value, like=like) for value in values]


def tolerance_text(tolerance: float, task: Task | None) -> str:
    """In regression the tolerance is a share of the MSE, and this is the share of the RMSE that it comes to."""
    if task == "regression":
        return f"{float(f'{100 * (math.sqrt(1 + tolerance) - 1):.2g}'):g}%"
    return count(100 * tolerance, "point")


def error_word(task: Task | None) -> str:
    return "RMSE" if task == "regression" else "error"


def loss_word(task: Task | None) -> str:
    """What choices minimise."""
    return "RMSE" if task == "regression" else "Brier score"


def error_name(task: Task | None, part: str) -> str:
    """Such as "OOB error" or "test RMSE"."""
    return f"{PART_NAMES[part]} {error_word(task)}"


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves "OOB error" alone."""
    return text[:1].upper() + text[1:]


def error_axis(sweep: Sweep) -> str:
    """An axis title that carries the unit."""
    return f"RMSE ({sweep.target})" if sweep.task == "regression" else "Error rate"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {number(p, 2)}"


def p_value(p: float) -> str:
    """Under a heading that says what it is."""
    return p_text(p).lstrip("p =") if _known(p) else ABSENT


def seconds_text(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return ABSENT
    return f"{number(1000 * seconds, 2)} ms" if seconds < 1 else f"{number(seconds, 2)} s"


def time_left(seconds: float | None) -> str:
    if not seconds:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min left"
    return f"{minutes} min {rest:02} s left" if minutes else f"{max(rest, 1)} s left"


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


def clauses(parts: Sequence[str]) -> str:
    """With a comma before the last, since a clause may hold an "and" of its own."""
    return ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def run_labels(runs: Sequence[Run]) -> dict[str, str]:
    """Names by run id. Runs that share a name get their sweep's, or else the start of their id."""
    names = Counter(run.name for run in runs)
    within = Counter((run.name, run.sweep.name) for run in runs)

    def label(run: Run) -> str:
        if names[run.name] == 1:
            return run.name
        return f"{run.name} ({run.sweep.name if within[run.name, run.sweep.name] == 1 else run.run_id[:8]})"

    return {run.run_id: label(run) for run in runs}


def listed(names: Iterable[str], most: int = NAMES_SHOWN) -> str:
    """The first few names, quoted, for a message."""
    every = list(names)
    shown = ", ".join(repr(name) for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
