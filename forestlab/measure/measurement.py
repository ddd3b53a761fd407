"""What a measurement is given, and what it reports into."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestlab.arrays import Features, Floats
from forestlab.forest import Batch, Grower, TrainingSet
from forestlab.forest.jit import Indices
from forestlab.measure.permutation import OutOfBag
from forestlab.measure.subforests import Subforests
from forestlab.weights import Weights

OOB_METHODS = ("oob_permutation", "mdi_oob")
OOB_SCALARS = ("strength", "correlation", "bound", "tree_error")


class Importance(NamedTuple):
    """By feature. `sd` is across trees (or shuffles); `se` is across rows, with `df` degrees of freedom, or NaN."""

    value: Floats
    sd: Floats
    se: Floats | float = np.nan
    df: float = np.nan

    def scaled(self, factor: float) -> "Importance":
        return Importance(self.value * factor, self.sd * factor, self.se * factor, self.df)


@dataclass
class Fit:
    """One model's measurements. Errors are in the target's own units; predictions and node values are encoded."""

    test: Floats  # (test rows, outputs)
    oob: Floats | None = None  # (training rows, outputs); NaN for a row with no vote
    forward: Floats | None = None  # likewise, from forward validation
    cv: Floats | None = None  # likewise, from folds
    spread: dict[str, Floats] = field(default_factory=dict)  # by part: the SD of the trees' votes on each row
    curves: dict[str, NDArray[Any]] = field(default_factory=dict)  # at each B; NaN where absent
    importances: dict[str, Importance] = field(default_factory=dict)
    scalars: dict[str, float] = field(default_factory=dict)
    subforests: dict[str, Subforests] = field(default_factory=dict)  # by part, if they were asked for
    tree: Batch | None = None  # of a model that is one tree
    pruning: dict[str, Floats] = field(default_factory=dict)

    def hold_out(self, predictions: Floats, training: TrainingSet) -> str:
        """Take predictions from the training set's folds, and name their part."""
        part = "cv" if training.times is None else "forward"
        setattr(self, part, predictions)
        return part

    def without_oob(self) -> "Fit":
        """For a model whose OOB figures would mislead."""
        return replace(
            self,
            oob=None,
            subforests={part: found for part, found in self.subforests.items() if part != "oob"},
            curves={name: curve * np.nan if name.startswith("oob_") else curve for name, curve in self.curves.items()},
            importances={method: found for method, found in self.importances.items() if method not in OOB_METHODS},
            scalars={name: value for name, value in self.scalars.items() if name not in OOB_SCALARS},
        )


class Trial(NamedTuple):
    """A model, and the rows that it is measured on."""

    training: TrainingSet
    grower: Grower
    X_test: Features
    y_test: Floats
    seed: int
    threads: int
    test_permutation: bool
    in_parts: int = 0  # the number of trees, if their votes are also wanted as `Subforests`
    weights_test: Weights = None


class Walked(NamedTuple):
    """A batch with every row sent down it, so that `batch.leaf` holds the OOB rows' leaves too."""

    batch: Batch
    labels: Floats  # what each node predicts
    oob: OutOfBag
    test_leaves: Indices
    fit_seconds: float
    predict_seconds: float  # for a thousand rows


class Measurement:
    """An accumulator, made afresh for each model."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def measure(self, walked: Walked) -> Any:
        """The work on a batch that needs no other. It runs on any thread, so it must not change `self`."""
        return walked

    def add(self, measured: Any, /) -> None:
        """Take in what `measure` returned, in the order of the batches."""

    def report(self, fit: Fit) -> None:
        """Write into `fit`, which holds what the measurements listed earlier have reported."""
