"""A run's test rows against their prediction intervals."""

import numpy as np

from forestlab.charts import marks
from forestlab.charts.marks import Unit
from forestlab.charts.scope import Chart, Scope
from forestlab.charts.theme import WARNING, Swatch, figure, translucent
from forestlab.conclusions.intervals import tested_intervals
from forestlab.explain.intervals import USUAL_LEVEL
from forestlab.records import Run

MOST_ROWS = 100


def intervals_chart(scope: Scope, run: Run) -> Chart | None:
    rows = tested_intervals(run)
    if rows.empty:
        return None
    ordered, colour = rows.sort_values("prediction", kind="stable"), scope.colours[run.run_id]
    shown = ordered.iloc[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).round().astype(int)]
    shown = shown.assign(place=np.arange(1, len(shown) + 1))
    legend = [
        Swatch(f"{USUAL_LEVEL:.0%} interval", colour, "band"),
        Swatch("Inside", colour),
        Swatch("Outside", WARNING),
    ]
    bars = {"type": "bar", "x": list(shown["place"]), "base": list(shown["lower"]), "hoverinfo": "skip"}
    traces = [bars | {"y": list(shown["upper"] - shown["lower"]), "marker": {"color": translucent(colour, 0.4)}}]
    for own, entry in zip((shown[shown["covered"]], shown[~shown["covered"]]), legend[1:], strict=True):
        hover = "Row %{customdata[0]}<br>Actual %{y:,.5~r}<br>From %{customdata[1]:,.5~r} to %{customdata[2]:,.5~r}"
        about = {"customdata": own[["row", "lower", "upper"]].to_numpy().tolist(), "hoverinfo": "all"}
        dots = marks.dots(own["place"], own["truth"], size=5, color=entry.colour)
        traces.append(dots | about | {"hovertemplate": f"{hover}<extra></extra>"})
    traces = [
        trace | {"name": entry.text, "legendgroup": entry.text} for trace, entry in zip(traces, legend, strict=True)
    ]
    across = Unit("Test rows, by rising prediction").axis(showticklabels=False, showgrid=False)
    drawn = figure(traces, height=320, xaxis=across, yaxis=Unit(scope.target).axis(), margin={"t": 8}, bargap=0.25)
    sample = f" These are {len(shown):,} of {len(rows):,}; the CSV has all." if len(shown) < len(rows) else ""
    caption = f"A dot is a row's actual value.{sample}"
    table = rows.assign(width=rows["upper"] - rows["lower"])
    return Chart("ranges", "Prediction intervals", drawn, table.copy, caption=caption, legend=legend, width="half")
