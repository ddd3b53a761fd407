"""Summaries of a run's tables whose size does not grow with the data: what charts are drawn from.

Rates pool the repeats, so they describe a typical single fit rather than an average of forests.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

ERRORS = ("oob_error", "test_error", "train_error")
THRESHOLDS = 400
DENSITY_BINS = 60
RESIDUAL_BINS = 20


def mean_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """One row per B: each error's mean and `_sd` over repeats, and the mean coverages."""
    by_size = curves.groupby("trees")
    means = by_size[[*ERRORS, "oob_coverage", "oob_class_coverage"]].mean()
    return means.join(by_size[list(ERRORS)].std().add_suffix("_sd")).reset_index()


def mean_confusion(confusion: pd.DataFrame, part: str, classes: Sequence[str]) -> pd.DataFrame:
    """Counts averaged over repeats, with true classes as rows and predicted ones as columns."""
    cells = confusion[confusion["part"] == part]
    index = pd.Index(classes)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (index.get_indexer(cells["truth"]), index.get_indexer(cells["prediction"])), cells["count"])
    return pd.DataFrame(counts / max(cells["repeat"].nunique(), 1), index=index, columns=index)


def class_report(matrix: pd.DataFrame) -> pd.DataFrame:
    """Precision, recall, F1 and rows for each class of a confusion matrix. An undefined rate is NaN."""
    hits = pd.Series(np.diag(matrix), index=matrix.index)
    actual, called = matrix.sum(axis=1), matrix.sum(axis=0)
    rates = {"precision": hits / called, "recall": hits / actual, "f1": 2 * hits / (actual + called), "rows": actual}
    return pd.DataFrame(rates).rename_axis("class").reset_index()


def operating_points(predictions: pd.DataFrame, positive: str) -> pd.DataFrame:
    """The ROC and precision-recall curves of one class against the rest, calling p ≥ threshold positive.

    Empty unless rows of both kinds are present.
    """
    actual = (predictions["truth"] == positive).to_numpy()
    # The nudge keeps a vote share that lies exactly on a threshold above it, also after a trip through float32.
    level = (predictions[f"p_{positive}"].to_numpy(dtype=float) * THRESHOLDS + 1e-4).astype(np.intp)
    found = np.bincount(level[actual], minlength=THRESHOLDS + 1)[::-1].cumsum()
    false = np.bincount(level[~actual], minlength=THRESHOLDS + 1)[::-1].cumsum()
    keep = (np.diff(found + false, prepend=0) > 0) & bool(found[-1] and false[-1])
    return pd.DataFrame(
        {
            "threshold": np.arange(THRESHOLDS, -1, -1)[keep] / THRESHOLDS,
            "false_positive_rate": false[keep] / false[-1],
            "recall": found[keep] / found[-1],
            "precision": found[keep] / (found + false)[keep],
        }
    )


def prediction_density(predictions: pd.DataFrame) -> pd.DataFrame:
    """Rows per cell of a square grid of actual against predicted values, averaged over repeats."""
    truth, prediction = predictions["truth"].to_numpy(dtype=float), predictions["prediction"].to_numpy(dtype=float)
    low, high = min(truth.min(), prediction.min()), max(truth.max(), prediction.max())
    width = (high - low) / DENSITY_BINS or 1.0
    column, row = (np.minimum((each - low) / width, DENSITY_BINS - 1).astype(np.intp) for each in (truth, prediction))
    counts = np.bincount(row * DENSITY_BINS + column, minlength=DENSITY_BINS**2)
    centres = low + width * (np.arange(DENSITY_BINS) + 0.5)
    return pd.DataFrame(
        {
            "truth": np.tile(centres, DENSITY_BINS),
            "prediction": np.repeat(centres, DENSITY_BINS),
            "rows": counts / predictions["repeat"].nunique(),
        }
    )


def residual_bands(predictions: pd.DataFrame) -> pd.DataFrame:
    """Quantiles of actual − predicted, in groups of about equal size along the predicted value."""
    predicted = predictions["prediction"].astype(float)
    residual = predictions["truth"].astype(float) - predicted
    repeats = predictions["repeat"].nunique()
    bins = int(np.clip(len(predicted) // repeats // 20, 1, RESIDUAL_BINS))
    group = np.searchsorted(np.quantile(predicted, np.arange(1, bins) / bins), predicted)
    bands = residual.groupby(group).quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95])).unstack()
    bands.columns = ["q05", "q25", "median", "q75", "q95"]
    bands.insert(0, "prediction", predicted.groupby(group).median())
    return bands.assign(rows=predicted.groupby(group).size() / repeats).reset_index(drop=True)
