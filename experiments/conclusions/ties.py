"""Which of several runs cannot be told from the best, on OOB data."""

import math
from collections.abc import Sequence

import numpy as np

from experiments.conclusions.losses import Loss, losses
from experiments.conclusions.paired import difference
from experiments.conclusions.stats import ALPHA, mean_variance
from experiments.records import Run


def oob_loss(run: Run) -> float:
    """What choices minimise: the Brier score, or the MSE. Infinite for a run that has no OOB predictions."""
    found = losses(run, "oob", "squared")
    return found.mean if found else math.inf


def _against_lowest(runs: Sequence[Run], loss: Loss) -> dict[str, float]:
    """The truly best run is dropped only if one of the k − 1 others beats it, hence k − 1 one-sided tests."""
    scored = {run: found for run in runs if (found := losses(run, "oob", loss))}
    best = min(scored, key=lambda run: scored[run].mean)
    # Two or three repeats say so little of one run's spread that a noisy run would tie with anything. The runs lend
    # each other their degrees of freedom, and in return none may claim less than the typical spread.
    spreads = {run: mean_variance(found.by_repeat) for run, found in scored.items() if found.by_repeat.size > 1}
    typical = float(np.median([variance for variance, _ in spreads.values()] or [0]))
    df = sum(own_df for _, own_df in spreads.values())
    p_values = {}
    for run, own in scored.items():
        seeds = [(max(spreads[side][0], typical), df) for side in (run, best) if side in spreads]
        gap = None if run is best else difference(own, scored[best], run.sweep, "oob", seeds)
        p_values[run.run_id] = min(1.0, gap.p / 2 * (len(runs) - 1)) if gap and gap.value > 0 else 1.0
    return p_values


def ties(runs: Sequence[Run]) -> tuple[Run | None, dict[str, float]]:
    """The best run, and a p-value against it for each run that has OOB predictions.

    The Brier score rewards confidence, so with many classes it can favour a run that errs twice as often. Runs whose
    error rate is clearly above the lowest are therefore dropped first.
    """
    scored = [run for run in runs if oob_loss(run) < math.inf]
    if not scored:
        return None, {}
    by_error = _against_lowest(scored, "error") if scored[0].sweep.task == "classification" else {}
    kept = [run for run in scored if by_error.get(run.run_id, 1) >= ALPHA]
    return min(kept, key=oob_loss), by_error | _against_lowest(kept, "squared")
