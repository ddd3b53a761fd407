"""The runs that a page of answers is about: the chosen ones, in groups whose errors may share an axis."""

from functools import lru_cache
from typing import Any

from dash import html

from forestlab.charts.scope import Scope
from forestlab.conclusions import Conclusions, comparable_groups, conclude
from forestlab.conclusions.paired import group_by
from forestlab.conclusions.validation import weighting
from forestlab.records import Run
from forestlab.sweeps import lineage
from forestlab.sweeps.sides import side_by_side
from forestlab.wording import headed

from ..components.blocks import Callout
from ..frame import controls, selection, sweep_parts
from ..frame.view import View

GROUP = "group"


class OneSide(View):
    """The same request, for which `scope_of` is one side of a comparison. What is read from it counts for the view."""

    def __init__(self, view: View, scope: Scope) -> None:
        vars(self).update(vars(view))
        self.scope = scope


@lru_cache(maxsize=64)
def groups(runs: tuple[Run, ...], picked: frozenset[str] = frozenset()) -> list[Scope]:
    """Runs keep their identity until their sweep changes, so what was concluded from them can be kept as long."""
    return [Scope(conclude(group, picked=picked)) for group in comparable_groups(runs)]


@lru_cache(maxsize=64)
def _concluded(runs: tuple[Run, ...], picked: frozenset[str]) -> Conclusions:
    return conclude(side_by_side(runs), picked=picked)


def everything(view: View) -> Conclusions:
    """From all the chosen runs, as `forestlab compare` draws them."""
    parts = view.selection.text.split(",")
    whole = {sweep.sweep_id for sweep in view.sweeps if selection.encode([sweep]) in parts}
    return _concluded(tuple(view.runs), frozenset(run.run_id for run in view.runs if run.sweep.sweep_id not in whole))


def scopes(view: View) -> list[Scope]:
    found = everything(view)
    return groups(found.runs, found.picked)


def scope_of(view: View) -> Scope:
    if isinstance(view, OneSide):
        return view.scope
    found = scopes(view)
    return found[int(view.choice(GROUP, [str(index) for index in range(len(found))]))]


def switcher(view: View) -> Any:
    """A page's first section: any damage to its runs, their weights, and a choice among several groups."""
    found, faults = scopes(view), scope_of(view).conclusions.damage
    notices = [sweep_parts.notice(" ".join(faults), "warning")] if faults else []
    notices += [html.P(sentence, className="muted") for sentence in weighting(scope_of(view).lead.sweep)]
    if len(found) == 1:
        return notices if notices[1:] else next(iter(notices), None)
    options = {str(index): f"{scope.title} ({scope.task})" for index, scope in enumerate(found)}
    subjects = {side.subject for scope in found if (side := scope.lead.side)}
    why = f"The chosen runs predict {len(subjects)} different things, so their errors are shown apart."
    if len(subjects) == 1:
        weighted = len({scope.lead.sweep.weight for scope in found}) > 1
        how = "weigh their rows differently" if weighted else "hold out different rows"
        why = f"The chosen runs {how}, so their errors cannot be compared and are shown apart."
    choice = controls.toolbar(controls.select(view, GROUP, "Target", options), html.P(why, className="muted mb-1"))
    return [choice, *notices] if notices else choice


def history(view: View, scope: Scope, *topics: str) -> list[Callout]:
    """What each rerun among the runs says on the given topics of `lineage.answers`."""
    return [
        Callout(
            " ".join([found.sentence, *found.notes]),
            title=headed(own[0].side.label if own[0].side else "", found.question),
        )
        for own in group_by(scope.runs, lambda run: run.sweep.sweep_id)
        if own[0].sweep.rerun_of
        for found in lineage.answers(view.store, own[0].sweep, conclude(own).lead_run)
        if found.topic in topics
    ]


def run_select(view: View, scope: Scope) -> Any:
    options = {run_id[:8]: name for run_id, name in scope.names.items()}
    return controls.select(view, "run", "Run", options, scope.lead.run_id[:8]) if len(options) > 1 else None


def chosen_run(view: View, scope: Scope) -> Run:
    """The run that `run_select` names."""
    prefix = view.text("run")
    return next((run for run in scope.runs if run.run_id[:8] == prefix), scope.lead)


def predict_link(view: View, run: Run) -> tuple[str, str]:
    return "Predict with it", view.link("/predict", group=view.text(GROUP, "0"), run=run.run_id[:8])
