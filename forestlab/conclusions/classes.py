"""Where a classifier errs, and the threshold that given costs call for: chosen without the test rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.arrays import Floats, ratio
from forestlab.conclusions.held_out import (
    Part,
    Predictions,
    first_repeat,
    held_out_part,
    losses,
    per_run,
    predictions,
    worth,
)
from forestlab.conclusions.stats import Z, rows_behind, wilson
from forestlab.errors import ForestlabError
from forestlab.measure.scores import confusion
from forestlab.records import Run
from forestlab.weights import per_row, unevenness
from forestlab.wording import Said

USUAL = 0.5


Cells = Callable[[Floats], Any]  # sums some cells of a confusion matrix


def _actual(cells: Floats) -> Floats:
    return cells.sum(axis=1)


def _called(cells: Floats) -> Floats:
    return cells.sum(axis=0)


def _either(cells: Floats) -> Floats:
    return _actual(cells) + _called(cells) - np.diag(cells)


class Evidence(NamedTuple):
    """Rows by true class (down) and predicted class (across). Weighted rows count as their weight, whose mean is 1."""

    counts: Floats
    squares: Floats  # of the weights
    worth: float  # of a row, in independent rows

    @classmethod
    def of(cls, scored: Predictions, called: Any, worth: float) -> "Evidence":
        truth, k = scored.outcome("truth"), len(scored.classes)
        if scored.weights is None:
            return cls(counts := confusion(truth, called, k), counts, worth)
        each = per_row(scored.weights, truth.size)
        return cls(confusion(truth, called, k, each), confusion(truth, called, k, each * each), worth)

    def rows(self, hits: Cells, among: Cells) -> Floats:
        """The independent, equal rows that would tell as much about this rate."""
        return self.worth * rows_behind(hits(self.counts), among(self.counts), hits(self.squares), among(self.squares))

    @property
    def sides(self) -> tuple[Floats, Floats]:
        """For each class, such rows in it and outside it."""

        def others(cells: Floats) -> Floats:
            return cells.sum() - _actual(cells)

        return self.rows(_actual, _actual), self.rows(others, others)


@per_run
def evidence(run: Run, part: Part) -> Evidence | None:
    """Averaged over repeats."""
    scored = predictions(run, part)
    if scored is None or not scored.classes:
        return None
    found = Evidence.of(scored, scored.outcome("prediction"), worth(run, part)[0])
    return found._replace(counts=found.counts / scored.repeats, squares=found.squares / scored.repeats)


def confusion_counts(run: Run, part: Part) -> Floats | None:
    found = evidence(run, part)
    return None if found is None else found.counts


def _calls(scored: Predictions, rule: "Threshold | None") -> Any:
    if rule is None or rule.threshold is None:
        return scored.outcome("prediction")
    positive = scored.classes.index(rule.positive)
    return np.where(scored.probability(rule.positive) >= rule.threshold, positive, 1 - positive)


def confusion_matrix(run: Run, part: Part, rule: "Threshold | None" = None) -> pd.DataFrame:
    """The first repeat's rows, called by `rule` if it has a threshold. Empty in regression, or for an unscored part.

    Weights are scaled to add up to the number of rows.
    """
    scored, classes = first_repeat(run, part), run.sweep.profile.classes
    if scored is None or not classes:
        return pd.DataFrame()
    counts = Evidence.of(scored, _calls(scored, rule), 1).counts
    return pd.DataFrame(counts, index=pd.Index(classes, name="truth"), columns=pd.Index(classes, name="prediction"))


def class_rates(seen: Evidence) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Precision, recall and F1 by class, each as (value, low, high). NaN where a class gives no evidence."""

    def rate(among: Cells) -> tuple[Floats, Floats, Floats]:
        share = ratio(np.diag(seen.counts), among(seen.counts)).clip(0, 1)
        return share, *wilson(share, seen.rows(np.diag, among))

    # F1 is not a rate, but it is 2J/(1 + J), and J = TP/(TP + FP + FN) is one.
    f1, low, high = (2 * j / (1 + j) for j in rate(_either))
    return {"precision": rate(_called), "recall": rate(_actual), "f1": (f1, low, high)}


