"""What a column's cells hold: numbers, dates or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from forestlab.arrays import Floats, Mask
from forestlab.errors import ForestlabError
from forestlab.io.cells import NA, NO_ANSWERS, Text, is_text, split_limit
from forestlab.io.dates import DOUBTFUL_YEARS, Moment, century_pivot, read_moment, seconds_from_number, zone_offsets
from forestlab.io.findings import Findings
from forestlab.io.sheet import Sheet
from forestlab.names import fold
from forestlab.numerals import (
    BRACKETS,
    DecimalMark,
    Form,
    is_money,
    marks_shown,
    number_form,
    number_value,
    plain_number,
)
from forestlab.parameters import DateOrder
from forestlab.profile import CENTURY_PIVOT, Column, DataProfile, ReadOptions, Remedy
from forestlab.wording import count, listed

_THINGS = (
    "row|line|case|record|serial|sample|subject|patient|participant|respondent|customer|client|user|member|employee"
    "|student|person|passenger|account|acct|order|invoice|ticket|policy|loan|claim|contract|transaction|product|item"
    "|reference|ref|tracking|phone|card|listing|session|sr|sl|s|obs|observation"
)
_PATTERNS = {
    "identifier": (
        r"\b(id|uid|uuid|guid|identifier|identificador|cve|clave|folio|sku|ssn|isbn|mrn|imei|barcode)\b"
        rf"|^({_THINGS}) ?(id|key|code|number|num|no|nr|nbr|#|name|names|index)$"
        r"|^(#|no|nr|index|idx|key|row|obs|ref|reference|serial|phone|telephone|account)$"
        r"|\bcode number$"
    ),
    "measure": (
        r"\b(years?|yr|ano|anio|jahr|months?|weeks?|days?|hours?|minutes?|seconds?|time|timestamp|ts|date|age"
        r"|dose|depth|height|weight|length|size|distance|temp|temperature|speed|price|amount|income|salary|score|rank"
        r"|period|edad|level|count|quantity|kg|cm|mm|km|mg)\b|^[xt]( \d+)?$"
    ),
    "date": r"\b(date|fecha|datum|dob|birthday|birthdate)\b",
    "remark": r"\b(comments?|notes?|remarks?|description|text|review|message|comentarios?|observaciones)\b",
    "class": r"\b(class|classes|label|category|type|digit|cluster|species|clase)\b",
    "time": r"^(t|time|timestamp|ts|datetime|date|fecha|datum|zeit|tiempo|year|yr|ano|anio|jahr|month|mes|monat"
    r"|week|semana|woche|day|dia|tag|hour|period|periodo)( (id|index|number|num|no|nr|stamp))?$",
    "birth": r"birth|\b(dob|bdate|bday|born|nac|nacimiento|naissance)\b|geburt",
    "category": (
        r"\b(shop|store|branch|town|city|county|state|country|region|district|zone|area|neighbou?rhood|zip|zipcode"
        r"|postcode|postal|category|type|class|status|brand|model|product|department|channel|tienda|sucursal|ciudad"
        r"|municipio|mun|estado|entidad|ent|pais|tipo|categoria|producto|filiale|stadt|ort|land|plz|typ|kategorie)\b"
    ),
    "code": r"\b(zip|zipcode|postcode|postal|fips|plz)\b",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
RARE = 0.02  # a share of cells small enough to be slips
FEW_VALUES = 10  # up to this many distinct numbers, a column with words beside them is a set of labels
FEW_CELLS = 5
MOSTLY = 0.8
INFINITIES = frozenset({"inf", "infinity", "∞", "#inf", "1.#inf"})
BEYOND = 1e-4  # of a limit: float32 keeps <0.5 apart from 0.5, and a figure in a report does not show it
REGIONS = frozenset({"EMEA", "APAC", "LATAM"})
_CODE = re.compile(r"(?!NO|SI|OK)[A-Z]{2}")
TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
T = TypeVar("T")
Forms = list[Form | None]


def name_words(name: str) -> str:
    """Such as "customer id" for CustomerID, customer_id and Customer ID alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced)).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", plain))


def suggests(name: str, kind: str) -> bool:
    """Whether the name's words point to a kind in `_PATTERNS`."""
    return _COMPILED[kind].search(name_words(name)) is not None


def only(items: Iterable[T]) -> T | None:
    """The one distinct item, if there is just one."""
    distinct = set(items)
    return distinct.pop() if len(distinct) == 1 else None


