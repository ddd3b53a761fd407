"""The charts of the dashboard and the report, as plain dicts. `plot` gives a page's chart to a notebook."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from forestlab import wording
from forestlab.charts import curves, effects, mistakes, needs, rankings, reasons, scores, sides, timeline, tuning
from forestlab.charts.intervals import intervals_chart
from forestlab.charts.scope import Chart, Scope, scored, subject
from forestlab.charts.theme import label
from forestlab.conclusions import Conclusions, choose_threshold, comparable_groups
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.effects import UNMEASURED, RunEffects
from forestlab.conclusions.moves import Moves
from forestlab.conclusions.needs import HOW_TO_START, Needs
from forestlab.conclusions.reasons import Reasons
from forestlab.conclusions.subgroups import Subgroups
from forestlab.errors import ForestlabError
from forestlab.records import Run

if TYPE_CHECKING:
    import plotly.graph_objects as go


def _nothing(why: str) -> ForestlabError:
    return ForestlabError(f"There is nothing to draw: {why}.")


def _drawn(chart: Chart | None, absent: str) -> Chart:
    if chart is None:
        raise _nothing(absent)
    return chart


def _choose(option: str, value: Any, allowed: Collection[Any], absent: str = "") -> Any:
    """`value`, or for None the first that is allowed. `absent` says why nothing is."""
    if not allowed:
        raise _nothing(absent)
    if value is not None and value not in list(allowed):
        raise ForestlabError(f"There is no {option} {value!r} to draw. Choose from {wording.listed(allowed)}.")
    return next(iter(allowed)) if value is None else value


def _check_top(top: int) -> None:
    if not isinstance(top, int) or top < 1:
        raise ForestlabError(f"top is a number of features, from 1; got {top!r}.")


def _trajectories(
    scope: Scope, errors: str | Sequence[str] = (), spread: str | None = None, log: bool = False
) -> Chart:
    known, usual = curves.error_choices(scope)
    asked = errors.split(",") if isinstance(errors, str) else errors
    shown = [_choose("error", one, known, scores.UNSCORED) for one in dict.fromkeys(asked)]
    spread = _choose("spread", spread or curves.usual_spread(scope), curves.SPREADS)
    return curves.curves_chart(scope, scope.runs, shown or usual, spread, log, scope.conclusions.tolerance)


def _tuning(scope: Scope, setting: str = "m", metric: str | None = None) -> Chart:
    if len(scope.sides) > 1 and setting == "m" and metric is None and (chart := sides.m_chart(scope)):
        return chart
    found = scope.conclusions.tuning[_choose("swept setting", setting, scope.conclusions.tuning)]
    if setting == "m" and not tuning.m_tuning(scope):
        raise ForestlabError(found.sentence)
    _choose("metric", None if metric == "error" else metric, scores.metric_choices(found.runs), scores.UNSCORED)
    return tuning.setting_chart(scope, found, metric)


def _features(scope: Scope, method: str | None = None, top: int = rankings.USUAL_TOP, run: str | None = None) -> Chart:
    _check_top(top)
    if run is None and (moves := Moves.of(scope.leads, method)) and method in (None, moves.first.method):
        return sides.moves_chart(scope, moves, list(moves.ranks.index[:top]))
    runs = {scope.names[one.run_id]: one for one in (scope.lead, *scope.runs) if rankings.method_choices([one])}
    chosen = runs[_choose("ranked run", run, runs, "no run has feature importances")]
    found = rankings.rankings(chosen)[_choose("method", method, rankings.method_choices([chosen]))]
    return rankings.ranking_chart(scope, found, found.table.head(top))


def _with_effects(scope: Scope, name: str | None) -> list[RunEffects]:
    """The named run alone, or else every run that has effects."""
    found = {scope.names[run_id]: own for run_id, own in scope.conclusions.effects.by_run.items()}
    chosen = found[_choose("run with effects", name, found, UNMEASURED)]
    return [chosen] if name else list(found.values())


def _effects(
    scope: Scope,
    features: str | Sequence[str] = (),
    top: int = effects.USUAL_TOP,
    positive: str | None = None,
    run: str | None = None,
) -> Chart:
    _check_top(top)
    shown, asked = _with_effects(scope, run), [features] if isinstance(features, str) else features
    names = [_choose("measured feature", name, shown[0].curves) for name in asked] or list(shown[0].curves)[:top]
    if positive is not None:
        labels = [curve.outcome.label for curve in shown[0].curves[names[0]] if curve.outcome.label]
        _choose("class", positive, labels, f"{scope.target} has no classes")
    charts = effects.effect_charts(scope, shown, names, positive, effects.HEIGHT if names[1:] else effects.ALONE)
    return effects.side_by_side(shown[0], charts) if charts[1:] else charts[0]


def _interactions(scope: Scope, features: Sequence[str] = (), run: str | None = None) -> Chart:
    found = _with_effects(scope, run)[0]
    pairs = {" × ".join(sorted(pair.names)): pair for pair in found.interactions}
    asked = " × ".join(sorted(features)) or None
    return effects.interaction_chart(found, pairs[_choose("interaction", asked, pairs, "no two features interact")])


def _measured(scope: Scope) -> Needs:
    found = scope.conclusions.needs
    if found is None or not found.measured:
        raise _nothing(f"the needed features are not measured. Do so {HOW_TO_START}")
    return found


def _needed(scope: Scope) -> Chart:
    return needs.needs_chart(scope, _measured(scope))


def _groups(scope: Scope) -> Chart:
    if not (found := _measured(scope)).groups:
        raise _nothing("no leading features are strongly correlated or one-hot")
    return needs.groups_chart(scope, found)


def _selection(scope: Scope) -> Chart:
    found = scope.conclusions.needs
    if found is None or found.selection is None:
        raise _nothing(f"the curve is not measured. Do so {HOW_TO_START}")
    return needs.selection_chart(scope, found, found.selection)


def _verdict(scope: Scope, metric: str | None = None, rows: str | None = None) -> Chart:
    part = _choose("set of rows", rows, scores.verdict_parts(scope.conclusions.verdict), scores.UNSCORED)
    metric = _choose("metric", metric, scores.metric_choices(scope.runs))
    chart = scores.interval_chart(scope, scope.conclusions.verdict, part, metric)
    return _drawn(chart, f"the runs have no {wording.PART_NAMES[part]} {metric}")


def _run(scope: Scope, name: str | None) -> Run:
    runs = {scope.names[one.run_id]: one for one in (scope.lead, *scope.runs)}
    return runs[_choose("run", name, runs)]


def _subgroups(scope: Scope, by: Callable[[Run], Subgroups], run: str | None = None) -> Chart:
    """Finding the column takes the store, so the caller turns its name into a function."""
    found = by(_run(scope, run))
    return replace(mistakes.subgroup_chart(scope, found), lead=found.sentence)


def _classifier(scope: Scope, name: str | None) -> Run:
    if scope.task != "classification":
        raise _nothing(f"{scope.target} is a number, and this chart is for classes")
    return _run(scope, name)


def _reliability(scope: Scope, positive: str | None = None, run: str | None = None) -> Chart:
    chosen = _classifier(scope, run)
    many = positive is None and len(chosen.sweep.profile.classes) > 2
    chart = mistakes.reliability_chart(scope, chosen, None if many else positive_class(chosen, positive))
    return _drawn(chart, scores.UNSCORED)


def _confusion(
    scope: Scope,
    cost_ratio: float | None = None,
    positive: str | None = None,
    rows: str | None = None,
    run: str | None = None,
) -> Chart:
    chosen, asked = _classifier(scope, run), scope.conclusions.threshold
    part = _choose("set of rows", rows, scored([chosen], scores.PARTS), scores.UNSCORED)
    cost_ratio = asked.cost_ratio if asked and cost_ratio is None else cost_ratio
    rule = None if cost_ratio is None else choose_threshold(chosen, cost_ratio, positive)
    return _drawn(mistakes.confusion_chart(scope, chosen, part, rule), scores.UNSCORED)


def _time(scope: Scope, run: str | None = None) -> Chart:
    return _drawn(timeline.time_chart(scope, _run(scope, run)), "the run has no predictions along a time column")


def _reasons(
    scope: Scope,
    explain: Callable[..., Reasons],
    positive: str | None = None,
    top: int = reasons.USUAL_TOP,
    run: str | None = None,
) -> Chart:
    """Reasons take the run's trees, so the caller gives a function for them."""
    _check_top(top)
    return reasons.swarm_chart(explain(_run(scope, run), positive=positive), top)


