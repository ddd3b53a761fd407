"""Where a race's candidates stand after a round: who leads, who is clearly beaten, and what can be said so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.conclusions.stats import ALPHA, holm, mean_variance, pool, t_above
from forestlab.conclusions.tuning import textbook_default
from forestlab.measure.subforests import PARTS
from forestlab.parameters import FULL_TREES, TUNABLE, Settings, run_name
from forestlab.periods import blocks
from forestlab.records import PROJECTED_LOSS, RACE_P, RunResult
from forestlab.sweeps.fitting import Repeat, join_repeats
from forestlab.sweeps.inputs import SweepInputs
from forestlab.weights import Weights, at, known_mean, mean

NAMED_FEATURES = 3
# With few trees these describe a small forest, and not the setting.
OF_THE_WHOLE = ("correlation", "bound")


@dataclass(eq=False)
class Entrant:
    """A candidate as its latest round left it. `p` is against that round's leader."""

    position: int
    settings: Settings
    repeats: Sequence[Repeat]
    rows: int
    p: float = 1.0
    weights: Weights = None  # of the data's rows

    @cached_property
    def by_row(self) -> Floats:
        """Its projected loss for each of the data's rows, over the repeats that held the row out."""
        sums, counts = np.zeros((2, self.rows))
        for found in filter(None, (repeat.projection for repeat in self.repeats)):
            known = np.isfinite(found.by_row)
            sums[found.rows[known]] += found.by_row[known]
            counts[found.rows[known]] += 1
        return sums / np.where(counts, counts, np.nan)

    @cached_property
    def without_part(self) -> Floats:
        return np.array([repeat.projection.without_part for repeat in self.repeats if repeat.projection])

    @cached_property
    def loss(self) -> float:
        return known_mean(self.by_row, self.weights) if np.isfinite(self.by_row).any() else np.inf

    def is_like(self, other: "Entrant") -> bool:
        """Whether they differ in m alone."""
        return all(getattr(self.settings, name) == getattr(other.settings, name) for name in TUNABLE if name != "m")

    def stopped(self, seed: int) -> RunResult:
        """As the run that is logged if it goes no further."""
        result = join_repeats(self.settings, self.repeats, seed)
        metrics = {name: value for name, value in result.metrics.items() if not name.startswith(OF_THE_WHOLE)}
        metrics |= {RACE_P: self.p} | ({PROJECTED_LOSS: self.loss} if self.loss < np.inf else {})
        tables = {name: table for name, table in result.tables.items() if name != "importances"}
        return replace(result, name=f"{result.name} {wording.STOPPED}", metrics=metrics, tables=tables)


def judge(entrants: Sequence[Entrant], inputs: SweepInputs) -> list[Entrant]:
    """Best first, each with its p. Any that is not clearly beaten could have led by luck, hence Holm's correction."""
    leader, *others = ranked = sorted(entrants, key=lambda entrant: entrant.loss)
    leader.p = 1.0
    for entrant, p in zip(others, holm([_p_worse(each, leader, inputs) for each in others]).tolist(), strict=True):
        entrant.p = p
    return ranked


def _p_worse(own: Entrant, other: Entrant, inputs: SweepInputs) -> float:
    """Allowing for the luck of the rows, and of the trees: the candidates share their bags, so both are paired."""
    gaps = own.by_row - other.by_row
    rows = np.flatnonzero(np.isfinite(gaps))
    if rows.size < 2:
        return 1.0
    groups, times = inputs.dataset.kept_together, inputs.dataset.time_order
    units = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    weights = at(own.weights, rows)
    by_rows = mean_variance(gaps[rows], units if times is None else blocks(times[rows]), weights)
    moves = own.without_part - other.without_part
    by_trees = (PARTS - 1) * float(moves.var(axis=1).sum()) / len(moves) ** 2, len(moves) * (PARTS - 1)
    return float(t_above(mean(gaps[rows], weights), *pool([by_rows, by_trees])))


def spared(ranked: Sequence[Entrant], inputs: SweepInputs) -> list[Entrant]:
    """With many classes: the leader, and its like with fewer features per split, down to the textbook's number.

    The Brier score then favours too large an m, and only full forests show that by their error rate.
    """
    leader = ranked[0].settings
    if inputs.n_classes <= 2:
        return []
    least = min(leader.m, textbook_default(len(inputs.features), "classification"))
    return [each for each in ranked if each.is_like(ranked[0]) and least <= each.settings.m <= leader.m]


def unbeaten(ranked: Sequence[Entrant]) -> list[Entrant]:
    return [entrant for entrant in ranked if entrant.p >= ALPHA]


def leading_features(entrants: Sequence[Entrant]) -> list[str]:
    """By permutation, from the one entrant whose importances were measured."""
    for entrant in entrants:
        if (table := entrant.repeats[0].tables.get("importances")) is not None:
            values = table[table["method"].str.endswith("_permutation")].set_index("feature")["value"]
            return values[values > 0].nlargest(NAMED_FEATURES).index.tolist()
    return []


def provisional(leader: Entrant, left: int, entered: int, features: Sequence[str], inputs: SweepInputs) -> list[str]:
    """From training rows alone, so a blind sweep may say them too."""
    if leader.loss == np.inf:
        return []
    profile, trees, metrics = inputs.profile, leader.settings.trees, leader.repeats[0].metrics
    if profile.classes:
        error = wording.percent(metrics.get("forward_error", metrics.get("oob_error")))
        good = f"With its first {trees} trees the model is wrong for {error} of rows; more trees should lower that."
    else:
        rmse = wording.number(float(f"{max(leader.loss, 0) ** 0.5:.3g}"))
        good = f"With {FULL_TREES} trees, predictions of {profile.target} should have an RMSE of about {rmse}."
    race = f"The best so far is {run_name(leader.settings)}; {left} of {entered} settings go on."
    return [good, race, *([f"{wording.listing(features)} seem to matter most."] if features[1:] else [])]
