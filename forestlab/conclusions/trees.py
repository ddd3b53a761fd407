"""How many trees are enough? A run's error against B, summed up as floor + c/B."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from forestlab import wording
from forestlab.arrays import Floats, ratio
from forestlab.conclusions.held_out import Part, floats, held_out_part, per_run, predictions, read
from forestlab.errors import ForestlabError
from forestlab.kinds import EXTRA_TREES
from forestlab.parameters import Task
from forestlab.records import Run, Sweep
from forestlab.weights import mean, per_row
from forestlab.wording import Said

ERRORS = ("oob_error", "forward_error", "cv_error", "test_error", "train_error")
COVERAGES = ("oob_coverage", "oob_class_coverage")
FIT_FROM = 10  # below this, many rows have no OOB vote and the curve is not yet floor + c/B
FIT_NEEDS = 20
STEADY_FROM = 10_000  # OOB predictions, over all repeats, past which a few rows' luck no longer bends the curve
MODEL_SIZES = 12
EVEN_BRIER = 0.25  # of guessing between two even classes


def by_repeat(curves: pd.DataFrame, column: str) -> Floats:
    """A column of a `curves` table as (repeats, B), with B = 1 first and NaN where it is absent."""
    repeat, trees = curves["repeat"].to_numpy(), curves["trees"].to_numpy()
    grid = np.full((repeat.max() + 1, trees.max()), np.nan)
    grid[repeat, trees - 1] = floats(curves, column) if column in curves else np.nan
    return grid


@per_run
def mean_curves(run: Run) -> pd.DataFrame:
    """A row for each B: each error's mean and `_sd`, and the mean OOB coverage, overall and of the worst class."""
    curves, columns = run.table("curves"), {}
    for name in (*ERRORS, *COVERAGES):
        grid = by_repeat(curves, name)
        known = np.isfinite(grid).sum(axis=0)
        columns[name] = centre = ratio(np.nansum(grid, axis=0), known)
        if name in ERRORS:
            columns[f"{name}_sd"] = np.sqrt(ratio(np.nansum((grid - centre) ** 2, axis=0), (known - 1).clip(0)))
    return pd.DataFrame({"trees": np.arange(1, centre.size + 1), **columns})


@dataclass(frozen=True, eq=False)
class Curve:
    """The error is averaged over repeats. A curve too short to fit has NaN for `floor` and `c`."""

    trees: Floats
    error: Floats
    floor: float = math.nan
    c: float = math.nan
    c_range: tuple[float, float] | None = None  # over single repeats and their mean
    brier_c: float = 0.0  # that of the Brier score, scaled as if there were two even classes


def _slope(x: Floats, y: Floats) -> float:
    centred = x - x.mean()
    return max(0.0, float(centred @ (y - y[0]) / (centred @ centred)))


def _fit(trees: Floats, error: Floats, least: float = 0.0) -> tuple[float, float]:
    """Least squares for floor + c/B, with the floor at or above zero and c at or above `least`."""
    used = (trees >= FIT_FROM) & np.isfinite(error)
    x, y = 1 / trees[used], error[used]
    if x.size <= FIT_NEEDS - FIT_FROM:
        return math.nan, math.nan
    c = _slope(x, y)
    if y.mean() < c * x.mean():
        c = float(x @ y / (x @ x))
    c = max(c, least)
    return max(0.0, float(y.mean() - c * x.mean())), c


def _c_from_margins(run: Run, trees: Floats, coverage: Floats, brier: Floats) -> float:
    """The c that the rows' vote margins imply, whatever order the trees came in.

    On a small table a few lucky early trees flatten the curve. Margins do not depend on that luck, but they see
    only each row's closest rival class, so they give a least value of c.
    """
    scored = predictions(run, held_out_part(run))
    if scored is None or trees[-1] < FIT_NEEDS or np.ptp(coverage / trees) == 0:
        return 0.0
    shares = np.column_stack(list(scored.probabilities()))
    disagreement = 1 - mean(np.square(shares).sum(axis=1), scored.weights)
    if disagreement <= 0:
        return 0.0
    # The Brier score falls as the votes' variance does, so it tells how much of the disagreement more trees remove.
    variance = _slope(coverage / trees, brier) * (2 if len(scored.classes) == 2 else 1)
    truth = np.arange(len(shares)), scored.outcome("truth")
    own, shares[truth] = shares[truth], 0
    rival = shares.max(axis=1)
    spread = np.sqrt(variance / disagreement * (own + rival - np.square(own - rival)).clip(0))
    z = (own - rival)[spread > 0] / spread[spread > 0]
    each = per_row(scored.weights, len(shares))[spread > 0]
    # A smooth curve: worked out at a few sizes and filled in.
    sizes = np.geomspace(FIT_FROM, trees[-1], MODEL_SIZES)
    wrong = (special.ndtr(-np.sqrt(sizes)[:, None] * z) * each).sum(axis=1) / len(shares)
    x = 1 / trees[trees >= FIT_FROM]
    return _slope(x, np.interp(x, 1 / sizes[::-1], wrong[::-1]))


