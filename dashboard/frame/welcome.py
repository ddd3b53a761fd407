"""What a comparing page shows while it has no runs to compare."""

import dash_bootstrap_components as dbc
from dash import html

from dashboard.frame import states
from dashboard.frame.controls import action_button, job_button, link_button, upload_button
from dashboard.frame.view import View

QUESTIONS = {
    "How many trees?": "The size beyond which more trees no longer pay, at a tolerance that you choose.",
    "Which m?": "The numbers of features per split that cannot be told from the best one.",
    "Which features?": "Rankings by several methods, with their spread, and what is only noise.",
    "Does the forest win?": "Paired tests against bagging, a single tree and always guessing.",
}


def no_runs(view: View) -> html.Div:
    if not any(sweep.kind == "sweep" for sweep in view.all_sweeps()):
        return _first_visit()
    if any(sweep.status == "running" for sweep in view.sweeps):
        return states.empty("The first trees are growing", "Runs appear here as they finish.", whole_page=True)
    choose = action_button("Choose runs", "pick", primary=True)
    title = "No run of this sweep finished" if view.sweeps else "No runs are chosen"
    text = "Choose a whole sweep, or runs from several, and every page compares them."
    return states.empty(title, text, choose, link_button("New sweep", "/new"), whole_page=True)


def _first_visit() -> html.Div:
    start = states.empty(
        "From a table to a defended answer",
        "This store has no sweeps yet. Upload a table, or look around with the demo studies first.",
        upload_button("Upload a table", "data", primary=True),
        job_button("Run the demo", "demo"),
        link_button("Pick a built-in table", "/new"),
        whole_page=True,
    )
    questions = [dbc.Card([html.H2(title), html.P(text)], class_name="panel") for title, text in QUESTIONS.items()]
    return html.Div([start, html.Div(questions, className="questions")], className="welcome")
