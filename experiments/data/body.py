"""The rows of a delimited text as typed columns, by Arrow's parser."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import pyarrow as pa
from pyarrow import csv as arrow_csv

from experiments.data.cells import MISSING_MARKS
from experiments.data.findings import Findings
from experiments.data.limits import room_for_threads
from experiments.data.names import counted
from experiments.data.numbers import number_form
from experiments.report import DecimalMark

BLOCK_BYTES = 2**18  # stays in the cache
THREADED_BYTES = 2**22
ROOMY_BLOCK_BYTES = 2**24  # a row must fit in a block
MOST_LOOSE_LINES = 1_000
_PLAIN = re.compile(r"(?:-?[0-9]{1,15}(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?(?:\n|$))+")


@dataclass(frozen=True)
class BodyParser:
    separator: str
    decimal: DecimalMark | None  # None where each column must be seen as text to settle it
    as_text: Collection[int]
    first_rows: Sequence[Sequence[str]]
    findings: Findings

    def parse(self, body: memoryview | bytes, width: int, *, quoted: bool) -> pa.Table | None:
        """The columns, or None if the rows are uneven. Lines of one text are left out as notes."""
        if not len(body):
            return pa.table({str(at): pa.nulls(0) for at in range(width)})
        texts = {str(at): pa.string() for at in (self.as_text if self.decimal else range(width))}
        # Naming the types halves the parser's time and memory. If a cell further down proves the first rows
        # wrong, the parser works them out itself.
        columns = enumerate(zip_longest(*self.first_rows, fillvalue=""))
        numbers = {str(at): pa.float64() for at, cells in columns if _PLAIN.fullmatch("\n".join(filter(None, cells)))}
        for types, block in ((numbers | texts, BLOCK_BYTES), (texts, ROOMY_BLOCK_BYTES)):
            loose: list[str] = []
            try:
                table = self._read(body, width, quoted, types, block, loose)
            except pa.ArrowInvalid:
                continue
            if notes := list(filter(None, loose)):
                self.findings.step(f"Skipped {counted(len(notes), 'line')} of notes, such as {min(notes)[:40]!r}.")
            return table
        return None

    def texts(self, body: memoryview | bytes, width: int, *, quoted: bool) -> pa.Table | None:
        """The same rows, with every cell as it is written."""
        return replace(self, decimal=None, first_rows=()).parse(body, width, quoted=quoted)

    def _read(
        self,
        body: memoryview | bytes,
        width: int,
        quoted: bool,
        types: dict[str, pa.DataType],
        block: int,
        loose: list[str],
    ) -> pa.Table:
        def on_uneven(row: arrow_csv.InvalidRow) -> str:
            line = row.text.strip()
            loose.append(line)
            is_note = row.actual_columns == 1 and "\n" not in line and not number_form(line)
            return "skip" if is_note and len(loose) < MOST_LOOSE_LINES else "error"

        # A block yields a chunk for each column, so wide tables need large blocks.
        block = min(max(block, 8192 * width), 2**28)
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            read_options=arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(width)],
                use_threads=len(body) > THREADED_BYTES and room_for_threads(),
                block_size=block,
            ),
            parse_options=arrow_csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=quoted, invalid_row_handler=on_uneven
            ),
            convert_options=arrow_csv.ConvertOptions(
                column_types=types,
                # "-nan" parses as NaN anyway. Listed, it makes the parser look twice at every negative number.
                null_values=sorted(MISSING_MARKS - {"-nan"}),
                true_values=[],
                false_values=[],
                decimal_point=self.decimal or ".",
            ),
        )
