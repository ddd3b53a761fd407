"""Charts of one run's mistakes: by subgroup, in its probabilities, and between classes."""

from functools import partial

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks, scores
from forestlab.charts.marks import Unit
from forestlab.charts.scope import Chart, Scope
from forestlab.charts.theme import WARNING, figure
from forestlab.conclusions import Part, Threshold, confusion_matrix
from forestlab.conclusions.reliability import reliability
from forestlab.conclusions.subgroups import Subgroups
from forestlab.records import Run

MOST_CLASSES = 40


def subgroup_chart(scope: Scope, found: Subgroups) -> Chart:
    table, colour = found.table, scope.colours[found.run.run_id]
    rows = table.rename(columns={"subgroup": "name", "error": "value"})
    rows = rows.assign(colour=np.where(table["worse"], WARNING, colour), solid=table["p"].notna())
    drawn = scores.intervals(rows, scope.unit_of(found.metric), [(found.overall, "all rows")])
    # The interval of a subgroup too small to test must not squeeze the others into a corner.
    reach = np.nanmax([*table["error"], *table["high"][rows["solid"] | ~rows["solid"].any()]])
    drawn["layout"]["xaxis"]["range"] = [-0.02 * reach, 1.05 * reach or 1]
    caption = " ".join([*found.notes, *(["Orange is clearly worse."] if found.worse else [])])
    title = f"{wording.capital(found.measure)} by {found.column}"
    return Chart("subgroups", title, drawn, table.copy, caption=caption, width="half")


def reliability_chart(scope: Scope, run: Run, label: str | None, part: Part | None = None) -> Chart | None:
    """For the class `label`, or with None for whichever class is predicted."""
    found = reliability(run, label, part)
    if found is None:
        return None
    table, colour = found.table, scope.colours[run.run_id]
    said, seen = table["predicted"], table["observed"]
    hover = [
        f"Predicted {wording.percent(row['predicted'])}<br>Observed <b>{wording.percent(row['observed'])}</b> "
        f"(95%: {wording.percent(row['low'])} to {wording.percent(row['high'])})<br>{wording.count(row['rows'], 'row')}"
        for row in table.to_dict("records")
    ]
    points = marks.dots(said, seen, hover, color=[WARNING if off else colour for off in table["off"]])
    points |= {"mode": "lines+markers", "line": {"color": colour, "width": 1.2}, "showlegend": False}
    points["error_y"] = marks.whiskers(seen, table["low"], table["high"], colour)
    top = min(1.0, 1.1 * max(said.max(), table["high"].max()))  # a rare class never comes near 100%
    titles = ("Predicted probability", "How often it is right" if label is None else "How often it happens")
    across, up = (Unit(title, True).axis(range=[-0.02 * top, 1.02 * top]) for title in titles)
    diagonal = marks.rule(y=0) | {"xref": "x", "y1": 1}
    drawn = figure([points], xaxis=across, yaxis=up, shapes=[diagonal], margin={"t": 8})
    about = "The predicted class" if label is None else f"The class “{label}”"
    caption = f"{about}, for {_subject(scope, run, found.rows)}, with 95% intervals. The dotted line is perfect."
    caption += " Orange is clearly off." if table["off"].any() else ""
    key = "reliability" if label is None or len(run.sweep.profile.classes) == 2 else "class-reliability"
    title = "Reliability of the probabilities" if key == "reliability" else "Reliability for one class"
    return Chart(key, title, drawn, table.copy, caption=caption, lead=found.sentence, width="half")


def _subject(scope: Scope, run: Run, rows: str) -> str:
    return f"{scope.names[run.run_id]}{', first repeat,' if run.repeats > 1 else ''} on {rows}"


def most_confused(matrix: pd.DataFrame) -> np.ndarray:
    mistaken = matrix.sum(axis=0).to_numpy() + matrix.sum(axis=1).to_numpy() - 2 * np.diag(matrix)
    return np.sort(np.argsort(-mistaken, kind="stable")[:MOST_CLASSES])


def _commonest_mistakes(matrix: pd.DataFrame) -> str:
    wrong = matrix.mask(np.eye(len(matrix), dtype=bool), 0).stack().nlargest(3)
    pairs = [f"“{truth}” for “{called}” ({rows:,.0f})" for (truth, called), rows in wrong[wrong > 0].items()]
    return f" Most often it takes {wording.listing(pairs)}." if pairs else ""


def _class_by_class(matrix: pd.DataFrame, shown: np.ndarray) -> list[tuple[str, str, str]]:
    """The matrix's rows in words, those with the most mistakes first."""
    counts, names = matrix.to_numpy(), list(matrix.index)
    sizes, right = counts.sum(axis=1), np.diag(counts)

    def line(k: int) -> tuple[str, str, str]:
        others = [j for j in np.argsort(-counts[k], kind="stable") if j != k and round(counts[k, j])]
        taken = wording.listing((f"{names[j]} ({counts[k, j]:,.0f})" for j in others), 4)
        return names[k], f"{right[k]:,.0f} of {sizes[k]:,.0f} right", f"Taken for {taken}" if others else ""

    return [line(k) for k in sorted(shown, key=lambda k: right[k] - sizes[k])]


def confusion_chart(scope: Scope, run: Run, part: Part, rule: Threshold | None = None) -> Chart | None:
    matrix = confusion_matrix(run, part, rule)
    if matrix.empty:
        return None
    shown, title = most_confused(matrix), "Confusion matrix"
    caption = f"{_subject(scope, run, f'the {wording.PART_NAMES[part]} rows')}."
    if run.sweep.weight:
        caption += " Each row counts as its weight, scaled to an average of 1."
    if shown.size < len(matrix):
        caption += f" These are the {shown.size} most confused classes; the CSV has all."
    if rule and rule.threshold is not None:
        title += f" at a threshold of {wording.number(rule.threshold)}"
        caption += f" “{rule.positive}” is the positive class."
    if len(matrix) > marks.CELLS_WITH_TEXT:
        caption += _commonest_mistakes(matrix)
    drawn = scores.confusion(matrix.iloc[shown, shown], matrix.sum(axis=1).to_numpy()[shown])
    data, narrow = partial(matrix.reset_index, allow_duplicates=True), len(matrix) <= marks.CELLS_WITH_TEXT
    listed = _class_by_class(matrix, shown)
    return Chart("confusion", title, drawn, data, caption=caption, width="half" if narrow else "full", listed=listed)
