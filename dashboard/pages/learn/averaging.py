"""Why averaging works, and where it stops: B, the variance floor, and m."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from forestlab.charts.curves import ERROR_NAMES, TREES
from forestlab.charts.marks import Unit, bars
from forestlab.charts.theme import ACCENT, GREEN, MUTED, VIOLET, axis, scale_colour
from forestlab.charts.tuning import m_axis
from forestlab.kinds import KINDS
from forestlab.studies.record import StudyResult
from forestlab.wording import count, number, percent

from ...components.blocks import Block, Stat, Stats, Swatch
from . import lesson as draw
from .lesson import ERROR, Chosen, Knob, Lesson, line_chart, run_named, run_with, scope_of, series

BAGGING = KINDS["bagging"].colour
CORRELATIONS = (0, 0.05, 0.2, 0.5, 0.9)


def _convergence(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    table, size, scope = result.table("errors"), int(chosen["B"]), scope_of(result, "bagging")
    at, end = table.set_index("trees").loc[size], table.iloc[-1]
    names = {error: name for error, name in ERROR_NAMES.items() if f"{error}_error" in table}
    notes = {error: f"{percent(end[f'{error}_error'])} with {len(table)} trees" for error in names}
    yield Stats([Stat(f"{name} error", percent(at[f"{key}_error"]), notes[key]) for key, name in names.items()])
    mark = draw.marked(size, f"B = {size}")
    caption = "Means over five seeds. This split's test rows happen to be easy, which puts them well below OOB."
    curves = draw.curves_chart(scope, scope.runs, list(names), "Error against B", caption)
    curves.figure["layout"]["shapes"] += mark["shapes"]
    curves.figure["layout"]["annotations"] = mark["annotations"]
    yield curves

    fit = scope.conclusions.trees[run_named(scope, "bagging").run_id].curve
    later = table[table["trees"] >= 10]
    expected = (fit.c if fit else np.nan) / (later["trees"] * (later["trees"] - 1))
    gains = bars(later["trees"], 100 * later["gain"], BAGGING, "%{y:.2f} points from tree %{x}")
    chart = line_chart(
        "gain",
        "What each further tree gains",
        "The fall in OOB error from one more tree. Noise soon drowns the gain.",
        [series("Expected", MUTED, later["trees"], 100 * expected)],
        Unit("Points of OOB error"),
        table,
        under=[gains],
        xaxis=axis(TREES, range=[0, len(table)]),
        bargap=0,
        **mark,
    )
    yield replace(chart, legend=[Swatch("Measured", BAGGING), Swatch("Expected", MUTED, "solid")])


def _floor_knobs(result: StudyResult) -> list[Knob]:
    return [*m_knob(result, 10), Knob.of("rho", "Correlation in the formula (ρ)", CORRELATIONS, 0.2)]


def _floor(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    by_m, table, m = result.table("by_m"), result.table("variance"), int(chosen["m"])
    own, found = table[table["m"] == m], by_m.set_index("m").loc[m]
    sizes = np.geomspace(1, 200, 60).round(2)
    across, floor = draw.log_axis(TREES, sizes), found["rho"] * found["sigma2"]
    yield line_chart(
        "variance",
        f"The variance at m = {m}",
        f"σ² = {number(found['sigma2'])} and ρ = {number(found['rho'])}, across training sets. This ρ is not the "
        f"prediction similarity across test rows, which is {number(found['similarity'], 2)} here.",
        [
            series("Formula", ACCENT, sizes, floor + (found["sigma2"] - floor) / sizes),
            series("Measured", ACCENT, own["trees"], own["measured"], "point"),
            series("Floor ρσ²", MUTED, sizes, [floor] * len(sizes), "dash"),
        ],
        Unit("Variance of the prediction"),
        table,
        xaxis=across,
        yaxis=axis("Variance of the prediction", range=[0, 1.06 * by_m["sigma2"].max()]),
    )

    rho = float(chosen["rho"])
    left = pd.DataFrame({"trees": sizes, "share": rho + (1 - rho) / sizes})
    worth = f"no more than {count(round(1 / rho, 1), 'independent tree')}" if rho else "ever more"
    share = Unit("Share of one tree's variance", percent=True)
    yield line_chart(
        "formula",
        f"What is left at ρ = {rho:g}",
        f"100 trees keep {percent(rho + (1 - rho) / 100)} of one tree's variance, and endless trees are worth {worth}.",
        [series(f"ρ = {rho:g}", VIOLET, sizes, left["share"]), series("Independent", MUTED, sizes, 1 / sizes, "dash")],
        share,
        left,
        xaxis=across,
        yaxis=share.axis(range=[0, 1.03]),
    )

    yield line_chart(
        "bias-and-variance",
        "Bias against variance",
        f"Forests of {own['trees'].max()} trees. A smaller m trades one for the other.",
        [
            series("Sum", MUTED, by_m["m"], by_m["bias2"] + by_m["variance"], "dash"),
            series("Bias²", GREEN, by_m["m"], by_m["bias2"]),
            series("Variance", VIOLET, by_m["m"], by_m["variance"]),
        ],
        Unit("Squared error"),
        by_m,
        **m_axis(list(by_m["m"]), {f"m = {m}": m}),
    )

    votes = result.table("votes")
    groups = list(votes.groupby("each"))
    yield line_chart(
        "votes",
        "The ideal: independent voters",
        "Independent votes have no floor, as long as each beats a coin.",
        [
            series(f"Each wrong {each:.0%}", scale_colour(place / (len(groups) - 1)), own["voters"], own["majority"])
            for place, (each, own) in enumerate(groups)
        ],
        Unit("The majority is wrong", percent=True),
        votes,
        xaxis=axis("Classifiers"),
    )


def m_knob(result: StudyResult, default: int) -> list[Knob]:
    values = list(result.table("by_m")["m"])
    return [Knob.of("m", f"Features per split (m), of {values[-1]}", values, default)]


def _decorrelation(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    table, m = result.table("by_m"), int(chosen["m"])
    across = m_axis(list(table["m"]), {f"m = {m}": m})
    yield line_chart(
        "similarity",
        "How alike the trees are",
        "Prediction similarity: the mean correlation between two trees' test predictions.",
        [series("Prediction similarity", VIOLET, table["m"], table["similarity"])],
        Unit("Prediction similarity"),
        table,
        **across,
    )
    yield line_chart(
        "strength",
        "How good they are, alone and together",
        "OOB errors. The gap between them is what averaging removes.",
        [
            series("One tree", KINDS["tree"].colour, table["m"], table["tree_error"]),
            series("All 200", ACCENT, table["m"], table["oob_error"]),
        ],
        ERROR,
        table,
        **across,
    )
    scope = scope_of(result, "each m")
    rivals = list(dict.fromkeys([run_named(scope, "bagging"), run_with(scope, chosen["m"])]))
    caption = "Test error, averaged over three seeds."
    yield draw.curves_chart(scope, rivals, ["test"], f"Bagging against m = {m}", caption)
    caption = "m is chosen on the OOB Brier score, which is less noisy than the error rate."
    yield draw.m_chart(scope, caption)


LESSONS = {
    "convergence": Lesson(
        "Follow the training, test and OOB error from one tree to 200.",
        _convergence,
        "curves",
        lambda _: [Knob.of("B", TREES, (5, 10, 25, 50, 100, 200), 50)],
    ),
    "variance-floor": Lesson(
        "Measure the variance over many training sets, and hold it against the formula.",
        _floor,
        "variance",
        _floor_knobs,
    ),
    "decorrelation": Lesson(
        "Hide features from each split, and get weaker trees that vote better.",
        _decorrelation,
        "similarity",
        lambda result: m_knob(result, 4),
    ),
}
