"""Which features matter? Rankings by run and method, which can be told from noise, and how far they agree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab import wording
from forestlab.arrays import Floats, ratio
from forestlab.conclusions.held_out import codes, floats, per_run, read
from forestlab.conclusions.paired import group_by
from forestlab.conclusions.stats import ALPHA, holm, rank_span, t_above, t_quantile
from forestlab.conclusions.tuning import lead_run
from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.wording import Said

# Rows are not independent: when two rows agree by chance, each is predicted by trees that saw the other, so the
# same piece of luck is counted in both. On pure noise, this factor brings tables with a false flag down to ALPHA.
NOISE_ALLOWANCE = 1.25
METHODS = tuple(wording.METHOD_NAMES)  # in order of preference
TESTED = ("oob_permutation", "forward_permutation")  # a run has at most one of them
LEADERS = 10
STRONG_CORRELATION = 0.8


def _mean(values: Floats) -> Floats:
    """Over repeats, skipping absent values."""
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0))


def half_width(se: Floats, df: Floats, allowance: float = NOISE_ALLOWANCE) -> Floats:
    """That of the 95% interval of a rise in error."""
    distinct, which = np.unique(df, return_inverse=True)
    return allowance * se * np.array([t_quantile(one) for one in distinct])[which]


def correlated_groups(names: Sequence[str], correlations: pd.DataFrame) -> tuple[tuple[str, ...], ...]:
    """Groups in which every pair is strongly correlated. Each of `names` in turn joins the first that it can."""
    pairs = zip(*(correlations[name].tolist() for name in ("feature_a", "feature_b", "correlation")), strict=True)
    strong = {frozenset((a, b)) for a, b, r in pairs if abs(r) >= STRONG_CORRELATION}
    groups: list[list[str]] = []
    for name in filter(frozenset().union(*strong).__contains__, names):
        home = next((group for group in groups if all(frozenset((name, one)) in strong for one in group)), None)
        if home is None:
            groups.append([name])
        else:
            home.append(name)
    return tuple(tuple(group) for group in groups if len(group) > 1)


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
        """Holm-adjusted p-values against "this feature is noise". Only the `TESTED` methods have them."""
        if self.method not in TESTED or not np.isfinite(self.se).any():
            return None
        return holm(t_above(self.value, self._allowance * self.se, self.df))

    @property
    def _allowance(self) -> float:
        return NOISE_ALLOWANCE if self.method == "oob_permutation" else 1  # a later row trains no earlier tree

    def top(self, k: int) -> tuple[str, ...]:
        return tuple(self.features[i] for i in self.order[:k])

    @property
    def signal(self) -> tuple[str, ...]:
        """The features that can be told from noise, in rank order."""
        return () if self.p is None else tuple(self.features[i] for i in self.order[self.p[self.order] < ALPHA])

    @cached_property
    def table(self) -> pd.DataFrame:
        """In rank order. `lower` and `upper` bound the 95% interval over rows, and `low` and `high` span the repeats.

        The interval and `signal` are null where the method has no test.
        """
        half = half_width(self.se, self.df, self._allowance)
        p = np.full(self.value.size, np.nan) if self.p is None else self.p
        columns = {
            "feature": np.array(self.features, dtype=object),
            "value": self.value,
            "lower": self.value - half,
            "upper": self.value + half,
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Agreement:
    """Square tables with a row and a column for each ranking. Each pair is compared on all features of either.

    A feature that a ranking lacks comes last in it, and is never among its top k.
    """

    k: int
    features: int  # in the longest ranking
    correlation: pd.DataFrame  # Spearman's
    overlap: pd.DataFrame  # the share of the top k that both hold

    @property
    def sentence(self) -> str:
        pairs = np.triu_indices(len(self.correlation), 1)
        correlation, overlap = self.correlation.to_numpy()[pairs], self.overlap.to_numpy()[pairs]
        known = np.isfinite(correlation)
        if not known.any():
            return "There are no two rankings of the same features to compare."
        low, middle, high = (wording.number(one, 2) for one in np.quantile(correlation[known], (0, 0.5, 1)))
        agree = (
            f"a rank correlation of {low}" if low == high else f"rank correlations of {low} to {high} (median {middle})"
        )
        share = f", and on average two of them share {overlap[known].mean():.0%} of their top {self.k}"
        return f"The rankings have {agree}{share if self.k < self.features else ''}."


def _profiles(rankings: Sequence[Ranking], names: Sequence[str], k: int) -> tuple[Floats, Floats]:
    """For each ranking: its ranks, centred and of unit length, and which features are in its top k."""
    position = {name: i for i, name in enumerate(names)}
    columns = np.array([position[name] for name in rankings[0].features])
    ranks, top = np.zeros((2, len(rankings), len(names)))
    for i, ranking in enumerate(rankings):
        scores = np.full(len(names), -np.inf)
        scores[columns] = ranking.scores
        first, last = rank_span(scores)
        ranks[i] = (first + last - len(names) - 1) / 2
        top[i, columns[ranking.order[:k]]] = 1
    return ratio(ranks, np.linalg.norm(ranks, axis=1, keepdims=True)), top


def agreement(rankings: Sequence[Ranking], labels: Sequence[str], k: int) -> Agreement:
    correlation, overlap = np.full((2, len(rankings), len(rankings)), np.nan)
    alike = group_by(range(len(rankings)), lambda i: rankings[i].features)
    for one, other in combinations_with_replacement(alike, 2):
        ours, theirs = rankings[one[0]].features, rankings[other[0]].features
        if not set(ours).isdisjoint(theirs):
            names = list(dict.fromkeys(ours + theirs))
            ranks, top = _profiles([rankings[i] for i in one], names, k)
            other_ranks, other_top = (ranks, top) if one is other else _profiles([rankings[i] for i in other], names, k)
            blocks = np.clip(ranks @ other_ranks.T, -1, 1), top @ other_top.T / min(k, max(len(ours), len(theirs)))
            for matrix, block in zip((correlation, overlap), blocks, strict=True):
                matrix[np.ix_(one, other)], matrix[np.ix_(other, one)] = block, block.T
    features = max((len(ranking.features) for ranking in rankings), default=0)
    return Agreement(
        k=min(k, features),
        features=features,
        correlation=pd.DataFrame(correlation, index=labels, columns=labels),
        overlap=pd.DataFrame(overlap, index=labels, columns=labels),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Features:
    """Rankings by several runs and methods. The findings are those of the lead run."""

    runs: tuple[Run, ...] = field(repr=False)
    methods: tuple[str, ...]
    lead_run: Run | None

    @cached_property
    def rankings(self) -> tuple[Ranking, ...]:
        found = (rankings(run).get(method) for run in self.runs for method in self.methods)
        return tuple(filter(None, found))

    @property
    def _own(self) -> dict[str, Ranking]:
        return rankings(self.lead_run) if self.lead_run else {}

    @property
    def tested(self) -> Ranking | None:
        """The lead run's ranking that can tell a feature from noise."""
        return next((self._own[method] for method in TESTED if method in self._own), None)

    @property
    def lead(self) -> Ranking | None:
        """The lead run's ranking by the first of `methods` that it has."""
        return next((self._own[method] for method in self.methods if method in self._own), None)

    @property
    def order(self) -> tuple[str, ...]:
        """Every feature, most important first."""
        return self.lead.top(len(self.lead.features)) if self.lead else ()

    def top(self, k: int = LEADERS) -> tuple[str, ...]:
        return self.lead.top(k) if self.lead else ()

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every ranking's table, one below the other."""
        return pd.concat([one.table for one in self.rankings], ignore_index=True) if self.rankings else pd.DataFrame()

    @cached_property
    def signal(self) -> tuple[str, ...] | None:
        """The features that can be told from noise, in rank order. None without OOB permutation to test them by."""
        return self.tested.signal if self.tested and self.tested.p is not None else None

    @cached_property
    def overrated(self) -> tuple[str, ...]:
        """MDI's leaders that get twice the share that permutation gives them, and outrank a clearly better feature."""
        mdi, tested = self._own.get("mdi"), self.tested
        if mdi is None or tested is None or not self.signal:
            return ()
        real, share = np.isin(tested.features, self.signal), tested.value / np.nansum(tested.value.clip(0))

        def outranks_a_better_one(i: int) -> bool:
            better = tested.value - tested.value[i] > 2 * np.hypot(tested.se, tested.se[i])
            return bool((real & better & (mdi.value < mdi.value[i])).any())

        suspects = (i for i in mdi.order[:LEADERS] if mdi.value[i] > 2 * share[i])
        return tuple(mdi.features[i] for i in suspects if outranks_a_better_one(i))

    @cached_property
    def correlated(self) -> tuple[tuple[str, ...], ...]:
        """Groups of leaders in which every pair is strongly correlated."""
        frame = read(self.lead_run.sweep, "correlations") if self.lead_run else None
        return () if frame is None else correlated_groups(self.top(), frame)

    @property
    def sentence(self) -> str:
        lead = self.lead
        if lead is None or self.lead_run is None:
            return "There are no importances to rank the features by."
        source = f"{wording.METHOD_NAMES[lead.method]} in {self.lead_run.name}"
        total = len(lead.features)
        if total > 1 and (lead.scores == lead.scores[0]).all():
            return Said("No feature stands out.", f"All have the same importance by {source}.")
        names = [lead.features[i] for i in lead.order[:3] if lead.method == "minimal_depth" or lead.value[i] > 0]
        if self.signal and lead is self.tested:
            names = [name for name in names if name in self.signal] or names
        if not names:
            return Said("No feature stands out.", f"None has an importance above zero by {source}.")
        if self.signal == ():
            doubt = f"The lead of {wording.listing(names)} by {source} may be chance."
            return Said("No single feature can be told from noise.", doubt)
        doubtful = self.signal is not None and set(names).isdisjoint(self.signal)
        ending = "" if names[1:] else "s"
        verb = f"seem{ending} to matter" if doubtful else f"matter{ending}"
        leaders = f"{wording.listing(names)} {verb} most."
        if self.signal is None:
            return Said(leaders, f"That is by {source}; without OOB permutation, none can be tested against noise.")
        real = f"{len(self.signal):,} of {wording.count(total, 'feature')}"
        others = f", though they rank lower: {wording.listing(self.signal, 3)}" if doubtful else ""
        return Said(leaders, f"By {source}, {real} can be told from noise{others}.")

    @property
    def notes(self) -> list[str]:
        """Sentences that qualify the ranking."""
        notes = []
        if self.tested and self.overrated:
            judge = wording.METHOD_NAMES[self.tested.method]
            notes.append(
                f"MDI overrates {wording.listing(self.overrated)}, judging by {judge}; "
                "MDI favours features with many values."
            )
        notes += [
            f"{wording.listing(group, LEADERS)} are strongly correlated ({STRONG_CORRELATION} or more in size), "
            "so they share their importance."
            for group in self.correlated
        ]
        return notes


def rank_features(runs: Sequence[Run], methods: Sequence[str] | None = None) -> Features:
    """Rank by the given methods, the first of which leads; by default all, with OOB permutation first."""
    if unknown := [method for method in methods or () if method not in METHODS]:
        raise ForestlabError(f"There is no importance method '{unknown[0]}'. Choose from {', '.join(METHODS)}.")
    return Features(runs=tuple(runs), methods=tuple(dict.fromkeys(methods or METHODS)), lead_run=lead_run(runs))