def mostly_read(text: Text, stray: Mask) -> bool:
    """Whether a column that ought to hold numbers or dates does, but for some cells or a few words."""
    return text.share(stray) <= 0.5 or bool(stray.sum() <= 5 and not stray.all())


@dataclass(frozen=True)
class Numbers:
    """A column of numbers or dates, and how it was spelled."""

    values: Floats  # NaN is missing
    is_date: bool = False
    clock: bool = False
    unit: str = ""
    padded: bool = False
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    century_pivot: int = CENTURY_PIVOT
    zoned: bool = False
    limits: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Reading:
    sheet: Sheet
    options: ReadOptions
    findings: Findings
    training: DataProfile | None = None  # settles what a test or prediction file leaves open
    dates: dict[str, Numbers] = field(default_factory=dict)  # the columns read as dates so far, which is slow

    @property
    def quiet(self) -> "Reading":
        """For a column that is no feature: what is wrong with it has no bearing on the model."""
        return replace(self, findings=Findings())

    def remember(self, name: str, numbers: Numbers) -> Numbers:
        if numbers.is_date:
            self.dates[name] = numbers
        return numbers

    def text(self, name: str) -> Text:
        text = Text.of(self.sheet.columns[name], self.options.na)
        return text if text.declared or (NA in text.distinct and self._na_is_label(name, text)) else text.without_na()

    def in_training(self, name: str) -> Column | None:
        return next((c for c in self.training.columns if c.name == name), None) if self.training else None

    def _na_is_label(self, name: str, text: Text) -> bool:
        if self.legacy:
            return False
        if (known := self.in_training(name)) and known.levels:
            return NA in known.levels
        filled = text.without_na()
        if all(map(number_form, filled.sample())):
            return False
        codes = np.array([_CODE.fullmatch(cell) is not None for cell in filled.distinct])
        among_codes = (codes.sum() > 1 and filled.share(codes) > 0.5) or not REGIONS.isdisjoint(filled.distinct)
        return among_codes or not self.sheet.typed_by_hand or fold(name) in map(fold, self.options.keep)

    @property
    def legacy(self) -> bool:
        return self.training is not None and self.training.legacy

    @cached_property
    def top_cells(self) -> set[str]:
        """Texts from the first rows, where one column may show how another is meant."""
        texts = [cells for cells in self.sheet.columns.values() if is_text(cells)][:200]
        return {cell for cells in texts for cell in cells[:500].to_pylist() if cell}

    @cached_property
    def decimal(self) -> DecimalMark | None:
        return only(self.sheet.marks or marks_shown(self.top_cells))

    @cached_property
    def _na_numbers(self) -> list[float]:
        return [number for mark in self.options.na if (number := plain_number(mark.strip())) is not None]

    def finite(self, name: str, values: Floats) -> Floats:
        """The values with infinities and the numbers of --na made missing."""
        unwanted = np.isinf(values)
        if infinite := int(np.count_nonzero(unwanted)):
            message = f"{name!r} has {count(infinite, 'infinite value')}, read as missing."
            self.findings.notice("infinite_values", message, name)
        for mark in self._na_numbers:
            unwanted |= values == mark
        return np.where(unwanted, np.nan, values) if infinite or self._na_numbers else values

    def report_strays(self, name: str, text: Text, stray: Mask, kind: str) -> None:
        if stray.any():
            examples = listed((text.distinct[index][:30] for index in np.flatnonzero(stray)), 3)
            where = f" of {self.sheet.name}" if self.training else ""
            advice = "" if self.training else " Mark them as missing, or read the column as labels."
            self.findings.notice(
                "stray_text",
                f"{name!r}{where} has {count(int(text.counts[stray].sum()), 'cell')} with no {kind}, "
                f"read as missing: {examples}.{advice}",
                name,
                remedy=None if self.training else Remedy(option="categorical", values=(name,)),
            )


