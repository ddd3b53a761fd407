"""Why this prediction? Rows' SHAP values in words, and the rows that a run gets most wrong."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import Part, first_repeat, held_out_part, per_run
from forestlab.data.typed import cell_texts
from forestlab.profile import Column
from forestlab.records import Run
from forestlab.weights import Weights, at
from forestlab.wording import MISSING, Said

if TYPE_CHECKING:
    from forestlab.explain.shap import Shap

MOST_MISTAKES = 12


def explained_class(run: Run) -> str | None:
    """The class whose probability reasons add up to. None in regression, and where it is each row's most probable."""
    return positive_class(run) if len(run.sweep.profile.classes) == 2 else run.sweep.details.positive


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reasons:
    """What each feature adds to some rows' predictions, in the target's units or as a probability."""

    features: Sequence[Column]
    X: NDArray[np.float32]
    shap: "Shap"
    target: str
    labels: NDArray[Any] | None  # for classes: whose probability is explained, in each row
    basis: str = ""  # a sentence on which trees explain which rows
    weights: Weights = None

    @property
    def prediction(self) -> Floats:
        return self.shap.base + self.shap.values.sum(axis=1)

    @property
    def table(self) -> pd.DataFrame:
        """`base`, and `shap_<feature>` for each feature."""
        return self.shap.table(self.features)

    def take(self, rows: slice) -> "Reasons":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, X=self.X[rows], shap=self.shap.take(rows), labels=labels, weights=at(self.weights, rows))

    def subject(self, row: int = 0) -> str:
        return f"the predicted {self.target}" if self.labels is None else f"the probability of “{self.labels[row]}”"

    @property
    def sizes(self) -> Floats:
        """How far each feature moves an average row."""
        return np.average(np.abs(self.shap.values), axis=0, weights=self.weights)

    def leading(self, row: int | None = None) -> NDArray[np.intp]:
        """The features that move one row, or all of them on average, the strongest first."""
        size = self.sizes if row is None else np.abs(self.shap.values[row])
        order = np.argsort(-size, kind="stable")
        return order[size[order] > wording.NOISE * size.max()]

    def fact(self, row: int, feature: int, room: int | None = None) -> str:
        """Such as "age = 41". Within `room` characters, the name gives way before the value."""
        name, (cell,) = self.features[feature].name, cell_texts(self.features[feature], self.X[[row], feature])
        value = f" = {cell}" if cell else f" {MISSING}"
        if room is not None and len(name) > (kept := max(room - len(value), room // 3)):
            name = f"{name[: kept - 1]}…"
        return name + value

    def level(self, value: float, row: int = 0) -> str:
        if self.labels is not None:
            return wording.percent(max(value, 0), like=1)
        return wording.number(value, like=self._size(row))

    def change(self, value: float, row: int = 0, *, unit: bool = False) -> str:
        """Without a sign."""
        if self.labels is not None:
            return wording.gap_text(abs(value), "classification", unit=unit, like=1)
        return wording.number(abs(value), like=self._size(row))

    def signed(self, value: float, row: int = 0) -> str:
        return ("−" if value < 0 else "+") + self.change(value, row)

    def sentence(self, row: int = 0) -> Said:
        values, leading = self.shap.values[row], self.leading(row)
        start, end = (self.level(each[row], row) for each in (self.shap.base, self.prediction))
        if not leading.size:
            return Said(f"No feature moves {self.subject(row)} from its average of {start}.")

        def push(feature: int, what: str) -> str:
            verb, size = "lowers" if values[feature] < 0 else "raises", self.change(values[feature], row, unit=True)
            return f"{self.fact(row, feature)} {verb} {what} by {size}"

        pushes = [push(feature, "it" if place else self.subject(row)) for place, feature in enumerate(leading[:2])]
        return Said(f"{', and '.join(pushes)}.", f"Together the features take it from an average of {start} to {end}.")

    def summary(self) -> Said:
        leading = self.leading()
        if not leading.size:
            return Said(f"No feature moves {self.subject()}.")
        first = leading[0]
        size = self.change(float(self.sizes[first]), unit=True)
        others = wording.listing(self.features[feature].name for feature in leading[1:3])
        lead = f"{self.features[first].name} moves {self.subject()} most, by {size} for an average row."
        return Said(lead, others and f"Then come{'' if leading[2:].size else 's'} {others}.")

    def __repr__(self) -> str:
        return textwrap.fill(f"{self.sentence() if len(self.X) == 1 else self.summary()} {self.basis}", 80)

    def _size(self, row: int) -> float | None:
        """What sets the decimals: the largest push, so that a large mean does not round the pushes away."""
        return float(np.abs(self.shap.values[row]).max()) or None


def has_test_file(run: Run) -> bool:
    """Its test rows are then numbered apart from its training rows. A tracked model's are numbered on from them."""
    return bool(run.sweep.profile.test_rows) and not run.sweep.details.estimator


def mistaken_parts(run: Run) -> list[Part]:
    """The rows to pick mistakes from. Those that the run's own trees scored are the ones that it can account for."""
    parts: list[Part] = ["test", "oob"]
    return [part for part in parts if f"{part}_error" in run.metrics] or [held_out_part(run)]


@per_run
def worst_mistakes(run: Run, part: Part) -> pd.DataFrame:
    """`row`, `truth`, `prediction`, and `miss`: the error, or the probability that the true class did not get."""
    scored = first_repeat(run, part)
    if scored is None:
        return pd.DataFrame(columns=["row", "truth", "prediction", "miss"])
    truth, guess = scored.outcome("truth"), scored.outcome("prediction")
    miss = np.zeros(len(truth)) if scored.classes else guess - truth
    for k, probability in enumerate(scored.probabilities()):
        miss += (truth == k) * (guess != k) * (1 - probability)
    worst = np.argsort(-np.abs(miss), kind="stable")[:MOST_MISTAKES]
    worst = worst[miss[worst] != 0]
    known = {name: scored.column(name)[worst] for name in ("row", "truth", "prediction")}
    return pd.DataFrame(known | {"miss": miss[worst]})
