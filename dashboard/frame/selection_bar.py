"""The bar above every comparing page: which runs are chosen, and what can be done with them."""

from typing import Any

from dash import html

from dashboard.frame import states, sweep_parts
from dashboard.frame.controls import action_button, job_button
from dashboard.frame.view import View
from experiments.conclusions.wording import count
from experiments.records import Sweep


def selection_bar(view: View) -> list[Any]:
    sweeps = view.sweeps
    notices = [sweep_parts.standing(sweep) for sweep in sweeps]
    if missing := view.selection.missing:
        notices.append(states.notice(f"Not in this store, or deleted: {', '.join(missing)}.", "warning"))
    if not sweeps:
        return notices
    tags = [*sweep_parts.tags(sweeps[0]), _original(view, sweeps[0])] if len(sweeps) == 1 else []
    bar = html.Div([_picker_button(view), *tags, html.Div(_actions(view), className="actions")], className="selection")
    return [bar, *filter(None, notices)]


def _picker_button(view: View) -> html.Button:
    sweeps, chosen = view.sweeps, len(view.runs)
    name, size = count(len(sweeps), "sweep"), count(chosen, "run")
    if len(sweeps) == 1:
        name = sweeps[0].name
        if chosen < sweeps[0].planned_runs:
            size = f"{chosen} of {count(sweeps[0].planned_runs, 'run')}"
    label = [html.Strong(name), html.Span(size)]
    return action_button(label, "pick", id="open-picker", className="selection-button", title="Choose runs (S)")


def _original(view: View, sweep: Sweep) -> html.Button | None:
    if not sweep.rerun_of or sweep.rerun_kind == "reveal":
        return None
    both = {"runs": f"{sweep.rerun_of},{view.selection.text}"}
    return action_button("+ the original", "set", both, className="link", title="Compare with what this was rerun from")


def _actions(view: View) -> list[Any]:
    actions = []
    if len(view.sweeps) == 1 and (sweep := view.sweeps[0]).status == "finished":
        if sweep.blind:
            hint = "Record what is recommended now, then compute the test results"
            actions.append(job_button("Reveal", "reveal", primary=True, title=hint, id=sweep.sweep_id))
        alone = len(view.runs) == 1 < sweep.planned_runs
        actions += sweep_parts.rerun_buttons(view, view.runs[0] if alone else sweep)
    if view.runs:
        actions.append(action_button("Report", "report", title="One self-contained HTML file"))
    return actions
