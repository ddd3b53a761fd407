"""How well one run did: its metrics with 95% intervals, and in regression where it errs."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.arrays import Floats, ratio
from forestlab.conclusions.classes import class_rates, evidence
from forestlab.conclusions.held_out import Loss, Part, first_repeat, losses, per_run, scores, worth
from forestlab.conclusions.stats import mean_variance, t_quantile, wilson
from forestlab.metrics import METRICS
from forestlab.records import Run
from forestlab.weights import at, mean, per_row, quantile

Span = tuple[float, float]
UNKNOWN = math.nan, math.nan
POINTS = 2000
BANDS = 20
BARS = 40


@dataclass(frozen=True)
class Estimate:
    """NaN stands for an end or an SD that cannot be worked out."""

    value: float
    low: float
    high: float
    sd: float  # over repeats


def _scaled(value: float, relative: Floats, run: Run, part: Part, loss: Loss) -> Span:
    """Losses are skewed and never negative, so the interval is symmetric in their logarithm."""
    found, (share, df) = losses(run, part, loss), worth(run, part, loss)
    if found is None or found.n < 2 or not share:
        return UNKNOWN
    variance = mean_variance(relative, None, found.weights)[0] * relative.size / (found.n * share)
    factor = math.exp(min(100, t_quantile(df) * math.sqrt(variance)))
    return value / factor, value * factor


def _loss_span(run: Run, part: Part, loss: Loss, metric: str) -> Span:
    found = losses(run, part, loss)
    if found is None or not found.mean:
        return UNKNOWN
    return _scaled(scores(run, part).get(metric, math.nan), found.by_row / found.mean, run, part, loss)


def _auc_span(auc: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Wilson's interval, at the number of rows that gives a rate the Hanley–McNeil variance of an AUC."""
    others = np.maximum((positives + negatives) / 2 - 1, 0)
    return wilson(auc, ratio(positives * negatives, 1 + others * ((1 - auc) / (2 - auc) + auc / (1 + auc))))


def _class_spans(run: Run, part: Part) -> dict[str, Span]:
    seen, details = evidence(run, part), run.sweep.details
    if seen is None:
        return {}
    classes = details.report.classes
    low, high = map(float, wilson(scores(run, part)["error"], seen.rows(np.trace, np.sum)))
    spans = {"error": (low, high), "accuracy": (1 - high, 1 - low), "brier": _loss_span(run, part, "squared", "brier")}
    auc = np.full(len(classes), scores(run, part).get("auc", math.nan))
    rates = class_rates(seen) | {"auc": (auc, *_auc_span(auc, *seen.sides))}
    chosen = slice(None) if details.positive is None else [classes.index(details.positive)]
    one = [0] if len(classes) == 2 else chosen  # two classes have one AUC between them, not two to average
    for metric, by_class in rates.items():
        each, lows, highs = (column[one if metric == "auc" else chosen] for column in by_class)
        if known := np.isfinite(lows).sum():
            # The classes' distances to their own limits add like independent errors.
            below, above = (math.sqrt(np.nansum(np.square(end - each))) / known for end in (lows, highs))
            value = scores(run, part).get(metric, math.nan)
            spans[metric] = max(0.0, value - below), min(1.0, value + above)
    return spans


def _regression_spans(run: Run, part: Part) -> dict[str, Span]:
    low, high = _loss_span(run, part, "error", "error")
    spans = {"error": (low, high), "mse": (low, high), "rmse": (low**0.5, high**0.5)}
    spans["mae"] = _loss_span(run, part, "absolute", "mae")
    own, guess = losses(run, part, "error"), losses(run, part, "baseline")
    if own and guess and own.mean and guess.mean:
        # 1 − R² is a ratio of two means over the same rows, so their relative errors partly cancel.
        unexplained = 1 - scores(run, part).get("r2", math.nan)
        low, high = _scaled(unexplained, own.by_row / own.mean - guess.by_row / guess.mean, run, part, "error")
        spans["r2"] = 1 - high, 1 - low
    return spans


@per_run
def estimates(run: Run, part: Part) -> dict[str, Estimate]:
    """By metric; empty where the part was not scored."""
    spans = _regression_spans(run, part) if run.sweep.task == "regression" else _class_spans(run, part)
    found = scores(run, part)
    if "rmse" in found:  # The mean RMSE over repeats is a little below the root of their mean MSE, which is shown.
        found = found | {"rmse": found["error"] ** 0.5}
    return {
        metric: Estimate(found[metric], *spans.get(metric, UNKNOWN), found.get(f"{metric}_sd", math.nan))
        for metric in METRICS
        if metric in found
    }


def ranks_better_than_chance(run: Run, part: Part) -> bool:
    """With a rare class a model can do so, and yet err as often as a guess."""
    auc = estimates(run, part).get("auc")
    return auc is not None and auc.low > 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Residuals:
    """A residual is the truth less the prediction."""

    rows: int
    points: pd.DataFrame  # row, truth, prediction, residual and any weight: all rows, or a fixed sample of POINTS
    bands: pd.DataFrame  # rows in order of prediction: rows, prediction, truth, residual, low and high (5%, 95%)
    histogram: pd.DataFrame  # left, right, rows
    sentence: str


@per_run
def residuals(run: Run, part: Part) -> Residuals | None:
    """None for classes, or where the part was not scored."""
    scored = first_repeat(run, part)
    if scored is None or scored.classes:
        return None
    row, truth, predicted = map(scored.column, ("row", "truth", "prediction"))
    residual, weights = truth - predicted, scored.weights
    shown = np.sort(np.random.default_rng(0).choice(row.size, min(POINTS, row.size), replace=False))
    columns = {"row": row, "truth": truth, "prediction": predicted, "residual": residual}
    columns |= {} if weights is None else {"weight": per_row(weights, row.size)}
    bands = [
        (
            i.size,
            *(mean(own[i], at(weights, i)) for own in (predicted, truth, residual)),
            *quantile(residual[i], (0.05, 0.95), at(weights, i)),
        )
        for i in np.array_split(np.argsort(predicted), min(BANDS, max(1, row.size // 10)))
    ]
    # Counted from the smallest, since numpy refuses a range that is narrow beside its distance from zero.
    counts, edges = np.histogram(
        residual - residual.min(), min(BARS, max(1, row.size // 3)), weights=columns.get("weight")
    )
    edges += residual.min()
    half, most = (wording.number(size) for size in quantile(np.abs(residual), (0.5, 0.9), weights))
    return Residuals(
        rows=row.size,
        points=pd.DataFrame({name: column[shown] for name, column in columns.items()}),
        bands=pd.DataFrame(bands, columns=["rows", "prediction", "truth", "residual", "low", "high"]),
        histogram=pd.DataFrame({"left": edges[:-1], "right": edges[1:], "rows": counts}),
        sentence=f"Half of the {wording.PART_NAMES[part]} predictions of {run.sweep.target} miss by {half} or less, "
        f"and nine in ten by {most} or less.",
    )
