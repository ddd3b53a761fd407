"""Two whole analyses: regression, and the breast-cancer data."""

from collections.abc import Iterator
from dataclasses import replace

from forestlab import wording
from forestlab.charts.marks import Unit, dots, shade, top_note
from forestlab.charts.scores import interval_chart
from forestlab.charts.theme import ACCENT, GREEN, MUTED, axis, translucent
from forestlab.metrics import METRICS
from forestlab.studies.study import StudyResult

from ...components.blocks import Block, Note, Table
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


def _breast_cancer(result: StudyResult, _: Chosen) -> Iterator[Block]:
    blind = scope_of(result, "blind")
    bagging, chosen = run_named(blind, "bagging"), blind.lead
    rivals = list(dict.fromkeys([bagging, chosen]))
    trees, m, features, _verdict, _oob, threshold, five, _peek = result.sentences
    chart = curves_chart(blind, rivals, ["oob"], "1. How many trees?", "OOB error. The test rows are still sealed.")
    yield replace(chart, lead=trees)
    yield replace(m_chart(blind, "Bagging is the point at m = p.", "2. Which m?"), lead=m)
    yield Note("3. Which features?", f"{features} {five}")
    for run, method in dict.fromkeys([(bagging, "mdi"), (chosen, "mdi"), (chosen, "oob_permutation")]):
        yield ranking_chart(blind, run, method, width="third")

    opened = scope_of(result, "verdict")
    if errors := interval_chart(opened, opened.conclusions.verdict, "test", "error", 200):
        caption = "Test error with its 95% interval, once every choice was made."
        yield replace(errors, key="verdict", title="4. The verdict", caption=caption, width="half")
    table = result.table("verdict")
    rows = [
        [row["model"], *(wording.metric_text(name, row[name], "classification") for name in SCORES)]
        for row in table.to_dict("records")
    ]
    caption = "Malignant is the positive class, so recall is the share of cancers found."
    header = ["Model", *SCORES.values()]
    yield Table("scores", "On the test rows", header, rows, table.copy, caption=caption, width="half")
    yield Note("When a miss costs more than a false alarm", threshold)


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
        "verdict",
        opening=(3, 4, 7),
    ),
}
