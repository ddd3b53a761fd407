"""The home page: the chosen runs' answers at a glance, what to be wary of, and the latest sweeps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dash import html

from forestlab.charts.curves import curves_chart, has_curve, readable_curves
from forestlab.charts.mistakes import confusion_chart
from forestlab.charts.rankings import ranking_chart
from forestlab.charts.scores import residual_charts
from forestlab.charts.sides import m_chart, moves_chart
from forestlab.conclusions import enough_trees, residuals
from forestlab.conclusions.held_out import telling_part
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
from ..frame.sweep_parts import HOW_WELL, WHAT_DRIVES, WHICH_SETTINGS
from ..frame.view import Page, View
from ..options import rerun_link
from . import effects, features, mistakes, trajectories, tuning, verdict
from .footing import footings
from .scope import GROUP, Scope, history, scopes
from .sides import of_each, what_differs

HEIGHT, CLASS_HEIGHT = 230, 40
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
    return sentence, tuning.setting_chart(scope, found, height=HEIGHT) if found and found.runs[1:] else None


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


def _quality(scope: Scope, _: View) -> Glance:
    sentence = of_each(scope, lambda side: quality(side.lead), brief=False)
    if len(scope.sides) > 1:
        return sentence, None
    run, part = scope.lead, telling_part(scope.lead)
    chart: Chart | None
    if found := residuals(run, part):
        chart = replace(next(residual_charts(found, scope.target, scope.colours[run.run_id], "")), legend=())
    elif not (chart := confusion_chart(scope, run, part)) or chart.width != "half":
        return sentence, None
    height = max(HEIGHT, CLASS_HEIGHT * len(run.sweep.profile.classes))
    return sentence, replace(chart, figure=chart.figure | {"layout": chart.figure["layout"] | {"height": height}})


GLANCES: dict[str, tuple[str, Callable[[Scope, View], Glance]]] = {
    "quality": (HOW_GOOD, _quality),
    "verdict": (verdict.QUESTION, _verdict),
    "features": (features.QUESTION, _features),
    "trajectories": (trajectories.QUESTION, _trees),
    "tuning": (tuning.QUESTION, _m),
}


@dataclass(frozen=True)
class Cards:
    """The answers of one group of runs that may share an axis, for this page and the report's summary."""

    view: View
    scope: Scope
    index: int
    caption: str

    def link(self, page: str) -> tuple[str, str]:
        return page.capitalize(), self.view.link(f"/{page}", None, **({GROUP: self.index} if self.index else {}))

    def card(self, topic: str, page: str = "") -> Note | Chart:
        question, glance = GLANCES[topic]
        sentence, chart = glance(self.scope, self.view)
        link, key = self.link(page or topic), f"overview-{topic}-{self.index + 1}"
        if chart is None:
            return Note(question, sentence, caption=self.caption, link=link, width="half")
        return replace(chart, key=key, title=question, lead=sentence, caption=self.caption, link=link, width="half")

    def drivers(self) -> list[Block]:
        """The ranking, and the curves of its leaders."""
        directions = effects.glance(self.scope, self.link("effects"), f"-{self.index + 1}")
        return [replace(self.card("features"), width="half" if directions else "full"), *directions]

    def leads(self, question: str, page: str, sentence: Callable[[Scope], str | None]) -> list[Note]:
        """An answer that only some sweeps have, by its lead alone."""
        sides = self.scope.sides
        said = {label: text for label, side in sides.items() if (text := sentence(side))}
        return [Note(question, Said(together(said, len(sides)).lead), link=self.link(page))] if said else []


def cards_of(view: View) -> list[Cards]:
    found = scopes(view)
    return [Cards(view, scope, index, scope.title if found[1:] else "") for index, scope in enumerate(found)]


def _threshold(view: View, side: Scope) -> str | None:
    return found.sentence if (found := mistakes.threshold(view, side, side.lead)) else None


def _needed(side: Scope) -> str | None:
    return needs.sentence if (needs := side.conclusions.needs) and needs.measured else None


def _setting(name: str, side: Scope) -> str | None:
    return found.sentence if (found := side.conclusions.tuning.get(name)) else None


def _by_question(own: Cards) -> list[Section]:
    good, real = own.card("quality", "verdict"), own.card("verdict")
    if isinstance(good, Note):
        good, real = replace(good, width="full", prominent=True, link=None), replace(real, width="full")
    names = dict.fromkeys(name for side in own.scope.conclusions.sides.values() for name in side.tuning if name != "m")
    others = [
        note for name in names for note in own.leads(f"Which {SETTINGS[name].term}?", "tuning", partial(_setting, name))
    ]
    return [
        Section([good, real, *own.leads("Which threshold?", "verdict", partial(_threshold, own.view))], HOW_WELL),
        Section([*own.drivers(), *own.leads(NEEDED, "features", _needed)], WHAT_DRIVES),
        Section([own.card("trajectories"), own.card("tuning"), *others], WHICH_SETTINGS),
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

    found = [(notice.message, remedy(notice)) for notice in data_notices(view.sweeps)]
    return sweep_parts.about_data(found, MOST_NOTICES)


@content
def answers(view: View) -> list[Section]:
    found = cards_of(view)
    origins = [callout for own in found for callout in history(view, own.scope, "all_rows", "selection", "reveal")]
    faults = [Callout(text, "warning") for own in found if (text := " ".join(own.scope.conclusions.damage))]
    return [Section([*origins, *faults]), *(section for own in found for section in _by_question(own))]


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
