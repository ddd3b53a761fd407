"""The runs that a chart is about, with their names, colours and unit, and the chart that comes of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from forestlab import wording
from forestlab.charts.marks import Series, Unit
from forestlab.charts.theme import DASHES, Figure, Swatch, run_colours
from forestlab.conclusions import Conclusions, Part
from forestlab.conclusions.held_out import held_out_part
from forestlab.kinds import EVERY_KIND
from forestlab.metrics import METRICS
from forestlab.records import Run, Sweep

Width = Literal["full", "half", "third"]


@dataclass(frozen=True)
class Chart:
    """A figure with its words. `key` is unique on a page; `data` is called only when the numbers are downloaded."""

    key: str
    title: str
    figure: Figure
    data: Callable[[], pd.DataFrame]
    _: KW_ONLY
    caption: str = ""
    legend: Sequence[Swatch] = ()  # a click on an entry hides the traces whose `legendgroup` is its text
    width: Width = "full"
    lead: str = ""  # a sentence above the figure
    link: tuple[str, str] | None = None  # text and address


def subject(sweep: Sweep) -> str:
    """What is predicted, and on which rows unless they are plain ones."""
    rows = f", on {sweep.details.tested_on}" if sweep.split else ""
    return f"{sweep.target} in {sweep.data_name}{rows}"


class Scope:
    """The runs of some conclusions, whose errors may share an axis. `squared` keeps the textbook's MSE."""

    def __init__(self, conclusions: Conclusions, *, squared: bool = False) -> None:
        self.conclusions, self.runs = conclusions, conclusions.runs
        sweep = self.runs[0].sweep
        self.task, self.target, self.title = sweep.task, sweep.target, subject(sweep)
        regression = sweep.task == "regression"
        self.unit = Unit(wording.error_axis(sweep), percent=not regression, root=regression)
        self.error_word = wording.error_word(sweep.task)
        if squared and regression:
            self.unit, self.error_word = self.unit_of("mse"), "MSE"

    @property
    def lead(self) -> Run:
        return self.conclusions.lead_run or self.runs[0]

    @cached_property
    def held_out(self) -> Part:
        """The part on which the ensembles are tuned."""
        return held_out_part(next((run for run in self.runs if run.kind.has_oob), self.lead))

    @cached_property
    def names(self) -> Mapping[str, str]:
        """By run id, and all different."""
        return wording.run_labels(self.runs)

    @cached_property
    def colours(self) -> Mapping[str, str]:
        return dict(zip(self.names, run_colours(self.runs), strict=True))

    @cached_property
    def _dashes(self) -> Mapping[str, str]:
        """Runs that share a colour differ in line style. The best of each model is solid."""
        seen: Counter[str] = Counter()
        dashes = {}
        for run in dict.fromkeys([*self.conclusions.verdict.runs, *self.runs]):
            run_id, colour = run.run_id, self.colours[run.run_id]
            dashes[run_id] = DASHES[seen[colour] % len(DASHES)]
            seen[colour] += 1
        return dashes

    def series(self, run: Run, table: pd.DataFrame) -> Series:
        return Series(self.names[run.run_id], self.colours[run.run_id], table, self._dashes[run.run_id])

    def swatch(self, run: Run) -> Swatch:
        return Swatch(self.names[run.run_id], self.colours[run.run_id])

    def unit_of(self, name: str) -> Unit:
        metric = METRICS[name]
        if metric.unit == "error":
            return self.unit
        within = {"target": f" ({self.target})", "squared": f" ({self.target}²)"}.get(metric.unit, "")
        return Unit(metric.label + within, metric.unit == "share")

    def label_of(self, name: str) -> str:
        return wording.capital(self.error_word) if name == "error" else METRICS[name].label


def part_names(*parts: str, suffix: str = "") -> dict[str, str]:
    """As a control or a legend names them."""
    return {part: wording.capital(wording.PART_NAMES[part]) + suffix for part in parts}


def scored(runs: Iterable[Run], parts: Mapping[str, str]) -> dict[str, str]:
    """Those of the named `parts` on which some run has an error."""
    known = {name for run in runs for name in run.metrics}
    return {part: name for part, name in parts.items() if f"{part}_error" in known}


def elaborate_first(runs: Iterable[Run]) -> list[Run]:
    """The rivals, and then the tree models from the forest down."""
    return sorted(runs, key=lambda run: list(EVERY_KIND).index(run.settings.model), reverse=True)


def line_legend(series: Iterable[Series]) -> list[Swatch]:
    return [Swatch(each.name, each.colour, each.dash) for each in series]


def stacked(series: Iterable[Series], name: str = "run") -> pd.DataFrame:
    """The series' tables, one below the other and without empty columns, for a download."""
    tables = {each.name: each.table for each in series}
    return pd.concat(tables, names=[name]).reset_index(level=0).reset_index(drop=True).dropna(axis="columns", how="all")
