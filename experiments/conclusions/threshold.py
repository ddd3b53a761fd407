"""The decision threshold for given costs: chosen on OOB probabilities, then reported on the test rows."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from experiments.conclusions import wording
from experiments.conclusions.classes import Cuts, confusion_counts, cuts, positive_class
from experiments.conclusions.stats import Floats, Z, ratio
from experiments.conclusions.tables import Part
from experiments.errors import ForestlabError
from experiments.records import Run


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


def _clearly_differ(one: Outcome, other: Outcome, cost_ratio: float) -> bool:
    """Only the rows between two thresholds matter, and their counts vary about as Poisson counts do."""
    caught, alarms = abs(one.true_positives - other.true_positives), abs(one.false_positives - other.false_positives)
    return abs(cost_ratio * caught - alarms) > Z * math.hypot(cost_ratio * caught**0.5, alarms**0.5)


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

    def outcome(self, part: Part, *, usual: bool = False) -> Outcome | None:
        """At the threshold, or with `usual`, when predicting the likelier class."""
        if self.threshold is None:
            return None
        found, counts = cuts(self.run, part, self.positive), confusion_counts(self.run, part)
        if found is None or counts is None:
            return None
        k = self.run.sweep.details.report.classes.index(self.positive)
        hits, alarms = (counts[k, k], counts[1 - k, k]) if usual else found.at(self.threshold)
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
        parts: tuple[Part, ...] = ("oob", "test")
        found = (
            (part, rule, self.outcome(part, usual=rule == "usual")) for part in parts for rule in ("chosen", "usual")
        )
        return pd.DataFrame([{"part": part, "rule": rule, **vars(one)} for part, rule, one in found if one])

    @cached_property
    def table(self) -> pd.DataFrame:
        """threshold, oob_cost and test_cost, from 0 to 1 and through the chosen threshold."""
        if self.threshold is None:
            return pd.DataFrame(columns=["threshold", "oob_cost", "test_cost"], dtype=float)
        grid = np.union1d(np.linspace(0, 1, 201), self.threshold)

        def cost(part: Part) -> Floats | float:
            found = cuts(self.run, part, self.positive)
            return _cost(found, *found.at(grid), self.cost_ratio) if found else math.nan

        return pd.DataFrame({"threshold": grid, "oob_cost": cost("oob"), "test_cost": cost("test")})

    @property
    def sentence(self) -> str:
        part: Part = "test" if self.outcome("test") else "oob"
        chosen, usual = self.outcome(part), self.outcome(part, usual=True)
        if self.threshold is None or chosen is None or usual is None:
            return f"No threshold is chosen for {self.run.name}: {self.reason}."
        advice = rule_in_words(self.positive, self.threshold)
        where = "on the test rows" if part == "test" else "on those same rows, which flatters it,"
        doubt = (
            ""
            if chosen.cost == usual.cost or _clearly_differ(chosen, usual, self.cost_ratio)
            else ", a gap within noise"
        )
        return (
            f"If missing a case of {self.positive} costs {wording.count(self.cost_ratio, 'false alarm')}, {advice} "
            f"(chosen on the OOB rows of {self.run.name}): {where} that costs {wording.number(100 * chosen.cost)} "
            f"per 100 rows, against {wording.number(100 * usual.cost)} for the usual 0.5{doubt}."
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


def choose_threshold(run: Run, cost_ratio: float) -> Threshold:
    """`cost_ratio` is what a false negative costs, in false positives."""
    if not 0 < cost_ratio < math.inf:
        raise ForestlabError(f"The cost ratio must be above 0, such as 5; got {cost_ratio}.")
    if len(run.sweep.details.report.classes) != 2:
        return Threshold(run=run, cost_ratio=cost_ratio, reason="a threshold needs exactly two classes")
    positive = positive_class(run)
    found = cuts(run, "oob", positive)
    if found is None or not found.positives or not found.negatives:
        reason = "it has no OOB probabilities" + (" for one of the classes" if found else "")
        return Threshold(run=run, cost_ratio=cost_ratio, positive=positive, reason=reason)
    return Threshold(run=run, cost_ratio=cost_ratio, positive=positive, threshold=_cheapest(found, cost_ratio))
