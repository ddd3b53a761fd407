"""How many trees are enough?"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from experiments.conclusions import wording
from experiments.conclusions.convergence import FIT_FROM, FIT_NEEDS, Curve, oob_curve
from experiments.conclusions.stats import ratio
from experiments.errors import ForestlabError
from experiments.records import Run
from experiments.settings import Task


def default_tolerance(task: Task | None) -> float:
    """Half a point of error rate; in regression, 1% of the error."""
    return 0.01 if task == "regression" else 0.005


@dataclass(frozen=True, kw_only=True, eq=False)
class EnoughTrees:
    """`enough` trees bring the expected OOB error within the tolerance of an endless forest's."""

    run_id: str
    name: str
    task: Task | None
    grown: int
    tolerance: float
    whole: str = "forest"  # what the trees make up
    enough: int | None = None  # may exceed `grown`; None, with a `reason`, where it cannot be estimated
    spread: tuple[int, int] | None = None  # the least and the most that single repeats give
    stable: int | None = None  # the first B that no later B beats by more than the tolerance
    doubling_gain: float | None = None  # the error that twice the grown trees would save
    predict_seconds: float | None = None  # per 1,000 rows, with all the grown trees
    reason: str | None = None
    curve: Curve | None = field(default=None, repr=False)

    @property
    def needs_more(self) -> bool:
        return self.enough is not None and self.enough > self.grown

    @cached_property
    def table(self) -> pd.DataFrame:
        """By B: oob_error, fitted_error, gain and fitted_gain (of the B-th tree), doubling_gain, predict_seconds."""
        curve = self.curve or Curve(np.empty(0), np.empty(0))
        trees = curve.trees
        c = np.where(trees >= FIT_FROM, curve.c, np.nan)
        return pd.DataFrame(
            {
                "trees": trees.astype(int),
                "oob_error": curve.error,
                "fitted_error": curve.floor + c / trees,
                "gain": -np.diff(curve.error, prepend=np.nan),
                "fitted_gain": ratio(c, trees * (trees - 1)),
                "doubling_gain": c / (2 * trees),
                "predict_seconds": (self.predict_seconds or np.nan) * trees / self.grown,
            }
        )

    @property
    def sentence(self) -> str:
        if self.enough is None:
            return f"There is no estimate of enough trees for {self.name}: {self.reason}."
        within = wording.tolerance_text(self.tolerance, self.task)
        goal = f"to come within {within} of an endless {self.whole}'s {wording.error_name(self.task, 'oob')}"
        if self.spread and self.spread[0] != self.spread[1]:
            goal += f" (single repeats give {self.spread[0]:,} to {self.spread[1]:,})"
        if self.needs_more:
            return (
                f"{self.name} needs about {self.enough:,} trees {goal}; rerun with more than the {self.grown:,} grown."
            )
        if not self.doubling_gain:
            return f"{self.name} shows no gain from more than {self.enough} trees, of the {self.grown:,} grown."
        gain = wording.gap_text(self.doubling_gain, self.task)
        return (
            f"About {self.enough:,} trees are enough for {self.name} {goal}; "
            f"doubling the {self.grown:,} grown would gain about {gain}."
        )


def enough_trees(run: Run, tolerance: float | None = None) -> EnoughTrees:
    """`tolerance` is an error rate (0.005 is half a point), or in regression a share of the error.

    It defaults to the one that the sweep was given.
    """
    task = run.sweep.task
    if tolerance is None:
        tolerance = run.sweep.details.spec.get("tolerance") or default_tolerance(task)
    if not 0 < tolerance < math.inf:
        raise ForestlabError(f"The tolerance must be above 0, such as {default_tolerance(task)}; got {tolerance}.")
    curve = oob_curve(run)
    known = EnoughTrees(
        run_id=run.run_id,
        name=run.name,
        task=task,
        grown=run.settings.trees,
        tolerance=tolerance,
        whole="ensemble" if wording.model_name(run) == "extra trees" else "forest",
        predict_seconds=run.metrics.get("predict_seconds"),
        curve=curve,
    )
    if curve is None:
        return replace(known, reason="it is a single tree" if run.settings.model == "tree" else "it has no OOB curve")
    if math.isnan(curve.c):
        return replace(known, reason=f"the curve is too short, so grow at least {FIT_NEEDS} trees")
    slack = tolerance * float(curve.error[-1]) if task == "regression" else tolerance

    def needed(c: float) -> int:
        return max(FIT_FROM, math.ceil(c / slack)) if slack else FIT_FROM

    best_later = np.minimum.accumulate(curve.error[::-1])[::-1]
    return replace(
        known,
        enough=needed(curve.c),
        spread=(needed(curve.c_range[0]), needed(curve.c_range[1])) if curve.c_range else None,
        stable=int(curve.trees[np.argmax(curve.error - best_later <= slack)]),
        doubling_gain=curve.c / (2 * known.grown),
    )
