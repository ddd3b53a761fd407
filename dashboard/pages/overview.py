"""The home page: the chosen runs' answers at a glance, what to be wary of, and the latest sweeps."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dash import html

from forestlab.charts.curves import curves_chart, has_curve, readable_curves
from forestlab.charts.rankings import ranking_chart
from forestlab.charts.scope import Width
from forestlab.charts.sides import m_chart, moves_chart
from forestlab.conclusions import enough_trees
from forestlab.conclusions.needs import QUESTION as NEEDED
from forestlab.conclusions.quality import HOW_GOOD, quality
from forestlab.conclusions.subjects import gather, same_subject
from forestlab.parameters import SETTINGS
from forestlab.profile import Notice
from forestlab.records import Sweep
from forestlab.sweeps.result import data_notices
from forestlab.wording import Said, count, lead_and_rest, together

from ..components.blocks import Block, Callout, Chart, Note, Section
from ..components.content import content
from ..frame import sweep_parts
from ..frame.markup import rendered
from ..frame.selection import home_of
from ..frame.view import Page, View
from ..options import rerun_link
from . import effects, features, trajectories, tuning, verdict
from .footing import footings
from .new.fields import about_data
from .scope import GROUP, Scope, history, scopes
from .sides import of_each, what_differs

HEIGHT = 230
LEADERS = 7
RECENT = 8
MOST_NOTICES = 4
Glance = tuple[str, Chart | None]


def _trees(scope: Scope, view: View) -> Glance:
    tolerance = trajectories.tolerance_of(view)
    sentence = of_each(scope, lambda side: enough_trees(side.lead, tolerance).sentence)
    if len(scope.sides) == 1:
        found = enough_trees(scope.lead, tolerance)
        return sentence, trajectories.fit_chart(scope, found, HEIGHT) if found.enough else None
    runs = [run for run in readable_curves(scope, scope.leads) if has_curve(run)]
    return sentence, curves_chart(scope, runs, [scope.held_out], tolerance=tolerance, height=HEIGHT) if runs else None


def _m(scope: Scope, _: View) -> Glance:
    sentence = of_each(scope, lambda side: side.conclusions.tuning["m"].sentence)
    if len(scope.sides) > 1:
        return sentence, m_chart(scope, HEIGHT)
    found = tuning.m_tuning(scope)
    return sentence, tuning.setting_chart(scope, found, height=HEIGHT) if found else None


def _features(scope: Scope, _: View) -> Glance:
    sentence = of_each(scope, lambda side: side.conclusions.features.sentence)
    for moves in scope.conclusions.moves:
        chart = moves_chart(scope, moves, list(moves.ranks.index[:LEADERS]))
        return Said(lead_and_rest(sentence)[0], "\n".join(moves.sentences)), chart
    if (lead := scope.conclusions.features.lead) is None:
        return sentence, None
    return sentence, ranking_chart(scope, lead, lead.table.head(LEADERS), HEIGHT)


def _verdict(scope: Scope, _: View) -> Glance:
    found = scope.conclusions.verdict
    height = HEIGHT if len(found.runs) <= LEADERS else None
    sentence = found.sentence if len(scope.sides) == 1 else Said(lead_and_rest(found.sentence)[0])
    return sentence, verdict.interval_chart(scope, found, found.part, "error", height)


GLANCES: dict[str, tuple[str, Callable[[Scope, View], Glance]]] = {
    "trajectories": (trajectories.QUESTION, _trees),
    "tuning": (tuning.QUESTION, _m),
    "features": (features.QUESTION, _features),
    "verdict": (verdict.QUESTION, _verdict),
}


def answer_cards(view: View) -> list[Block]:
    """The cards of each group of runs that may share an axis, after any damage that bears on them."""
    found = scopes(view)
    faults = [" ".join(scope.conclusions.damage) for scope in found]
    cards: list[Block] = [Callout(text, "warning") for text in faults if text]
    for index, scope in enumerate(found):
        caption = scope.title if len(found) > 1 else ""
        cards.append(
            Note(
                HOW_GOOD, of_each(scope, lambda side: quality(side.lead), brief=False), caption=caption, prominent=True
            )
        )
        for page, (question, glance) in GLANCES.items():
            sentence, chart = glance(scope, view)
            link = page.capitalize(), view.link(f"/{page}", None, **({GROUP: index} if index else {}))
            if chart is None:
                cards.append(Note(question, sentence, caption=caption, link=link, width="half"))
            else:
                key = f"overview-{page}-{index + 1}"
                cards.append(
                    replace(chart, key=key, title=question, lead=sentence, caption=caption, link=link, width="half")
                )
        link = "Effects", view.link("/effects", None, **({GROUP: index} if index else {}))
        cards += effects.glance(scope, link, f"-{index + 1}")
        cards += _further(scope, view, index)
    return cards


def _further(scope: Scope, view: View, index: int) -> list[Block]:
    """The answers that only some sweeps have, each by its lead alone."""
    found, group = scope.conclusions, {GROUP: index} if index else {}
    said: dict[tuple[str, str], dict[str, str]] = {}
    for label, side in found.sides.items():
        for name in (name for name in side.tuning if name != "m"):
            said.setdefault((f"Which {SETTINGS[name].term}?", "tuning"), {})[label] = side.tuning[name].sentence
    if any(side.needs and side.needs.measured for side in found.sides.values()):
        said[NEEDED, "features"] = {label: side.needs.sentence for label, side in found.sides.items() if side.needs}
    width: Width = "full" if len(said) == 1 else "half" if len(said) % 3 else "third"
    return [
        Note(
            question,
            Said(together(own, len(found.sides)).lead),
            link=(page.capitalize(), view.link(f"/{page}", None, **group)),
            width=width,
        )
        for (question, page), own in said.items()
    ]


def targets(view: View) -> list[str]:
    return [f"{own[0].target} in {own[0].data_name}" for own in gather(view.sweeps, same_subject)]


def heading(view: View) -> html.Div:
    sweeps = view.sweeps
    names = targets(view)
    title = f"Predicting {names[0]}" if len(names) == 1 else f"Comparing {len(names)} targets"
    facts = _facts(sweeps[0]) if len(sweeps) == 1 else [count(len(sweeps), "sweep"), count(len(view.runs), "run")]
    note = html.P(sweeps[0].note, className="note") if len(sweeps) == 1 and sweeps[0].note else None
    return html.Div([html.H1(title), html.P(" · ".join(facts)), note], className="page-head")


@content
def differences(view: View) -> list[Section]:
    return [Section(blocks)] if (blocks := what_differs(view)) else []


@content
def footing(view: View) -> list[Section]:
    return [Section(footings(view.sweeps))]


def notices(view: View) -> Any:
    def remedy(notice: Notice) -> html.A | None:
        link = rerun_link(notice, view.sweeps[0]) if len(view.sweeps) == 1 else None
        return link and html.A(link[0], href=link[1])

    return about_data([(notice.message, remedy(notice)) for notice in data_notices(view.sweeps)], MOST_NOTICES)


@content
def answers(view: View) -> list[Section]:
    origins = [callout for scope in scopes(view) for callout in history(view, scope, "all_rows", "selection", "reveal")]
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


def _facts(sweep: Sweep) -> list[str]:
    details = sweep.details
    classes = sweep.profile.classes
    rows = f"{details.n_train:,} training and {details.n_test:,} test rows"
    return [
        f"{len(classes)} classes" if classes else "Regression",
        rows if details.n_test else count(details.n_train, "training row"),
        count(len(details.features), "feature"),
        sweep_parts.started(sweep),
    ]


PAGE = Page(path="/", title="Overview", sections=[heading, differences, footing, notices, answers, recent])
