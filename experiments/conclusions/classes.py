"""Where a classifier errs: confusion, a report by class, and ROC and precision-recall curves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.conclusions.stats import Floats, ratio, wilson
from experiments.conclusions.tables import Part, per_run, predictions
from experiments.errors import ForestlabError
from experiments.records import Run


@per_run
def confusion_counts(run: Run, part: Part) -> Floats | None:
    """Rows by true class (down) and predicted class (across), averaged over repeats."""
    scored = predictions(run, part)
    if scored is None or not scored.classes:
        return None
    k, repeats = len(scored.classes), np.count_nonzero(np.bincount(scored.column("repeat")))
    cells = scored.outcome("truth") * k + scored.outcome("prediction")
    return np.bincount(cells, minlength=k * k).reshape(k, k) / repeats


def confusion_matrix(run: Run, part: Part) -> pd.DataFrame:
    """The counts with class names on both axes; empty in regression, or where the part was not scored."""
    counts, classes = confusion_counts(run, part), run.sweep.details.report.classes
    if counts is None:
        return pd.DataFrame()
    return pd.DataFrame(counts, index=pd.Index(classes, name="truth"), columns=pd.Index(classes, name="prediction"))


def class_rates(counts: Floats) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Precision, recall and F1 by class, each as (value, low, high). NaN where a class gives no evidence."""
    hits, actual, called = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)

    def rate(n: Floats) -> tuple[Floats, Floats, Floats]:
        share = ratio(hits, n).clip(0, 1)
        return share, *wilson(share, n)

    # F1 is not a rate, but it is 2J/(1 + J), and J = TP/(TP + FP + FN) is one.
    f1, low, high = (2 * j / (1 + j) for j in rate(actual + called - hits))
    return {"precision": rate(called), "recall": rate(actual), "f1": (f1, low, high)}


def class_report(run: Run, part: Part) -> pd.DataFrame:
    """A row for each class: its rows, and precision, recall and F1, each with `_low` and `_high` (95%)."""
    counts = confusion_counts(run, part)
    if counts is None:
        return pd.DataFrame()
    columns = {"class": run.sweep.details.report.classes, "rows": counts.sum(axis=1)}
    for name, (value, low, high) in class_rates(counts).items():
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class Cuts:
    """What calling a row positive at or above each threshold gives, per repeat. The first calls no row positive."""

    thresholds: Floats  # falling, from infinity
    true_positives: Floats
    false_positives: Floats

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def negatives(self) -> float:
        return float(self.false_positives[-1])

    def at(self, threshold: Floats | float) -> tuple[Floats, Floats]:
        """True and false positives."""
        i = self.thresholds.size - 1 - np.searchsorted(self.thresholds[::-1], threshold)
        return self.true_positives[i], self.false_positives[i]


@per_run
def cuts(run: Run, part: Part, label: str) -> Cuts | None:
    """Repeats are pooled, not averaged: one forest will be used, and an average would be a larger forest."""
    scored = predictions(run, part)
    if scored is None:
        return None
    probability, repeats = scored.probability(label), np.count_nonzero(np.bincount(scored.column("repeat")))
    values, sizes = np.unique(probability, return_counts=True)
    positive = np.sort(probability[scored.outcome("truth") == scored.classes.index(label)])
    hits = positive.size - np.searchsorted(positive, values)[::-1]
    false_alarms = np.cumsum(sizes[::-1]) - hits
    return Cuts(np.append(np.inf, values[::-1]), np.append(0, hits) / repeats, np.append(0, false_alarms) / repeats)


def positive_class(run: Run, label: str | None = None) -> str:
    """`label`, else the sweep's positive class, else the rarer of two classes, else the last class."""
    details = run.sweep.details
    classes = details.report.classes
    if label is not None and label not in classes:
        raise ForestlabError(f"There is no class '{label}'. Choose from {', '.join(classes)}.")
    counts = details.report.class_counts
    default = classes[0] if len(counts) == 2 and counts[0] < counts[1] else classes[-1]
    return next(name for name in (label, details.positive, default) if name is not None)


def roc_curve(run: Run, part: Part, label: str | None = None, points: int = 200) -> pd.DataFrame:
    """One class against the rest, at about `points` thresholds, for both ROC and precision-recall.

    Columns: threshold, false_positive_rate, recall, precision. Empty unless the part holds both sides.
    """
    found = cuts(run, part, positive_class(run, label)) if run.sweep.task == "classification" else None
    if found is None or not found.positives or not found.negatives:
        return pd.DataFrame(columns=["threshold", "false_positive_rate", "recall", "precision"], dtype=float)
    recall, alarms = found.true_positives / found.positives, found.false_positives / found.negatives
    precision = ratio(found.true_positives, found.true_positives + found.false_positives)
    precision[0] = precision[1]
    kept = np.arange(recall.size)
    if kept.size > points:
        # Even steps along both curves, with the point before each so that a long jump keeps its corner.
        travelled = recall + alarms + 1 - np.minimum.accumulate(precision)
        steps = np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], points // 2))
        kept = np.unique(np.concatenate([steps - 1, steps]).clip(0, kept[-1]))
    return pd.DataFrame(
        {
            "threshold": np.where(kept == 0, np.nan, found.thresholds[kept]),
            "false_positive_rate": alarms[kept],
            "recall": recall[kept],
            "precision": precision[kept],
        }
    )
