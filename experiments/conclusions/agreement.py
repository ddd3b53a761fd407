"""How far rankings agree with each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from experiments.conclusions import wording
from experiments.conclusions.groups import group_by
from experiments.conclusions.ranking import Ranking
from experiments.conclusions.stats import Floats, rank_span, ratio


@dataclass(frozen=True, kw_only=True, eq=False)
class Agreement:
    """Square tables with a row and a column for each ranking. Each pair is compared on the features it shares."""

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


def _profiles(rankings: Sequence[Ranking], shared: Sequence[str], k: int) -> tuple[Floats, Floats]:
    """For each ranking: its ranks, centred and of unit length, and which features are in its top k."""
    position = {name: i for i, name in enumerate(rankings[0].features)}
    columns = np.array([position[name] for name in shared])
    ranks, top = np.zeros((2, len(rankings), len(shared)))
    for i, ranking in enumerate(rankings):
        first, last = rank_span(ranking.scores[columns])
        ranks[i] = (first + last - len(shared) - 1) / 2
        leaders = np.flatnonzero(first <= k)
        top[i, leaders[np.argsort(first[leaders], kind="stable")[:k]]] = 1
    return ratio(ranks, np.linalg.norm(ranks, axis=1, keepdims=True)), top


def agreement(rankings: Sequence[Ranking], labels: Sequence[str], k: int) -> Agreement:
    correlation, overlap = np.full((2, len(rankings), len(rankings)), np.nan)
    alike = group_by(range(len(rankings)), lambda i: rankings[i].features)
    for one, other in combinations_with_replacement(alike, 2):
        theirs = set(rankings[other[0]].features)
        if shared := [name for name in rankings[one[0]].features if name in theirs]:
            ranks, top = _profiles([rankings[i] for i in one], shared, k)
            other_ranks, other_top = (
                (ranks, top) if one is other else _profiles([rankings[i] for i in other], shared, k)
            )
            blocks = np.clip(ranks @ other_ranks.T, -1, 1), top @ other_top.T / min(k, len(shared))
            for matrix, block in zip((correlation, overlap), blocks, strict=True):
                matrix[np.ix_(one, other)], matrix[np.ix_(other, one)] = block, block.T
    features = max((len(ranking.features) for ranking in rankings), default=0)
    return Agreement(
        k=min(k, features),
        features=features,
        correlation=pd.DataFrame(correlation, index=labels, columns=labels),
        overlap=pd.DataFrame(overlap, index=labels, columns=labels),
    )
