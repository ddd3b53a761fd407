"""Two whole analyses: regression, and the breast-cancer data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from forestlab import wording
from forestlab.charts.marks import Unit, dots, shade, top_note
from forestlab.charts.scope import Scope
from forestlab.charts.scores import interval_chart
from forestlab.charts.theme import ACCENT, GREEN, MUTED, axis, translucent
from forestlab.charts.tuning import setting_chart
from forestlab.errors import ForestlabError
from forestlab.metrics import METRICS
from forestlab.records import Run, Sweep
from forestlab.store import Store
from forestlab.studies.record import StudyResult
from forestlab.studies.unsealing import hindsight, score_table, verdict_sentences
from forestlab.sweeps.result import SweepResult

from ...components.blocks import Block, Button, Callout, Chart, Note, Table
from ...frame.view import reveal_of
from . import lesson as draw
from .lesson import Chosen, Lesson, curves_chart, line_chart, m_chart, ranking_chart, run_named, scope_of, series

COLOURS = {"forest": ACCENT, "ridge": GREEN}
SCORES = {"oob_error": "OOB error", "test_error": "Test error"}
SCORES |= {f"test_{name}": METRICS[name].label for name in ("accuracy", "precision", "recall", "f1")}


def _regression(result: StudyResult, _: Chosen) -> Iterator[Block]:
    lines, points = result.table("extrapolation"), result.table("points")
    seen, end = points["x"].max(), lines["x"].max()
    yield line_chart(
        "extrapolation",
        "A forest does not extrapolate",
        "Every answer is an average of training targets.",
        [
            *(series(name.capitalize(), colour, lines["x"], lines[name]) for name, colour in COLOURS.items()),
            series("Truth", MUTED, lines["x"], lines["truth"], "dash"),
        ],
        Unit("y"),
        lines,
        under=[dots(points["x"], points["y"], size=4, color=translucent(MUTED, 0.6))],
        xaxis=axis("x", range=[0, end]),
        shapes=[shade(seen, end)],
        annotations=[top_note((seen + end) / 2, "never seen")],
    )
    scope = scope_of(result, "friedman")
    rivals = [run_named(scope, name) for name in ("tree", "bagging", "forest m=3")]
    yield curves_chart(scope, rivals, ["test"], "Tree, bagging and forest", "Test MSE on Friedman's function.")
    scores = result.table("ridge")
    for problem, own in scores.groupby("problem", sort=False):
        shown = [
            series(name.capitalize(), COLOURS[name], rows["rows"], rows["r2"]) for name, rows in own.groupby("model")
        ]
        yield line_chart(
            f"ridge-{problem}",
            f"Against ridge, on {problem} data",
            "Ten features, scored on 1,000 new rows.",
            shown,
            Unit("Test R²"),
            own,
            xaxis=draw.log_axis("Training rows", own["rows"]),
            yaxis=axis("Test R²", range=[0, 1.02]),
        )
    for run, method in zip(rivals, ("mdi", "mdi", "oob_permutation"), strict=True):
        yield ranking_chart(scope, run, method, width="third")


def _revealed(result: StudyResult) -> tuple[SweepResult, Run] | None:
    """The reveal of the blind sweep, whoever asked for it, and its counterpart of the run that was chosen blind."""
    chosen = scope_of(result, "blind").lead
    if (sweep := reveal_of(result.store.sweeps(), chosen.sweep)) is None:
        return None
    runs = result.store.runs([sweep.sweep_id])
    if (final := next((run for run in runs if run.settings == chosen.settings), None)) is None:
        raise ForestlabError(f"The run {chosen.name!r} was deleted from the reveal.")
    return _as_result(sweep, tuple(runs), result.store), final


@lru_cache(maxsize=4)
def _as_result(sweep: Sweep, runs: tuple[Run, ...], store: Store) -> SweepResult:
    """Kept for the conclusions that it has drawn."""
    return SweepResult(sweep, list(runs), store)


def _standing(result: StudyResult) -> list[str]:
    if revealed := _revealed(result):
        return [*verdict_sentences(revealed[0])[:2], hindsight(*revealed)]
    settings = scope_of(result, "blind").lead.settings
    chosen = f"The OOB rows alone have chosen B = {settings.trees:,} and m = {settings.m}."
    return [chosen, "The test rows are still sealed. Follow the three choices, then reveal them."]


def _breast_cancer(result: StudyResult, _: Chosen) -> Iterator[Block]:
    blind = scope_of(result, "blind")
    bagging, chosen = run_named(blind, "bagging"), blind.lead
    trees, m, features, *later = result.sentences
    first = scope_of(result, "trees") if "trees" in result.parts else blind
    rivals = list(dict.fromkeys([bagging, chosen])) if first is blind else first.runs
    chart = curves_chart(first, rivals, ["oob"], "1. How many trees?", "OOB error, for each number of trees.")
    yield replace(chart, lead=trees, width="full")
    yield replace(m_chart(blind, "Bagging is the point at m = p.", "2. Which m?"), key="m", lead=m)
    yield _least_error(blind)
    yield Note("3. Which features?", " ".join([features, *(each for each in later if "features" in each)]))
    for run, method in dict.fromkeys([(bagging, "mdi"), (chosen, "mdi"), (chosen, "oob_permutation")]):
        yield ranking_chart(blind, run, method, width="third")
    if revealed := _revealed(result):
        yield from _verdict(*revealed)
    else:
        text = "Reveal records the choices above, then scores the tree, bagging and the forest on the test rows."
        yield Callout(text, title="4. The verdict.", button=Button("Reveal", "reveal", {"id": chosen.sweep.sweep_id}))


def _least_error(scope: Scope) -> Chart:
    tuning = scope.conclusions.tuning["m"]
    least = min(tuning.runs, key=lambda run: run.metrics["oob_error"])
    chart, m = setting_chart(scope, tuning, "error", draw.HEIGHT), least.settings.m
    error = least.metrics["oob_error"]
    logarithmic = chart.figure["layout"]["xaxis"].get("type") == "log"
    note = {"x": math.log10(m) if logarithmic else m, "y": error, "text": f"least: m = {m}"}
    note |= {"showarrow": True, "arrowcolor": MUTED, "arrowwidth": 1, "standoff": 7, "ax": 40, "ay": 34}
    chart.figure["layout"]["annotations"] = [*chart.figure["layout"].get("annotations", ()), note]
    caption = "The error counts whole rows, so luck moves its least value. The ring is the recommended m."
    return replace(chart, caption=caption, width="half")


def _verdict(revealed: SweepResult, final: Run) -> Iterator[Block]:
    opened = Scope(revealed.conclusions)
    if errors := interval_chart(opened, opened.conclusions.verdict, "test", "error", 200):
        caption = "Test error with its 95% interval, once every choice was made."
        yield replace(errors, key="verdict", title="4. The verdict", caption=caption, width="half")
    table = score_table(revealed, final).reset_index()
    rows = [
        [row["model"], *(wording.metric_text(name, row[name], "classification") for name in SCORES)]
        for row in table.to_dict("records")
    ]
    caption = "Malignant is the positive class, so recall is the share of cancers found."
    header = ["Model", *SCORES.values()]
    yield Table("scores", "On the test rows", header, rows, table.copy, caption=caption, width="half")
    if threshold := opened.conclusions.threshold:
        yield Note("When a miss costs more than a false alarm", threshold.sentence)


LESSONS = {
    "regression": Lesson(
        "Set a forest against ridge, inside its training range and beyond.",
        _regression,
        "extrapolation",
        opening=(1, 0, 2),
    ),
    "breast-cancer": Lesson(
        "Choose B, m and the features on OOB error, then open the test rows.",
        _breast_cancer,
        "m",
        opening=(1, 0, 2),
        headline=_standing,
    ),
}
