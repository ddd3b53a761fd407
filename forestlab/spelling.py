"""The ways to spell an option's values: lists, ranges, shares and keywords."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from forestlab.kinds import KINDS
from forestlab.numerals import number_form

MAX_GRID = 2_000  # configurations in one sweep, and so values in a range
_RANGE = re.compile(r"(.+?)\.\.(.+?)(?::([1-9]\d*))?")
_PART_OF_P = re.compile(r"(\d*)\*?p(?:/([1-9]\d*))?")
_CRITERIA = {"log_loss": "entropy", "mse": "squared_error"}  # their other names
_NO_LIMIT = ("none", "full", "unlimited")
_SIGN_IN_SPACES = re.compile(r"\s*(\.\.|[*/:(√])\s*|\s+(?=[%)])")
# Quoted text, or else digits and the commas between them, as far as they could be one number.
_COMMAS_IN_DIGITS = re.compile(r'"[^"]*"|([-+]?[\d.]*\d(?:,\d[\d.]*)+(?:[eE][-+]?\d+|%)?)')
# Users' text or a command, which are quoted, or else a flag and the word after it.
_FLAG = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`|--([a-z][a-z-]*)( '[^']*'| [\w.]*\w)?)""")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def flags_in(message: str) -> list[tuple[re.Match[str], str, str]]:
    """Each flag that a message names: where it stands, its option, and the word after it with its space."""
    return [(found, found[1].replace("-", "_"), found[2] or "") for found in _FLAG.finditer(message) if found[1]]


def respelled(message: str, spell: Callable[[str, str], str | None]) -> str:
    """Messages name options as flags. `spell` puts an option and the word after it another way, or declines."""
    for found, option, word in reversed(flags_in(message)):
        message = message[: found.start()] + (spell(option, word) or found[0]) + message[found.end() :]
    return message


def text(value: Any) -> Any:
    """A path or a number counts as its text. A collection is passed on to be refused."""
    return value if isinstance(value, list | tuple | dict) else str(value)


def column_or_none(value: Any) -> Any:
    """An empty name clears a stored one."""
    if hasattr(value, "shape"):
        raise ValueError("give the name of a column, and put these values in it")
    return text(value) or None


def or_none(value: Any) -> Any:
    return None if value == "none" else value


def items(value: Any) -> list[Any]:
    """A list from text with commas (quoted as in CSV), from any collection, or from one value."""
    if isinstance(value, str):
        cells = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True), [])
        return [cell.strip() for cell in cells if cell.strip()]
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return list(value)
    return [value]


def names(value: Any) -> list[str]:
    return [] if value is None else [str(item) for item in items(value)]


def marks(value: Any) -> list[str]:
    """Marks for a missing cell, where -99,0 may well be one."""
    _refuse_decimal_commas(value)
    for mark in names(value):
        if re.fullmatch(r"-?[\d.]+([ ;]+-?[\d.]+)+", mark) and not number_form(mark):
            raise ValueError(f"{mark!r} looks like several marks. Separate them with a comma and a space")
    return names(value)


def words(value: Any) -> list[str]:
    """Keywords in lower case and without spaces."""
    found = [_SIGN_IN_SPACES.sub(r"\1", str(item).lower().strip()) for item in items(value)]
    for word in found:
        if len(word.split()) > 1:
            raise ValueError(f"{word!r} has a space inside. Write each value without one, and put commas between them")
        if isinstance(value, str) and "," in value and re.match(r"0\d", word):
            raise ValueError(f"{value!r} is a list, since commas separate values. Write a number as 1000 or 0.01")
    return found


def kinds(value: Any) -> list[str]:
    for word in words(value):
        if word not in KINDS:
            raise ValueError(f"{word!r} is not a kind of model. Choose from {', '.join(KINDS)}")
    return words(value)


def criteria(value: Any) -> list[str]:
    return [_CRITERIA.get(word, word) for word in words(value)]


def fractions(value: Any) -> list[Any]:
    """Numbers that need not be whole, and shares."""
    _refuse_decimal_commas(value)
    return [share(word) for word in words(value)]


