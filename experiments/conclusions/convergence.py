"""A run's OOB error against B, summed up as floor + c/B."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from experiments.conclusions.stats import Floats
from experiments.conclusions.tables import floats, per_run, predictions, read
from experiments.records import Run

FIT_FROM = 10  # below this, many rows have no OOB vote and the curve is not yet floor + c/B
FIT_NEEDS = 20
STEADY_FROM = 10_000  # OOB predictions, over all repeats, past which a few rows' luck no longer bends the curve
MODEL_SIZES = 12


@dataclass(frozen=True, eq=False)
class Curve:
    """The error is averaged over repeats. A curve too short to fit has NaN for `floor` and `c`."""

    trees: Floats
    error: Floats
    floor: float = math.nan
    c: float = math.nan
    c_range: tuple[float, float] | None = None  # over single repeats and their mean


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
    scored = predictions(run, "oob")
    if scored is None or trees[-1] < FIT_NEEDS or np.ptp(coverage / trees) == 0:
        return 0.0
    shares = np.column_stack(list(scored.probabilities()))
    disagreement = float(1 - np.square(shares).sum(axis=1).mean())
    if disagreement <= 0:
        return 0.0
    # The Brier score falls as the votes' variance does, so it tells how much of the disagreement more trees remove.
    variance = _slope(coverage / trees, brier) * (2 if len(scored.classes) == 2 else 1)
    truth = np.arange(len(shares)), scored.outcome("truth")
    own, shares[truth] = shares[truth], 0
    rival = shares.max(axis=1)
    spread = np.sqrt(variance / disagreement * (own + rival - np.square(own - rival)).clip(0))
    z = (own - rival)[spread > 0] / spread[spread > 0]
    # A smooth curve: worked out at a few sizes and filled in.
    sizes = np.geomspace(FIT_FROM, trees[-1], MODEL_SIZES)
    wrong = special.ndtr(-np.sqrt(sizes)[:, None] * z).sum(axis=1) / len(shares)
    x = 1 / trees[trees >= FIT_FROM]
    return _slope(x, np.interp(x, 1 / sizes[::-1], wrong[::-1]))


@per_run
def oob_curve(run: Run) -> Curve | None:
    frame = read(run, "curves") if "oob_error" in run.metrics else None
    if frame is None:
        return None
    repeat, size = frame["repeat"].to_numpy(), frame["trees"].to_numpy()
    grids = np.full((3, repeat.max() + 1, size.max() + 1), np.nan)
    grids[:, repeat, size] = [floats(frame, name) for name in ("oob_error", "oob_coverage", "oob_loss")]
    scored = np.flatnonzero(np.isfinite(grids[0]).any(axis=0))
    if not scored.size:
        return None
    trees, grids = scored.astype(float), grids[:, :, scored]
    error, coverage, brier = np.nanmean(grids, axis=1)
    unsteady = run.sweep.task == "classification" and run.sweep.details.n_train * run.repeats < STEADY_FROM
    least = _c_from_margins(run, trees, coverage, brier) if unsteady else 0.0
    floor, c = _fit(trees, error, least)
    each = [one for errors in grids[0] if math.isfinite(one := _fit(trees, errors, least)[1])]
    return Curve(trees, error, floor, c, (min(c, *each), max(c, *each)) if len(each) > 1 else None)
