"""The sections that show the model itself: a single tree's branches and pruning, and any model's decision regions."""

from typing import Any

from dash import html

from dashboard.components.blocks import Block, Chart, Section, Table, Width
from dashboard.components.content import content
from dashboard.figures import plane, pruning, tree
from dashboard.frame import controls
from dashboard.frame.markup import rendered
from dashboard.frame.view import View
from dashboard.pages.run.shown import shown_run
from experiments.conclusions.wording import count
from experiments.records import Run

DEPTHS = {str(depth): str(depth) for depth in range(1, 9)}
DEFAULT_DEPTH = "3"


def depth_control(view: View) -> Any:
    if not _single_tree(view):
        return None
    head = html.Div([html.H2("The tree"), html.P("As grown in the first repeat.")], className="page-head")
    return html.Div([head, controls.segmented(view, "depth", "Depth shown", DEPTHS, DEFAULT_DEPTH)], className="spread")


def drawing(view: View) -> Any:
    run = _single_tree(view)
    if not run:
        return None
    report = run.sweep.details.report
    return rendered("tree.html", root=_root(view, run), legend=plane.class_swatches(report.classes))


@content
def rules(view: View) -> list[Section]:
    run = _single_tree(view)
    if not run:
        return []
    ends = list(_root(view, run).ends())
    classes = bool(run.sweep.details.report.classes)
    table = Table(
        "rules",
        "Rules",
        ["If", "Then", *(["Share"] if classes else []), "Rows"],
        [[end.rule, end.prediction, *([f"{end.purity:.0%}"] if classes else []), f"{end.rows:,}"] for end in ends],
        lambda: tree.rules_frame(ends),
        caption=f"{count(len(ends), 'rule')} at this depth. Each training row meets exactly one.",
        text_columns=2,
    )
    return [Section([table])]


@content
def charts(view: View) -> list[Section]:
    run = shown_run(view)
    if not run:
        return []
    blocks: list[Block] = []
    width: Width = "half" if {"pruning", "regions"} <= set(run.tables) else "full"
    if "pruning" in run.tables:
        path = run.table("pruning")
        figure, legend = pruning.pruning_figure(path, run)
        caption = "A higher ccp_alpha leaves a smaller tree, which fits the training rows less closely."
        blocks.append(
            Chart("pruning", "Pruning path", figure, lambda: path, caption=caption, legend=legend, width=width)
        )
    if "regions" in run.tables:
        regions = run.table("regions")
        figure, legend = plane.regions_figure(regions, run.sweep.table("points"), run.sweep.details)
        caption = "What the first repeat predicts all over the plane, with the rows themselves on top."
        blocks.append(
            Chart("regions", "Decision regions", figure, lambda: regions, caption=caption, legend=legend, width=width)
        )
    return [Section(blocks)] if blocks else []


def _single_tree(view: View) -> Run | None:
    run = shown_run(view)
    return run if run and run.settings.model == "tree" else None


def _root(view: View, run: Run) -> tree.Node:
    return tree.unfold(run.table("nodes"), run.sweep.details.report, int(view.choice("depth", DEPTHS, DEFAULT_DEPTH)))
