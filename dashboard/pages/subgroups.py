"""The Verdict page's errors by subgroup."""

from functools import lru_cache
from typing import Any

from forestlab import wording
from forestlab.charts.mistakes import subgroup_chart
from forestlab.conclusions.held_out import scored_parts
from forestlab.conclusions.subgroups import Subgroups
from forestlab.errors import ForestlabError
from forestlab.sweeps.subgroups import columns_at_hand, subgroups

from ..components.blocks import Badge, Callout, Cell, Estimate, Section, Table, Text
from ..components.content import content
from ..frame import controls
from ..frame.view import View
from . import failings
from .scope import chosen_run, scope_of
from .sides import each_side

TITLE = "Does it do worse for some rows?"
MOST_OFFERED = 2_000
_subgroups = lru_cache(maxsize=32)(subgroups)


@content
@each_side
def heading(view: View) -> list[Section]:
    asked = view.text("by") or not view.printed
    return [Section([], TITLE)] if asked and scored_parts(chosen_run(view, scope_of(view))) else []


def toolbar(view: View) -> Any:
    runs = [chosen_run(view, side) for side in scope_of(view).sides.values()]
    known = dict.fromkeys(name for run in runs if scored_parts(run) for name in columns_at_hand(run.sweep))
    if not known:
        return None
    names = [*list(known)[:MOST_OFFERED], *filter(None, [view.query.get("by")])]
    options = {"": "Choose a column"} | {name: name for name in names}
    search = controls.switch(view, "spots", "Search the leading features")
    return controls.toolbar(controls.select(view, "by", "Errors by", options), search)


@content
@each_side
def answer(view: View) -> list[Section]:
    scope = scope_of(view)
    run, by = chosen_run(view, scope), view.text("by")
    if not by or not scored_parts(run):
        return []
    try:
        found = subgroups(view.store, run, by, view.files) if view.files else _subgroups(view.store, run, by)
    except ForestlabError as error:
        return [Section([Callout(error.message)])]

    def cells(row: dict[str, Any]) -> list[Cell]:
        error = Estimate.of(found.metric, [row["error"], row["low"], row["high"]], scope.task, stacked=False)
        remark = Badge(text, "warning" if row["worse"] else "neutral") if (text := Subgroups.remark(row)) else ""
        return [row["subgroup"], error, f"{row['rows']:,}", found.text(row["baseline"]), remark]

    header = [found.column, wording.capital(found.measure), "Rows", "Baseline", ""]
    rows, caption = list(map(cells, found.table.to_dict("records"))), found.baseline_note
    table = Table("subgroup-table", "Each subgroup", header, rows, found.table.copy, caption=caption, width="half")
    return [Section([Text(found.sentence), subgroup_chart(scope, found), table])]


@content
@each_side
def weak_spots(view: View) -> list[Section]:
    return [Section(failings.blocks(view, chosen_run(view, scope_of(view))))] if view.flag("spots") else []
