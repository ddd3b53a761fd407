"""For a table of exactly two features: its points, and what a model predicts all over the plane."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.forest import grow, predict
from experiments.report import Column
from experiments.settings import Settings
from experiments.sweeps.bench import Bench
from experiments.sweeps.tables import own_units, predicted, target_values

GRID_STEPS = 80
MARGIN = 0.05
MOST_POINTS = 2_000


def regions(bench: Bench, settings: Settings, threads: int) -> pd.DataFrame:
    """Repeat 0's predictions on a grid over the training rows. `probability` is that of the predicted class."""
    fold = bench.fold(0)
    axes = map(_axis, bench.matrix(fold.split.train).T, bench.columns)
    x, y = (values.ravel() for values in np.meshgrid(*axes))
    grower = grow(fold.table, settings, bench.spec.seed, threads)
    output = predict((batch() for batch in grower.batches), np.column_stack([x, y]).astype(np.float32))
    return pd.DataFrame(
        {
            "x": own_units(x, bench.columns[0]),
            "y": own_units(y, bench.columns[1]),
            "prediction": predicted(output, bench.report),
            "probability": output.max(axis=1) if bench.n_classes else np.nan,
        }
    )


def points(bench: Bench) -> pd.DataFrame:
    train, test = bench.visible(0)
    rows = np.concatenate([train, test])
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(np.intp)
    x, y = map(own_units, bench.matrix(rows[chosen]).T, bench.columns)
    truth = target_values(bench.dataset.y[rows[chosen]], bench.report)
    return pd.DataFrame({"x": x, "y": y, "truth": truth, "part": np.where(chosen < len(train), "train", "test")})


def _axis(values: NDArray[np.float32], column: Column) -> NDArray[np.float64]:
    if column.levels:
        return np.unique(np.linspace(0, len(column.levels) - 1, GRID_STEPS).round())
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = MARGIN * (high - low) or 1.0
    return np.linspace(low - margin, high + margin, GRID_STEPS)