def as_numbers(reading: Reading, name: str, text: Text, like: Column | None = None) -> Numbers | None:
    """The column's numbers, or None if it holds something else. With `like`, numbers are what is expected."""
    sample = text.sample()
    if sum(number_form(split_limit(cell)[0]) is not None for cell in sample) < len(sample) // 10:
        return None
    cells, forms, sides = list(text.distinct), list(map(number_form, text.distinct)), np.zeros(len(text.distinct))
    for index in [] if reading.legacy else [index for index, form in enumerate(forms) if not form]:
        cells[index], sides[index] = split_limit(cells[index])
        forms[index] = number_form(cells[index])
    unit = _usual_unit(forms, text, like)
    forms = [form if form and form.unit.strip() in ("", unit) else None for form in forms]
    stray = np.array([form is None for form in forms], dtype=bool)
    infinite = [index for index in np.flatnonzero(stray) if text.distinct[index].lstrip("+-−").lower() in INFINITIES]
    stray[infinite] = False
    # Beside few plain numbers, 3+ is a band among labels.
    words = stray | (sides != 0)
    if not (mostly_read(text, stray) if like else _are_numbers(text, stray if (~words).sum() > FEW_VALUES else words)):
        return None
    mark = _decimal_mark(reading, name, text, forms, unit, like)
    pairs = zip(cells, forms, strict=True)
    values = np.array([number_value(cell, form, mark or ".") if form else np.nan for cell, form in pairs])
    values[infinite] = np.inf
    # (1), (2) and so on throughout are a numbering, and not an accountant's losses.
    bracketed = (re.fullmatch(r"\(\d+\)", cell) for cell, form in zip(cells, forms, strict=True) if form)
    if like.unit == BRACKETS if like and reading.training else all(bracketed) and not stray.all():
        values, unit = np.where([cell.startswith("(") for cell in cells], -values, values), BRACKETS
    beyond = np.flatnonzero((sides != 0) & np.isfinite(values))
    values[beyond] += sides[beyond] * BEYOND * np.where(values[beyond], np.abs(values[beyond]), 0.01)
    limits = tuple(sorted((text.distinct[index], float(values[index])) for index in beyond))
    if limits and not reading.training:
        message = (
            f"{name!r} has {count(int(text.counts[beyond].sum()), 'cell')} with only a limit, each read as a number "
            f"just beyond it: {listed((cell for cell, _ in limits), 3)}."
        )
        reading.findings.notice("limits", message, name)
    reading.report_strays(name, text, stray, "number")
    if unit:
        reading.findings.step(f"Read {{columns}} as numbers, without the {unit!r}.", name)
    padded = any(form.padded for form in forms if form)
    return Numbers(reading.finite(name, text.spread(values)), unit=unit, padded=padded, decimal=mark, limits=limits)


def _are_numbers(text: Text, stray: Mask) -> bool:
    words, numbers = int(stray.sum()), int((~stray).sum())
    if numbers <= FEW_VALUES:
        cells = int(text.counts[stray].sum())
        return numbers > 0 and ((cells < FEW_CELLS and text.share(stray) <= RARE) or (cells == 1 and numbers > 4))
    return text.share(~stray) >= MOSTLY or (words <= FEW_VALUES and numbers > 2 * words)


def _usual_unit(forms: Forms, text: Text, like: Column | None) -> str:
    """The one unit of the column, if it has one. 3G, 4G and 5G are labels, and so is a lone 5k among plain numbers."""
    rows: Counter[str] = Counter()
    for form, cells in zip(forms, text.counts.tolist(), strict=True):
        if form and form.unit:
            rows[form.unit] += cells
    if not rows:
        return ""
    if like and like.unit and rows.keys() & {like.unit, " " + like.unit}:
        return like.unit
    written = rows.most_common(1)[0][0]
    unit = written.strip()
    if is_money(unit) or not unit[0].isalpha():
        return unit
    common = (rows[unit] + rows[" " + unit]) * 2 > text.counts.sum()
    return unit if common and (written != unit or len(forms) > FEW_VALUES) else ""


def _decimal_mark(
    reading: Reading, name: str, text: Text, forms: Forms, unit: str, like: Column | None
) -> DecimalMark | None:
    """The column's decimal mark, which matters only for cells such as 1,234."""
    shown = {form.mark for form in forms if form and form.mark}
    doubts = {form.doubt: cell for form, cell in zip(forms, text.distinct, strict=True) if form and form.doubt}
    mark = reading.options.decimal or only(shown)
    if mark or not doubts:
        return mark
    example = doubts.get(",") or doubts["."]
    if not shown:
        mark = reading.decimal or _mark_in_training(reading, like, example)
    european = reading.sheet.semicolons or unit in ("€", "EUR")
    # A lone point is decimal unless the file looks European, and dollars never have three decimals after a comma.
    if not (mark or european or shown) and (doubts.keys() == {"."} or is_money(unit)):
        mark = "."
    if mark is None:
        raise ForestlabError(
            f"{name!r} in {reading.sheet.name} is ambiguous: the mark in {example!r} may be "
            "decimal or set off thousands. Say which mark is the decimal one, with --decimal '.' or --decimal ','."
        )
    for other in doubts.keys() - {mark}:
        reading.findings.step(f"Read {other!r} in {{columns}} as setting off thousands (--decimal).", name)
    return mark


