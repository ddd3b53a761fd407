"""The reader's rules for cells, as steps of an exported model: library calls alone, which load without forestlab.

They take a column as pandas typed it or as text. What they cannot be sure to read as `predict` does, they refuse.
"""

import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from forestlab.io.cells import _INVISIBLE, EXACT_DIGITS, MISSING_MARKS, PLACEHOLDERS, label_key, visible
from forestlab.io.dates import MONTH_NAMES
from forestlab.numerals import BRACKETS, DecimalMark, plain_number
from forestlab.profile import Column, DateOrder

Steps = list[Any]
PANDAS_MARKS = {"none", "#n/a n/a", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}  # missing to pandas, labels to us
NO_DATE = int(np.iinfo(np.int64).min)  # NaT as a number
MICROSECONDS = 1e6
UNREAD = r"\g<0> is not a spelling that this model reads (forestlab predict reads more)"
AS_TEXT = "Give the column as text: pd.read_csv(FILE, dtype=str, keep_default_na=False)"
_DIGITS = {
    None: r"(?:\d+|[1-9]\d{0,2}(?:[' ]\d{3})+)(?:\.\d*)?|\.\d+",
    ".": r"(?:\d+|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.\d*)?|\.\d+",
    ",": r"(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?|,\d+",
}
_TIME = r"\d\d?:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_ENGLISH_MONTHS = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in (names.split()[0] for names in MONTH_NAMES))
_DAY = (
    r"\d{4}[-/](?:0?[1-9]|1[0-2])[-/]\d\d?"
    rf"|\d\d?[- ](?:{_ENGLISH_MONTHS})[- ]\d{{4}}|(?:{_ENGLISH_MONTHS}) \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
)


def call(function: Callable[..., Any], **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments)


def method(name: str, *arguments: Any) -> FunctionTransformer:
    """Call a method of the DataFrame or array."""
    return FunctionTransformer(operator.methodcaller(name, *arguments))


def keyword_method(name: str, **arguments: Any) -> Pipeline:
    """skops does not store a methodcaller's keywords, so one step fetches the method and the next calls it."""
    return chain(FunctionTransformer(operator.attrgetter(name)), call(operator.call, **arguments))


def rewrite(pattern: str, replacement: str) -> Pipeline:
    """`re.sub` on every cell of text. Columns of other types are passed over at no cost."""
    return keyword_method("replace", regex=pattern, value=replacement)


def unless(pattern: str, replacement: str) -> Pipeline:
    """Replace each text that is not wholly of that pattern."""
    return rewrite(rf"(?s)^(?!(?:{pattern})\Z).*", replacement)


def cast(names: Sequence[str], dtype: str) -> Pipeline:
    """Cast column by column, for then pandas names the one that fails.

    No step can raise an error of its own, so a cell is refused by putting the reason in its place before this.
    """
    return chain(method("astype", dict.fromkeys(names, dtype)), method("copy"))  # a copy is one block again, and fast


def refusal(names: Sequence[str], reason: str) -> list[Any]:
    """Steps that refuse a table of flags if any is set, and else leave only NaN."""
    return [method("astype", "object"), method("replace", [True, False], [reason, np.nan]), cast(names, "float64")]


def chain(*steps: Any) -> Pipeline:
    """One flat pipeline, since each level of nesting swells the stored file."""
    flat = (own for step in steps for own in (step.named_steps.values() if isinstance(step, Pipeline) else [step]))
    return Pipeline([(str(number), step) for number, step in enumerate(flat)])


def read_numbers(
    names: Sequence[str],
    na: Sequence[str],
    unit: str,
    mark: DecimalMark | None,
    as_text: bool,
    limits: Sequence[tuple[str, float]],
) -> Steps:
    """With `as_text`, a float such as 1.234 is taken for what the file said, which pandas misread."""
    beyond = {_tidy(cell): f"{number:.16e}".replace(".", mark or ".") for cell, number in limits}
    marked = [number for text in na if (number := plain_number(text.strip())) is not None]
    return [
        method("astype", "str") if as_text else method("apply", np.asarray),  # a Categorical takes no new text
        *_trimmed(na, "nan"),
        rewrite(r"(?i)^[-+]?inf(inity)?$", "nan"),
        *([method("replace", beyond)] if beyond else []),
        *([rewrite(r"^\((.*)\)$", r"\1")] if unit == BRACKETS else []),
        *_numbers(unit, mark, UNREAD),
        method("fillna", np.nan),
        cast(names, "float64"),
        method("replace", [np.inf, -np.inf, *marked], np.nan),
    ]


