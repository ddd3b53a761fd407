"""The truth and a run's forecasts along time."""

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import Series, Unit
from forestlab.charts.scope import Chart, Scope, line_legend
from forestlab.charts.theme import MUTED, Swatch, Trace, axis, figure, label
from forestlab.conclusions import along_time
from forestlab.conclusions.classes import positive_class
from forestlab.records import Run

VALUES = ["truth", "prediction", "last_known"]
MOST_POINTS = 600
ROWS_IN_A_SHARE = 10  # a share of fewer rows only jumps between 0 and 1
FEWEST_POINTS = 30


def _averaged(table: pd.DataFrame, step: int) -> pd.DataFrame:
    """Means over the rows of about `step` neighbouring times, never across the start of a period."""
    periods = table.groupby("period")
    size = periods["rows"].transform("size")
    keys = [table["period"], periods.cumcount() * np.ceil(size / step) // size]
    sums = table[VALUES].mul(table["rows"], axis=0).assign(rows=table["rows"]).groupby(keys).sum()
    means = sums[VALUES].div(sums["rows"], axis=0).assign(time=table["time"].groupby(keys).median())
    return means.droplevel(1).reset_index()


def _places(times: pd.Series) -> np.ndarray:
    """Plotly reads a number on a date axis as milliseconds since 1970."""
    dated = pd.api.types.is_datetime64_any_dtype(times)
    return (times.astype("datetime64[ms]").astype("int64") if dated else times).to_numpy(float, copy=True)


def _line(series: Series, column: str, unit: Unit, **style: object) -> Trace:
    """With a gap before each period, which other trees predict."""
    table = series.table
    starts = np.flatnonzero(np.diff(table["period"])) + 1
    x, y = (np.insert(values, starts, np.nan) for values in (_places(table["time"]), table[column].to_numpy()))
    hover = {"hovertemplate": f"%{{y:{unit.format}}}", "y": y}
    sparse = {"mode": "lines+markers", "marker": {"size": 4}} if len(table) < FEWEST_POINTS else {}
    return marks.line(x, y, series, "shown", **style) | hover | sparse


def time_chart(scope: Scope, run: Run) -> Chart | None:
    """None unless the run's rows were held out along time."""
    table = along_time(run)
    if table.empty:
        return None
    profile, most = run.sweep.profile, MOST_POINTS
    unit = Unit(scope.target)
    if profile.classes:
        unit = Unit(f"Share of “{positive_class(run)}”", percent=True)
        most = int(np.clip(table["rows"].sum() // ROWS_IN_A_SHARE, FEWEST_POINTS, MOST_POINTS))
    step = -(-len(table) // most)
    shown = _averaged(table, step)
    truth = Series("Actual", MUTED, shown)
    prediction = Series("Predicted", scope.colours[run.run_id], shown)
    naive = Series("Last known value", MUTED, shown, "dash")
    traces = [
        _line(truth, "truth", unit, width=1.3),
        _line(naive, "last_known", unit, width=1.8),
        _line(prediction, "prediction", unit, width=2),
    ]

    spans = table.assign(x=_places(table["time"])).groupby(["part", "period"])["x"].agg(["min", "max"])
    shapes, legend = [], line_legend([truth, prediction, naive])
    caption = f"{scope.names[run.run_id]}. Each forward period is predicted from all the rows before it."
    for (part, _), start, end in zip(spans.index, spans["min"], spans["max"], strict=True):
        if part == "test":
            shapes.append(marks.shade(start, end) | {"layer": "below", "name": "Test rows", "showlegend": True})
            legend.append(Swatch("Test rows", MUTED, "band"))
        else:
            shapes.append(marks.rule(x=start))
    notes = [
        marks.top_note(own["min"].min(), "test" if part == "test" else "forward periods", xanchor="left")
        for part, own in spans.groupby("part")
    ]
    if step > 1 or table["rows"].max() > 1:
        caption += f" A point is the mean of about {wording.count(round(table['rows'].sum() / len(shown)), 'row')}."
    across = axis(label(profile.validation.column, 48), type="date" if profile.validation.dated else "linear")
    drawn = figure(
        traces, height=360, xaxis=across, yaxis=unit.axis(), shapes=shapes, annotations=notes, hovermode="x unified"
    )
    return Chart("time", "Forecasts along time", drawn, table.copy, caption=caption, legend=legend)
