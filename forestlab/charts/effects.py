"""The prediction along a feature, over the rows' distribution, and along two features that interact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import Series, Unit
from forestlab.charts.scope import Chart, Scope, line_legend
from forestlab.charts.theme import ACCENT, CATEGORY_COLOURS, MUTED, Figure, Trace, axis, figure, label, translucent
from forestlab.conclusions.effects import ALE, METHOD_NAMES, Curve, Interaction, Outcome, RunEffects, Values
from forestlab.conclusions.held_out import floats

HEIGHT, ALONE = 260, 380
USUAL_TOP = 6
MOST_CLASSES, MOST_LEVELS, BINS = 4, 12, 36
Span = tuple[float, float]
LONG_TICKS = 10_000  # from here they are written as 10k, or they would run together in a narrow card


class Line(NamedTuple):
    series: Series
    curve: Curve


def lines_of(scope: Scope, shown: Sequence[RunEffects], feature: str, positive: str | None = None) -> list[Line]:
    """One for each run. A run that is alone has one for each of the classes that move most, unless one is named."""
    first = shown[0].curve(feature, positive)
    if first is None:
        return []
    curves = shown[0].curves[feature]
    if len(shown) == 1 and len(curves) > 1 and not (positive or shown[0].run.sweep.details.positive):
        drawn = {str(one.outcome.label): one for one in curves[:MOST_CLASSES]}
        classes = shown[0].run.sweep.profile.classes
        # A class keeps its colour from chart to chart, as long as there are colours enough.
        colours = dict(zip(classes if len(classes) <= len(CATEGORY_COLOURS) else drawn, CATEGORY_COLOURS, strict=False))
        return [Line(Series(name, colours[name], curve.table), curve) for name, curve in drawn.items()]
    found = ((own.run, own.curve(feature, first.outcome.label)) for own in shown)
    return [Line(scope.series(run, curve.table), curve) for run, curve in found if curve]


def common_span(panels: Sequence[Sequence[Line]]) -> Span:
    """One range for several features, so that a small effect looks small."""
    drawn = [floats(lines[0].curve.table, name) for lines in panels for name in ("lower", "upper")]
    values = np.concatenate([*drawn, *(line.curve.effect for lines in panels for line in lines)])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = 0.04 * (high - low) or 0.5
    return low - room, high + room


def _unit(outcome: Outcome) -> Unit:
    return Unit(wording.capital(outcome.name)) if outcome.label is None else Unit("Probability", percent=True)


def _hover(line: Line, unit: Unit, points: Sequence[int]) -> list[str]:
    curve, like = line.curve, float(np.ptp(line.curve.effect))
    return [
        f"<b>{label(line.series.name, 60)}</b><br>{label(curve.values.name, 40)}: {label(curve.values.texts[at], 40)}"
        f"<br>{unit.text(curve.effect[at], None if unit.percent else like)}"
        f"<br>{wording.percent(curve.shares[at])} of the rows"
        for at in points
    ]


def _place(values: Values) -> tuple[Any, dict[str, Any]]:
    """Where the known values lie, and what their axis needs. Plotly counts dates in milliseconds."""
    x, column = values.positions[np.isfinite(values.positions)], values.column
    if column.role == "date":
        return 1000 * x, {"type": "date", "nticks": 5, **({"tickformat": "%H:%M"} if column.clock else {})}
    if column.part or len(x) <= 6:
        step = -(-len(x) // 7) or 1
        return x, {"tickvals": x[::step].tolist(), "ticktext": list(map(label, values.texts[: len(x) : step]))}
    return x, {"nticks": 6}


def _distribution(x: Any, shares: Any) -> Trace:
    """A histogram. Each value's rows reach half way to its neighbours, and go into equal bins if that is narrow."""
    padded = np.concatenate([[2 * x[0] - x[1]], x, [2 * x[-1] - x[-2]]]) if len(x) > 1 else x + np.arange(-1, 2)
    edges = (padded[1:] + padded[:-1]) / 2
    if np.diff(edges).min() < np.ptp(edges) / BINS:
        even = np.linspace(edges[0], edges[-1], BINS + 1)
        edges, shares = even, np.diff(np.interp(even, edges, np.append(0, shares.cumsum())))
    widths = np.diff(edges)
    density = shares / widths
    return _grey(
        x=edges[:-1].tolist(), y=(density / density.max()).tolist(), width=widths.tolist(), offset=0, yaxis="y2"
    )


def _grey(**bars: Any) -> Trace:
    look = {"color": translucent(MUTED, 0.4), "line": {"width": 0}}
    return {"type": "bar", "marker": look, "hoverinfo": "skip", **bars}


