"""Is the difference real? Metrics with their intervals, and paired tests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from forestlab import wording
from forestlab.charts import scores as draw
from forestlab.charts.marks import Unit
from forestlab.charts.scope import Scope, elaborate_first
from forestlab.charts.scores import MOST_ROWS, interval_chart, metric_choices, verdict_parts
from forestlab.charts.timeline import time_chart
from forestlab.conclusions import Comparison, Part, Verdict, estimates
from forestlab.conclusions.validation import counted

from ..components.blocks import Badge, Block, Button, Callout, Cell, Chart, Estimate, Headline, Section, Table
from ..components.content import content
from ..frame import controls
from ..frame.sweep_parts import export_arguments
from ..frame.view import Page, View
from . import mistakes, reasons, subgroups
from .scope import groups, history, predict_link, scope_of, switcher
from .sides import each_side

QUESTION = "Is the difference real?"
ERRS = "Where does it err?"
AMONG = {"best": "Best of each model", "all": "All chosen runs"}


def _verdict(view: View) -> tuple[Scope, Verdict]:
    scope = scope_of(view)
    everyone = view.choice("among", AMONG) == "all"
    return scope, (groups(scope.runs, frozenset(scope.names))[0] if everyone else scope).conclusions.verdict


@content
def answer(view: View) -> list[Section]:
    scope, verdict = _verdict(view)
    headline = Headline(verdict.sentence, QUESTION, verdict.notes)
    uses = [block for side in verdict.sides.values() for block in _how_to_use(view, side)]
    return [Section([headline, *uses, *_reveals(view, scope), *history(view, scope, "all_rows", "reveal")])]


def _how_to_use(view: View, verdict: Verdict) -> list[Block]:
    if verdict.advice is None or (run_id := verdict.advice.run_to_use) is None:
        return []
    run = verdict.advice.run
    command = f" with: forestlab predict {run_id[:8]} FILE" if view.printed else "."
    text, title = f"Export it as a scikit-learn model, or score a file{command}", f"To use {verdict.labels[run_id]}."
    button = Button("Export model", "export", export_arguments(view, run))
    return [Callout(text, title=title, button=button, link=predict_link(view, run))]


def _reveals(view: View, scope: Scope) -> list[Block]:
    blocks: list[Block] = []
    for sweep in dict.fromkeys(run.sweep for run in scope.runs if run.sweep.blind):
        title = f"{sweep.name} is blind."
        if revealed := view.reveal_of(sweep):
            link = "See the test results", view.link("/verdict", [revealed])
            blocks.append(Callout("It has been revealed in a linked rerun.", title=title, link=link))
        else:
            text = "No test result exists yet. Reveal records what is recommended now, then reruns with the test rows."
            blocks.append(Callout(text, "warning", title, Button("Reveal", "reveal", {"id": sweep.sweep_id})))
    return blocks


def toolbar(view: View) -> Any:
    scope, verdict = _verdict(view)
    parts, metrics = verdict_parts(verdict), metric_choices(scope.runs)
    if not parts:
        return None
    narrowed = len(scope.conclusions.verdict.runs) < len(scope.runs)
    return controls.toolbar(
        controls.segmented(view, "among", "Compare", AMONG) if narrowed else None,
        controls.segmented(view, "rows", "Scored on", parts) if len(parts) > 1 else None,
        controls.select(view, "metric", "Metric", metrics),
    )


def _differences(scope: Scope, verdict: Verdict) -> Chart | None:
    gaps = [(pair, pair.gap) for pair in verdict.pairs if pair.gap]
    if not gaps:
        return None
    scale, unit = (100, "points") if scope.unit.percent else (1, scope.target)
    rows = scale * pd.DataFrame([(gap.value, *gap.interval) for _, gap in gaps], columns=["value", "low", "high"])
    rows = rows.assign(
        name=[f"{scope.names[pair.a]} − {scope.names[pair.b]}" for pair, _ in gaps],
        colour=[scope.colours[pair.b] for pair, _ in gaps],
        solid=[pair.different for pair, _ in gaps],
    )
    data = rows[["name", "value", "low", "high"]].assign(unit=unit, different=rows["solid"])
    crowded = len(rows) > MOST_ROWS
    if crowded:
        rows = rows.loc[rows["value"].abs().nlargest(MOST_ROWS).index]
    figure = draw.intervals(rows, Unit(f"Difference in {scope.error_word} ({unit})"), [(0, "no difference")])
    rows_used = wording.listing(dict.fromkeys(wording.PART_NAMES[pair.part] for pair, _ in gaps))
    caption = f"On the {rows_used} rows. Left of zero favours the first run. A hollow dot is a difference within noise."
    caption += f" The {MOST_ROWS} largest are drawn." if crowded else ""
    return Chart("differences", "Paired differences", figure, data.copy, caption=caption, width="half")


def _metric_table(scope: Scope, verdict: Verdict, part: Part) -> Table:
    metrics = {key: name for key, name in metric_choices(scope.runs).items() if key not in ("accuracy", "mse")}

    def cell(found: Any, metric: str) -> Cell:
        return Estimate.of(metric, (found.value, found.low, found.high), scope.task) if found else wording.ABSENT

    rows = [
        [scope.swatch(run), *(cell(estimates(run, part).get(metric), metric) for metric in metrics)]
        for run in elaborate_first(verdict.runs)
    ]
    caption = f"On the {wording.PART_NAMES[part]} rows, averaged over repeats, with 95% intervals."
    caption += counted(scope.lead.sweep)
    if scope.task == "classification":
        positives = {run.sweep.details.positive for run in verdict.runs}
        subjects = [f"for the class {name}" if name is not None else "averaged over classes" for name in positives]
        caption += f" Precision, recall, F1 and AUC are {' or '.join(sorted(subjects))}."

    def data() -> pd.DataFrame:
        return verdict.metrics.query("metric != 'error'") if scope.unit.root else verdict.metrics  # it is the mse

    return Table("metrics", "Metrics", ["Run", *metrics.values()], rows, data, caption=caption, stacks=True)


def _pair_table(scope: Scope, verdict: Verdict) -> Table:
    by_id = {run.run_id: run for run in verdict.runs}

    def cells(pair: Comparison) -> Sequence[Cell]:
        runs, found = [scope.swatch(by_id[pair.a]), scope.swatch(by_id[pair.b])], pair.gap
        if found is None or pair.p is None:
            return [runs[0], Badge("not paired", "warning"), runs[1], pair.reason or "", wording.ABSENT, wording.ABSENT]
        outcome = {pair.a: Badge("better", "good"), pair.b: Badge("worse", "warning")}.get(
            pair.winner or "", Badge("within noise")
        )
        low, high = (pair.gap_text(end, unit=False) for end in found.interval)
        gap = Estimate(pair.gap_text(found.value), f"({low} to {high})")
        return [
            runs[0],
            outcome,
            runs[1],
            f"{found.method}, {wording.PART_NAMES[pair.part]} rows",
            gap,
            wording.p_value(pair.p),
        ]

    header = ["Run", "Verdict", "Against", "Test", f"Difference in {scope.error_word}", "p-value"]
    rows = list(map(cells, verdict.pairs))
    caption = f"With 95% intervals.{counted(scope.lead.sweep)}"

    def data() -> pd.DataFrame:
        gaps = [(pair.gap.value, *pair.gap.interval) if pair.gap else (None,) * 3 for pair in verdict.pairs]
        return verdict.table.assign(**pd.DataFrame(gaps, columns=["difference", "low", "high"]).to_dict("series"))

    return Table("pairs", "Paired verdicts", header, rows, data, caption=caption, text_columns=4, stacks=True)


@content
def comparison(view: View) -> list[Section]:
    scope, verdict = _verdict(view)
    if not (parts := verdict_parts(verdict)):
        return []
    part = cast(Part, view.choice("rows", parts))
    metric = view.choice("metric", metric_choices(scope.runs))
    charts = list(filter(None, [interval_chart(scope, verdict, part, metric), _differences(scope, verdict)]))
    if len(charts) == 1:
        charts = [replace(charts[0], width="full")]
    tables = [_metric_table(scope, verdict, part), *([_pair_table(scope, verdict)] if verdict.pairs else [])]
    times = [block for section in _along_time(view) for block in section.blocks]
    return [Section([*charts, *times, *tables]), Section([], ERRS)]


@each_side
def _along_time(view: View) -> list[Section]:
    scope, verdict = _verdict(view)
    return [Section([chart])] if (chart := time_chart(scope, verdict.runs[0])) else []


@content
@each_side
def errors(view: View) -> list[Section]:
    return mistakes.sections(view, _verdict(view)[1].runs)


PAGE = Page(
    path="/verdict",
    title="Verdict",
    sections=[
        *(switcher, answer, toolbar, comparison),
        *(mistakes.toolbar, errors, mistakes.cost_toolbar, mistakes.costs),
        *(subgroups.heading, subgroups.toolbar, subgroups.answer, subgroups.weak_spots),
        *(reasons.heading, reasons.toolbar, reasons.mistakes),
    ],
)