def _mark_in_training(reading: Reading, like: Column | None, example: str) -> DecimalMark | None:
    training = reading.training
    if not (like and training):
        return None
    mark = like.decimal or training.options.decimal or training.decimal
    if mark == "," and "." in example:
        message = (
            f"In {like.name!r} of {reading.sheet.name}, the point in {example!r} sets off thousands, as in training."
        )
        reading.findings.notice("thousands_points", message, like.name)
    return mark


def as_dates(reading: Reading, name: str, text: Text, like: Column | None = None) -> Numbers | None:
    """The column's dates or times, or None if it holds something else. With `like`, dates are what is expected."""
    sample = text.sample(50)
    plain = sum(read_moment(cell) is not None for cell in sample)
    dotted = sum(read_moment(cell, dotted_clock=True) is not None for cell in sample)
    if max(plain, dotted) <= len(sample) // 4:
        return None
    dotted_clock = dotted > plain or bool(like and like.clock)
    known = like or reading.in_training(name)
    pivot = known.century_pivot if known else CENTURY_PIVOT
    moments = [read_moment(cell, dotted_clock=dotted_clock, pivot=pivot) for cell in text.distinct]
    clock = Counter(moment.clock for moment in moments if moment).most_common(1)[0][0]
    moments = [moment if moment and moment.clock == clock else None for moment in moments]
    stray = np.array([moment is None for moment in moments])
    if not (mostly_read(text, stray) if like else _are_dates(text, stray)):
        return None
    order = _date_order(reading, name, text, moments, like)

    def in_order(moments: Iterable[Moment | None]) -> Floats:
        chosen = [moment and (moment.mdy if order == "mdy" else moment.dmy) for moment in moments]
        return np.where(stray, np.nan, np.array(chosen, dtype=float))

    def reread(pivot: int) -> Floats:
        return in_order(read_moment(cell, dotted_clock=dotted_clock, pivot=pivot) for cell in text.distinct)

    seconds = in_order(moments)
    if not known and (pivot := _own_pivot(seconds, reread)) != CENTURY_PIVOT:
        seconds = reread(pivot)
        reading.findings.step(f"Read the two-digit years in {{columns}} as {1900 + pivot} to {1999 + pivot}.", name)
    zones = {moment.zone for moment in moments if moment and moment.zone}
    if zoned := known.zoned if known else len(zones) > 1:
        east = _east_of_utc(reading, name, zones)
        seconds -= [east.get(moment.zone, 0) if moment else 0 for moment in moments]
    reading.report_strays(name, text, np.isnan(seconds), "date")
    return Numbers(text.spread(seconds), is_date=True, clock=clock, date_order=order, century_pivot=pivot, zoned=zoned)


def _east_of_utc(reading: Reading, name: str, zones: set[str]) -> dict[str, int]:
    east = zone_offsets(zones)
    if unclear := sorted(zones - east.keys()):
        raise ForestlabError(
            f"{name!r} in {reading.sheet.name} has times of several zones, and {unclear[0].upper()} does not say which "
            "one it is. Write its offset instead, as in 18:00 +05:30."
        )
    if any(east.values()):
        reading.findings.step("Converted the times in {columns} from their zones to UTC.", name)
    return east


def _own_pivot(seconds: Floats, reread: Callable[[int], Floats]) -> int:
    """A year has two digits if the pivot moves it. Few columns are in doubt, and only those are read again."""
    dated = ~np.isnan(seconds)
    years = seconds[dated].astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    if not np.isin(years - 2000, DOUBTFUL_YEARS).any():
        return CENTURY_PIVOT
    short = (reread(0) != reread(100))[dated]
    return century_pivot(set((years[short] % 100).tolist()))