def _along(lines: Sequence[Line], unit: Unit, span: Span | None, height: int) -> Figure:
    first = lines[0]
    x, ticks = _place(first.curve.values)
    low, high = (floats(first.curve.table, name)[: len(x)] for name in ("lower", "upper"))
    traces = [_distribution(x, first.curve.shares[: len(x)]), marks.band(x, low, high, first.series.colour)]
    traces[1]["legendgroup"] = first.series.name
    for line in lines:
        own = _place(line.curve.values)[0]
        trace = marks.line(own, line.curve.effect[: len(own)], line.series, width=2.2 if line is first else 1.6)
        trace |= {"hovertext": _hover(line, unit, range(len(own))), "hoverinfo": "text"}
        traces.append(trace | ({"mode": "lines+markers", "marker": {"size": 5}} if len(own) <= 12 else {}))
    return figure(
        traces,
        height=height,
        xaxis=axis(label(first.curve.values.name, 40), anchor="y2", tickangle=0, **ticks),
        yaxis=unit.axis(domain=[0.17, 1], range=span and list(span), nticks=6),
        yaxis2={"domain": [0, 0.13], "visible": False, "fixedrange": True},
        showlegend=len(lines) > 1,
        margin={"t": 8},
    )


def _by_level(lines: Sequence[Line], unit: Unit, span: Span | None, height: int) -> Figure:
    """The commonest levels and the extremes: in their own order, or else from the highest effect down."""
    first = lines[0].curve
    named = np.isin(np.arange(len(first.shares)), first.extremes)
    points = np.sort(np.argsort(-first.shares - named, kind="stable")[:MOST_LEVELS])
    points = points[_in_order(first.values, -first.effect[points])]
    row_of, traces = {first.values.texts[at]: row for row, at in enumerate(points)}, []
    for place, line in enumerate(lines):
        texts, colour = line.curve.values.texts, line.series.colour
        own = [at for at, text in enumerate(texts) if text in row_of]
        rows = [row_of[texts[at]] + 0.6 * ((place + 0.5) / len(lines) - 0.5) for at in own]
        effect, low, high = (floats(line.curve.table, name)[own] for name in ("effect", "lower", "upper"))
        trace = marks.dots(effect.tolist(), rows, _hover(line, unit, own), color=colour, size=6 if place else 8)
        trace |= {"name": label(line.series.name, 60), "legendgroup": line.series.name}
        traces.append(trace | ({} if place else {"error_x": marks.whiskers(effect, low, high, colour)}))
    short = {"tickformat": "~s"} if np.abs(first.effect).max() >= LONG_TICKS else {}
    counts = _grey(x=first.shares[points].tolist(), y=list(range(len(points))), orientation="h", width=0.6, xaxis="x2")
    return figure(
        [counts, *traces],
        height=height,
        xaxis=unit.axis(domain=[0, 0.84], range=span and list(span), showgrid=True, nticks=6, tickangle=0) | short,
        xaxis2={"domain": [0.88, 1], "visible": False, "fixedrange": True},
        yaxis=marks.row_axis([first.values.texts[at] for at in points], 18),
        showlegend=len(lines) > 1,
        margin={"t": 8},
    )


def how_to_read(found: RunEffects) -> str:
    band = " Bands and whiskers span one standard deviation among the trees' own curves."
    return "Grey bars show where the training rows lie." + (band if found.run.settings.trees > 1 else "")


def _caption(curve: Curve, unit: Unit) -> str:
    words = [f"{wording.capital(METHOD_NAMES[curve.method])}."]
    if curve.correlated_with and curve.method == ALE:
        words = [f"{wording.capital(METHOD_NAMES[ALE])}, since it moves with {curve.correlated_with}."]
    elif curve.correlated_with:
        words.append(f"It moves with {curve.correlated_with}, so this averages over rows that never occur.")
    if curve.values.column.levels and len(curve.effect) > MOST_LEVELS:
        words.append("The commonest levels, with the highest and the lowest.")
    elif not curve.values.column.levels and np.isnan(curve.values.positions[-1]):
        words.append(f"Where it is missing ({curve.shares[-1]:.0%} of rows): {unit.text(curve.effect[-1])}.")
    return " ".join(words)


def effect_chart(found: RunEffects, lines: Sequence[Line], span: Span | None = None, height: int = HEIGHT) -> Chart:
    """The first line is one of `found`, and has the band and the sentence."""
    curve, unit = lines[0].curve, _unit(lines[0].curve.outcome)
    name = curve.values.name
    by_level = curve.values.column.levels or np.isnan(curve.values.positions).all()
    return Chart(
        f"effect-{found.run.sweep.details.features.index(name) + 1}",
        name,
        (_by_level if by_level else _along)(lines, unit, span, height),
        lambda: pd.concat([line.curve.table for line in lines], ignore_index=True),
        lead=wording.headed(found.run.pool, found.says(curve)),
        caption=_caption(curve, unit),
        legend=line_legend(line.series for line in lines if lines[1:]),
    )


