"""What a resample holds, and the standard error and interval that resampling gives any statistic."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import forestlab as fl

Statistic = Callable[[np.ndarray], float]  # of a sample, given as rows by columns
Z_95 = 1.959963984540054
MOST_RESAMPLES = 1_000_000


def run(
    study: fl.Study,
    data: str | pd.DataFrame | None = None,
    columns: str | Sequence[str] = (),
    statistic: str = "mean",
    percentile: float | None = None,
    resamples: int = 2000,
    seed: int = 0,
    plain_interval: bool = False,
    **reading: Any,
) -> None:
    if not 10 <= resamples <= MOST_RESAMPLES or seed < 0:
        raise fl.ForestlabError(f"--resamples runs from 10 to {MOST_RESAMPLES:,}, and --seed from 0.")
    if (data is None) != (not columns) or (reading and data is None):
        raise fl.ForestlabError("To resample your own numbers, give both --data FILE and --columns NAME.")
    rng = np.random.default_rng(seed)
    if data is None:
        table = pd.DataFrame({"income": rng.exponential(15_000, size=80)})
    else:
        table = fl.read_numbers(data, columns, **reading)
    name, measure, share = choose(statistic, percentile, list(table))
    study.log(data=table)  # A rerun reads this table, so it needs no file.
    sample = table.dropna().to_numpy()
    n = len(sample)
    if n < 3 or not np.isfinite(estimate := measure(sample)):
        raise fl.ForestlabError(f"The {name} needs at least 3 complete rows, and a correlation columns that vary.")

    values = np.array([measure(sample[rng.integers(0, n, n)]) for _ in study.steps(range(resamples), "resampling")])
    values = values[np.isfinite(values)]  # A resample whose column is constant has no correlation.
    se = values.std()
    low, high = (
        np.percentile(values, [2.5, 97.5]) if plain_interval or data is None else interval(sample, values, share)
    )
    sizes = np.unique(np.geomspace(2, len(values), 60).round().astype(int))
    study.log(
        rows=n,
        estimate=estimate,
        se=se,
        **{end: value for end, value in {"low": low, "high": high}.items() if np.isfinite(value)},
        resamples=pd.DataFrame({"value": values}),
        convergence=pd.DataFrame({"resamples": sizes, "se": [values[:size].std() for size in sizes]}),
    )
    digits = max(0, 2 - int(np.floor(np.log10(se)))) if se else 3
    spec = f",.{digits}f"
    left_out = f" ({len(table) - n:,} with a missing cell left out)" if n < len(table) else ""
    span = {
        (True, True): f"Its 95% interval runs from {low:{spec}} to {high:{spec}}",
        (True, False): f"Its 95% interval starts at {low:{spec}}, but the rows are too few to give it an upper end",
        (False, True): f"Its 95% interval ends at {high:{spec}}, but the rows are too few to give it a lower end",
        (False, False): "The rows are too few for a 95% interval",
    }[np.isfinite(low), np.isfinite(high)]
    study.say(
        f"The {name} is {estimate:{spec}} over {n:,} rows{left_out}, and {len(values):,} resamples give it a standard "
        f"error of {se:{spec}}. {span}."
    )
    if statistic == "mean":
        formula = sample.std() / np.sqrt(n)
        study.log(formula_se=formula, normal_low=estimate - Z_95 * formula, normal_high=estimate + Z_95 * formula)
        study.say(
            f"The normal approximation gives {formula:{spec}} and an interval from {estimate - Z_95 * formula:{spec}} "
            f"to {estimate + Z_95 * formula:{spec}}; resampling needs no formula, and follows any skew."
        )
    if data is None:
        distinct_rows(study)


def interval(sample: np.ndarray, values: np.ndarray, share: float | None) -> np.ndarray:
    """A 95% interval that allows for few rows, where the middle 95% of the resamples' `values` is too narrow."""
    n = len(sample)
    if share is None:  # Hesterberg's expanded percentiles
        tail = stats.norm.cdf(np.sqrt(n / (n - 1)) * stats.t.ppf(0.025, n - 1))
        return np.quantile(values, [tail, 1 - tail])
    # The count of rows below a quantile is binomial. No resample reaches beyond the rows, but the quantile may.
    first, last = stats.binom.ppf([0.025, 0.975], n, share).astype(int)
    return np.concatenate([[-np.inf], np.sort(sample[:, 0]), [np.inf]])[[first, last + 1]]


def choose(statistic: str, percentile: float | None, columns: list[str]) -> tuple[str, Statistic, float | None]:
    """Its name, the statistic, and for a quantile the share of rows below it."""
    q = 90 if percentile is None else percentile
    known: dict[str, Statistic] = {
        "mean": lambda rows: float(rows.mean()),
        "median": lambda rows: float(np.median(rows)),
        "percentile": lambda rows: float(np.percentile(rows, q)),
        "correlation": lambda rows: np.corrcoef(rows.T)[0, 1] if np.ptp(rows, axis=0).all() else np.nan,
    }
    if statistic not in known:
        raise fl.ForestlabError(f"--statistic is one of {', '.join(known)}; got {statistic!r}.")
    if not 0 <= q <= 100 or (percentile is not None and statistic != "percentile"):
        raise fl.ForestlabError("--percentile runs from 0 to 100, and goes with --statistic percentile.")
    if len(columns) != (needed := 2 if statistic == "correlation" else 1):
        raise fl.ForestlabError(f"A {statistic} takes {needed} of the table's --columns; got {', '.join(columns)}.")
    ending = "th" if 10 < q < 14 else {1.0: "st", 2.0: "nd", 3.0: "rd"}.get(q % 10, "th")
    name = f"{q:g}{ending} percentile" if statistic == "percentile" else statistic
    return f"{name} of {' and '.join(columns)}", known[statistic], {"median": 0.5, "percentile": q / 100}.get(statistic)


def distinct_rows(study: fl.Study, n: int = 200, resamples: int = 500) -> None:
    """A row escapes n draws with probability (1 − 1/n)ⁿ, which tends to 1/e."""
    rng = np.random.default_rng(42)
    draws = np.array([np.bincount(rng.integers(0, n, n), minlength=n) for _ in range(resamples)])
    shares = (draws > 0).mean(axis=1)
    study.log(
        distinct_share=shares.mean(),
        in_bag_limit=1 - np.exp(-1),
        out_of_bag_limit=np.exp(-1),
        distinct=pd.DataFrame({"share": shares}),
        appearances=pd.DataFrame({"draws": draws.sum(axis=0), "out_of_bag": (draws == 0).sum(axis=0)}),
    )
    study.say(
        f"A resample holds {shares.mean():.1%} of the distinct rows on average, as 1 − 1/e predicts; "
        "the others are out of bag, and can test a tree that never saw them."
    )


if __name__ == "__main__":
    fl.main(run)
