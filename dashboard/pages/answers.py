"""The four answers at a glance: each a sentence over a small chart, with a link to its page."""

from collections.abc import Callable
from dataclasses import replace

from dashboard.components.blocks import Block, Callout, Chart, Note
from dashboard.figures.rankings import importance_bars
from dashboard.frame.view import View
from dashboard.pages import features, trajectories, tuning, verdict
from dashboard.pages.scope import GROUP, Scope, scopes
from experiments.conclusions import enough_trees

HEIGHT = 230
LEADERS = 7

Glance = tuple[str, Chart | None]


def _trees(scope: Scope, view: View) -> Glance:
    found = enough_trees(scope.lead, trajectories.tolerance_of(view))
    return found.sentence, trajectories.fit_chart(scope, found, HEIGHT) if found.enough else None


def _m(scope: Scope, _: View) -> Glance:
    found = tuning.m_tuning(scope)
    return scope.conclusions.tuning["m"].sentence, tuning.setting_chart(scope, found, height=HEIGHT) if found else None


def _features(scope: Scope, _: View) -> Glance:
    found = scope.conclusions.features
    if (lead := found.lead) is None:
        return found.sentence, None
    unit = features.importance_unit(scope, lead.method)
    figure = importance_bars(lead.table.head(LEADERS), scope.colours[lead.run_id], unit, HEIGHT)
    return found.sentence, Chart("", "", figure, lead.table.copy)


def _verdict(scope: Scope, _: View) -> Glance:
    found = verdict.usual_verdict(scope)
    height = HEIGHT if len(found.runs) <= LEADERS else None
    return found.sentence, verdict.interval_chart(scope, found, found.part, "error", height)


GLANCES: dict[str, tuple[str, Callable[[Scope, View], Glance]]] = {
    "trajectories": (trajectories.QUESTION, _trees),
    "tuning": (tuning.QUESTION, _m),
    "features": (features.QUESTION, _features),
    "verdict": (verdict.QUESTION, _verdict),
}


def answer_cards(view: View) -> list[Block]:
    """Four cards for each group of runs that may share an axis, after any damage that bears on them."""
    found = scopes(view)
    faults = [" ".join(scope.conclusions.damage) for scope in found]
    cards: list[Block] = [Callout(text, "warning") for text in faults if text]
    for index, scope in enumerate(found):
        for page, (question, glance) in GLANCES.items():
            sentence, chart = glance(scope, view)
            link = page.capitalize(), view.link(f"/{page}", None, **({GROUP: index} if index else {}))
            caption = scope.title if len(found) > 1 else ""
            if chart is None:
                cards.append(Note(question, sentence, caption=caption, link=link, width="half"))
            else:
                key = f"overview-{page}-{index + 1}"
                cards.append(
                    replace(chart, key=key, title=question, lead=sentence, caption=caption, link=link, width="half")
                )
    return cards