def class_table(run: Run, part: Part, rule: "Threshold | None" = None) -> pd.DataFrame:
    """For each class of `confusion_matrix`: its rows, and precision, recall and F1 with `_low` and `_high` (95%)."""
    scored, classes = first_repeat(run, part), run.sweep.profile.classes
    if scored is None or not classes:
        return pd.DataFrame()
    columns: dict[str, Any] = {"class": classes, "rows": np.bincount(scored.outcome("truth"), minlength=len(classes))}
    for name, (value, low, high) in class_rates(Evidence.of(scored, _calls(scored, rule), worth(run, part)[0])).items():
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
    probability, repeats = scored.probability(label), scored.repeats
    values, place = np.unique(probability, return_inverse=True)
    each, positive = per_row(scored.weights, place.size), scored.outcome("truth") == scored.classes.index(label)
    hits, false_alarms = (np.bincount(place, each * side)[::-1].cumsum() for side in (positive, ~positive))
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


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a rule does on one part. Counts are means over repeats; cost is per row, in false positives."""

    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float
    recall: float
    precision: float
    cost: float


def rule_in_words(positive: str, threshold: float) -> str:
    if 0 < threshold <= 1:
        return f"predict {positive} from a probability of {wording.number(threshold)}"
    return f"{'never' if threshold else 'always'} predict {positive}"


def _row_worth(run: Run, part: Part) -> float:
    found = losses(run, part, "error")
    return worth(run, part)[0] / unevenness(found.weights if found else None)


def _clearly_differ(one: Outcome, other: Outcome, cost_ratio: float, row_worth: float) -> bool:
    """Only the rows between two thresholds matter, and their counts vary about as Poisson counts do."""
    caught, alarms = abs(one.true_positives - other.true_positives), abs(one.false_positives - other.false_positives)
    return abs(cost_ratio * caught - alarms) * row_worth**0.5 > Z * math.hypot(cost_ratio * caught**0.5, alarms**0.5)


def _cost(found: Cuts, hits: Floats, alarms: Floats, cost_ratio: float) -> Floats:
    return (alarms + cost_ratio * (found.positives - hits)) / (found.positives + found.negatives)


@dataclass(frozen=True, kw_only=True, eq=False)
class Threshold:
    """Call a row positive when its probability is at least `threshold`; None comes with a `reason`."""

    run: Run = field(repr=False)
    cost_ratio: float
    positive: str = ""
    threshold: float | None = None
    reason: str | None = None

    @property
    def _parts(self) -> tuple[Part, Part]:
        return held_out_part(self.run), "test"

    def outcome(self, part: Part, *, usual: bool = False) -> Outcome | None:
        """At the threshold, or with `usual`, when predicting the likelier class."""
        if self.threshold is None:
            return None
        found, counts = cuts(self.run, part, self.positive), confusion_counts(self.run, part)
        if found is None or counts is None:
            return None
        k = self.run.sweep.profile.classes.index(self.positive)
        by_vote = usual and self.threshold != USUAL
        hits, alarms = (counts[k, k], counts[1 - k, k]) if by_vote else found.at(self.threshold)
        return Outcome(
            true_positives=float(hits),
            false_positives=float(alarms),
            false_negatives=float(found.positives - hits),
            true_negatives=float(found.negatives - alarms),
            recall=float(ratio(hits, found.positives)),
            precision=float(ratio(hits, hits + alarms)),
            cost=float(_cost(found, hits, alarms, self.cost_ratio)),
        )

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """A row for each part and rule ("chosen" or "usual"), with the fields of Outcome."""
        rules = product(self._parts, ("chosen", "usual"))
        found = ((part, rule, self.outcome(part, usual=rule == "usual")) for part, rule in rules)
        return pd.DataFrame([{"part": part, "rule": rule, **vars(one)} for part, rule, one in found if one])

    @cached_property
    def table(self) -> pd.DataFrame:
        """threshold, oob_cost (or the other held-out part's) and test_cost, from 0 to 1 and through the chosen one."""
        if self.threshold is None:
            return pd.DataFrame(columns=["threshold", *(f"{part}_cost" for part in self._parts)], dtype=float)
        grid = np.union1d(np.linspace(0, 1, 201), self.threshold)

        def cost(part: Part) -> Floats | float:
            found, usual = cuts(self.run, part, self.positive), self.outcome(part, usual=True)
            if found is None or usual is None:
                return math.nan
            # A tied vote goes to the first class, so the usual rule is not always "at least 0.5".
            return np.where(grid == USUAL, usual.cost, _cost(found, *found.at(grid), self.cost_ratio))

        return pd.DataFrame({"threshold": grid} | {f"{part}_cost": cost(part) for part in self._parts})

    @property
    def sentence(self) -> str:
        part: Part = "test" if self.outcome("test") else held_out_part(self.run)
        chosen, usual = self.outcome(part), self.outcome(part, usual=True)
        if self.threshold is None or chosen is None or usual is None:
            return Said("No threshold is chosen.", f"For {self.run.name}, {self.reason}.")
        advice = rule_in_words(self.positive, self.threshold)
        where = "On the test rows" if part == "test" else "On those same rows, which flatters it,"
        doubt = (
            ""
            if chosen.cost == usual.cost or _clearly_differ(chosen, usual, self.cost_ratio, _row_worth(self.run, part))
            else ", a gap within noise"
        )
        return Said(
            f"{wording.capital(advice)}.",
            f"That is cheapest on the {wording.PART_NAMES[held_out_part(self.run)]} rows of {self.run.name}, "
            f"if missing a case of {self.positive} costs {wording.count(self.cost_ratio, 'false alarm')}.",
            f"{where} it costs {wording.number(100 * chosen.cost)} "
            f"per 100 rows, against {wording.number(100 * usual.cost)} for the usual 0.5{doubt}.",
        )


def _cheapest(found: Cuts, cost_ratio: float) -> float:
    """Midway between two neighbouring probabilities; among equal costs, nearest to what theory would choose."""
    cost = _cost(found, found.true_positives, found.false_positives, cost_ratio)
    levels = found.thresholds[1:]
    between = np.concatenate([[np.nextafter(1, 2)], (levels[:-1] + levels[1:]) / 2, [0]])
    # The midpoint of two neighbouring floats can round down onto the lower one, which must stay outside.
    between[1:-1] = np.maximum(between[1:-1], np.nextafter(levels[1:], 2))
    cheapest = between[np.isclose(cost, cost.min(), rtol=1e-12, atol=0)]
    return float(cheapest[np.argmin(np.abs(cheapest - 1 / (1 + cost_ratio)))])


def choose_threshold(run: Run, cost_ratio: float, label: str | None = None) -> Threshold:
    """`cost_ratio` is what a false negative costs, in false positives. `label` replaces the sweep's positive class."""
    if not 0 < cost_ratio < math.inf:
        raise ForestlabError(f"The cost ratio must be above 0, such as 5; got {cost_ratio}.")
    if len(run.sweep.profile.classes) != 2:
        return Threshold(run=run, cost_ratio=cost_ratio, reason="a threshold needs exactly two classes")
    positive = positive_class(run, label)
    found = cuts(run, held_out_part(run), positive)
    if found is None or not found.positives or not found.negatives:
        reason = f"it has no {wording.PART_NAMES[held_out_part(run)]} probabilities" + (
            " for one of the classes" if found else ""
        )
        return Threshold(run=run, cost_ratio=cost_ratio, positive=positive, reason=reason)
    return Threshold(run=run, cost_ratio=cost_ratio, positive=positive, threshold=_cheapest(found, cost_ratio))
