"""Where a regression errs, in summaries whose size does not grow with the data. All are of the first repeat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.conclusions import wording
from experiments.conclusions.tables import Part, per_run, predictions
from experiments.records import Run

POINTS = 2000
BANDS = 20
BARS = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class Residuals:
    """A residual is the truth less the prediction."""

    rows: int
    points: pd.DataFrame  # row, truth, prediction, residual: all rows, or a fixed sample of POINTS
    bands: pd.DataFrame  # rows in order of prediction: rows, prediction, truth, residual, low and high (5%, 95%)
    histogram: pd.DataFrame  # left, right, rows
    sentence: str


@per_run
def residuals(run: Run, part: Part) -> Residuals | None:
    """None for classes, or where the part was not scored."""
    scored = predictions(run, part)
    if scored is None or scored.classes:
        return None
    repeat = scored.column("repeat")
    row, truth, predicted = (scored.column(name)[repeat == repeat[0]] for name in ("row", "truth", "prediction"))
    residual = truth - predicted
    shown = np.sort(np.random.default_rng(0).choice(row.size, min(POINTS, row.size), replace=False))
    columns = {"row": row, "truth": truth, "prediction": predicted, "residual": residual}
    bands = [
        (i.size, predicted[i].mean(), truth[i].mean(), residual[i].mean(), *np.quantile(residual[i], (0.05, 0.95)))
        for i in np.array_split(np.argsort(predicted), min(BANDS, max(1, row.size // 10)))
    ]
    # Counted from the smallest, since numpy refuses a range that is narrow beside its distance from zero.
    counts, edges = np.histogram(residual - residual.min(), min(BARS, max(1, row.size // 3)))
    edges += residual.min()
    half, most = (wording.number(size) for size in np.quantile(np.abs(residual), (0.5, 0.9)))
    return Residuals(
        rows=row.size,
        points=pd.DataFrame({name: column[shown] for name, column in columns.items()}),
        bands=pd.DataFrame(bands, columns=["rows", "prediction", "truth", "residual", "low", "high"]),
        histogram=pd.DataFrame({"left": edges[:-1], "right": edges[1:], "rows": counts}),
        sentence=f"Half of the {wording.PART_NAMES[part]} predictions of {run.sweep.target} miss by {half} or less, "
        f"and nine in ten by {most} or less.",
    )
