"""Can a run's probabilities be taken at face value?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from forestlab import wording
from forestlab.arrays import Floats, Units
from forestlab.conclusions.held_out import Part, first_repeat, per_run, rows_text, scored_parts
from forestlab.conclusions.stats import ALPHA, Dependence, holm, wilson
from forestlab.records import Run
from forestlab.weights import Weights, per_row

BINS, BIN_ROWS = 10, 20
# A gap matters from five points, or from one point where it halves or doubles the rarer outcome's chance.
LARGE_GAP, SMALL_GAP, FACTOR = 0.05, 0.01, 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Reliability:
    label: str | None  # None stands for whichever class is predicted
    rows: str  # in words
    table: pd.DataFrame  # a row for each bin: rows, predicted, observed, low, high (95%), `off` and any `weight`

    @property
    def sentence(self) -> str:
        table = self.table
        gap = (table["observed"] - table["predicted"]).abs()
        if table["off"].any():
            worst = table.loc[gap[table["off"]].idxmax()]
            said, seen = (wording.percent(worst[name]) for name in ("predicted", "observed"))
            case = f"is {said} sure, it is right" if self.label is None else f"gives “{self.label}” {said}, it happens"
            return f"Do not take the probabilities at face value. Where the model {case} {seen} of the time."
        farthest = np.maximum(table["high"] - table["predicted"], table["predicted"] - table["low"])
        usual, most = (float(np.average(each, weights=table.get("weight", table["rows"]))) for each in (gap, farthest))
        figures = f"They are off by {wording.gap_text(usual, None)} on average"
        if most <= LARGE_GAP:
            return f"You can take the probabilities at face value. {figures}."
        return (
            f"Use the probabilities as a rough guide. {figures}, which may be chance: "
            "there are too few rows to be sure."
        )


def _bins(said: Floats) -> np.ndarray:
    """Half by rank and half by value, so that neither a crowd near 0 nor a thin middle takes all the bins."""
    values, which, sizes = np.unique(said, return_inverse=True, return_counts=True)
    place = ((np.cumsum(sizes) - sizes / 2) / said.size + (values - values[0]) / (np.ptp(values) or 1)) / 2
    bins = np.minimum(place * BINS, BINS - 1).astype(np.intp)[which]
    while True:
        _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
        if sizes.size == 1 or sizes.min() >= BIN_ROWS:
            return bins
        small = int(sizes.argmin())
        bins[bins == small] = min((k for k in (small - 1, small + 1) if 0 <= k < sizes.size), key=sizes.__getitem__)


def reliability_table(
    said: Floats, happened: Floats, units: Units | None = None, weights: Weights = None
) -> pd.DataFrame:
    """A bin is `off` if its gap is both large and, allowing for the number of bins, beyond chance."""
    bins, ties, each = _bins(said), Dependence.of(happened - said, units, weights), per_row(weights, said.size)
    rows, mass = np.bincount(bins), np.bincount(bins, each)
    predicted, observed = np.bincount(bins, each * said) / mass, np.bincount(bins, each * happened) / mass
    residuals = happened - observed[bins]
    n = rows / np.array([ties.inflation((bins == k).astype(float), residuals) for k in range(rows.size)])
    hits, chance = observed * n, predicted.clip(1e-9, 1 - 1e-9)
    # The binomial's two tails, for counts that need not be whole.
    tails = special.betainc(hits, n - hits + 1, chance), special.betainc(n - hits, hits + 1, 1 - chance)
    clear = holm(np.minimum(1, 2 * np.fmin(*tails))) < ALPHA
    gap = np.abs(observed - predicted)
    rarer = np.minimum(np.minimum(predicted, observed), 1 - np.maximum(predicted, observed))
    large = (gap >= LARGE_GAP) | ((gap >= SMALL_GAP) & (rarer + gap >= FACTOR * rarer))
    low, high = wilson(observed, n)
    columns = {"rows": rows, "predicted": predicted, "observed": observed, "low": low, "high": high}
    return pd.DataFrame(columns | {"off": clear & large} | ({} if weights is None else {"weight": mass}))


@per_run
def reliability(run: Run, label: str | None, part: Part | None = None) -> Reliability | None:
    """Of the first repeat, which is the model that predicts. Without a `part`, every held-out row counts."""
    parts = scored_parts(run, part)
    if not parts or run.sweep.task != "classification":
        return None
    said, happened = [], []
    units: list[Units] = []
    weights: list[Floats] = []
    for scored in (found for each in parts if (found := first_repeat(run, each))):
        chances = np.column_stack(list(scored.probabilities()))
        about = scored.outcome("prediction") if label is None else scored.classes.index(label)
        said.append(chances[np.arange(len(chances)), about].astype(float))
        happened.append((scored.outcome("truth") == about).astype(float))
        weights += [] if scored.weights is None else [scored.weights]
        if (own := scored.units()) is not None:
            units.append(own + (units[-1].max() + 1 if units else 0))
    table = reliability_table(
        np.concatenate(said),
        np.concatenate(happened),
        np.concatenate(units) if units else None,
        np.concatenate(weights) if weights else None,
    )
    return Reliability(label=label, rows=rows_text(parts, int(table["rows"].sum())), table=table)
