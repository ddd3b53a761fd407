"""What the reader has to say about a table, gathered as it goes."""

from collections import defaultdict

from experiments.data.names import listed
from experiments.report import Notice

NOTICES_OF_A_KIND = 5


class Findings:
    """Steps and notices, folded so that a fault in thousands of columns still takes a few lines."""

    def __init__(self) -> None:
        self._steps: dict[str, list[str]] = {}
        self._notices: dict[str, list[Notice]] = defaultdict(list)

    def step(self, sentence: str, column: str | None = None) -> None:
        """Record what was done. With a column, "{columns}" in the sentence stands for all that it was said of."""
        columns = self._steps.setdefault(sentence, [])
        if column is not None:
            columns.append(column)

    def notice(self, kind: str, message: str, *columns: str) -> None:
        self._notices[kind].append(Notice(kind=kind, message=message, columns=columns))

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(
            sentence.replace("{columns}", listed(columns, 4)) if columns else sentence
            for sentence, columns in self._steps.items()
        )

    @property
    def notices(self) -> tuple[Notice, ...]:
        shown = []
        for kind, notices in self._notices.items():
            shown += notices[:NOTICES_OF_A_KIND]
            if rest := tuple(column for notice in notices[NOTICES_OF_A_KIND:] for column in notice.columns):
                shown.append(Notice(kind=kind, message=f"The same goes for {listed(rest, 4)}.", columns=rest))
        return tuple(shown)
