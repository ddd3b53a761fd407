"""The runs that a page of answers is about: one group whose errors may share an axis, with names and colours."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd
from dash import html

from forestlab import wording
from forestlab.charts.marks import Series, Unit, error_unit
from forestlab.charts.theme import DASHES, run_colours
from forestlab.conclusions import Conclusions, comparable_groups, conclude
from forestlab.conclusions.paired import group_by
from forestlab.parameters import Task
from forestlab.records import Run
from forestlab.sweeps import lineage

from ..components.blocks import Callout, Swatch
from ..frame import controls, sweep_parts
from ..frame.view import View

GROUP = "group"


@dataclass(frozen=True, eq=False)
class Scope:
    runs: tuple[Run, ...]

    @cached_property
    def conclusions(self) -> Conclusions:
        return conclude(self.runs)

    @property
    def lead(self) -> Run:
        return self.conclusions.lead_run or self.runs[0]

    @property
    def title(self) -> str:
        return f"{self.runs[0].sweep.target} in {self.runs[0].sweep.data_name}"

    @property
    def task(self) -> Task | None:
        return self.runs[0].sweep.task

    @property
    def unit(self) -> Unit:
        return error_unit(self.runs[0].sweep)

    @cached_property
    def names(self) -> Mapping[str, str]:
        """By run id, and all different."""
        return wording.run_labels(self.runs)

    @cached_property
    def colours(self) -> Mapping[str, str]:
        return dict(zip(self.names, run_colours([run.settings for run in self.runs]), strict=True))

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

    def run_select(self, view: View, runs: Iterable[Run]) -> Any:
        options = {run.run_id[:8]: self.names[run.run_id] for run in runs}
        return controls.select(view, "run", "Run", options, self.lead.run_id[:8]) if len(options) > 1 else None

    def chosen_run(self, view: View) -> Run:
        """The run that `run_select` names."""
        prefix = view.text("run")
        return next((run for run in self.runs if run.run_id[:8] == prefix), self.lead)


@lru_cache(maxsize=32)
def _scopes(runs: tuple[Run, ...]) -> list[Scope]:
    return [Scope(tuple(group)) for group in comparable_groups(runs)]


def scopes(view: View) -> list[Scope]:
    # Runs keep their identity until their sweep changes, so what was concluded from them can be kept as long.
    return _scopes(tuple(view.runs))


def scope_of(view: View) -> Scope:
    found = scopes(view)
    return found[int(view.choice(GROUP, [str(index) for index in range(len(found))]))]


def switcher(view: View) -> Any:
    """A page's first section: any damage to its runs, and a choice among the groups when there are several."""
    found, faults = scopes(view), scope_of(view).conclusions.damage
    notice = sweep_parts.notice(" ".join(faults), "warning") if faults else None
    if len(found) == 1:
        return notice
    options = {str(index): f"{scope.title} ({scope.task})" for index, scope in enumerate(found)}
    why = f"The chosen runs predict {len(found)} different things, so their errors are shown apart."
    choice = controls.toolbar(controls.select(view, GROUP, "Target", options), html.P(why, className="muted mb-1"))
    return [choice, notice] if notice else choice


def history(view: View, scope: Scope, *topics: str) -> list[Callout]:
    """What each rerun among the runs says on the given topics of `lineage.answers`."""
    return [
        Callout(" ".join([found.sentence, *found.notes]), title=found.question)
        for own in group_by(scope.runs, lambda run: run.sweep.sweep_id)
        if own[0].sweep.rerun_of
        for found in lineage.answers(view.store, own[0].sweep, conclude(own).lead_run)
        if found.topic in topics
    ]


def by_model(runs: Iterable[Run]) -> list[Run]:
    """Forests, then bagging, then single trees: from the most elaborate model to the plainest."""
    return sorted(runs, key=lambda run: ("forest", "bagging", "tree").index(run.settings.model))


def line_legend(series: Iterable[Series]) -> list[Swatch]:
    return [Swatch(each.name, each.colour, each.dash) for each in series]


def stacked(series: Iterable[Series], name: str = "run") -> pd.DataFrame:
    """The series' tables, one below the other, for a download."""
    tables = {each.name: each.table for each in series}
    return pd.concat(tables, names=[name]).reset_index(level=0).reset_index(drop=True)