def _waterfall(
    scope: Scope,
    explain: Callable[..., Reasons],
    row: int | None = None,
    rows: str | None = None,
    positive: str | None = None,
    top: int = reasons.USUAL_TOP,
    run: str | None = None,
) -> Chart:
    _check_top(top)
    found = explain(_run(scope, run), row="worst" if row is None else row, rows=rows, positive=positive)
    return reasons.waterfall_chart(
        found, f"The reasons for {'the worst mistake' if row is None else f'row {row}'}", top
    )


def _intervals(scope: Scope, run: str | None = None) -> Chart:
    chart = intervals_chart(scope, _run(scope, run))
    return _drawn(chart, "the run has no prediction intervals that were tried on test rows")


CHARTS: dict[str, Callable[..., Chart]] = {
    "trajectories": _trajectories,
    "tuning": _tuning,
    "features": _features,
    "verdict": _verdict,
    "effects": _effects,
    "interactions": _interactions,
    "needed": _needed,
    "groups": _groups,
    "selection": _selection,
    "time": _time,
    "intervals": _intervals,
    "subgroups": _subgroups,
    "reliability": _reliability,
    "confusion": _confusion,
    "reasons": _reasons,
    "waterfall": _waterfall,
}
JOINT = ("curves", "m-by-sweep", "importance-by-sweep", "intervals")  # the keys of charts that show every side


