"""The Verdict page's prediction intervals: how often they hold the test rows' targets."""

import pandas as pd

from forestlab import wording
from forestlab.charts.intervals import intervals_chart
from forestlab.charts.scope import Scope
from forestlab.conclusions.intervals import HOW_SURE, coverage_sentence, coverages, stored_calibration
from forestlab.conclusions.validation import counted
from forestlab.records import Run

from ..components.blocks import Block, Callout, Cell, Estimate, Section, Table, Text


def sections(scope: Scope, run: Run) -> list[Section]:
    if scope.task != "regression" or "test_error" not in run.metrics:
        return []
    if (sentence := coverage_sentence(run)) is None:
        return [Section([Callout(_why_not(run), in_report=False)], HOW_SURE)]
    found = coverages(run)
    rows: list[list[Cell]] = [
        [
            f"{each.level:.0%}",
            Estimate(
                wording.percent(each.coverage), f"{wording.percent(each.low)} to {wording.percent(each.high)}", True
            ),
            wording.percent(each.worst_quarter),
            wording.number(each.width),
        ]
        for each in found
    ]
    caption = f"With 95% intervals.{counted(run.sweep)} The quarters are those of the prediction. Width is a mean."
    header, chart = ["Level", "Held", "Worst quarter", "Width"], intervals_chart(scope, run)
    title, data = "Test rows held at each level", lambda: pd.DataFrame(found)
    table = Table("coverage", title, header, rows, data, caption=caption, width="half" if chart else "full")
    blocks: list[Block] = [Text(sentence), *filter(None, [chart]), table]
    return [Section(blocks, HOW_SURE)]


def _why_not(run: Run) -> str:
    if stored_calibration(run):
        return f"{run.name} has too few held-out rows for a prediction interval."
    if "oob_error" in run.metrics:
        return f"{run.name} was stored without what its intervals' coverage is measured from. Rerun it to see that."
    return f"{run.name} stored no predictions for training rows that it did not see, so no coverage is measured."