def effect_charts(
    scope: Scope,
    shown: Sequence[RunEffects],
    features: Sequence[str],
    positive: str | None = None,
    height: int = HEIGHT,
) -> list[Chart]:
    """On one scale. The first of `shown` leads, and the other runs are laid over it."""
    panels = [lines for name in features if (lines := lines_of(scope, shown, name, positive))]
    span = common_span(panels) if panels[1:] else None
    return [effect_chart(shown[0], lines, span, height) for lines in panels]


def side_by_side(found: RunEffects, charts: Sequence[Chart]) -> Chart:
    """Several features' charts as one figure of two columns, for a notebook."""
    rows, traces, layout = -(-len(charts) // 2), [], dict[str, Any]()
    for place, chart in enumerate(charts):
        row, column = divmod(place, 2)
        boxes = {"x": (0.58 * column, 0.42), "y": ((rows - 1 - row + 0.25) / rows, 0.75 / rows)}
        ids = {f"{side}{n}": f"{side}{2 * place + int(n or 1)}" for side in "xy" for n in ("", "2")}
        ids = {old: new.removesuffix("1") if len(new) == 2 else new for old, new in ids.items()}
        for old, new in ids.items():
            if own := chart.figure["layout"].get(f"{old[0]}axis{old[1:]}"):
                (start, size), other = boxes[old[0]], own.get("anchor", "y" if old[0] == "x" else "x")
                domain = [min(1, start + size * end) for end in own.get("domain", (0, 1))]
                named = {"title": {"text": label(chart.title, 28)}} if old == "y" and "ticktext" in own else {}
                layout[f"{new[0]}axis{new[1:]}"] = own | named | {"domain": domain, "anchor": ids[other]}
        traces += [t | {f"{s}axis": ids[t.get(f"{s}axis", s)] for s in "xy"} for t in chart.figure["data"]]
    drawn = figure(traces, height=40 + HEIGHT * rows, showlegend=any(chart.legend for chart in charts), **layout)
    methods = {way: [one.title for one in charts if found.curves[one.title][0].method == way] for way in METHOD_NAMES}
    used = "; ".join(f"{METHOD_NAMES[way]} for {wording.listing(names)}" for way, names in methods.items() if names)
    caption = f"{wording.capital(used)}. {how_to_read(found)}"
    return replace(charts[0], title="Effects", figure=drawn, lead=found.sentence, caption=caption)


def _in_order(values: Values, effect: Any) -> list[int]:
    """Levels that have no order of their own take that of their effect."""
    unordered = values.column.levels and not values.column.ordered
    return np.argsort(effect, kind="stable").tolist() if unordered else list(range(len(effect)))


def interaction_chart(found: RunEffects, pair: Interaction) -> Chart:
    across, up = _in_order(pair.a, pair.effect.mean(axis=1)), _in_order(pair.b, pair.effect.mean(axis=0))
    unit, effect = _unit(pair.outcome), np.where(pair.shares > 0, pair.effect, np.nan)
    a, b = pair.a.texts, pair.b.texts
    hover = [
        [
            f"{label(pair.a.name, 40)}: {label(a[i], 40)}<br>{label(pair.b.name, 40)}: {label(b[j], 40)}"
            f"<br><b>{unit.text(effect[i, j])}</b><br>{wording.percent(pair.shares[i, j])} of the rows"
            for i in across
        ]
        for j in up
    ]
    scale = marks.shade_scale(float(np.nanmin(effect)), float(np.nanmax(effect)), unit, 0)
    # The lowest cell must not pass for a blank one.
    scale |= {"colorscale": [[0, translucent(ACCENT, 0.16)], [1, ACCENT]], "showscale": True}
    titles = [{"text": label(name, 40)} for name in pair.names]
    drawn = figure(
        [marks.shades(effect[np.ix_(across, up)].T, hover)],
        xaxis=marks.column_axis([a[i] for i in across], 14, title=titles[0]),
        yaxis=marks.row_axis([b[j] for j in up], 16, title=titles[1], range=[-0.5, len(up) - 0.5]),
        coloraxis=scale,
        margin={"t": 8},
    )
    caption = (
        "Partial dependence on both. For a typical row it departs from the sum of their own effects by "
        f"{pair.outcome.amount(pair.strength)}. A blank cell has no rows."
    )
    key = "-".join(str(found.run.sweep.details.features.index(name) + 1) for name in pair.names)
    return Chart(
        f"interaction-{key}", " × ".join(pair.names), drawn, pair.table.copy, lead=pair.sentence, caption=caption
    )
