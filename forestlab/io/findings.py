"""The steps and notices that gather while a table is read."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from forestlab.profile import Notice, Remedy
from forestlab.wording import listed

NOTICES_OF_A_KIND = 5
SPANS_SHOWN = 50


def _lines_text(lines: Sequence[int]) -> str:
    """Such as "line 2" or "lines 2, 7-9"."""
    runs = groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0])
    spans = [[line for _, line in run] for _, run in runs]
    shown = ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans[:SPANS_SHOWN])
    rest = sum(map(len, spans[SPANS_SHOWN:]))
    return f"line{'s' if len(lines) > 1 else ''} {shown}" + (f" and {rest:,} more" if rest else "")


class Findings:
    """Steps and notices, folded so that a fault in thousands of columns still takes a few lines."""

    def __init__(self) -> None:
        self._steps: dict[str, list[str]] = {}
        self._notices: dict[str, list[Notice]] = defaultdict(list)
        self._skipped: dict[tuple[str, str, str | None], dict[int, str]] = defaultdict(dict)

    def step(self, sentence: str, column: str | None = None) -> None:
        """Record what was done. With a column, "{columns}" in the sentence stands for all that it was said of."""
        columns = self._steps.setdefault(sentence, [])
        if column is not None:
            columns.append(column)

    def notice(self, kind: str, message: str, *columns: str, remedy: Remedy | None = None) -> None:
        self._notices[kind].append(Notice(kind=kind, message=message, columns=columns, remedy=remedy))

    def forget(self, column: str) -> None:
        """Take back what was said of a column alone, now that it is no feature."""
        for notices in self._notices.values():
            notices[:] = [notice for notice in notices if notice.columns != (column,)]
        for sentence in [sentence for sentence, columns in self._steps.items() if columns == [column]]:
            del self._steps[sentence]

    def skipped(self, file: str, what: str, line: int, text: str = "", option: str | None = None) -> None:
        """Record a line, counted from 1, that is not data. Those of one kind share a notice."""
        self._skipped[file, what, option][line] = text.strip()[:40]

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(
            sentence.replace("{columns}", listed(columns, 4)) if columns else sentence
            for sentence, columns in self._steps.items()
        )

    @property
    def notices(self) -> tuple[Notice, ...]:
        shown = []
        for (file, what, option), lines in self._skipped.items():
            texts = listed(dict.fromkeys(filter(None, lines.values())), 2)
            message = f"Skipped {_lines_text(list(lines))} of {file} ({what}){texts and ': '}{texts}."
            shown.append(Notice(kind="skipped_rows", message=message, remedy=Remedy(option=option) if option else None))
        for kind, notices in self._notices.items():
            shown += notices[:NOTICES_OF_A_KIND]
            rest = notices[NOTICES_OF_A_KIND:]
            shown += (notice for notice in rest if not notice.columns)
            if columns := tuple(column for notice in rest for column in notice.columns):
                values = tuple(value for notice in rest if notice.remedy for value in notice.remedy.values)
                remedy = rest[0].remedy and Remedy(option=rest[0].remedy.option, values=values)
                message = f"The same goes for {listed(columns, 4)}."
                shown.append(Notice(kind=kind, message=message, columns=columns, remedy=remedy))
        return tuple(shown)
