"""One run's features by one method: their ranks, and which can be told from noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from experiments.conclusions.stats import ALPHA, Floats, holm, rank_span, ratio, t_above
from experiments.conclusions.tables import codes, floats, per_run, read
from experiments.records import Run

# Rows are not independent: when two rows agree by chance, each is predicted by trees that saw the other, so the
# same piece of luck is counted in both. On pure noise, this factor brings tables with a false flag down to ALPHA.
NOISE_ALLOWANCE = 1.25


def _mean(values: Floats) -> Floats:
    """Over repeats, skipping absent values."""
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Ranking:
    """Arrays follow `features`. Rank 1 is the most important, and ties share the better rank."""

    run_id: str
    method: str
    features: tuple[str, ...]
    by_repeat: Floats  # (repeats, features)
    value: Floats
    sd: Floats  # over trees
    se: Floats  # over rows, which the repeats share, so it does not shrink with them
    df: Floats

    def _scores(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), -np.inf, -values if self.method == "minimal_depth" else values)

    @cached_property
    def scores(self) -> Floats:
        """Higher is more important, whatever the method."""
        return self._scores(self.value)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        return np.argsort(-self.scores, kind="stable")

    @cached_property
    def rank(self) -> NDArray[np.intp]:
        return rank_span(self.scores)[0]

    @cached_property
    def rank_range(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The best and the worst rank, over the repeats and their mean."""
        ranks = np.array([self.rank, *(rank_span(one)[0] for one in self._scores(self.by_repeat))])
        return ranks.min(axis=0), ranks.max(axis=0)

    @cached_property
    def p(self) -> Floats | None:
        """Holm-adjusted p-values against "this feature is noise". Only OOB permutation has them."""
        if self.method != "oob_permutation" or not np.isfinite(self.se).any():
            return None
        return holm(t_above(self.value, NOISE_ALLOWANCE * self.se, self.df))

    def top(self, k: int) -> tuple[str, ...]:
        return tuple(self.features[i] for i in self.order[:k])

    @property
    def signal(self) -> tuple[str, ...]:
        """The features that can be told from noise, in rank order."""
        return () if self.p is None else tuple(self.features[i] for i in self.order[self.p[self.order] < ALPHA])

    @cached_property
    def table(self) -> pd.DataFrame:
        """In rank order. `low` and `high` span the repeats; `signal` is null where the method has no test."""
        p = np.full(self.value.size, np.nan) if self.p is None else self.p
        columns = {
            "feature": np.array(self.features, dtype=object),
            "value": self.value,
            "low": np.fmin.reduce(self.by_repeat),
            "high": np.fmax.reduce(self.by_repeat),
            "sd": self.sd,
            "se": self.se,
            "rank": self.rank,
            "best_rank": self.rank_range[0],
            "worst_rank": self.rank_range[1],
            "p": p,
            "signal": pd.arrays.BooleanArray(p < ALPHA, np.isnan(p)),
        }
        ordered = {name: column[self.order] for name, column in columns.items()}
        return pd.DataFrame({"run_id": self.run_id, "method": self.method, **ordered})


@per_run
def rankings(run: Run) -> dict[str, Ranking]:
    """A run's rankings, by method."""
    frame = read(run, "importances")
    if frame is None:
        return {}
    (method, methods), (feature, names) = codes(frame["method"]), codes(frame["feature"])
    repeat, features = frame["repeat"].to_numpy(), tuple(names)

    def cube(column: str) -> Floats:
        values = np.full((len(methods), repeat.max() + 1, len(features)), np.nan)
        values[method, repeat, feature] = floats(frame, column)
        return values

    value = cube("value")
    sd, se, df = ([_mean(one) for one in cube(column)] for column in ("sd", "se", "df"))
    return {
        name: Ranking(
            run_id=run.run_id,
            method=name,
            features=features,
            by_repeat=value[k],
            value=_mean(value[k]),
            sd=sd[k],
            se=se[k],
            df=df[k],
        )
        for k, name in enumerate(methods)
        if np.isfinite(value[k]).any()
    }
