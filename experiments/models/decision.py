"""How a run's probabilities become a label: at a threshold, or else the most probable class."""

from dataclasses import dataclass
from numbers import Real

from experiments.conclusions import wording
from experiments.conclusions.classes import positive_class
from experiments.conclusions.threshold import choose_threshold, rule_in_words
from experiments.errors import ForestlabError
from experiments.models.choice import Id
from experiments.records import Run
from experiments.sweeps.result import SweepResult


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
        report = run.sweep.details.report
        if len(report.classes) != 2:
            held = f"has {len(report.classes)}" if report.classes else "is a number"
            raise ForestlabError(f"--threshold needs a target with two classes, and {report.target!r} {held}.")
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
    return asked or run.sweep.details.spec.get("cost_ratio")
