"""Which features matter?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from experiments.conclusions import wording
from experiments.conclusions.agreement import Agreement, agreement
from experiments.conclusions.ranking import Ranking, rankings
from experiments.conclusions.tables import read
from experiments.conclusions.tuning import lead_run
from experiments.errors import ForestlabError
from experiments.records import Run

METHODS = tuple(wording.METHOD_NAMES)  # in order of preference
LEADERS = 10
STRONG_CORRELATION = 0.8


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

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A name for each of `rankings`."""
        names = wording.run_labels(self.runs)
        return tuple(f"{names[one.run_id]}, {wording.METHOD_NAMES[one.method]}" for one in self.rankings)

    @property
    def _own(self) -> dict[str, Ranking]:
        return rankings(self.lead_run) if self.lead_run else {}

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

    def agreement(self, k: int = LEADERS) -> Agreement:
        return agreement(self.rankings, self.labels, k)

    @cached_property
    def signal(self) -> tuple[str, ...] | None:
        """The features that can be told from noise, in rank order. None without OOB permutation to test them by."""
        tested = self._own.get("oob_permutation")
        return tested.signal if tested and tested.p is not None else None

    @cached_property
    def noise(self) -> tuple[str, ...]:
        """The features that cannot be told from noise, which does not prove them useless."""
        if self.signal is None:
            return ()
        tested, signal = self._own["oob_permutation"], set(self.signal)
        return tuple(name for name in tested.top(len(tested.features)) if name not in signal)

    @cached_property
    def overrated(self) -> tuple[str, ...]:
        """MDI's leaders that get twice the share that permutation gives them, and outrank a clearly better feature."""
        mdi, tested = self._own.get("mdi"), self._own.get("oob_permutation")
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
        if frame is None:
            return ()
        pairs = zip(*(frame[name].tolist() for name in ("feature_a", "feature_b", "correlation")), strict=True)
        strong = {frozenset((a, b)) for a, b, r in pairs if abs(r) >= STRONG_CORRELATION}
        groups: list[list[str]] = []
        for name in self.top():
            home = next((group for group in groups if all(frozenset((name, one)) in strong for one in group)), None)
            if home is None:
                groups.append([name])
            else:
                home.append(name)
        return tuple(tuple(group) for group in groups if len(group) > 1)

    @property
    def sentence(self) -> str:
        lead = self.lead
        if lead is None or self.lead_run is None:
            return "There are no importances to rank the features by."
        source = f"{wording.METHOD_NAMES[lead.method]} in {self.lead_run.name}"
        total = len(lead.features)
        if total > 1 and (lead.scores == lead.scores[0]).all():
            return f"No feature stands out: all have the same importance by {source}."
        names = [lead.features[i] for i in lead.order[:3] if lead.method == "minimal_depth" or lead.value[i] > 0]
        if self.signal and lead.method == "oob_permutation":
            names = [name for name in names if name in self.signal] or names
        if not names:
            return f"No feature stands out: none has an importance above zero by {source}."
        if self.signal == ():
            doubt = f"the lead of {wording.listing(names)} by {source} may be chance"
            return f"No single feature can be told from noise, so {doubt}."
        leaders = f"{wording.listing(names)} {'leads' if len(names) == 1 else 'lead'} by {source}"
        if self.signal is None:
            return f"{leaders}; without OOB permutation, none can be tested against noise."
        return f"{leaders}; {len(self.signal):,} of {wording.count(total, 'feature')} can be told from noise."

    @property
    def notes(self) -> list[str]:
        """Sentences that qualify the ranking."""
        notes = []
        if self.overrated:
            notes.append(
                f"MDI overrates {wording.listing(self.overrated)}, judging by OOB permutation; "
                "MDI favours features with many values."
            )
        notes += [
            f"{wording.listing(group, LEADERS)} are strongly correlated (rank correlation of "
            f"{STRONG_CORRELATION} or more in size), so they share their importance."
            for group in self.correlated
        ]
        return notes


def rank_features(runs: Sequence[Run], methods: Sequence[str] | None = None) -> Features:
    """Rank by the given methods, the first of which leads; by default all, with OOB permutation first."""
    if unknown := [method for method in methods or () if method not in METHODS]:
        raise ForestlabError(f"There is no importance method '{unknown[0]}'. Choose from {', '.join(METHODS)}.")
    return Features(runs=tuple(runs), methods=tuple(dict.fromkeys(methods or METHODS)), lead_run=lead_run(runs))
