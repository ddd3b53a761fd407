"""Text cells: the marks that mean missing, and a column as its distinct texts."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forestlab.arrays import Floats, Mask
from forestlab.numerals import number_form, number_text, plain_number

# Letter case counts, since Na is sodium and Nan is a name.
MISSING_MARKS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "\\N", "NaT"}
    | {"NaN", "nan", "NAN", "-nan", "NULL", "null", "Null", "(null)"}
    | {"#N/A", "#NA", "#N/D", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!"}
    | {"#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#WERT!", "#VALEUR!"}
)
NA = "NA"  # also North America and Namibia, so each column decides
# Missing too, unless the column has other signs for labels, as in + and -.
PLACEHOLDERS = frozenset({"-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "??"})
# Words, in lower case, that stand where a number is not known. They are labels in a column of labels.
NO_ANSWERS = frozenset(
    {"unknown", "unk", "none", "missing", "refused", "pending", "tbd", "n.a", "n/k"}
    | {"not known", "not given", "not stated", "not available", "not applicable", "no data"}
)
EXACT_DIGITS = 15


_MARKS = pa.array(sorted(MISSING_MARKS - {NA}))
_LIMIT = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥) ?(?P<number>.+)|(?P<least>.+?) ?\+")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def visible(text: str) -> str:
    """The text on one line and in composed form, without control characters or spaces around it."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return re.sub(r"[^\S ]+", " ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text))).strip()


def tidy(text: str) -> str:
    return " ".join(visible(text).split())


def label_key(label: str) -> str:
    """What is left of a label when letter case and the spelling of a number are set aside."""
    number = plain_number(label)
    return label.casefold() if number is None or abs(number) >= 10**EXACT_DIGITS else number_text(number)


def split_limit(cell: str) -> tuple[str, int]:
    """The number in <0.5, >5 or 90+, and the side of it that the value lies on. Other cells are on side 0."""
    found = _LIMIT.fullmatch(cell)
    if found and number_form(number := found["number"] or found["least"]):
        return number, -1 if found["below"] else 1
    return cell, 0


def without_na(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(column) and pc.any(marked := pc.equal(column, NA)).as_py():
        return pc.if_else(marked, pa.scalar(None, column.type), column)
    return column


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the spaces around it, and null where a mark other than NA says that it is missing."""
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, _MARKS), pa.scalar(None, column.type), column)


@dataclass(frozen=True)
class Text:
    """A column as its distinct texts, so that each is looked at once however many rows hold it."""

    distinct: list[str]
    codes: NDArray[np.intp]  # per row, a position in `distinct`; −1 is missing
    declared: bool = False  # the source lists these levels, in this order
    ordered: bool = False  # and says that the order means something

    @classmethod
    def of(cls, column: pa.ChunkedArray, na: Sequence[str] = ()) -> "Text":
        """Any column as text, with `na` and placeholders such as a dash counted as missing."""
        if is_text(column) or pa.types.is_null(column.type):
            column = column.cast(pa.large_string())
        elif pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        coded = pc.dictionary_encode(column.combine_chunks())
        distinct = [number_text(cell) if type(cell) is float else str(cell) for cell in coded.dictionary.to_pylist()]
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        text = cls(distinct, codes, pa.types.is_dictionary(column.type), coded.type.ordered)
        marks = PLACEHOLDERS.intersection(distinct)
        if marks and (text.declared or any(set(cell) <= set("+*/<=>") for cell in distinct)):
            marks = frozenset()
        if not (marks or na):
            return text
        keys = {label_key(mark.strip()) for mark in na}
        return text.without([cell in marks or (bool(keys) and label_key(cell) in keys) for cell in distinct])

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    @property
    def missing(self) -> int:
        return len(self.codes) - int(self.counts.sum())

    def share(self, flagged: Mask) -> float:
        """The share of the filled rows that the flagged distinct texts take."""
        return float(self.counts[flagged].sum() / max(self.counts.sum(), 1))

    def without(self, unwanted: Sequence[bool] | Mask) -> "Text":
        """The column with the flagged distinct texts made missing."""
        kept = np.flatnonzero(~np.asarray(unwanted, dtype=bool))
        position = np.full(len(self.distinct) + 1, -1)
        position[kept] = np.arange(len(kept))
        return replace(self, distinct=[self.distinct[index] for index in kept], codes=position[self.codes])

    def without_na(self) -> "Text":
        return self.without([cell == NA for cell in self.distinct]) if NA in self.distinct else self

    def at(self, rows: Mask | slice) -> "Text":
        """Those rows alone, and only the texts that they hold."""
        part = replace(self, codes=self.codes[rows])
        return part if part.counts.all() else part.without(part.counts == 0)

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """A value per row from a value per distinct text; NaN where the cell is missing."""
        return np.append(np.asarray(values, dtype=float), np.nan)[self.codes]

    def sample(self, size: int = 200) -> list[str]:
        return self.distinct[:: len(self.distinct) // size + 1]