def _brier_c(run: Run, trees: Floats, brier: Floats) -> float:
    """With a rare class the error rate hardly moves, however rough the probabilities still are."""
    scored = predictions(run, held_out_part(run)) if run.sweep.task == "classification" else None
    if scored is None:
        return 0.0
    counts = np.bincount(scored.outcome("truth"), scored.weights)
    guessing = (1 - np.square(counts / counts.sum()).sum()) / (2 if len(scored.classes) == 2 else 1)
    return float(np.nan_to_num(_fit(trees, brier)[1] * EVEN_BRIER / guessing)) if guessing > 0 else 0.0


@per_run
def held_out_curve(run: Run) -> Curve | None:
    part = held_out_part(run)
    frame = read(run, "curves") if run.kind.has_oob and f"{part}_error" in run.metrics else None
    if frame is None or f"{part}_error" not in frame:
        return None
    repeat, size = frame["repeat"].to_numpy(), frame["trees"].to_numpy()
    grids = np.full((3, repeat.max() + 1, size.max() + 1), np.nan)
    covered = floats(frame, "oob_coverage") if part == "oob" else np.ones(len(frame))
    grids[:, repeat, size] = floats(frame, f"{part}_error"), covered, floats(frame, f"{part}_loss")
    scored = np.flatnonzero(np.isfinite(grids[0]).any(axis=0))
    if not scored.size:
        return None
    trees, grids = scored.astype(float), grids[:, :, scored]
    error, coverage, brier = np.nanmean(grids, axis=1)
    unsteady = run.sweep.task == "classification" and run.sweep.details.n_train * run.repeats < STEADY_FROM
    least = _c_from_margins(run, trees, coverage, brier) if unsteady else 0.0
    floor, c = _fit(trees, error, least)
    each = [one for errors in grids[0] if math.isfinite(one := _fit(trees, errors, least)[1])]
    c_range = (min(c, *each), max(c, *each)) if len(each) > 1 else None
    return Curve(trees, error, floor, c, c_range, _brier_c(run, trees, brier))


def default_tolerance(task: Task | None) -> float:
    """Half a point of error rate; in regression, 1% of the error."""
    return 0.01 if task == "regression" else 0.005


def own_tolerance(sweep: Sweep) -> float:
    return sweep.details.spec.get("tolerance") or default_tolerance(sweep.task)


