"""Dates and times of day as people write them, as seconds."""

import re
import unicodedata
from collections.abc import Set
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from forestlab.profile import CENTURY_PIVOT

DAY = 86_400
EPOCH = date(1970, 1, 1).toordinal()
SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970
TIMESTAMPS_FROM = 10**8  # a number this large may be seconds since 1970
LONGEST_DATE = 60
DOUBTFUL_YEARS = range(50, CENTURY_PIVOT)  # more often of the last century than of this one
SPREADSHEET_PIVOT = 30

# English, Spanish, French, German, Portuguese and Italian, without accents.
MONTH_NAMES = (
    "january enero janvier januar janeiro gennaio",
    "february febrero fevrier februar fevereiro febbraio",
    "march marzo mars marz mrz marco",
    "april abril avril aprile",
    "may mayo mai maio maggio",
    "june junio juin juni junho giugno",
    "july julio juillet juli julho luglio",
    "august agosto aout",
    "september septiembre septembre setembro settembre",
    "october octubre octobre oktober outubro ottobre",
    "november noviembre novembre novembro",
    "december diciembre decembre dezember dezembro dicembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, len(name))
}
# Hours east of UTC. Names with several meanings, such as IST, are left out; CST is settled by its neighbours.
_AMERICAN = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8}
_ELSEWHERE = {
    **{"utc": 0, "z": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10},
}
_CLOCK = re.compile(
    r"""(?:^|(?<=\d)t|,?\s+(?:at\s)?)(?P<hour>\d{1,3})
        (?::(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?|(?=\s?[ap]\.?\s?m))
        (?:\s?(?P<half>[ap])\.?\s?m\.?)?
        \s?(?P<zone>z|utc|[a-z]{2,3}t)?\s?(?:(?P<east>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$""",
    re.VERBOSE,
)
_DOTTED_CLOCK = re.compile(r"(^|(?<=\d)[ t])([0-2]?\d)\.([0-5]\d)\.([0-5]\d)$")
_YEAR_LAST = re.compile(r"( \d\d:\d\d:\d\d(?: [-+\w]{3,5})?)( \d{4})$")  # as the Unix date command writes
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?|(\d{4})([年년]) ?(\d\d?)[月월] ?(\d\d?)[日일]")
_PERIOD = re.compile(r"(?P<year>[12]\d{3})(?:[-/m](?P<month>\d\d)|[- ]?q(?P<quarter>[1-4]))")
_PERIOD_FIRST = re.compile(r"(\d\d(?=[-/])|q[1-4])[-/ ]([12]\d{3})")
_FILLERS = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|del?)\b")


class Moment(NamedTuple):
    """A text's seconds when read day first and month first; None where that reading is no date."""

    dmy: float | None
    mdy: float | None
    clock: bool = False  # a time of day or a duration, with no date
    zone: str = ""  # a name, which the seconds do not allow for; "utc" where they allow for an offset


def _midnight(year: str, month: int, day: int, pivot: int = CENTURY_PIVOT) -> int | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= pivot else 2000
    try:
        return (date(century + int(year), month, day).toordinal() - EPOCH) * DAY
    except ValueError:
        return None


def _named_month(text: str, pivot: int) -> int | None:
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    parts = re.findall(r"\d+|[^-\d\s/.,']+", _FILLERS.sub(" ", plain))
    words = [part for part in parts if not part.isdecimal()]
    numbers = [part for part in parts if part.isdecimal()]
    if len(words) != 1 or words[0] not in _MONTHS or len(numbers) not in (1, 2):
        return None
    day, year = ("1", numbers[0]) if len(numbers) == 1 else numbers[::-1] if len(numbers[0]) == 4 else numbers
    return _midnight(year, _MONTHS[words[0]], int(day), pivot) if len(day) <= 2 else None


