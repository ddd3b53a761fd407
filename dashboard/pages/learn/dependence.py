"""When OOB error lies: rows that are not independent."""

from collections.abc import Iterator
from dataclasses import replace

from forestlab.charts.timeline import time_chart
from forestlab.studies.record import StudyResult

from ...components.blocks import Block, Stat, Stats
from . import lesson as draw
from .lesson import Chosen, Knob, Lesson, scope_of

DEPENDENT = {
    "visits": ("Repeated visits", "Whole patients left out"),
    "series": ("A time series", "Forward validation"),
    "copies": ("Copied rows", "Copies kept together"),
}


def _dependent(result: StudyResult, chosen: Chosen) -> Iterator[Block]:
    name = chosen["table"]
    (_, repair), at = DEPENDENT[name], result.table("errors").set_index("table").loc[name]
    plain, repaired = scope_of(result, f"{name} as independent rows"), scope_of(result, name)
    labels = {"claimed": "OOB claims", "fresh": "Its forest on fresh data"}
    labels |= {"repaired": repair, "repaired_fresh": "That forest on fresh data"}
    yield Stats([Stat(text, plain.unit.text(at[column])) for column, text in labels.items()])
    caption = "The test rows are fresh data, so their curve is the truth."
    lie = draw.curves_chart(plain, plain.runs, ["oob", "test"], "Rows taken for independent", caption)
    caption = "The same table, as a sweep treats it by default."
    honest = draw.curves_chart(repaired, repaired.runs, [repaired.held_out, "test"], repair, caption)
    for key, chart in {"lie": lie, "repair": honest}.items():
        chart.figure["layout"]["yaxis"] = plain.unit.axis(range=[0, 1.5 * at.max()])
        yield replace(chart, key=key)
    if forecasts := time_chart(repaired, repaired.lead):
        yield forecasts


LESSONS = {
    "dependent-rows": Lesson(
        "Repeat patients, order days and copy rows, then check the OOB error on fresh data.",
        _dependent,
        "lie",
        lambda _: [Knob("table", "Table", {name: text for name, (text, _) in DEPENDENT.items()}, "visits")],
    ),
}