def as_serial_dates(reading: Reading, name: str, numbers: Numbers) -> Numbers | None:
    """The numbers as dates, if every one of them can be."""
    distinct, codes = np.unique(numbers.values, return_inverse=True)
    seconds = np.array([seconds_from_number(number) for number in distinct.tolist()], dtype=float)
    if (np.isnan(seconds) != np.isnan(distinct)).any():
        return None
    if not np.isnan(seconds).all():
        reading.findings.step("Read the numbers in {columns} as dates.", name)
    return replace(numbers, values=seconds[codes], is_date=True)


def _are_dates(text: Text, stray: Mask) -> bool:
    """A word such as "pending" may be common; other codes with digits show that the rest only look like dates."""
    if text.share(stray) <= RARE or (text.counts[stray].sum() == 1 and len(stray) > 5):
        return True
    digits = any(char.isdigit() for index in np.flatnonzero(stray)[:100] for char in text.distinct[index])
    return stray.mean() < (1 / 20 if digits else 1 / 3)


def _orders(moments: Iterable[Moment | None]) -> set[DateOrder]:
    """The orders that some date proves, as 31/01/2024 does."""
    return {"dmy" if moment.mdy is None else "mdy" for moment in moments if moment and None in moment[:2]}


def _date_order(
    reading: Reading, name: str, text: Text, moments: list[Moment | None], like: Column | None
) -> DateOrder | None:
    pairs = zip(text.distinct, moments, strict=True)
    example = next((cell for cell, moment in pairs if moment and moment.dmy != moment.mdy), None)
    if example is None:
        return None
    shown = _orders(moments)
    order = only(shown) or reading.options.date_order
    if order is None and not shown:
        training = reading.training
        earlier = (like.date_order or training.options.date_order) if like and training else None
        order = only(_orders(map(read_moment, reading.top_cells))) or earlier
    if order is None:
        problem = "mixes day-first and month-first dates"
        if not shown:
            problem = f"is ambiguous: {example!r} may have the day or the month first"
        remedy = "Write its dates as 2024-01-31" if reading.training else "Give --date-order dmy or --date-order mdy"
        raise ForestlabError(f"{name!r} in {reading.sheet.name} {problem}. {remedy}.")
    first = "day" if order == "dmy" else "month"
    reading.findings.step(f"Read the dates in {{columns}} with the {first} first (--date-order).", name)
    return order


def is_readable(cells: pa.ChunkedArray) -> bool:
    kind = cells.type
    return not (kind.num_fields or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType))


def infer_values(reading: Reading, name: str) -> Numbers | Text:
    """The column as whatever most of its cells are."""
    numbers = _typed(reading, name)
    if numbers is None:
        text = reading.text(name)
        if text.declared:
            return text
        filled = text.without_na()
        numbers = as_numbers(reading, name, filled) or as_dates(reading, name, filled)
        if numbers is None:
            return text
    if not numbers.is_date and not reading.sheet.matrix and suggests(name, "date"):
        numbers = as_serial_dates(reading, name, numbers) or numbers
    return reading.remember(name, numbers)


def values_like(reading: Reading, column: Column) -> Numbers:
    """The column as dates if that is its role, else as numbers, or a refusal."""
    name, dates = column.name, column.role == "date"
    numbers = reading.dates.get(name) or _typed(reading, name)
    if numbers is None:
        text = reading.text(name).without_na()
        numbers = (as_dates(reading, name, text, column) if dates else None) or as_numbers(reading, name, text, column)
        if numbers is None and NO_ANSWERS.issuperset(map(str.lower, text.distinct)):
            reading.report_strays(name, text, text.counts > 0, "date" if dates else "number")
            numbers = Numbers(np.full(len(text.codes), np.nan), is_date=dates, unit=column.unit)
    if numbers and dates and not numbers.is_date:
        numbers = as_serial_dates(reading, name, numbers)
    if numbers is None or numbers.is_date != dates:
        raise ForestlabError(
            f"{name!r} in {reading.sheet.name} should hold {'dates' if dates else 'numbers'}, "
            f"but it holds {listed(reading.text(name).distinct[:3])}. Check that it is the right column."
        )
    return reading.remember(name, numbers)


def _typed(reading: Reading, name: str) -> Numbers | None:
    """The column's values if its type already says what they are."""
    cells = reading.sheet.columns[name]
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return Numbers(reading.finite(name, cells.to_numpy().astype(float, copy=False)))
    if not pa.types.is_temporal(kind):
        return None
    if pa.types.is_date(kind):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).to_numpy()
    return Numbers(ticks / TICKS[cells.type.unit], is_date=True, clock=not pa.types.is_timestamp(cells.type))
