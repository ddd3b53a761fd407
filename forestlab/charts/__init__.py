"""The charts of the dashboard and the report, as plain dicts. `plot` gives a page's chart to a notebook."""

import inspect
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from forestlab import wording
from forestlab.charts import curves, effects, mistakes, needs, rankings, reasons, scores, sides, timeline, tuning
from forestlab.charts.intervals import intervals_chart
from forestlab.charts.scope import Chart, Scope, scored, subject
from forestlab.charts.theme import label
from forestlab.conclusions import Conclusions, choose_threshold, comparable_groups, residuals
from forestlab.conclusions.classes import Threshold, positive_class
from forestlab.conclusions.effects import UNMEASURED, RunEffects
from forestlab.conclusions.held_out import Part, held_out_part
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
        choices = wording.listed(allowed, len(CHARTS))
        raise ForestlabError(f"There is no {option} {value!r} to draw. Choose from {choices}.")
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
    chosen = _classifier(scope, run)
    rule = _rule(scope, chosen, cost_ratio, positive)
    return _drawn(mistakes.confusion_chart(scope, chosen, _part(chosen, rows), rule), scores.UNSCORED)


def _part(run: Run, rows: str | None) -> Part:
    return _choose("set of rows", rows, scored([run], scores.PARTS), scores.UNSCORED)


def _rule(scope: Scope, run: Run, cost_ratio: float | None, positive: str | None) -> Threshold | None:
    asked = scope.conclusions.threshold
    cost_ratio = asked.cost_ratio if asked and cost_ratio is None else cost_ratio
    return None if cost_ratio is None else choose_threshold(run, cost_ratio, positive)


def _threshold(
    scope: Scope, cost_ratio: float | None = None, positive: str | None = None, run: str | None = None
) -> Chart:
    chosen = _classifier(scope, run)
    if (rule := _rule(scope, chosen, cost_ratio, positive)) is None:
        raise _nothing("say how many false alarms a missed case is worth, as in cost_ratio=5")
    if rule.threshold is None:
        raise ForestlabError(rule.sentence)
    chart = scores.cost_chart(rule.table, held_out_part(chosen), rule.threshold, scope.colours[chosen.run_id])
    return replace(chart, lead=rule.sentence, caption="Cost is counted in false alarms.")


def _rates(
    key: str, scope: Scope, positive: str | None = None, rows: str | None = None, run: str | None = None
) -> Chart:
    """The run beside those that it is set against in the verdict."""
    chosen = _classifier(scope, run)
    runs, part = [chosen, *scope.conclusions.verdict.runs], _part(chosen, rows)
    charts = {chart.key: chart for chart in scores.rate_charts(scope, runs, part, positive_class(chosen, positive))}
    return replace(_drawn(charts.get(key), scores.UNSCORED), lead=f"On the {wording.PART_NAMES[part]} rows.")


def _residuals(key: str, scope: Scope, rows: str | None = None, run: str | None = None) -> Chart:
    if scope.task != "regression":
        raise _nothing(f"{scope.target} holds classes, and this chart is for a number")
    chosen = _run(scope, run)
    part = _part(chosen, rows)
    if (found := residuals(chosen, part)) is None:
        raise _nothing(scores.UNSCORED)
    about = scores.residual_subject(scope, chosen, part, found)
    charts = scores.residual_charts(found, scope.target, scope.colours[chosen.run_id], about)
    return replace(next(chart for chart in charts if chart.key == key), lead=found.sentence)


def _time(scope: Scope, run: str | None = None) -> Chart:
    return _drawn(timeline.time_chart(scope, _run(scope, run)), "the run has no predictions along a time column")


def _reasons(
    scope: Scope,
    explain: Callable[..., Reasons],
    positive: str | None = None,
    top: int = reasons.USUAL_TOP,
    run: str | None = None,
    data: Any = None,
    all_rows: bool = False,
) -> Chart:
    """Reasons take the run's trees, so the caller gives a function for them."""
    _check_top(top)
    return reasons.swarm_chart(explain(_run(scope, run), positive=positive, data=data, all_rows=all_rows), top)


def _waterfall(
    scope: Scope,
    explain: Callable[..., Reasons],
    row: int | None = None,
    rows: str | None = None,
    positive: str | None = None,
    top: int = reasons.USUAL_TOP,
    run: str | None = None,
    data: Any = None,
    all_rows: bool = False,
) -> Chart:
    _check_top(top)
    asked = row if row is not None else "worst" if data is None else 0
    found = explain(_run(scope, run), row=asked, rows=rows, positive=positive, data=data, all_rows=all_rows)
    title = "The reasons for the worst mistake" if asked == "worst" else f"The reasons for row {asked}"
    return reasons.waterfall_chart(found, title, top)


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
    "threshold": _threshold,
    "roc": partial(_rates, "roc"),
    "precision-recall": partial(_rates, "precision-recall"),
    "predictions": partial(_residuals, "predicted-and-actual"),
    "residuals": partial(_residuals, "residuals"),
    "reasons": _reasons,
    "waterfall": _waterfall,
}
# The keys of charts that show every side.
JOINT = ("curves", "m-by-sweep", "importance-by-sweep", "intervals", "roc", "precision-recall")


def plot(conclusions: Conclusions, name: str, **options: Any) -> "go.Figure":
    """The chart `name`, one of `CHARTS`, with the title and caption that its page puts above it."""
    import plotly.graph_objects as go

    draw = CHARTS[_choose("chart", str(name), CHARTS)]
    known = [option for option in inspect.signature(draw).parameters if option not in ("scope", "explain")]
    for option in options:
        if option != "explain":  # the caller's, not the user's
            _choose("option", option, known, f"{name!r} takes no options")
    if len(groups := comparable_groups(conclusions.runs)) > 1:
        targets = wording.listing(subject(own[0]) for own in groups)
        raise ForestlabError(f"The runs predict different things ({targets}). Draw the runs of one at a time.")
    if not groups:
        raise _nothing("no run has finished")
    scope = Scope(conclusions)
    try:
        chart = draw(scope, **options)
    except ForestlabError as error:
        raise ForestlabError(" ".join([error.message, *conclusions.damage[:1]])) from None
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
