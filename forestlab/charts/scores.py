"""How well runs predict, and where they err."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import Series, Unit
from forestlab.charts.scope import Chart, Scope, elaborate_first, line_legend, part_names, scored, stacked
from forestlab.charts.theme import DASHES, MUTED, Figure, Swatch, axis, figure, label, translucent
from forestlab.conclusions import Part, Verdict, estimates, roc_curve
from forestlab.conclusions.held_out import Loss, held_out_part, losses, scores
from forestlab.conclusions.paired import group_by
from forestlab.conclusions.performance import Residuals
from forestlab.conclusions.validation import counted
from forestlab.metrics import METRICS
from forestlab.records import Run

RATE_NAMES = {"false_positive_rate": "False-positive rate", "recall": "Recall", "precision": "Precision"}
PARTS = part_names("test", "oob", "forward", suffix=" rows")
GUESSES: dict[Loss, str] = {"baseline": "baseline", "last_known": "last known value"}
MOST_ROWS = 12  # runs or pairs in a chart; the tables have every run
UNSCORED = "the runs have no predictions for rows that they did not see"


def verdict_parts(verdict: Verdict) -> dict[str, str]:
    """The rows that its runs can be shown on, first those that it is judged on."""
    return ({"all": "All rows"} if verdict.part == "all" else {}) | scored(verdict.runs, PARTS)


def metric_choices(runs: Sequence[Run]) -> dict[str, str]:
    """The metrics that some run has. In regression, the error is the RMSE, which has its own entry."""
    known = {name for run in runs for part in ("test", held_out_part(run)) for name in scores(run, part)}
    known = known or {name for run in runs for name in scores(run, "all")}  # a tree that only folds have scored
    names = {name: metric.label for name, metric in METRICS.items() if name in known}
    return {name: text for name, text in names.items() if name != "error" or "mse" not in names}


def intervals(
    table: pd.DataFrame, unit: Unit, references: Sequence[tuple[float, str]] = (), height: int | None = None
) -> Figure:
    """A row for each estimate: name, colour, value, low, high, and `solid`, without which its dot is hollow."""
    traces = []
    for rows in group_by(table.assign(place=range(len(table))).to_dict("records"), lambda row: row["colour"]):
        value, low, high, place = ([row[name] for row in rows] for name in ("value", "low", "high", "place"))
        hover = [
            f"<b>{label(row['name'], 80)}</b><br>{unit.interval_text(row['value'], row['low'], row['high'])}"
            for row in rows
        ]
        colour = rows[0]["colour"]
        symbols = ["circle" if row["solid"] else "circle-open" for row in rows]
        edge = {"width": 2, "color": colour}
        points = marks.dots(value, place, hover, color=colour, symbol=symbols, size=11, line=edge)
        traces.append(points | {"error_x": marks.whiskers(value, low, high, colour) | {"thickness": 2}})
    # Each name has a line of its own, since two guesses can err alike.
    notes = [marks.top_note(*each, yshift=14 * index) for index, each in enumerate(references)]
    names = marks.row_axis(list(table["name"]), 30, lines=4)
    lines = max(text.count("<br>") + 1 for text in names["ticktext"])
    least = marks.rows_height(len(table), 8 + 15 * lines)
    return figure(
        traces,
        height=max(least, height or max(200, marks.rows_height(len(table), 40 if len(table) <= 6 else 24))),
        xaxis=unit.axis(showgrid=True, nticks=5),
        yaxis=names,
        shapes=[marks.rule(x=x, colour=MUTED, dash=dash) for (x, _), dash in zip(references, DASHES, strict=False)],
        annotations=notes,
        margin={"t": 6 + 14 * max(1, len(notes))},
    )


def interval_chart(scope: Scope, verdict: Verdict, part: Part, metric: str, height: int | None = None) -> Chart | None:
    metric = scope.error_word.lower() if metric == "error" else metric
    unit = scope.unit_of(metric)
    rows = [
        {"name": scope.names[run.run_id], "colour": scope.colours[run.run_id], "solid": True, **vars(found)}
        for run in elaborate_first(verdict.runs)
        if (found := estimates(run, part).get(metric))
    ]
    if not rows:
        return None
    table, references = pd.DataFrame(rows), []
    higher = METRICS[metric].higher_is_better
    caption = f"{'Higher' if higher else 'Lower'} is better. With 95% intervals.{counted(scope.lead.sweep)}"
    caption += " Overlap does not mean a tie: the paired test decides."
    for loss, name in GUESSES.items() if metric in ("error", "rmse", "mse") else ():
        guesses = ((own, losses(side.runs[0], part, loss)) for own, side in verdict.sides.items())
        levels = {
            own: one.mean if metric == "mse" else wording.shown(one.mean, scope.task) for own, one in guesses if one
        }
        said = wording.each_once({own: [f"The {name} scores {unit.text(level)}."] for own, level in levels.items()})
        caption += "".join(f" {text}" for text in said)
        # One line cannot stand for sweeps whose guesses differ, and a distant one would squeeze the intervals.
        if len(said) == 1 and (level := next(iter(levels.values()))) <= 2 * table[["value", "high"]].max(axis=None):
            references.append((level, name))
    shown = table
    if len(table) > MOST_ROWS:
        ranked = table.sort_values("value", ascending=not higher, kind="stable")
        leads = ranked["name"].isin([run.name for run in scope.leads] if len(scope.sides) > 1 else [])
        shown = ranked[leads | ((~leads).cumsum() <= MOST_ROWS - leads.sum())]
        caption += f" The best {len(shown)} runs are drawn{', with that of each sweep' if leads.any() else ''}."
    drawn, data = intervals(shown, unit, references, height), table.drop(columns=["colour", "solid"])
    title = f"{METRICS[metric].label} on the {wording.PART_NAMES[part]} rows"
    return Chart("intervals", title, drawn, data.copy, caption=caption, width="half")


def confusion(matrix: pd.DataFrame, class_sizes: ArrayLike) -> Figure:
    """Counts, shaded by their share of the true class so that a rare class is as legible as a common one."""
    counts, classes = matrix.to_numpy(), list(matrix.index)
    shares = counts / np.maximum(class_sizes, 1e-12)[:, None]
    text = [[f"{count:,.0f}" for count in row] for row in counts.tolist()]
    safe = [label(name, 40) for name in classes]
    hover = [
        [
            f"Actual {truth}<br>Predicted {called}<br><b>{count}</b> rows, {share:.1%} of the class"
            for called, count, share in zip(safe, row, row_shares, strict=True)
        ]
        for truth, row, row_shares in zip(safe, text, shares.tolist(), strict=True)
    ]
    small: dict[str, Any] = {"tickfont": {"size": 9}} if len(classes) > 24 else {}
    sparse = [["" if cell == "0" and len(classes) > 4 else cell for cell in row] for row in text]
    written = {"text": sparse, "texttemplate": "%{text}"}  # most cells are blank, so even a large matrix has room
    size = 15 if len(classes) <= 4 else 12 if len(classes) <= marks.CELLS_WITH_TEXT else 10
    cells = marks.shades(shares, hover) | written | {"textfont": {"size": size}}
    return figure(
        [cells],
        height=int(np.clip(110 + 28 * len(classes), 260, 720)),
        xaxis=axis("Predicted class", **marks.column_axis(classes, 16, **small)),
        yaxis=axis("Actual class", **marks.row_axis(classes, 16, **small)),
        coloraxis=marks.shade_scale(0, 1, Unit("Share of the class", True), len(classes)) | {"showscale": False},
        margin={"t": 4},
    )


def rate_charts(scope: Scope, runs: Sequence[Run], part: Part, positive: str) -> list[Chart]:
    """The ROC and precision-recall curves of one class."""
    knowing = [run for run in dict.fromkeys(runs) if positive in run.sweep.profile.classes]
    found = (scope.series(run, roc_curve(run, part, positive)) for run in knowing[:MOST_ROWS])
    if not (curves := [series for series in found if len(series.table)]):
        return []
    caption = f"The class “{positive}” against the rest. The dotted line is guessing."
    caption += f" The first {MOST_ROWS} runs are drawn." if len(knowing) > MOST_ROWS else ""
    card = partial(Chart, data=partial(stacked, curves), caption=caption, legend=line_legend(curves), width="half")
    return [
        card("roc", "ROC curve", _rates(curves, "false_positive_rate", "recall")),
        card("precision-recall", "Precision against recall", _rates(curves, "recall", "precision")),
    ]


def _rates(curves: Sequence[Series], x: str, y: str) -> Figure:
    """Two columns of `roc_curve` tables against each other."""
    hover = f"{RATE_NAMES[y]} %{{y:.1%}}<br>{RATE_NAMES[x]} %{{x:.1%}}<br>Threshold %{{customdata:.3f}}"
    traces = [
        marks.line(each.table[x].to_numpy(np.float32), each.table[y], each, hover)
        | {"customdata": each.table["threshold"].fillna(1).to_numpy(np.float32)}
        for each in curves
    ]
    # Guessing gives the diagonal, or a precision equal to the class's share.
    chance = [0, 1] if y == "recall" else [curves[0].table["precision"].iloc[-1]] * 2
    guess = marks.rule(y=0) | {"xref": "x", "y0": chance[0], "y1": chance[1]}
    across, up = (Unit(RATE_NAMES[name], True).axis(range=[-0.01, 1.02]) for name in (x, y))
    return figure(traces, xaxis=across, yaxis=up, shapes=[guess], margin={"t": 8})


def cost_chart(table: pd.DataFrame, part: Part, threshold: float, colour: str) -> Chart:
    """`Threshold.table`, per 100 rows."""
    name, table = wording.PART_NAMES[part], table.copy()
    table[[f"{part}_cost", "test_cost"]] *= 100
    both = {
        f"{part}_cost": Series(wording.capital(name), colour, table),
        "test_cost": Series("Test", MUTED, table, "dash"),
    }
    lines = {column: series for column, series in both.items() if table[column].notna().any()}
    hover = "Cost %{y:.3~g} at a threshold of %{x:.3~f}"
    drawn = figure(
        [marks.line(table["threshold"], table[column], series, hover) for column, series in lines.items()],
        height=300,
        xaxis=axis("Threshold (probability)", range=[0, 1]),
        yaxis=axis("Cost per 100 rows", rangemode="tozero"),
        shapes=[marks.rule(x=0.5), marks.rule(x=threshold, colour=colour, dash="solid")],
        annotations=[marks.top_note(threshold, f"chosen: {wording.number(threshold)}")],
    )
    caption = f"In false alarms. The threshold is chosen where the {name} cost is lowest."
    legend = line_legend(lines.values())
    return Chart("costs", "Cost against threshold", drawn, table.copy, caption=caption, legend=legend, width="half")


def _cloud(points: pd.DataFrame, y: str, colour: str, hover: str) -> dict[str, object]:
    crowded = len(points) > 500
    return {
        "type": "scatter",
        "mode": "markers",
        "x": points["prediction"].to_numpy(copy=True),
        "y": points[y].to_numpy(copy=True),
        "customdata": points["row"].to_numpy() + 1,  # pages count rows from 1
        "marker": {"size": 4 if crowded else 6, "color": translucent(colour, 0.35 if crowded else 0.6)},
        "hovertemplate": f"Row %{{customdata}}<br>Predicted %{{x:,.5~r}}<br>{hover} %{{y:,.5~r}}<extra></extra>",
    }


def residual_subject(scope: Scope, run: Run, part: Part, found: Residuals) -> str:
    rows = f"{found.rows:,} {wording.PART_NAMES[part]} rows"
    rows = rows if len(found.points) == found.rows else f"a sample of {len(found.points):,} of {rows}"
    return f"{scope.names[run.run_id]}{', first repeat' if run.repeats > 1 else ''}, on {rows}."


def residual_charts(found: Residuals, target: str, colour: str, subject: str) -> Iterator[Chart]:
    """Predictions against the truth, the residuals against the predictions, and the residuals' distribution."""
    points, bands, counts = found.points, found.bands, found.histogram
    scatter = partial(figure, height=360, xaxis=Unit(f"Predicted {target}").axis(), margin={"t": 8})
    card, residual = partial(Chart, width="half"), Unit(f"Residual ({target})")

    low, high = np.quantile(points[["truth", "prediction"]], [0, 1]).tolist()
    diagonal = {"xref": "x", "x0": low, "x1": high, "y0": low, "y1": high, "layer": "above"}
    legend = [Swatch("A row", colour), Swatch("A perfect prediction", MUTED, "dash")]
    cloud = _cloud(points, "truth", colour, "Actual") | {"name": "A row"}
    shapes = [marks.rule(y=0, dash="dash") | diagonal | {"name": "A perfect prediction", "showlegend": True}]
    drawn = scatter([cloud], yaxis=Unit(f"Actual {target}").axis(), shapes=shapes)
    yield card("predicted-and-actual", "Predicted against actual", drawn, points.copy, caption=subject, legend=legend)

    legend = [Swatch("Mean", MUTED, "solid"), Swatch("Nine rows in ten", MUTED, "band")]
    most = marks.band(bands["prediction"], bands["low"], bands["high"], MUTED, 0.18) | {"name": "Nine rows in ten"}
    middle = marks.line(bands["prediction"], bands["residual"], Series("Mean", MUTED, bands), "%{y:,.5~r}", width=2.2)
    drawn = scatter([most, _cloud(points, "residual", colour, "Residual"), middle], yaxis=residual.axis(zeroline=True))
    caption = "A residual above zero is a prediction that was too low."
    data = partial(pd.concat, [bands.assign(mark="band"), points.assign(mark="row")], ignore_index=True)
    yield card("residuals", "Residuals against predictions", drawn, data, caption=caption, legend=legend)

    middles, zero = (counts["left"] + counts["right"]) / 2, marks.rule(x=0)
    heights = marks.bars(middles, counts["rows"], colour, "%{y:,.0f} rows near %{x:,.5~r}", 0.85)
    drawn = figure([heights], height=240, xaxis=residual.axis(), yaxis=axis("Rows"), shapes=[zero], bargap=0.08)
    yield Chart("residual-counts", "Distribution of residuals", drawn, counts.copy)
