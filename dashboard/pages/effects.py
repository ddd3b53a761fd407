"""In which direction? The prediction along each leading feature, its spread over rows, and interactions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from forestlab import wording
from forestlab.charts import effects as draw
from forestlab.charts.reasons import swarm_chart
from forestlab.charts.scope import Scope, in_a_row
from forestlab.conclusions.effects import WHICH_WAY, RunEffects
from forestlab.kinds import OUTSIDE
from forestlab.records import Run

from ..components.blocks import Block, Button, Callout, Headline, Note, Section, Text
from ..components.content import content
from ..frame import controls
from ..frame.view import Page, View
from .scope import chosen_run, run_select, scope_of, switcher
from .sides import each_side
from .waiting import awaited, held_model, patient

MOST_TOP, MOST_RUNS, MOST_OFFERED = 30, 8, 500
SMALL = 190  # pixels


@dataclass(frozen=True)
class Choice:
    """What the controls ask for. `shown` is empty, or begins with the effects of `run`."""

    scope: Scope
    run: Run
    shown: list[RunEffects]
    feature: str


def _choice(view: View) -> Choice:
    scope = scope_of(view)
    found, run = scope.conclusions.effects, chosen_run(view, scope)
    if found.lead and view.text("run") != run.run_id[:8] and run.run_id not in found.by_run:
        run = found.lead.run
    shown = sorted(found.by_run.values(), key=lambda own: own.run is not run) if run.run_id in found.by_run else []
    overlay = view.flag("overlay", not view.printed or len(scope.sides) > 1)
    feature = view.choice("feature", run.sweep.details.features, "")
    return Choice(scope, run, shown[: MOST_RUNS if overlay else 1], feature)


def _classes(run: Run) -> dict[str, str]:
    """By position. Of two there is no choice, since one's curve is the other's upside down."""
    classes = run.sweep.profile.classes
    return {str(place): name for place, name in enumerate(classes) if classes[2:]}


def _can_be_measured(run: Run) -> bool:
    return run.kind is not OUTSIDE and (run.sweep.details.estimator or {}).get("regrows", True)


def _button(label: str, runs: Sequence[Run], **arguments: str | int) -> Button:
    return Button(label, "effects", {"ids": ",".join(run.run_id for run in runs), **arguments})


def _leads(scope: Scope) -> dict[str, RunEffects]:
    """By side, the effects that its answer speaks of."""
    return {label: found for label, side in scope.sides.items() if (found := side.conclusions.effects.lead)}


def _sentence(scope: Scope) -> str:
    """The answer of each side, of which at least one has effects."""
    return wording.together({label: found.sentence for label, found in _leads(scope).items()}, len(scope.sides))


def glance(scope: Scope, link: tuple[str, str] | None, suffix: str = "") -> list[Block]:
    """The answer over its first curve, and the next in small. `suffix` tells the cards of several scopes apart."""
    if not (shown := list(_leads(scope).values())):
        return []
    charts = draw.effect_charts(scope, shown, [curve.values.name for curve in shown[0].leaders], height=SMALL)
    if not charts:
        return [Note(WHICH_WAY, _sentence(scope), link=link, width="half")]
    first, *others = (replace(chart, key=f"overview-{chart.key}{suffix}", caption="", width="half") for chart in charts)
    # The cards say the rest of one sweep's answer.
    brief = wording.Said(wording.lead_and_rest(shown[0].sentence)[0], first.lead)
    first = replace(first, title=WHICH_WAY, lead=brief if len(scope.sides) == 1 else _sentence(scope), link=link)
    return [first, *(others if others[1:] else in_a_row(others))]


@content
def answer(view: View) -> list[Section]:
    choice = _choice(view)
    if choice.shown:
        found, several = choice.shown[0], len(choice.scope.sides) > 1 and not view.text("run")
        return [Section([Headline(_sentence(choice.scope) if several else found.sentence, WHICH_WAY, [found.caveat])])]
    name = choice.scope.names[choice.run.run_id]
    if not _can_be_measured(choice.run):
        return [Section([Headline(f"The model of {name} is not at hand, so its effects cannot be told.", WHICH_WAY)])]
    return [Section([Headline(f"The effects of {name} are not measured yet.", WHICH_WAY)])]


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    found, sweep = scope.conclusions.effects, scope.lead.sweep
    features = (scope.conclusions.features.order or sweep.details.features)[:MOST_OFFERED]
    classes, usual = _classes(scope.lead), sweep.details.positive or "Those that move most"
    return controls.toolbar(
        run_select(view, scope),
        controls.select(view, "feature", "Feature", {"*": "The leading ones"} | {name: name for name in features}),
        controls.select(view, "class", "Class", {"*": usual} | classes) if classes else None,
        controls.number(view, "top", "Top", draw.USUAL_TOP, min=1, max=MOST_TOP, step=1),
        controls.switch(view, "overlay", "Overlay the other runs", True) if len(found.by_run) > 1 else None,
    )


@content
def curves(view: View) -> list[Section]:
    choice = _choice(view)
    if not choice.shown:
        return []
    found, positive = choice.shown[0], _classes(choice.scope.lead).get(view.text("class"))
    top = int(view.number("top", 1, MOST_TOP) or draw.USUAL_TOP)
    features = [choice.feature] if choice.feature else list(found.curves)[:top]
    height = draw.ALONE if len(features) == 1 else draw.HEIGHT
    charts = draw.effect_charts(choice.scope, choice.shown, features, positive, height)
    return [Section([*in_a_row(charts), Text(draw.how_to_read(found))])] if charts else []


@content
def more(view: View) -> list[Section]:
    """What a job could add."""
    choice = _choice(view)
    scope, asked = choice.scope, {"feature": choice.feature} if choice.feature else {}
    stored = scope.conclusions.effects.by_run

    def lacks(run: Run) -> bool:
        if not _can_be_measured(run) or (choice.feature and choice.feature not in run.sweep.details.features):
            return False
        return run.run_id not in stored or bool(choice.feature and choice.feature not in stored[run.run_id].curves)

    offers = []
    if lacks(choice.run):
        runs = [run for run in dict.fromkeys([choice.run, *(own.run for own in choice.shown)]) if lacks(run)]
        what = f"effect of {choice.feature}" if choice.feature else "effects of the leading features"
        text = f"A job fits {scope.names[choice.run.run_id]} again, and measures the {what}."
        offers.append(("Not measured yet.", text, _button("Measure", runs, **asked)))
    elif choice.shown:
        if others := [run for run in scope.conclusions.verdict.runs if lacks(run)][: MOST_RUNS - 1]:
            text = f"A job lays the curves of {wording.listing(scope.names[run.run_id] for run in others)} over these."
            offers.append(("Do other models agree?", text, _button("Overlay them", others, **asked)))
        if not choice.shown[0].is_exact and _can_be_measured(choice.run):
            text = "These curves come from a part of the trees or rows. A job takes them all."
            offers.append(("Exact curves?", text, _button("Use every tree and row", [choice.run], exact=1)))
    callouts = [Callout(text, title=title, button=button, in_report=False) for title, text, button in offers]
    return [Section(callouts)] if callouts else []


@content
@each_side
def interactions(view: View) -> list[Section]:
    choice = _choice(view)
    if not choice.shown:
        return []
    found = choice.shown[0]
    charts = [draw.interaction_chart(found, pair) for pair in found.interactions]
    test = "A pair is shown only if the training rows bear it out against a model in which effects simply add up"
    classes = choice.run.sweep.profile.classes
    which = ", for the three commonest classes" if classes[3:] and not choice.run.sweep.details.positive else ""
    note = Text(f"{test}{' in the log-odds' if classes else ''}{which}.")
    halves = [replace(chart, width="half") for chart in charts]
    return [Section([*halves, note], "Do features interact?", found.interaction_lead)]


def _has_reasons(view: View) -> bool:
    """The report has no single rows in it."""
    return not view.printed and (run := _choice(view).run).kind.has_trees and _can_be_measured(run)


@content
def reasons_heading(view: View) -> list[Section]:
    lead = "SHAP values give each feature's part in each row's prediction. They need the trees to be grown again."
    return [Section([], "How does it differ from row to row?", lead)] if _has_reasons(view) else []


def reasons_toolbar(view: View) -> Any:
    return controls.toolbar(controls.switch(view, "shap", "Show the SHAP summary")) if _has_reasons(view) else None


@content
@patient
def many_rows(view: View) -> list[Section]:
    if not (view.flag("shap") and _has_reasons(view)):
        return []
    from forestlab.models.reasons import of_sample

    choice = _choice(view)
    label = _classes(choice.run).get(view.text("class"))
    text, work = "Working out the reasons over many rows…", partial(of_sample, held_model(view, choice.run), label)
    return [Section([swarm_chart(awaited(view, text, (choice.run.run_id, "sample", label), 0, work))])]


PAGE = Page(
    path="/effects",
    title="Effects",
    sections=[switcher, answer, toolbar, curves, more, reasons_heading, reasons_toolbar, many_rows, interactions],
)