def most_trees(value: Any) -> int | str:
    """The curves hold every smaller forest, so a list asks for nothing more than its largest value."""
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    for run in _runs(value):
        if re.search(r"\b\d,\d{3}\b|^\d\d,500$", run):  # 2,500 and 12,500; nobody means 50,100 as one number
            raise _doubt(run, "without a comma, as in 2500")
    numbers = [number or 0 for number in whole_numbers(value)] or [0]
    return max(numbers) if min(numbers) > 0 else min(numbers)  # a bad value is passed on to be refused


def whole_numbers(value: Any) -> list[int | None]:
    """Numbers and ranges such as `1,2,5..8` or `10..50:10`; `none` means no limit."""
    numbers: list[int | None] = []
    for word in words(value):
        if word in _NO_LIMIT:
            numbers.append(None)
        elif match := _RANGE.fullmatch(word):
            numbers.extend(_span(word, whole(match[1]), whole(match[2]), match[3]))
        else:
            numbers.append(whole(word))
    return numbers


def share(value: Any) -> Any:
    """A number, where `20%` means 0.2."""
    if isinstance(value, str) and value.strip().endswith("%"):
        with suppress(ValueError):  # it is passed on to be refused
            return float(f"{value.strip()[:-1]}e-2")
    return value


def m_values(word: str, p: int) -> range:
    """What one item of `--m` means on a table of p features."""
    if match := _RANGE.fullmatch(word):
        return _span(word, _m(match[1], p), _m(match[2], p), match[3])
    return range(_m(word, p), _m(word, p) + 1)


def m_words(value: Any) -> list[str]:
    """The items of `--m`, refusing any that would be wrong on every table."""
    for word in words(value):
        match = _RANGE.fullmatch(word)
        for end in match.group(1, 2) if match else [word]:
            _m(end, 1)
    return words(value)


def _m(word: str, p: int) -> int:
    """Keywords and shares round down, as scikit-learn's `max_features` does."""
    if word in ("sqrt", "sqrt(p)", "√p"):
        return math.isqrt(p)
    if word in ("log2", "log2(p)"):
        return max(1, p.bit_length() - 1)
    if word == "all":
        return p
    if match := _PART_OF_P.fullmatch(word):
        return max(1, int(match[1] or 1) * p // int(match[2] or 1))
    if re.fullmatch(r"\d*\.\d+|\d+(\.\d+)?%", word) and 0 < float(share(word)) <= 1:
        return max(1, int(float(share(word)) * p))
    if re.fullmatch(r"0*[1-9]\d*(\.0?)?", word):
        return whole(word)
    raise ValueError(
        f"{word!r} is not a number of features. Use a whole number from 1, a range such as 5..8, "
        "a share such as 0.5, or sqrt, log2, p/3, 2p/3 or p"
    )


def one_whole(value: Any) -> int:
    return whole(str(value).strip())


def whole(word: str) -> int:
    if not re.fullmatch(r"-?\d+(\.0?)?", word):  # 1.000 is a thousand in much of the world
        raise ValueError(f"{word!r} is not a whole number in plain digits, such as 5 or 1000")
    return int(word.partition(".")[0])


def _runs(value: Any) -> list[str]:
    return list(filter(None, _COMMAS_IN_DIGITS.findall(value))) if isinstance(value, str) else []


def _refuse_decimal_commas(value: Any) -> None:
    for run in _runs(value):
        parts = run.split(",")
        one_number = number_form(run) and not re.fullmatch(r"0,\de.*", run)  # 0,1e-3 is how a list begins
        if one_number or len(set(parts)) < len(parts):  # the second is 0,1,0,2
            raise _doubt(run, "without a comma, as in 0.5 or -9999")


def _doubt(run: str, how: str) -> ValueError:
    return ValueError(
        f"a comma in {run} may separate values or belong to a number. Write a number {how}, "
        f'and a list with spaces, as in "{run.replace(",", ", ")}"'
    )


def _span(word: str, first: int, last: int, step: str | None) -> range:
    if last < first:
        raise ValueError(f"the range {word} runs backwards, from {first} to {last}")
    if (last - first) // int(step or 1) >= MAX_GRID:
        raise ValueError(f"the range {word} has more than {MAX_GRID:,} values. Give it a step, as in 10..100:10")
    return range(first, last + 1, int(step or 1))
