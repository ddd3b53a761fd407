"""The runs that a chart is about, with their names, colours and unit, and the chart that comes of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Literal

import pandas as pd

from forestlab import wording
from forestlab.charts.marks import Series, Unit
from forestlab.charts.theme import DASHES, KIND_LOOKS, Figure, Swatch, run_colours
from forestlab.conclusions import Conclusions, Part, contenders
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.paired import group_by
from forestlab.kinds import EVERY_KIND
from forestlab.metrics import METRICS
from forestlab.records import ALL_ROWS, Run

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
    listed: Sequence[tuple[str, str, str]] = ()  # name, value and remark, for a phone if the figure is too wide for it


def subject(run: Run) -> str:
    """What is predicted, and on which rows unless they are plain ones."""
    sweep, table = run.sweep, run.side.subject if run.side else ""
    rows = f", on {sweep.details.tested_on}" if sweep.split else ""
    rows += sweep.weight and f", weighted by {sweep.weight}"
    return f"{sweep.target} in {table or sweep.data_name}{ALL_ROWS if sweep.all_rows_of else rows}"


class Scope:
    """The runs of some conclusions, whose errors may share an axis. `squared` keeps the textbook's MSE."""

    def __init__(self, conclusions: Conclusions, *, squared: bool = False) -> None:
        self.conclusions, self.runs = conclusions, conclusions.runs
        sweep = self.runs[0].sweep
        self.task, self.target, self.title = sweep.task, sweep.target, subject(self.runs[0])
        regression = sweep.task == "regression"
        self.unit = Unit(wording.error_axis(sweep), percent=not regression, root=regression)
        self.error_word = wording.error_word(sweep.task)
        if squared and regression:
            self.unit, self.error_word = self.unit_of("mse"), "MSE"

    @property
    def lead(self) -> Run:
        return self.conclusions.lead_run or self.runs[0]

    @cached_property
    def sides(self) -> "dict[str, Scope]":
        """By label. Whatever speaks of one sweep is drawn from these, one by one."""
        found = self.conclusions.sides
        return {label: Scope(side) for label, side in found.items()} if len(found) > 1 else {"": self}

    @cached_property
    def leads(self) -> list[Run]:
        return [side.lead for side in self.sides.values()]

    @cached_property
    def standouts(self) -> list[Run]:
        """Each side's best of each kind of model, its lead first."""
        found = (contenders(side.runs, side.lead) for side in self.sides.values())
        return [same[0] for own in found for same in group_by(own, lambda run: run.kind)]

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
        if any(run.side for run in self.runs):
            return {run.run_id: KIND_LOOKS.get(run.kind.name, (0, "solid"))[1] for run in self.runs}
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
    """The rivals, and then the tree models from the forest down. Several sweeps' runs of a kind are neighbours."""
    return sorted(runs, key=lambda run: list(EVERY_KIND).index(run.settings.model), reverse=True)


def line_legend(series: Iterable[Series]) -> list[Swatch]:
    return [Swatch(each.name, each.colour, each.dash) for each in series]


def stacked(series: Iterable[Series], name: str = "run") -> pd.DataFrame:
    """The series' tables, one below the other and without empty columns, for a download."""
    tables = {each.name: each.table for each in series}
    return pd.concat(tables, names=[name]).reset_index(level=0).reset_index(drop=True).dropna(axis="columns", how="all")


def in_a_row(charts: Sequence[Chart]) -> list[Chart]:
    width: Width = "full" if len(charts) == 1 else "half" if len(charts) in (2, 4) else "third"
    return [replace(chart, width=width) for chart in charts]