@dataclass(frozen=True, kw_only=True, eq=False)
class EnoughTrees:
    """`enough` trees bring the expected held-out error within the tolerance of an endless forest's."""

    run_id: str
    name: str
    task: Task | None
    grown: int
    tolerance: float
    part: Part = "oob"
    whole: str = "forest"  # what the trees make up
    enough: int | None = None  # may exceed `grown`; None, with a `reason`, where it cannot be estimated
    spread: tuple[int, int] | None = None  # the least and the most that single repeats give
    stable: int | None = None  # the first B that no later B beats by more than the tolerance
    doubling_gain: float | None = None  # the error that twice the grown trees would save
    predict_seconds: float | None = None  # per 1,000 rows, with all the grown trees
    for_error: int | None = None  # what the error rate alone asks for, where the probabilities ask for more
    reason: str | None = None
    curve: Curve | None = field(default=None, repr=False)

    @property
    def needs_more(self) -> bool:
        return self.enough is not None and self.enough > self.grown

    @cached_property
    def table(self) -> pd.DataFrame:
        """By B: the error, fitted_error, gain and fitted_gain (of the B-th tree), doubling_gain, predict_seconds.

        In regression these are of the MSE, and `rmse_doubling_gain` stands beside them.
        """
        curve = self.curve or Curve(np.empty(0), np.empty(0))
        trees = curve.trees
        c = np.where(trees >= FIT_FROM, curve.c, np.nan)
        return pd.DataFrame(
            {
                "trees": trees.astype(int),
                f"{self.part}_error": curve.error,
                "fitted_error": curve.floor + c / trees,
                "gain": -np.diff(curve.error, prepend=np.nan),
                "fitted_gain": ratio(c, trees * (trees - 1)),
                "doubling_gain": c / (2 * trees),
                **({"rmse_doubling_gain": self.shown_gain(trees, c)} if self.task == "regression" else {}),
                "predict_seconds": (self.predict_seconds or np.nan) * trees / self.grown,
            }
        )

    def shown_gain(self, trees: Any, c: Any) -> Any:
        """What doubling `trees` saves, in error rate or RMSE."""
        floor, excess = self.curve.floor if self.curve else math.nan, c / trees
        return wording.shown_gap(excess / 2, floor + excess, floor + excess / 2, self.task)

    @property
    def gain_text(self) -> str:
        """Of doubling the trees that were grown."""
        return wording.gap_text(self.shown_gain(self.grown, self.curve.c) if self.curve else None, self.task)

    @property
    def sentence(self) -> str:
        if self.enough is None:
            return Said("There is no estimate of enough trees.", f"For {self.name}, {self.reason}.")
        within = wording.tolerance_text(self.tolerance, self.task)
        goal = f"comes within {within} of an endless {self.whole}'s {wording.error_name(self.task, self.part)}"
        if self.spread and self.spread[0] != self.spread[1]:
            goal += f" (single repeats give {self.spread[0]:,} to {self.spread[1]:,} trees)"
        lead = f"About {self.enough:,} trees are enough."
        if self.needs_more:
            lead = f"Use about {self.enough:,} trees, more than the {self.grown:,} grown."
        if self.for_error:
            settle = "Its probabilities, which rank the rows and meet a threshold, take more to settle."
            return Said(lead, f"With {self.for_error:,}, {self.name} {goal}.", settle)
        if self.needs_more:
            return Said(lead, f"With that many, {self.name} {goal}.")
        if not self.doubling_gain:
            return Said(lead, f"{self.name} shows no gain from more, of the {self.grown:,} grown.")
        doubling = f"Doubling the {self.grown:,} grown would gain about {self.gain_text}."
        return Said(lead, f"With that many, {self.name} {goal}.", doubling)


def enough_trees(run: Run, tolerance: float | None = None) -> EnoughTrees:
    """`tolerance` is an error rate (0.005 is half a point), or in regression a share of the error.

    It defaults to the one that the sweep was given.
    """
    task = run.sweep.task
    if tolerance is None:
        tolerance = own_tolerance(run.sweep)
    if not 0 < tolerance < math.inf:
        raise ForestlabError(f"The tolerance must be above 0, such as {default_tolerance(task)}; got {tolerance}.")
    curve = held_out_curve(run)
    known = EnoughTrees(
        run_id=run.run_id,
        name=run.name,
        task=task,
        grown=run.settings.trees,
        tolerance=tolerance,
        part=held_out_part(run),
        whole="ensemble" if run.kind is EXTRA_TREES else "forest",
        predict_seconds=run.metrics.get("predict_seconds"),
        curve=curve,
    )
    if not run.kind.has_trees:
        return replace(known, reason="it stops by itself" if run.kind.has_rounds else "it is no forest")
    if curve is None:
        return replace(known, reason="it is a single tree" if run.kind.is_one_tree else "it has no OOB curve")
    if math.isnan(curve.c):
        return replace(known, reason=f"the curve is too short, so grow at least {FIT_NEEDS} trees")
    slack = tolerance * float(curve.error[-1]) if task == "regression" else tolerance

    def needed(c: float) -> int:
        return max(FIT_FROM, math.ceil(c / slack)) if slack else FIT_FROM

    for_error, enough = needed(curve.c), needed(max(curve.c, curve.brier_c))
    best_later = np.minimum.accumulate(curve.error[::-1])[::-1]
    return replace(
        known,
        enough=enough,
        for_error=for_error if for_error < enough else None,
        spread=(needed(curve.c_range[0]), needed(curve.c_range[1])) if curve.c_range and for_error == enough else None,
        stable=int(curve.trees[np.argmax(curve.error - best_later <= slack)]),
        doubling_gain=curve.c / (2 * known.grown),
    )
