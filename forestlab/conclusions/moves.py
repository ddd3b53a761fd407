"""What moved? The rankings of several sweeps' leading runs, each against the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from forestlab import wording
from forestlab.conclusions.features import LEADERS, METHODS, Ranking, rankings
from forestlab.records import Run

MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Moves:
    """Two or more rankings by one method, under their sweeps' labels."""

    rankings: Mapping[str, Ranking]

    @classmethod
    def of(cls, leads: Sequence[Run], method: str | None = None) -> Self | None:
        """By `method` or else the best that they share. None unless two of the runs have such a ranking."""
        ranked = {run.pool: own for run in leads if (own := rankings(run))}
        shared = [name for name in (method, *METHODS) if name and all(name in own for own in ranked.values())]
        return cls({label: own[shared[0]] for label, own in ranked.items()}) if shared and len(ranked) > 1 else None

    @property
    def first(self) -> Ranking:
        return next(iter(self.rankings.values()))

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A column for each ranking, empty where it lacks the feature. The features that lead anywhere come first."""
        table = pd.DataFrame({label: pd.Series(one.rank, one.features) for label, one in self.rankings.items()})
        keys = pd.DataFrame({"best": table.min(axis=1), "first": table.iloc[:, 0]})
        return table.loc[keys.sort_values(["best", "first"]).index].astype("Int64")

    def shifts(self, label: str) -> pd.Series:
        """The places that each feature gained on the first ranking, among the features that both have.

        Dropping the leader lifts every other feature by one rank, which is no move.
        """
        both = self.ranks[[next(iter(self.rankings)), label]].dropna().astype(float).rank(method="min")
        return (both.iloc[:, 0] - both.iloc[:, 1]).astype(int)

    @property
    def sentences(self) -> list[str]:
        return [wording.headed(label, self._told(label)) for label in list(self.rankings)[1:]]

    def _told(self, label: str) -> str:
        before, after = self.ranks.iloc[:, 0], self.ranks[label]
        leaders = self.ranks.index[((before <= LEADERS) | (after <= LEADERS)).fillna(False)]
        parts = []
        for ranks, other, verb in ((before, after, "gone"), (after, before, "new")):
            if names := [f"{name} (rank {ranks[name]})" for name in leaders if pd.isna(other[name])]:
                parts.append(f"{wording.listing(names, MOST_NAMED)} {'are' if names[1:] else 'is'} {verb}")
        if (leader := self.rankings[label].top(1)[0]) != self.first.top(1)[0]:
            parts.append(
                f"{leader} now leads" + ("" if pd.isna(before[leader]) else f", up from rank {before[leader]}")
            )
            leaders = leaders.drop(leader)
        shifts = self.shifts(label).reindex(leaders).dropna()
        ours, theirs = (_spans(one) for one in (self.first, self.rankings[label]))
        # A move that another seed could have made is not worth a sentence.
        moved = [
            name
            for name in shifts[shifts != 0].sort_values(key=abs, ascending=False, kind="stable").index
            if ours[name][0] > theirs[name][1] or ours[name][1] < theirs[name][0]
            if (shifts[name] > 0) == (after[name] < before[name])
        ]
        parts += [
            f"{name} {'rises' if shifts[name] > 0 else 'falls'} from rank {before[name]} to {after[name]}"
            for name in moved[:MOST_NAMED]
        ]
        if not moved:
            parts.append(f"no {'other ' if parts else ''}leading feature clearly changes its place")
        return f"{'; '.join(parts)}."


def _spans(ranking: Ranking) -> dict[str, tuple[int, int]]:
    return dict(zip(ranking.features, zip(*ranking.rank_range, strict=True), strict=True))