def read_dates(names: Sequence[str], na: Sequence[str], order: DateOrder | None, pivot: int) -> Steps:
    """Seconds since 1970 in UTC."""
    year_last = r"^(\d\d?)[-/](\d\d?)[-/](\d{4})\b"
    short_year = r"^(\d\d?[-/]\w+[-/]|\d\d\.\d\d\.)(?=(?:%s)\b)"
    return [
        method("astype", "str"),
        *_trimmed(na, "NaT"),
        rewrite(short_year % "|".join(f"{year:02}" for year in range(pivot, 100)), r"\g<1>19"),
        rewrite(short_year % r"\d\d", r"\g<1>20"),
        rewrite(r"^(\d\d?)\.(\d\d?)\.(\d{4})\b", r"\3-\2-\1"),
        *([rewrite(year_last, r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2")] if order else []),
        rewrite(r"^((?:1[89]|2[01])\d\d)(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3"),
        rewrite(r"(?<=:\d\d\.\d{6})\d+", ""),
        unless(rf"NaT|\d{{4}}-\d\d|(?i:(?:{_DAY})(?:[ T]{_TIME}(?: ?[ap]m| ?UTC|Z| ?[-+]\d\d:?\d\d)?)?)", UNREAD),
        cast(names, "datetime64[us, UTC]"),
        *_seconds(),
    ]


def read_times(names: Sequence[str], na: Sequence[str]) -> Steps:
    """Seconds, from times of day, durations or seconds."""
    return [
        method("astype", "str"),
        *_trimmed(na, "NaT"),
        rewrite(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
        unless(rf"NaT|-?\d+(?:\.\d+)?|(?:-?\d+ days?,? \+?)?\d?{_TIME}|(?i:(?:0?\d|1[0-2])(?::\d\d)+ ?[ap]m)", UNREAD),
        rewrite(r"^-?[\d.]+$", r"\g<0>s"),
        rewrite(r"^\d+:\d\d(?![:\d])", r"\g<0>:00"),
        rewrite(r"(?i)^12(?=:.*[ap]m$)", "0"),
        rewrite(r"(?i)^(\d+):(\d\d):(\d\d) ?pm$", r"12h \1h \2min \3s"),
        rewrite(r"(?i)(?<=\d) ?am$", ""),
        cast(names, "timedelta64[ns]"),
        method("astype", "timedelta64[us]"),
        *_seconds(),
    ]


def read_levels(columns: Sequence[Column], na: Sequence[str], no_blanks: bool, no_numbers: bool) -> Steps:
    """Each level's position. A cell is matched as written, tidied, in any letter case, and as a number."""
    names = [column.name for column in columns]
    text = [method("astype", "object"), method("astype", "str"), method("fillna", "")]
    tidy = [rewrite(_INVISIBLE.pattern, ""), method("map", partial(unicodedata.normalize, "NFC")), *_spaces()]
    loose = [*text, *tidy, _missing(na, "")]
    ways = [
        chain(*text, _codes(columns, str)),
        chain(*text, *tidy, _codes(columns, _tidy)),
        chain(*loose, method("map", methodcaller("casefold")), _codes(columns, lambda level: _tidy(level).casefold())),
    ]
    if any(_number_key(level) for column in columns for level in column.levels):
        by_value = [cast(names, "float64"), method("add", 0.0), *text, _codes(columns, _number_key)]
        thousands = rewrite(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$", "")  # 1,234 and 1.234 are read with a decimal point
        ways.append(chain(*loose, *_numbers("", ".", "nan"), *by_value))
        ways.append(chain(*loose, thousands, *_numbers("", ",", "nan"), *by_value))
    if any(_duration_key(level) for column in columns for level in column.levels):
        ways.append(chain(*text, _codes(columns, _duration_key)))
    if no_blanks:
        reason = f"NaN may be a blank or a level such as None, which pandas reads as missing. {AS_TEXT}"
        ways.append(chain(method("isna"), *refusal(names, reason)))
    if no_numbers:
        reason = f"Some levels are told apart only by how they are written, which a number does not show. {AS_TEXT}"
        numbers = method("map", pd.api.types.is_number, "ignore")
        ways.append(chain(method("astype", "object"), numbers, method("eq", True), *refusal(names, reason)))
    # The ways that find a level all find the same one.
    found = [method("reshape", -1, len(ways), len(names)), call(np.nan_to_num, nan=-1), method("max", 1)]
    return [make_union(*ways), *found, call(pd.DataFrame), method("replace", -1, np.nan)]


def lost_as_blank(column: Column) -> bool:
    """Whether pandas would read one of the levels as missing."""
    return any(level in MISSING_MARKS or level.casefold() in PANDAS_MARKS for level in column.levels if level)


def lost_as_number(column: Column) -> bool:
    """Whether pandas would merge or round some of the levels, such as 007 and 7, by reading them as numbers."""
    keys = Counter(map(label_key, column.levels))
    numbers = ((plain_number(key), count) for key, count in keys.items())
    return max(keys["true"], keys["false"]) > 1 or any(
        number is not None and (count > 1 or abs(number) >= 10**EXACT_DIGITS) for number, count in numbers
    )


def _codes(columns: Sequence[Column], key: Callable[[str], str]) -> OrdinalEncoder:
    """A level that has no key, or shares it, keeps its place under one that no cell has."""
    categories = []
    for column in columns:
        keys = list(map(key, column.levels))
        counts = Counter(keys)
        categories.append([own if own and counts[own] == 1 else f"\0{code}" for code, own in enumerate(keys)])
    encoder = OrdinalEncoder(categories=categories, handle_unknown="use_encoded_value", unknown_value=np.nan)
    return encoder.fit(pd.DataFrame({column.name: [""] for column in columns}))


def _tidy(level: str) -> str:
    return " ".join(visible(level).split())


def _number_key(level: str) -> str:
    number = plain_number(_tidy(level))
    return "" if number is None or abs(number) >= 10**EXACT_DIGITS else repr(number + 0.0)


def _duration_key(level: str) -> str:
    """pandas' spelling of a level that was a timedelta."""
    found = re.fullmatch(r"(?:(-?\d{1,5}) days?, )?(\d\d?:\d\d:\d\d(?:\.\d+)?)", level)
    return str(pd.Timedelta(days=int(found[1] or 0)) + pd.Timedelta(found[2])) if found else ""


def _spaces() -> Steps:
    return [rewrite(r"\s+", " "), rewrite(r"^ | $", "")]


def _missing(na: Sequence[str], blank: str) -> Any:
    ours = "|".join(map(re.escape, sorted(MISSING_MARKS | PLACEHOLDERS)))
    given = "|".join(re.escape(mark.strip()) + r"(?:[.,]0+)?" * (plain_number(mark) is not None) for mark in na)
    return rewrite(f"^(?:{ours}|(?i:{given}))$", blank)


def _trimmed(na: Sequence[str], blank: str) -> Steps:
    return [*_spaces(), _missing(na, blank)]


def _numbers(unit: str, mark: DecimalMark | None, otherwise: str) -> Steps:
    """Numbers with that unit and decimal mark, respelled for `float`."""
    own = f" ?(?:{re.escape(unit)})? ?"
    digits = rf"(?:{_DIGITS[mark]})(?:[eE][-+]?\d+)?"
    thousands = "." if mark == "," else ","
    return [
        rewrite(r"[−–‐](?=.*\d)", "-"),
        rewrite(r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2"),
        unless(f"nan|(?:[-+]?{own}|{own}[-+]){digits}{own}", otherwise),
        rewrite(rf"^([-+]?){own}([-+]?{digits}){own}$", r"\1\2"),
        rewrite(rf"[{thousands}' ](?=[-+\d.,' eE]*$)", ""),
        *([rewrite(r",(?=[-+\deE]*$)", ".")] if mark == "," else []),
    ]


def _seconds() -> Steps:
    return [method("astype", "int64"), method("replace", NO_DATE, np.nan), method("div", MICROSECONDS)]
