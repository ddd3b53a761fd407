"""One forest as eight small ones. They tell what more trees would give, and how much another seed would change."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from forestlab.arrays import Floats, Rows, ratio
from forestlab.weights import Weights, at, mean, per_row

PARTS = 8
MOST_CELLS = 2**20  # rows times outputs; a larger table gives an evenly spread sample


class Projection(NamedTuple):
    """The Brier score or squared error to expect from more trees. NaN for a row on which under two parts voted."""

    rows: Rows
    by_row: Floats
    without_part: Floats  # how the mean moves when each part is left out, for a jackknife


class Subforests(NamedTuple):
    rows: Rows
    y: Floats
    votes: Floats  # (parts, rows, outputs), summed over a part's trees
    voters: Floats  # (parts, rows)
    weights: Weights = None

    def projection(self, share: float, loss_scale: float) -> Projection:
        """To a forest of which these trees are the `share`.

        Two parts' residuals are independent, so their product has the mean of an endless forest's loss. What the loss
        has above that falls as one over the trees.
        """
        residuals = self.votes - self.voters[..., None] * self._targets
        total, voters = residuals.sum(axis=0), self.voters.sum(axis=0)
        own = np.einsum("prk,prk->pr", residuals, residuals)
        with_others = np.einsum("prk,rk->pr", residuals, total) - own
        pairs = self.voters * (voters - self.voters)
        products, count = with_others.sum(axis=0), pairs.sum(axis=0)
        endless = ratio(products, count)
        loss = ratio(np.square(total).sum(axis=1), np.square(voters))
        moves = np.nan_to_num(ratio(products - 2 * with_others, count - 2 * pairs) - endless)
        scale = self._halved * loss_scale
        each = per_row(self.weights, len(count))
        without_part = (moves * each).sum(axis=1) / (each[count > 0].sum() or 1)
        return Projection(self.rows, (endless + (loss - endless) * share) * scale, without_part * scale)

    def spread(self, loss_scale: float) -> dict[str, float]:
        """The SD from seed to seed of the error, and of the Brier score: half of what two halves differ by."""
        signs = hadamard(PARTS)[1:]
        one, other = (np.array([self._losses(half) for half in side]) for side in (signs > 0, signs < 0))
        squared, wrong = np.sqrt(np.square(one - other).mean(axis=0)) / 2
        if self.votes.shape[2] == 1:
            return {"error_sd": squared * loss_scale}
        return {"error_sd": wrong, "brier_sd": squared * self._halved}

    @property
    def _targets(self) -> Floats:
        outputs = self.votes.shape[2]
        return self.y[:, None] if outputs == 1 else (self.y[:, None] == np.arange(outputs)).astype(float)

    @property
    def _halved(self) -> float:
        """Two classes make the same error twice."""
        return 0.5 if self.votes.shape[2] == 2 else 1.0

    def _losses(self, parts: Rows) -> tuple[float, float]:
        votes, voters = np.einsum("p,prk->rk", parts, self.votes), parts @ self.voters
        voted = voters > 0
        if not voted.any():
            return np.nan, np.nan
        output, weights = votes[voted] / voters[voted, None], at(self.weights, voted)
        squared = np.square(output - self._targets[voted]).sum(axis=1)
        return mean(squared, weights), mean(output.argmax(axis=1) != self.y[voted], weights)


def part_ends(trees: int) -> list[int]:
    return [trees * part // PARTS for part in range(1, PARTS + 1)]


def sampled(rows: int, outputs: int) -> slice:
    return slice(None, None, max(1, -(-rows * outputs // MOST_CELLS)))
