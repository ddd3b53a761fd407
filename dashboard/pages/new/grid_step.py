"""The form's last steps: the grid, the size of the job, and Start."""

from typing import Any

from dash import html

from dashboard.frame import controls
from dashboard.frame.view import View
from dashboard.pages.new import fields
from dashboard.pages.new.draft import Draft, shown
from dashboard.pages.new.table_steps import panel, refusal, step
from experiments.conclusions.wording import count
from experiments.errors import ForestlabError
from experiments.sweeps.grid import job_size, run_name
from experiments.sweeps.job import Job, prepare

NAMED_RUNS = 12


def checked(sweep: Draft) -> Job:
    """Every check that the job itself would make, so that a refusal comes while the form is still open."""
    return prepare(*sweep.resolve())


@step
def grid(view: View, sweep: Draft) -> Any:
    names = shown(sweep)

    def entries(group: tuple[fields.Field, ...]) -> html.Div:
        present = [fields.control(view, each, getattr(sweep.base, each.name)) for each in group if each.name in names]
        return html.Div(present, className="fields")

    wanted = any(field.name in view.query for field in fields.MORE)
    return panel(
        4,
        "Grid",
        controls.toggles(view, "models", "Models", fields.MODELS, sweep.base.models),
        entries(fields.GRID),
        html.Details([html.Summary("More options"), entries(fields.MORE)], open=wanted),
    )


@step
def size(view: View, sweep: Draft) -> Any:
    sweep.report()  # The steps above explain a table that cannot be read.
    try:
        job = checked(sweep)
    except ForestlabError as error:
        return html.Div([refusal(error), _start(disabled=True)], className="launch", role="status")
    runs, fits, trees = job_size(*sweep.resolve())
    names = [run_name(settings) for settings in job.grid[:NAMED_RUNS]]
    rest = f" and {runs - len(names):,} more" if runs > len(names) else ""
    rows = count(len(job.bench.first_split.train), "training row")
    total = html.Strong(f"{count(runs, 'run')} · {count(fits, 'fit')} · {count(trees, 'tree')} on {rows}")
    text = html.Div([total, html.P(", ".join(names) + rest)])
    return html.Div([text, _start(disabled=False)], className="launch", role="status")


def _start(*, disabled: bool) -> html.Button:
    return controls.action_button("Start the sweep", "startSweep", className="btn btn-primary", disabled=disabled)
