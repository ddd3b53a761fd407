"""Where does it fail? The subgroups that clearly do worse, and the classes or values that it gets wrong most."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forestlab import wording
from forestlab.conclusions.classes import Threshold, class_table, confusion_matrix
from forestlab.conclusions.held_out import Part, telling_part
from forestlab.conclusions.performance import Residuals, residuals
from forestlab.conclusions.stats import ALPHA
from forestlab.conclusions.subgroups import FEWEST, Subgroups
from forestlab.records import Run
from forestlab.weights import mean
from forestlab.wording import Said

WHERE_IT_FAILS = "Where does it fail?"
FEWEST_IN_A_THIRD = 30
MUCH_WIDER = 1.5


def weak_spots(searched: Sequence[Subgroups]) -> list[Subgroups]:
    """The columns with a subgroup that is clearly worse even for a search of them all, the clearest first."""
    tables = ((one, one.table.assign(p=(one.table["p"] * len(searched)).clip(upper=1))) for one in searched)
    found = [replace(one, table=table.assign(worse=table["p"] < ALPHA)) for one, table in tables]
    return sorted((one for one in found if one.worse), key=lambda one: one.table["p"].min())


def failings(run: Run, searched: Sequence[Subgroups], rule: Threshold | None = None) -> Said:
    """`searched` holds the run's errors by some of its features, and `rule` the threshold that it decides at."""
    part = telling_part(run)
    misses = residuals(run, part)
    usual = _widest_misses(run, part, misses) if misses else _weakest_class(run, part, rule)
    if not usual:
        return Said("This cannot be told.", f"{run.name} has too few predictions for rows that it did not see.")
    if spots := weak_spots(searched):
        others = wording.listing(one.column for one in spots[1:])
        more = others and f"It also errs clearly more for some values of {others}."
        return Said(*wording.lead_and_rest(spots[0].sentence), more, usual)
    columns = wording.listing((one.column for one in searched if one.table["p"].notna().any()), word="or")
    return Said(*wording.lead_and_rest(usual), columns and f"No subgroup of {columns} does clearly worse.")


def _widest_misses(run: Run, part: Part, misses: Residuals) -> str:
    """By the prediction and not by the truth, whose extremes any model misses and no user knows."""
    points = misses.points.sort_values("prediction")
    if (third := len(points) // 3) < FEWEST_IN_A_THIRD:
        return misses.sentence
    low, high = (mean(own["residual"].abs(), own.get("weight")) for own in (points.iloc[:third], points.iloc[-third:]))
    lead = "It misses by much the same for low predictions as for high ones."
    if max(low, high) > MUCH_WIDER * min(low, high):
        lead = f"It misses by most where it predicts a {'high' if high > low else 'low'} {run.sweep.target}."
    below, above = map(wording.number, points["prediction"].iloc[[third - 1, -third]])
    return Said(
        lead,
        f"The mean miss is {wording.number(low)} for {wording.PART_NAMES[part]} predictions up to {below}, "
        f"and {wording.number(high)} for those from {above}.",
    )


def _weakest_class(run: Run, part: Part, rule: Threshold | None) -> str:
    counts, classes = confusion_matrix(run, part, rule).to_numpy(), run.sweep.profile.classes
    rows = counts.sum(axis=1)
    enough = class_table(run, part, rule)["rows"].to_numpy() >= FEWEST if counts.size else np.zeros(0, bool)
    if not enough.any():
        return ""
    wrong, where = counts - np.diag(np.diag(counts)), f"{wording.PART_NAMES[part]} rows"
    shares = wrong.sum(axis=1) / np.where(enough, rows, np.inf)
    k = int(shares.argmax())
    if not shares[k]:
        return Said(f"It is wrong for {wrong.sum():,.0f} of {rows.sum():,.0f} {where}.")
    at = f" at a threshold of {wording.number(rule.threshold)}" if rule and rule.threshold is not None else ""
    taken = f", most often taken for “{classes[wrong[k].argmax()]}”" if len(classes) > 2 else ""
    return Said(
        f"It misses {wording.percent(shares[k])} of the rows whose {run.sweep.target} is “{classes[k]}”.",
        f"That is {wrong[k].sum():,.0f} of {rows[k]:,.0f} {where}{at}{taken}.",
    )
