"""From a model's probabilities to the label that a caller gets back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestlab import wording
from forestlab.conclusions.classes import choose_threshold, positive_class, rule_in_words
from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.sweeps.lookup import Id
from forestlab.sweeps.result import SweepResult

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def label_text(label: Any) -> str:
    """1.0 is "1", as it is when a table is read."""
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def label_values(classes: Sequence[str]) -> NDArray[Any]:
    """Whole numbers or booleans if every label spells one exactly, so that 007 stays text."""
    if all(map(_WHOLE_NUMBER.fullmatch, classes)):
        return np.array([int(label) for label in classes], dtype=np.int64)
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    return np.array(classes, dtype=object)


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A row is `positive` when that class's probability is at least `threshold`, and else of the other class."""

    positive: str
    threshold: float
    cost_ratio: float | None = None  # what the threshold was chosen for; None if the user gave it

    @property
    def sentence(self) -> str:
        origin = "as asked"
        if self.cost_ratio is not None:
            origin = f"as recommended when a miss costs {wording.count(self.cost_ratio, 'false alarm')}"
        return f"The rule is to {rule_in_words(self.positive, self.threshold)}, {origin}."


def decision_for(run: Run, threshold: float | None, id: Id | None = None) -> Decision | None:
    """At `threshold`, else at the one that the cost ratio calls for. None means the most probable class.

    `id` is what the caller named the run by: a result of `show` may carry a cost ratio of its own.
    """
    if threshold is not None:
        profile = run.sweep.profile
        if len(profile.classes) != 2:
            held = f"has {len(profile.classes)}" if profile.classes else "is a number"
            raise ForestlabError(f"--threshold needs a target with two classes, and {profile.target!r} {held}.")
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise ForestlabError(f"--threshold is a probability from 0 to 1, such as 0.3; got {threshold!r}.")
        return Decision(positive=positive_class(run), threshold=float(threshold))
    if (cost_ratio := _cost_ratio(run, id)) is None:
        return None
    found = choose_threshold(run, cost_ratio)
    if found.threshold is None:
        return None
    return Decision(positive=found.positive, threshold=found.threshold, cost_ratio=cost_ratio)


def decision_notice(run: Run, decision: Decision | None, id: Id | None = None) -> str | None:
    """What to tell the user: the rule, or why a cost ratio led to none."""
    if decision:
        return decision.sentence
    if (cost_ratio := _cost_ratio(run, id)) is None:
        return None
    return f"{choose_threshold(run, cost_ratio).sentence} The cost ratio does not move its predictions."


def _cost_ratio(run: Run, id: Id | None) -> float | None:
    asked = id.cost_ratio if isinstance(id, SweepResult) else None
    return asked or run.sweep.details.cost_ratio
