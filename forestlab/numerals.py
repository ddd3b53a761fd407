"""Numbers as people write them: 1,234.5, 1.234,5, (12.50), $3, 7 %, 4 kg."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

LONGEST_NUMBER = 60
BRACKETS = "()"  # the unit of a column in which (1) is not negative
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫฿₴₦₱¢"
CURRENCY_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|MXN|BRL|ARS|COP|CLP|INR|CNY|SEK|NOK|DKK|PLN|CZK|ZAR|Rs\\.?|kr\\.?"
_MONEY = rf"[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|{CURRENCY_CODES}"
_NUMBER = re.compile(
    rf"""(?P<before>[-+(]?\ *(?P<prefix>{_MONEY}|%)?\ *[-+(]?)
         (?P<digits>[0-9](?:[0-9.,'\ ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?
         (?P<after>[-)]?(?P<suffix>\ ?(?:{_MONEY}|[%‰]|°?[^\W\d_]{{1,10}}(?:/[^\W\d_]{{1,4}})?\.?|°))?[-)]?)""",
    re.VERBOSE,
)
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.\d*)?")
_WITH_COMMA = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?")
_LOOKALIKES = str.maketrans("０１２３４５６７８９．，－＋％−–‐’\u00a0\u202f\u2009", "0123456789.,-+%---'   ")
_TO_SHAPE = str.maketrans("12345678", "99999999")
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class Form(NamedTuple):
    """How a number is written."""

    digits: slice
    sign: int
    mark: DecimalMark | None  # the decimal mark that it proves
    doubt: DecimalMark | None  # the one mark of 1,234 or 1.234, which may as well set off thousands
    unit: str  # with the space before it, if there is one
    padded: bool  # 007


@lru_cache(maxsize=2**16)
def _form(shape: str) -> Form | None:
    match = _NUMBER.fullmatch(shape)
    if not match:
        return None
    signs = "".join(sign for sign in match["before"] + match["after"] if sign in "-()")
    digits = match["digits"]
    point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
    if signs not in ("", "-", "()") or not (point or comma):
        return None
    mark: DecimalMark | None = "." if point else ","
    doubt: DecimalMark | None = None
    if point and comma:
        written: DecimalMark | None = "," if "," in digits else "." if "." in digits else None
        mark, doubt = (written, None) if match["exponent"] else (None, written)
    return Form(
        digits=slice(match.start("digits"), match.start("after")),
        sign=-1 if signs else 1,
        mark=mark,
        doubt=doubt,
        unit=match["prefix"] or match["suffix"] or "",
        padded=len(digits) > 1 and digits[0] == "0" and digits.isdigit(),
    )


def number_form(text: str) -> Form | None:
    """How the text spells a number, or None if it does not. Texts that differ only in digits share the work."""
    if len(text) > LONGEST_NUMBER:
        return None
    return _form((text if text.isascii() else text.translate(_LOOKALIKES)).translate(_TO_SHAPE))


def number_value(text: str, form: Form, mark: DecimalMark = ".") -> float:
    """The value of a text of that form. `mark` counts only where the form leaves a doubt."""
    digits = text[form.digits] if text.isascii() else text[form.digits].translate(_LOOKALIKES)
    return form.sign * float(digits.translate(_TO_PYTHON[form.mark or mark]))


def plain_number(text: str) -> float | None:
    """The value of a number with no unit, or None."""
    form = number_form(text)
    return number_value(text, form) if form and not form.unit else None


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def marks_shown(texts: Iterable[str]) -> set[DecimalMark]:
    return {form.mark for form in map(number_form, texts) if form and form.mark}


def is_money(unit: str) -> bool:
    return re.fullmatch(_MONEY, unit.strip()) is not None