def plot(conclusions: Conclusions, name: str, **options: Any) -> "go.Figure":
    """The chart `name`, one of `CHARTS`, with the title and caption that its page puts above it."""
    import plotly.graph_objects as go

    draw = CHARTS[_choose("chart", str(name), CHARTS)]
    for option in options:
        _choose("option", option, list(inspect.signature(draw).parameters)[1:])
    if len(groups := comparable_groups(conclusions.runs)) > 1:
        targets = wording.listing(subject(own[0]) for own in groups)
        raise ForestlabError(f"The runs predict different things ({targets}). Draw the runs of one at a time.")
    if not groups:
        raise _nothing("no run has finished")
    scope = Scope(conclusions)
    try:
        chart = draw(scope, **options)
    except ForestlabError as error:
        raise ForestlabError(" ".join([str(error), *conclusions.damage[:1]])) from None
    alone = len(scope.sides) > 1 and chart.key not in JOINT and "run" not in options
    lines = [
        f"Predicting {scope.title}." + (f" This is the sweep “{scope.lead.pool}” alone." if alone else ""),
        *textwrap.wrap(" ".join([chart.lead, chart.caption, *conclusions.damage]).strip(), 100),
    ]
    subtitle = {"text": "<br>".join(map(label, lines)), "font": {"size": 11}}
    place = {"x": 0, "y": 1, "yanchor": "top", "pad": {"l": 16, "t": 26}}
    title = {"text": label(chart.title), "subtitle": subtitle, **place}
    room, figure = 70 + 15 * len(lines), go.Figure(chart.figure)
    return figure.update_layout(title=title, margin_t=room, height=figure.layout.height + room)
