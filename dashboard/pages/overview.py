"""The home page: the chosen runs' four answers, what to be wary of, and the latest sweeps."""

from collections.abc import Sequence
from typing import Any

from dash import html

from dashboard.addresses import home_of
from dashboard.components.blocks import Section
from dashboard.components.content import content
from dashboard.frame import sweep_parts
from dashboard.frame.markup import rendered
from dashboard.frame.page import Page
from dashboard.frame.view import View
from dashboard.pages.answers import answer_cards
from dashboard.pages.new.remedies import advice
from dashboard.pages.scope import history, scopes
from experiments.conclusions.wording import count
from experiments.records import Sweep

RECENT = 8
MOST_NOTICES = 4


def heading(view: View) -> html.Div:
    sweeps = view.sweeps
    targets = list(dict.fromkeys(f"{sweep.target} in {sweep.data_name}" for sweep in sweeps))
    title = f"Predicting {targets[0]}" if len(targets) == 1 else f"Comparing {len(targets)} targets"
    facts = _facts(sweeps[0]) if len(sweeps) == 1 else [count(len(sweeps), "sweep"), count(len(view.runs), "run")]
    note = html.P(sweeps[0].note, className="note") if len(sweeps) == 1 and sweeps[0].note else None
    return html.Div([html.H1(title), html.P(" · ".join(facts)), note], className="page-head")


def notices(view: View) -> Any:
    sweeps = view.sweeps
    found = {
        notice.message: advice(notice)
        for sweep in sweeps
        for notice in sweep.details.report.notices
        if not notice.columns or _concerns(sweep, notice.columns)
    }
    rerun = f"/new?data=stored:{sweeps[0].sweep_id}" if len(sweeps) == 1 else None
    return rendered("notices.html", notices=list(found.values()), shown=MOST_NOTICES, rerun=rerun) if found else None


@content
def answers(view: View) -> list[Section]:
    origins = [callout for scope in scopes(view) for callout in history(view, scope, "selection", "reveal")]
    return [Section([*origins, *answer_cards(view)])]


def recent(view: View) -> Any:
    sweeps = view.all_sweeps()
    return rendered(
        "recent.html",
        sweeps=sweeps[:RECENT],
        total=len(sweeps),
        chosen=view.sweeps,
        everything=view.link("/runs"),
        home_of=home_of,
        parts=sweep_parts,
    )


def _concerns(sweep: Sweep, columns: Sequence[str]) -> bool:
    """A rerun keeps its original's report, also the notices about features that it has left out since."""
    left_out = {column.name for column in sweep.details.report.features}.difference(sweep.details.features)
    return not left_out.issuperset(columns)


def _facts(sweep: Sweep) -> list[str]:
    details = sweep.details
    classes = details.report.classes
    rows = f"{details.n_train:,} training and {details.n_test:,} test rows"
    return [
        f"{len(classes)} classes" if classes else "Regression",
        rows if details.n_test else count(details.n_train, "training row"),
        count(len(details.features), "feature"),
        sweep_parts.started(sweep),
    ]


PAGE = Page(path="/", title="Overview", sections=[heading, notices, answers, recent])
