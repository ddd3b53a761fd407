"""What a lesson is made of, and the charts that several share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from dashboard.components.blocks import Block, Chart, Width
from dashboard.figures import lessons as draw
from dashboard.figures.curves import error_curves, error_range
from dashboard.figures.marks import Series, Unit
from dashboard.figures.rankings import importance_bars
from dashboard.pages.features import importance_unit
from dashboard.pages.scope import Scope, line_legend, stacked
from dashboard.pages.trajectories import readable_curves
from dashboard.pages.tuning import setting_chart
from experiments.conclusions import rank_features, wording
from experiments.errors import ForestlabError
from experiments.records import Run
from experiments.studies.support.stored import StudyResult

Chosen = Mapping[str, str]
ERROR = Unit("Error rate", percent=True)
LEADERS = 10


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

    `opening` numbers the study's sentences that stand above the charts.
    `blocks` is lazy, so they draw no more than that. `teaser` stands in until the study has been run.
    """

    teaser: str
    blocks: Callable[[StudyResult, Chosen], Iterator[Block]]
    cover: str
    knobs: Callable[[StudyResult], Sequence[Knob]] = lambda _: ()
    opening: Sequence[int] = (0, 1, 2)


_scope = lru_cache(maxsize=32)(Scope)


def unbroken(sentence: str) -> str:
    """Keeps "m = 4" on one line."""
    return sentence.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")


def scope_of(result: StudyResult, part: str) -> Scope:
    if not (runs := result.part(part).runs):
        raise ForestlabError(f"The runs of the sweep {part!r} were deleted.")
    return _scope(tuple(runs))


def run_named(scope: Scope, name: str) -> Run:
    for run in scope.runs:
        if run.name == name:
            return run
    raise ForestlabError(f"The run {name!r} was deleted.")


def run_with(scope: Scope, m: str) -> Run:
    return run_named(scope, "bagging" if int(m) == len(scope.lead.sweep.details.features) else f"forest m={m}")


def series(name: str, colour: str, x: Any, y: Any, dash: str = "solid") -> Series:
    return Series(name, colour, pd.DataFrame({"x": list(x), "y": list(y)}), dash)


def line_chart(
    key: str, title: str, caption: str, shown: Sequence[Series], unit: Unit, data: pd.DataFrame, **layout: Any
) -> Chart:
    legend = line_legend(shown) if len(shown) > 1 else []
    return Chart(key, title, draw.lines(shown, unit, **layout), data.copy, caption=caption, legend=legend, width="half")


def curves_chart(scope: Scope, runs: Sequence[Run], errors: Sequence[str], title: str, caption: str) -> Chart:
    curves = list(readable_curves(scope, runs)[0].values())
    y_range = error_range(curves, errors, log=False)
    figure = error_curves(curves, errors, scope.unit, y_range=y_range, height=draw.HEIGHT)
    legend = line_legend(curves)
    return Chart("curves", title, figure, lambda: stacked(curves), caption=caption, legend=legend, width="half")


def m_chart(scope: Scope, title: str, caption: str) -> Chart:
    chart = setting_chart(scope, scope.conclusions.tuning["m"], height=draw.HEIGHT)
    return replace(chart, title=title, caption=caption, width="half")


def ranking_chart(scope: Scope, run: Run, method: str, caption: str = "", width: Width = "half") -> Chart:
    found = rank_features([run], [method]).lead
    if found is None:
        raise ForestlabError(f"The importances of {run.name} are gone from the store.")
    figure = importance_bars(
        found.table.head(LEADERS), scope.colours[run.run_id], importance_unit(scope, method), draw.HEIGHT
    )
    title = f"{run.name[0].upper()}{run.name[1:]}: {wording.METHOD_NAMES[method]}"
    key = f"{method}-{run.settings.model}-of-{len(found.features)}"
    return Chart(key, title, figure, found.table.copy, caption=caption, width=width)
