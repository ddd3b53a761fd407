"""From one tree to many: a tree's variance, the bootstrap, and averaged boundaries."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forestlab.charts.marks import Unit
from forestlab.charts.regions import regions_figure
from forestlab.charts.theme import ACCENT, MUTED
from forestlab.records import SweepDetails
from forestlab.studies.record import StudyResult
from forestlab.wording import count, number, percent

from ...components.blocks import Block, Chart, Stat, Stats, Swatch, Width
from . import lesson as draw
from .lesson import Chosen, Knob, Lesson, line_chart, series

DISAGREE = "they disagree"
MODELS = {"bagging": "Bagging", "forest": "Forest", "tree": "One full tree", "tree depth=5": "One tree of depth 5"}


def _regions(
    key: str, title: str, caption: str, regions: pd.DataFrame, points: pd.DataFrame, details: SweepDetails, width: Width
) -> Chart:
    figure, legend = regions_figure(regions, points, details)
    figure["layout"] |= {"height": draw.HEIGHT, "margin": {"l": 44, "r": 4, "t": 4}}
    figure["data"] = [trace for trace in figure["data"] if len(trace["x"])]
    for trace in figure["data"][1:]:
        trace["marker"]["size"] = 4.5  # the regions are the subject here
    return Chart(key, title, figure, regions.copy, caption=caption, legend=legend, width=width)


def _pairs(result: StudyResult) -> list[Knob]:
    firsts = range(1, len(result.table("answers").columns), 2)
    return [Knob("pair", "Resamples", {str(first): f"{first} and {first + 1}" for first in firsts}, "1")]


def _two_trees(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    regions, points, answers = map(result.table, ("regions", "points", "answers"))
    details, first = result.main.sweep.details, int(chosen["pair"])
    own = {tree: regions[regions["tree"] == tree].reset_index(drop=True) for tree in (first, first + 1)}
    for place, (tree, table) in enumerate(own.items()):
        caption = f"It misses {percent((answers[f'tree_{tree}'].astype(str) != points['truth']).mean())} of the points."
        yield _regions(f"tree-{'ab'[place]}", f"The tree of resample {tree}", caption, table, points, details, "third")

    a, b = own.values()
    either = a["prediction"].cat.add_categories(DISAGREE).mask(a["prediction"] != b["prediction"], DISAGREE)
    both = a.drop(columns="tree").assign(prediction=either, probability=np.where(either == DISAGREE, 1, 0.5))
    profile = details.report.model_copy(update={"classes": tuple(either.cat.categories)})
    share = (answers[f"tree_{first}"] != answers[f"tree_{first + 1}"]).mean()
    caption = f"They differ on {percent(share)} of the points."
    with_third = details.model_copy(update={"report": profile})
    yield _regions("disagreement", "Where they disagree", caption, both, points, with_third, "third")


def _resample_counts(result: StudyResult) -> list[Knob]:
    drawn = len(result.table("resamples"))
    return [Knob.of("B", "Resamples (B)", [*(size for size in (10, 50, 200, 1000) if size < drawn), drawn], drawn)]


def _bootstrap(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    metrics, table, size = result.metrics, result.table("resamples"), int(chosen["B"])
    values, formula = table["value"].to_numpy()[:size], metrics.get("formula_se")
    low, high = metrics.get("low", -np.inf), metrics.get("high", np.inf)
    ends = (number(end, 4) if np.isfinite(end) else "unknown" for end in (low, high))
    statistic = result.params["options"].get("statistic", "mean")
    unit = Unit(f"{statistic.capitalize()} of {' and '.join(result.table('data'))}")
    by_formula = f"; the formula gives {number(formula)}" if formula else ""
    of_all = f"from all {count(len(table), 'resample')}"
    yield Stats(
        [
            Stat("Estimate", number(metrics["estimate"], 4), f"from {count(metrics['rows'], 'row')}"),
            Stat("Standard error", number(values.std()), f"from {count(size, 'resample')}{by_formula}"),
            Stat("95% interval", " to ".join(ends), of_all if np.isfinite(high - low) else "too few rows"),
        ]
    )
    figure = draw.histogram(
        values,
        np.histogram_bin_edges(table["value"], 40),
        unit,
        {"estimate": metrics["estimate"]},
        normal=(metrics["estimate"], formula) if formula else None,
        interval=tuple(np.clip([low, high], table["value"].min(), table["value"].max())),
    )
    legend = [Swatch("95% interval", ACCENT, "band"), *[Swatch("Normal approximation", MUTED, "dash")] * bool(formula)]
    title, caption = f"The {statistic} of each resample", "Their spread stands in for that of new samples."
    yield Chart("resamples", title, figure, table.copy, caption=caption, legend=legend, width="half")

    steps = result.table("convergence")
    shown = [series("Bootstrap", ACCENT, steps["resamples"], steps["se"])]
    if formula:
        shown.append(series("Formula", MUTED, steps["resamples"], [formula] * len(steps), "dash"))
    yield line_chart(
        "standard-error",
        "The standard error as B grows",
        "More resamples steady the estimate of the error. They do not shrink the error.",
        shown,
        Unit("Standard error"),
        steps,
        xaxis=draw.log_axis("Resamples (B)", steps["resamples"]),
        **draw.marked(size, f"B = {size:,}", log=True),
    )
    if "distinct" in result.sweep.tables:
        yield from _in_and_out_of_bag(result)


def _in_and_out_of_bag(result: StudyResult) -> Iterator[Block]:
    distinct, rows = result.table("distinct"), result.table("appearances")
    n, resamples = len(rows), len(distinct)
    edges = np.arange(distinct["share"].min() - 0.5 / n, distinct["share"].max() + 1 / n, 1 / n)
    limit = result.metrics["in_bag_limit"]
    unit = Unit("Share of the rows drawn at least once", percent=True)
    figure = draw.histogram(distinct["share"], edges, unit, {f"1 − 1/e = {percent(limit)}": limit})
    caption = f"{resamples} resamples of {n} rows, each drawn with replacement."
    yield Chart(
        "distinct", "How much of the table a resample holds", figure, distinct.copy, caption=caption, width="half"
    )

    expected = resamples * result.metrics["out_of_bag_limit"]
    edges = np.arange(rows["out_of_bag"].min() - 0.5, rows["out_of_bag"].max() + 3, 3)
    unit = Unit(f"Resamples that leave the row out, of {resamples}")
    figure = draw.histogram(rows["out_of_bag"], edges, unit, {f"B/e = {expected:.0f}": expected}, counted="Rows")
    caption = "Every row is out of bag for about a third of the trees, which is what makes OOB error possible."
    yield Chart("out-of-bag", "How often a row is left out", figure, rows.copy, caption=caption, width="half")


def _ensemble_sizes(result: StudyResult) -> list[Knob]:
    return [Knob.of("B", "Trees in each ensemble (B)", sorted(set(result.table("errors")["trees"])), 200)]


def _boundaries(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    regions, errors = result.table("regions"), result.table("errors").set_index(["model", "trees"])
    points, details = result.main.table("points"), result.main.sweep.details
    for model, name in MODELS.items():
        trees = 1 if model.startswith("tree") else int(chosen["B"])
        own, error = regions[(regions["model"] == model) & (regions["trees"] == trees)], errors.loc[model, trees]
        title = name if model.startswith("tree") else f"{name}, {count(trees, 'tree')}"
        caption = f"Training error {percent(error['train_error'])}, test error {percent(error['test_error'])}."
        caption += " Fainter means a closer vote." * (trees > 1)
        yield _regions(model.replace(" depth=", "-"), title, caption, own, points, details, "half")


LESSONS = {
    "tree-variance": Lesson(
        "Grow two trees on nearly the same points, and see how far they part.", _two_trees, "disagreement", _pairs
    ),
    "bootstrap": Lesson(
        "Draw the same rows again and again, and get an error bar with no formula.",
        _bootstrap,
        "resamples",
        _resample_counts,
    ),
    "boundaries": Lesson(
        "Add trees, and watch a jagged boundary turn smooth.",
        _boundaries,
        "bagging",
        _ensemble_sizes,
        opening=(1, 0, 2),
    ),
}
