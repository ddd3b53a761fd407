"""Using a forest well: noise features, importances and pruning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forestlab.charts.marks import Unit, whiskers
from forestlab.charts.theme import MUTED
from forestlab.charts.tuning import pruning_chart, value_axis
from forestlab.kinds import KINDS
from forestlab.parameters import PARAMETERS
from forestlab.studies.record import StudyResult
from forestlab.wording import METHOD_NAMES, percent

from ...components.blocks import Block, Stat, Stats
from . import lesson as draw
from .averaging import m_knob
from .lesson import ERROR, Chosen, Knob, Lesson, line_chart, run_named, run_with, scope_of, series

# The parts of the study's table, each of which varies one setting.
PARTS = {"depth": "max_depth", "leaf": "min_samples_leaf", "alpha": "ccp_alpha", "criterion": "criterion"}
SETTINGS = {part: PARAMETERS[name] for part, name in (PARTS | {"sampling": "max_samples"}).items()}
REMEDIES = ("oob_permutation", "mdi_oob")


def _noise(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    scope, at = scope_of(result, "each m"), result.table("by_m").set_index("m").loc[int(chosen["m"])]
    names = {"useful_offered": "Splits offered a useful feature", "oob_error": "OOB error", "test_error": "Test error"}
    yield Stats([Stat(name, percent(at[column])) for column, name in names.items()])
    yield draw.m_chart(scope, "The usual √p is too small for this table.")
    caption = "Only x1, x2 and x3 matter. Watch them stand out as m grows."
    yield draw.ranking_chart(scope, run_with(scope, chosen["m"]), "oob_permutation", caption)


def _importance(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    scope = scope_of(result, "many values")
    caption = "Noise with many values offers many cuts, and some always help."
    misled = draw.ranking_chart(scope, scope.lead, "mdi", caption)
    yield replace(misled, key="bias", title="MDI is misled by many values")
    caption = "The same forest, judged on rows that each tree never saw."
    fair = draw.ranking_chart(scope, scope.lead, chosen["method"], caption)
    yield replace(fair, title=f"{METHOD_NAMES[chosen['method']]} is not")

    scope, table = scope_of(result, "rankings"), result.table("mdi").sort_values("bagging", ascending=False)
    places = np.arange(len(table))
    chart = line_chart(
        "spread",
        "One tree against 200",
        "Another table, with ten continuous features. Whiskers are ± 1 SD over the bagged trees.",
        [
            series("Bagging", KINDS["bagging"].colour, places - 0.12, table["bagging"], "point"),
            series("One tree", KINDS["tree"].colour, places + 0.12, table["tree"], "point"),
        ],
        Unit("MDI"),
        table,
        **value_axis("Feature", list(table["feature"])),
    )
    mean, sd = table["bagging"].to_numpy(), table["bagging_sd"].to_numpy()
    chart.figure["data"][0]["error_y"] = whiskers(mean, mean - sd, mean + sd, KINDS["bagging"].colour)
    yield chart
    forest = run_named(scope, "forest m=3")
    yield draw.ranking_chart(scope, forest, "mdi", "Even a useless feature gets a share.")
    yield draw.ranking_chart(scope, forest, "oob_permutation", "Shuffling each tree's OOB rows spares the test set.")
    yield draw.ranking_chart(scope, forest, "test_permutation", "The whole forest can lean on a feature's correlates.")


def _pruning(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    table, setting = result.table("errors"), chosen["setting"]
    if setting == "sampling":
        own = table[table["part"].isin(["bootstrap", "pasting"])]
        colours = {"bootstrap": KINDS["forest"].colour, "pasting": MUTED}
        shown = [
            series(part.capitalize(), colours[part], rows["value"].astype(float), rows["test_error"])
            for part, rows in own.groupby("part")
        ]
        caption = "A forest's test error. Pasting draws without replacement."
        across = {"xaxis": Unit("Rows drawn for each tree", percent=True).axis()}
    else:
        own = table[(table["part"] == setting) & (table["value"] != "cv")]
        values = list(dict.fromkeys(own["value"]))
        shown = [
            series(f"{model.capitalize()}, {name}", KINDS[model].colour, rows["place"], rows[column], dash)
            for model, rows in own.assign(place=own["value"].map(values.index)).groupby("model", sort=False)
            for name, column, dash in (("test", "test_error", "solid"), ("training", "train_error", "dot"))
        ]
        caption = "The gap between training and test error is what a model has learnt by heart."
        across = value_axis(SETTINGS[setting].title, values)
    yield line_chart("errors", f"Error against {SETTINGS[setting].term}", caption, shown, ERROR, own, **across)

    pruned = run_named(scope_of(result, "alpha"), "tree pruned")
    caption = "Each ccp_alpha cuts the full tree back to one of these sizes."
    chart = pruning_chart(pruned, draw.HEIGHT)
    yield replace(chart, key="path", title="Pruning one tree", caption=caption, width="half")


LESSONS = {
    "noise-features": Lesson(
        "Bury three useful features among a hundred, and try every m.",
        _noise,
        "brier-by-m",
        lambda result: m_knob(result, 10),
    ),
    "importance": Lesson(
        "Give a forest pure noise with many values, and see which ranking falls for it.",
        _importance,
        "bias",
        lambda _: [Knob("method", "Against MDI", {method: METHOD_NAMES[method] for method in REMEDIES}, REMEDIES[0])],
        opening=(2, 0, 1),
    ),
    "pruning": Lesson(
        "Limit depth, leaf size and rows, for one tree and for a forest.",
        _pruning,
        "errors",
        lambda _: [Knob("setting", "Setting", {part: each.title for part, each in SETTINGS.items()}, "depth")],
    ),
}
