"""The scores of a run's predictions, defined once. `measure.scores` computes them."""

from dataclasses import dataclass
from typing import Literal

# "error" is the error rate for classes, and in regression the mean squared error, which is shown as its root.
Unit = Literal["error", "share", "target", "squared", "plain"]


@dataclass(frozen=True)
class Metric:
    name: str  # a run stores it as oob_NAME and test_NAME
    label: str
    help: str
    unit: Unit = "plain"
    higher_is_better: bool = False
    listed: bool = False  # it has a column where runs are listed


METRICS = {
    metric.name: metric
    for metric in (
        Metric("error", "Error", "The share of rows predicted wrongly; for a number, the RMSE.", "error", listed=True),
        Metric("accuracy", "Accuracy", "The share of rows predicted rightly.", "share", True),
        Metric("precision", "Precision", "Of the rows predicted to be in a class, the share that are.", "share", True),
        Metric("recall", "Recall", "Of the rows in a class, the share that were found.", "share", True),
        Metric("f1", "F1", "The harmonic mean of precision and recall.", higher_is_better=True, listed=True),
        Metric(
            "auc",
            "AUC",
            "The chance that a random positive row scores above a random negative one. 0.5 is guessing.",
            higher_is_better=True,
            listed=True,
        ),
        Metric("brier", "Brier score", "The mean squared error of the predicted probabilities. Lower is better."),
        Metric("rmse", "RMSE", "Root mean squared error, in the target's units. Large misses count most.", "target"),
        Metric("mse", "MSE", "Mean squared error, in the target's units squared.", "squared"),
        Metric("mae", "MAE", "Mean absolute error: the average miss, in the target's units.", "target"),
        Metric(
            "r2",
            "R²",
            "The share of the target's variance that the model explains. 0 is guessing the mean.",
            higher_is_better=True,
            listed=True,
        ),
    )
}
