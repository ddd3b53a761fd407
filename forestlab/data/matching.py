"""Read a test or prediction file under the training file's roles, levels and spellings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.data.calendar_parts import part_values
from forestlab.data.encoding import as_float32, encoded, feature_matrix, level_codes
from forestlab.data.values import Reading, is_readable, values_like
from forestlab.errors import ForestlabError, about
from forestlab.io.findings import Findings
from forestlab.io.frames import texts_of
from forestlab.io.layout import Request
from forestlab.io.sheet import Sheet
from forestlab.io.sources import Source, open_source, source_name
from forestlab.names import find_columns, fold, nearest
from forestlab.profile import Column, DataProfile
from forestlab.wording import count, listed


class NewFile:
    def __init__(self, source: Source, profile: DataProfile, findings: Findings, *, every_row: bool = False) -> None:
        self.profile, self.findings = profile, findings
        # The spellings are the training file's; they count only where this file shows none of its own.
        options = profile.options.model_copy(
            update={"decimal": None, "date_order": None, "header_row": None, "no_header": not profile.has_header}
        )
        request = Request(
            "the new table" if isinstance(source, pd.DataFrame) else source_name(source),
            options,
            findings,
            expected=[column.name for column in profile.columns],
            as_text=[column.name for column in profile.columns if column.identifier],
            follows=True,
            training=profile.columns,
            every_row=every_row,
            legacy=profile.legacy,
        )
        self.sheet = _with_training_names(open_source(source, request), profile)
        self._is_frame = isinstance(source, pd.DataFrame)
        for name in (column.name for column in profile.features if column.role == "numeric"):
            # scikit-learn reads True as 1, so a tracked model may have been fitted on the columns of `get_dummies`.
            if name in self.sheet.columns and pa.types.is_boolean(self.sheet.columns[name].type):
                self.sheet.columns[name] = self.sheet.columns[name].cast(pa.float64())
        self.reading = Reading(self.sheet, options, findings, training=profile)

    def values(self, column: Column) -> Floats:
        """The column, encoded as in training."""
        name = column.name
        if column.part:
            return part_values(column.part, self.values(column.origin))
        if not is_readable(self.sheet.columns[name]):
            raise ForestlabError(f"{name!r} in {self.sheet.name} holds lists or binary data, unlike in training.")
        if not column.levels:
            numbers = values_like(self.reading, column)
            if numbers.unit != column.unit and ((numbers.unit and column.unit) or "%" in (numbers.unit, column.unit)):
                now, then = (repr(unit) if unit else "no unit" for unit in (numbers.unit, column.unit))
                message = f"{name!r} has {now} in {self.sheet.name} and had {then} in training. Nothing was converted."
                self.findings.notice("other_unit", message, name)
            return encoded(numbers.values, column)
        text = self.reading.text(name)
        codes = level_codes(text, column.levels, guess=False)
        if (unseen := np.isnan(codes) & (text.counts > 0)).any():
            labels = listed((text.distinct[index] for index in np.flatnonzero(unseen)), 4)
            rows = int(text.counts[unseen].sum())
            if column.role == "target" and rows * 5 > text.counts.sum():
                raise ForestlabError(
                    f"The target in {self.sheet.name} has classes that training lacks: {labels}. "
                    f"Spell them as in {self.profile.name}, which has {listed(column.levels, 6)}."
                )
            self.findings.notice(
                "unseen_levels",
                f"{name!r} has levels in {self.sheet.name} that training lacks, read as missing in "
                f"{count(rows, 'row')}: {labels}.",
                name,
            )
        return text.spread(codes)

    def features(self) -> NDArray[np.float32]:
        columns, present = self.profile.features, self.sheet.columns
        if absent := list(dict.fromkeys(c.origin.name for c in columns if c.origin.name not in present)):
            close = nearest(absent[0], sorted(present.keys() - {column.name for column in self.profile.columns}))
            raise ForestlabError(
                f"{self.sheet.name} lacks {count(len(absent), 'column')} of {self.profile.name}: {listed(absent)}. "
                + (f"If {close!r} is meant as {absent[0]!r}, rename it." if close else "Columns are matched by name.")
            )
        return feature_matrix([as_float32(self.values(column)) for column in columns])

    def carried(self, wanted: Sequence[str]) -> pd.DataFrame:
        """The identifiers, then the `wanted` columns under the file's own names and as it holds them."""
        sheet = self.sheet
        names = list(sheet.as_given if sheet.has_header else sheet.columns)
        given = dict(zip(names, sheet.as_given.values(), strict=True))
        with about("--with"):
            asked = names if list(wanted) == ["all"] else find_columns(wanted, names)
        own_names = dict(zip(sheet.columns, names, strict=True))
        cells = {
            name: given[own_names[name]].array if self._is_frame else texts_of(sheet.columns[name])
            for name in (column.name for column in self.profile.columns if column.identifier)
            if name in own_names and own_names[name] not in asked
        }
        return pd.DataFrame(cells | {name: given[name].array for name in asked}, index=pd.RangeIndex(sheet.rows))


def _with_training_names(sheet: Sheet, profile: DataProfile) -> Sheet:
    names = [column.name for column in profile.columns]
    if not sheet.has_header and not profile.has_header:
        for spare in (profile.target, *([profile.weighting.column] if profile.weighting else [])):
            if len(sheet.columns) < len(names):
                names.remove(spare)
        if len(sheet.columns) != len(names):
            raise ForestlabError(
                f"{sheet.name} has {len(sheet.columns)} columns and {profile.name} has {len(profile.columns)}. "
                "With no header they are matched by position, so only the target may be absent."
            )
        return replace(sheet, columns=dict(zip(names, sheet.columns.values(), strict=True)))
    alike = defaultdict(list)
    for name in sheet.columns.keys() - set(names):
        alike[fold(name)].append(name)
    absent = (name for name in names if name not in sheet.columns)
    renamed = {matches[0]: name for name in absent if len(matches := alike[fold(name)]) == 1}
    return replace(sheet, columns={renamed.get(name, name): cells for name, cells in sheet.columns.items()})
