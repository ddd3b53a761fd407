"""A run's losses by row and by repeat: all that a paired test needs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from experiments.conclusions.stats import Floats
from experiments.conclusions.tables import Part, Predictions, per_run, predictions
from experiments.records import Run

# "squared" is the Brier score for classes, and the same as "error" in regression. "baseline" is the error of
# always guessing the commonest training class or the training mean.
Loss = Literal["error", "squared", "absolute", "baseline"]


@dataclass(frozen=True, eq=False)
class Losses:
    """`by_row` is averaged over repeats and follows `rows`; `by_repeat` is averaged over rows."""

    rows: NDArray[np.intp]
    by_row: Floats
    by_repeat: Floats
    n: float  # rows scored in one repeat

    @property
    def mean(self) -> float:
        return float(self.by_repeat.mean())


def _means(groups: NDArray[np.intp], values: Floats) -> tuple[NDArray[np.intp], Floats]:
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    return present, np.bincount(groups, values)[present] / sizes[present]


def _each_loss(run: Run, scored: Predictions, loss: Loss) -> Floats | None:
    truth, classes = scored.outcome("truth"), scored.classes
    if classes and loss == "squared":
        total = np.zeros(truth.size)
        for k, probability in enumerate(scored.probabilities()):
            total += np.square(probability - (truth == k))
        return total / 2 if len(classes) == 2 else total  # two classes make the same error twice
    guess: NDArray | float | None
    if loss == "baseline":
        details = run.sweep.details
        guess = classes.index(details.train_majority) if details.train_majority in classes else details.train_mean
    else:
        guess = scored.outcome("prediction")
    if guess is None:
        return None
    if classes:
        return (truth != guess).astype(float)
    return np.abs(truth - guess) if loss == "absolute" else np.square(truth - guess)


@per_run
def losses(run: Run, part: Part, loss: Loss) -> Losses | None:
    scored = predictions(run, part)
    each = None if scored is None else _each_loss(run, scored, loss)
    if scored is None or each is None:
        return None
    _, by_repeat = _means(scored.column("repeat"), each)
    return Losses(*_means(scored.column("row"), each), by_repeat, each.size / by_repeat.size)