@lru_cache(maxsize=2**16)
def _day(text: str, pivot: int) -> tuple[int | None, int | None]:
    """Midnight of the day, read day first and month first."""
    if match := _NUMERIC_DAY.fullmatch(text):
        first, separator, middle, last = (part for part in match.groups() if part)
        if len(first) > 2 or int(first) > 31:
            only = _midnight(first, int(middle), int(last), pivot)
        elif separator == "." and len(last) == 2 and len(first + middle) < 4:
            only = None  # a version number
        else:
            dmy, mdy = _midnight(last, int(middle), int(first), pivot), _midnight(last, int(first), int(middle), pivot)
            # Dates with points are written day first everywhere.
            return (dmy, dmy) if separator == "." and dmy is not None else (dmy, mdy)
    elif match := _PERIOD.fullmatch(_PERIOD_FIRST.sub(r"\2-\1", text)):
        only = _midnight(match["year"], int(match["month"] or 3 * int(match["quarter"]) - 2), 1)
    else:
        only = _named_month(text, pivot)
    return only, only


def _seconds(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    ahead = int(clock["hours"] or 0) * 3600 + int(clock["minutes"] or 0) * 60
    local = hour * 3600 + int(clock["minute"] or 0) * 60 + float((clock["second"] or "0").replace(",", "."))
    return local + ahead if clock["east"] == "-" else local - ahead


def read_moment(text: str, *, dotted_clock: bool = False, pivot: int = CENTURY_PIVOT) -> Moment | None:
    """A date, a time or both, or None. 10.11.12 is a date unless `dotted_clock` says that it is a time."""
    if len(text) > LONGEST_DATE:
        return None
    text = " ".join(text.lower().split())
    if dotted_clock:
        text = _DOTTED_CLOCK.sub(r"\1\2:\3:\4", text)
    if text[:1].isalpha():
        text = _YEAR_LAST.sub(r"\2\1", text)
    clock = _CLOCK.search(text)
    seconds = _seconds(clock) if clock else 0.0
    zone = ("utc" if clock["east"] else clock["zone"] or "") if clock else ""
    if clock and clock.start() == 0:
        return Moment(seconds, seconds, clock=True, zone=zone)
    dmy, mdy = _day(text[: clock.start()] if clock else text, pivot)
    if dmy is None and mdy is None:
        return None
    return Moment(None if dmy is None else dmy + seconds, None if mdy is None else mdy + seconds, zone=zone)


def zone_offsets(names: Set[str]) -> dict[str, int]:
    """Seconds east of UTC, for those of a column's zone names that have one meaning there."""
    hours = _AMERICAN | _ELSEWHERE | ({} if names.isdisjoint(_AMERICAN) and len(names) > 1 else {"cst": -6})
    return {name: 3600 * hours[name] for name in names & hours.keys()}


def century_pivot(years: Set[int]) -> int:
    """The first two-digit year that is of the 1900s, chosen so that a column's own `years` make one unbroken run."""
    if years.isdisjoint(DOUBTFUL_YEARS):
        return CENTURY_PIVOT
    ordered = sorted(years)
    gaps = {year: year - before for before, year in pairwise([ordered[-1] - 100, *ordered])}
    first = max(ordered, key=lambda year: (gaps[year], -abs(year - SPREADSHEET_PIVOT)))
    if first >= CENTURY_PIVOT or (first < SPREADSHEET_PIVOT and ordered[-1] < CENTURY_PIVOT):
        return CENTURY_PIVOT
    return max(first - gaps[first] // 4, 0)  # new rows are more often later than earlier


def seconds_from_number(number: float) -> float | None:
    """A date stored as a spreadsheet's serial number (from 1927 to 2119) or as 20240131."""
    if 10_000 <= number <= 80_000:
        return round((number - SPREADSHEET_EPOCH) * DAY)
    if 1800_00_00 < number < 2200_00_00 and number == int(number):
        year, rest = divmod(int(number), 10_000)
        return _midnight(str(year), *divmod(rest, 100))
    return None
