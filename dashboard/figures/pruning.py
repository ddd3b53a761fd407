"""A single tree's pruning path."""

import pandas as pd

from dashboard.figures.marks import log_ticks
from dashboard.figures.theme import MODEL_COLOURS, MUTED, Figure, Swatch, Trace, axis, figure
from experiments.records import Run

COLOUR = MODEL_COLOURS["tree"]


def pruning_figure(path: pd.DataFrame, run: Run) -> tuple[Figure, list[Swatch]]:
    """Impurity, and the cross-validated error where there is one, against the size of the pruned tree."""
    # Several alphas can leave the same tree, though not in every fold.
    path = path.sort_values("cv_error" if "cv_error" in path else "ccp_alpha").drop_duplicates("leaves").sort_index()
    traces = [_line(path, "impurity", "Training impurity", MUTED, "dot")]
    legend = [Swatch("Training impurity", MUTED, "dot")]
    classes = run.sweep.task == "classification"
    title = "Impurity" if classes else "Mean squared error"
    if "cv_error" in path:
        # The last of equals is the smallest tree, which is the one that pruning keeps.
        best = path.loc[path["cv_error"] == path["cv_error"].min()].tail(1)
        kept = {
            "mode": "markers",
            "marker": {"size": 13, "symbol": "circle-open", "line": {"width": 2}, "color": COLOUR},
        }
        traces += [
            _line(path, "cv_error", "Cross-validated error", COLOUR, "solid"),
            _line(best, "cv_error", "The tree that was kept", COLOUR, "solid") | kept,
        ]
        legend += [Swatch("Cross-validated error", COLOUR, "solid"), Swatch("The tree that was kept", COLOUR, "ring")]
        title = "Impurity, and error rate" if classes else title
    leaves = axis("Leaves (log scale)", type="log", tickvals=log_ticks(1, path["leaves"].max()))
    return figure(traces, height=420, xaxis=leaves, yaxis=axis(title, rangemode="tozero")), legend


def _line(path: pd.DataFrame, column: str, name: str, colour: str, dash: str) -> Trace:
    return {
        "x": path["leaves"].tolist(),
        "y": path[column].tolist(),
        "customdata": path["ccp_alpha"].tolist(),
        "name": name,
        "legendgroup": name,
        "mode": "lines+markers",
        "line": {"color": colour, "dash": dash, "width": 2},
        "marker": {"size": 5},
        "hovertemplate": f"{name}: %{{y:.4g}}<br>%{{x}} leaves at ccp_alpha %{{customdata:.3g}}<extra></extra>",
    }
