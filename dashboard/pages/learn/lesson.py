"""What a lesson is made of, and the charts that only lessons need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forestlab import wording
from forestlab.charts import curves, rankings
from forestlab.charts.marks import Series, Unit, bars, line, log_ticks, rule, shade, top_note
from forestlab.charts.scope import Scope, line_legend
from forestlab.charts.theme import ACCENT, MUTED, Figure, axis, figure
from forestlab.charts.tuning import setting_chart
from forestlab.conclusions import rank_features
from forestlab.errors import ForestlabError
from forestlab.parameters import run_name
from forestlab.records import Run
from forestlab.studies.record import StudyResult

from ...components.blocks import Block, Chart, Width
from ..scope import groups

HEIGHT = 320
Chosen = Mapping[str, str]
ERROR = Unit("Error rate", percent=True)


def log_axis(title: str, values: ArrayLike) -> dict[str, Any]:
    low, high = float(np.min(values)), float(np.max(values))
    ends = [np.log10(low) - 0.03, np.log10(high) + 0.03]
    ticks = [tick for tick in log_ticks(low, high) if high < 500 * low or np.log10(tick) % 1 == 0]
    return axis(f"{title}, log scale", type="log", range=ends, tickvals=ticks, tickformat=",d")


def marked(x: float, text: str, *, log: bool = False) -> dict[str, Any]:
    """Layout entries for a line at the value that a control has chosen."""
    note = top_note(np.log10(x) if log else x, text, xanchor="right", xshift=12)  # x may be at the right edge
    return {"shapes": [rule(x=x, dash="solid")], "annotations": [note]}


def histogram(
    values: ArrayLike,
    edges: ArrayLike,
    unit: Unit,
    notes: Mapping[str, float],
    *,
    normal: tuple[float, float] | None = None,
    interval: tuple[float, float] | None = None,
    counted: str = "Resamples",
) -> Figure:
    """Counts between even `edges`, with a line at each of `notes`, and the counts that a `normal` law expects."""
    counts, ends = np.histogram(values, np.asarray(edges))
    traces = [bars((ends[:-1] + ends[1:]) / 2, counts, ACCENT, f"%{{y:,}} near %{{x:{unit.format}}}")]
    if normal and normal[1]:
        x = np.linspace(ends[0], ends[-1], 120)
        density = np.exp(-(((x - normal[0]) / normal[1]) ** 2) / 2) / (normal[1] * np.sqrt(2 * np.pi))
        curve = Series("Normal approximation", MUTED, pd.DataFrame(), "dash")
        traces.append(line(x, density * counts.sum() * (ends[1] - ends[0]), curve, "%{y:,.1f} expected"))
    shapes = [rule(x=value, dash="solid") | {"layer": "above"} for value in notes.values()]
    shapes += [shade(*interval, ACCENT)] if interval else []
    return figure(
        traces,
        height=HEIGHT,
        xaxis=unit.axis(nticks=6, tickangle=0),
        yaxis=axis(counted, rangemode="tozero"),
        shapes=shapes,
        annotations=[top_note(value, text) for text, value in notes.items()],
        bargap=0.08,
    )


@dataclass(frozen=True)
class Knob:
    """A control. `options` maps each value to its label."""

    name: str
    label: str
    options: Mapping[str, str]
    default: str

    @classmethod
    def of(cls, name: str, label: str, values: Sequence[float], default: float) -> "Knob":
        return cls(name, label, {f"{value:.10g}": f"{value:,.10g}" for value in values}, f"{default:.10g}")


@dataclass(frozen=True)
class Lesson:
    """The contents show the chart whose key is `cover`, under the first of `opening`.

    `opening` numbers the study's sentences that stand above the charts, unless `headline` words others.
    `blocks` is lazy, so they draw no more than that. `teaser` stands in until the study has been run.
    """

    teaser: str
    blocks: Callable[[StudyResult, Chosen], Iterator[Block]]
    cover: str
    knobs: Callable[[StudyResult], Sequence[Knob]] = lambda _: ()
    opening: Sequence[int] = (0, 1, 2)
    headline: Callable[[StudyResult], Sequence[str]] | None = None


def unbroken(sentence: str) -> str:
    """Keeps "m = 4" on one line."""
    return sentence.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")


def scope_of(result: StudyResult, part: str) -> Scope:
    if not (runs := result.part(part).runs):
        raise ForestlabError(f"The runs of the sweep {part!r} were deleted.")
    return Scope(groups(tuple(runs))[0].conclusions, squared=True)  # as in the textbook


def run_named(scope: Scope, name: str) -> Run:
    """By the name that it was given, since it may have been renamed in MLflow."""
    for run in scope.runs:
        if run_name(run.settings) == name:
            return run
    raise ForestlabError(f"The run {name!r} was deleted.")


def run_with(scope: Scope, m: str) -> Run:
    return run_named(scope, "bagging" if int(m) == len(scope.lead.sweep.details.features) else f"forest m={m}")


def series(name: str, colour: str, x: Any, y: Any, dash: str = "solid") -> Series:
    return Series(name, colour, pd.DataFrame({"x": list(x), "y": list(y)}), dash)


def line_chart(
    key: str, title: str, caption: str, shown: Sequence[Series], unit: Unit, data: pd.DataFrame, **layout: Any
) -> Chart:
    """Each series has a table of x and y, and is dots if its `dash` is "point". The traces in `under` lie beneath."""
    hover = f"%{{y:{unit.format if unit.percent else ',.3~f'}}} at %{{x}}"
    traces = list(layout.pop("under", ()))
    for each in shown:
        trace = line(each.table["x"], each.table["y"], each, hover, width=2)
        if each.dash == "point":
            trace |= {"mode": "markers", "line": {}, "marker": {"size": 8, "color": each.colour}}
        elif len(each.table) <= 8 and each.dash == "solid":
            trace |= {"mode": "lines+markers", "marker": {"size": 6}}
        traces.append(trace)
    drawn = figure(traces, height=HEIGHT, **{"yaxis": unit.axis(rangemode="tozero"), **layout})
    legend = line_legend(shown) if len(shown) > 1 else []
    return Chart(key, title, drawn, data.copy, caption=caption, legend=legend, width="half")


def curves_chart(scope: Scope, runs: Sequence[Run], errors: Sequence[str], title: str, caption: str) -> Chart:
    chart = curves.curves_chart(scope, runs, errors, height=HEIGHT)
    return replace(chart, title=title, caption=caption, width="half")


def m_chart(scope: Scope, caption: str, title: str = "") -> Chart:
    chart = setting_chart(scope, scope.conclusions.tuning["m"], height=HEIGHT)
    return replace(chart, title=title or chart.title, caption=caption, width="half")


def ranking_chart(scope: Scope, run: Run, method: str, caption: str = "", width: Width = "half") -> Chart:
    found = rank_features([run], [method]).lead
    if found is None:
        raise ForestlabError(f"The importances of {run.name} are gone from the store.")
    chart = rankings.ranking_chart(scope, found, found.table.head(rankings.USUAL_TOP), HEIGHT)
    title = f"{run.name[0].upper()}{run.name[1:]}: {wording.METHOD_NAMES[method]}"
    key = f"{method}-{run.settings.model}-of-{len(found.features)}"
    return replace(chart, key=key, title=title, caption=caption, width=width)
