"""How sure is each prediction? How often a run's prediction intervals hold the test rows' targets."""

from typing import NamedTuple

import pandas as pd

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.conclusions.held_out import Predictions, first_repeat, held_out_part, per_run
from forestlab.conclusions.stats import mean_variance, wilson
from forestlab.explain.intervals import USUAL_LEVEL, Calibration
from forestlab.records import Run
from forestlab.units import design_effect
from forestlab.weights import mean, per_row, unevenness
from forestlab.wording import Said

HOW_SURE = "How sure is each prediction?"
LEVELS = (0.5, 0.8, USUAL_LEVEL, 0.95)
QUARTERS = 4
MARGIN = 0.01  # by which a coverage may be off its level without that mattering


def _spread(scored: Predictions) -> Floats | None:
    return scored.column("spread") if "spread" in scored.frame else None


@per_run
def stored_calibration(run: Run) -> Calibration | None:
    """None if the run has no held-out predictions, or is an ensemble that did not store its trees' spread."""
    held = None if run.sweep.profile.classes else first_repeat(run, held_out_part(run))
    if held is None or (run.kind.has_oob and run.settings.trees > 1 and "spread" not in held.frame):
        return None
    return Calibration.of(held.column("truth"), held.column("prediction"), _spread(held), held.units(), held.weights)


def tested_intervals(run: Run, level: float = USUAL_LEVEL) -> pd.DataFrame:
    """`row`, `truth`, `prediction`, `lower`, `upper` and `covered` for the test rows; empty if that cannot be told."""
    calibration = stored_calibration(run)
    if calibration is None or not calibration.reaches(level) or (test := first_repeat(run, "test")) is None:
        return pd.DataFrame()
    frame = pd.DataFrame({name: test.column(name) for name in ("row", "truth", "prediction")})
    frame["lower"], frame["upper"] = calibration.bounds(test.column("prediction"), _spread(test), level)
    noise = wording.NOISE * frame["truth"].abs()
    return frame.assign(covered=frame["truth"].between(frame["lower"] - noise, frame["upper"] + noise))


class Coverage(NamedTuple):
    """The share of test rows that the intervals of a level hold, with its 95% interval, and their mean width."""

    level: float
    rows: int
    coverage: float
    low: float
    high: float
    worst_quarter: float  # of the rows, in the order of their predictions
    width: float

    @property
    def falls_short(self) -> bool:
        return self.high < self.level - MARGIN


@per_run
def coverage(run: Run, level: float) -> Coverage | None:
    if not len(rows := tested_intervals(run, level)) or (test := first_repeat(run, "test")) is None:
        return None
    covered, each = rows["covered"].to_numpy(float), per_row(test.weights, len(rows))
    quarter = (rows["prediction"].rank(method="first") - 1) * QUARTERS // len(rows)
    share, width = mean(covered, test.weights), mean(rows["upper"] - rows["lower"], test.weights)
    low, high = wilson(share, len(rows) / _cost(test, covered))
    worst = min(mean(covered[own], each[own]) for own in quarter.groupby(quarter).indices.values())
    return Coverage(level, len(rows), share, float(low), float(high), worst, width)


def coverages(run: Run) -> list[Coverage]:
    return [found for level in LEVELS if (found := coverage(run, level))]


def _cost(test: Predictions, covered: Floats) -> float:
    """How many test rows tell as much as one independent row of an unweighted sample."""
    units, weights = test.units(), test.weights
    if units is None or covered.size < 2:
        return unevenness(weights)
    independent = mean_variance(covered, None, weights)[0]
    measured = mean_variance(covered, units, weights)[0] / independent if independent else 1.0
    return min(unevenness(weights) * max(measured, design_effect(covered, units, weights)), covered.size)


def coverage_warning(run: Run, level: float) -> str | None:
    found = coverage(run, level)
    return _too_narrow(found) if found and found.falls_short else None


def _too_narrow(found: Coverage) -> str:
    held = f"they hold the truth for only {wording.percent(found.coverage)} of test rows"
    return f"Do not rely on the {100 * found.level:.10g}% prediction intervals: {held}."


def coverage_sentence(run: Run) -> Said | None:
    """At the usual level, or the highest below it that the held-out rows bear out."""
    found = next((each for each in reversed(coverages(run)) if each.level <= USUAL_LEVEL), None)
    if found is None or (calibration := stored_calibration(run)) is None:
        return None
    level, width = f"{found.level:.0%}", wording.number(float(f"{found.width:.3g}"))
    held, low, high = map(wording.percent, (found.coverage, found.low, found.high))
    if found.falls_short:
        lead = _too_narrow(found)
    elif found.low > found.level + MARGIN:
        lead = f"The {level} prediction intervals are on the safe side: they hold the truth for {held} of test rows."
    else:
        lead = f"A {level} prediction interval is about {width} wide, and holds the truth for {held} of test rows."
    return Said(
        lead,
        f"That is for {run.name} on {run.sweep.details.tested_on} ({wording.count(found.rows, 'row')}; 95% "
        f"interval {low} to {high}). The intervals come from its {wording.PART_NAMES[held_out_part(run)]} errors, and",
        "have the same width for every row." if calibration.scale.floor is None else "widen where its trees disagree.",
    )
