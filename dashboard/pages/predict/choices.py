"""What the Predict page's controls ask for, and a model's answers in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from forestlab import wording
from forestlab.conclusions import intervals
from forestlab.conclusions.held_out import held_out_part
from forestlab.conclusions.reasons import explained_class
from forestlab.explain.intervals import USUAL_LEVEL
from forestlab.models.decision import Decision, decision_for
from forestlab.records import Run
from forestlab.sweeps.result import SweepResult

from ...frame.costs import asked_cost
from ...frame.view import View
from ..scope import chosen_run, scope_of

if TYPE_CHECKING:
    from forestlab.models.model import Answer, Model

LEVELS = {str(level): f"{level:.0%}" for level in intervals.LEVELS}
USUAL = str(USUAL_LEVEL)


@dataclass(frozen=True)
class Choices:
    run: Run
    result: SweepResult  # the run with the page's cost ratio
    decision: Decision | None
    level: float | None

    def level_for(self, model: "Model") -> float | None:
        """None too if the run has too few held-out rows for it."""
        return self.level if self.level and model.calibration.reaches(self.level) else None

    def table(self, model: "Model", answer: "Answer") -> pd.DataFrame:
        """The columns that `predict` writes."""
        return model.table(answer, self.decision, self.level_for(model))

    def texts(self, row: dict[str, Any]) -> tuple[str, str, str]:
        """For a row of `table`: the prediction, and the name and the value of how sure that is."""
        if self.run.sweep.profile.classes:
            label = explained_class(self.run)
            name = "Its probability" if label is None else f"Probability of “{label}”"
            return str(row["prediction"]), name, wording.percent(row[f"p_{label or row['prediction']}"], like=1)
        size = self.run.metrics.get(f"{held_out_part(self.run)}_error", 0) ** 0.5
        value, low, high = (wording.number(row.get(name), like=size) for name in ("prediction", "lower", "upper"))
        return value, f"{self.level:.0%} interval", f"{low} to {high}" if "lower" in row else "too few rows to tell"


def choices_of(view: View) -> Choices:
    run = chosen_run(view, scope_of(view))
    classes = run.sweep.profile.classes
    result = SweepResult(run.sweep, [run], view.store, cost_ratio=asked_cost(view, run))
    level = None if classes else float(view.choice("level", LEVELS, USUAL))
    return Choices(run, result, decision_for(run, None, result), level)
