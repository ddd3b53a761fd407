"""What a revealed sweep's test rows say of the classifier that was chosen blind, for a study and for its lesson."""

import pandas as pd

from forestlab.records import Run
from forestlab.sweeps.result import SweepResult

SCORES = ["oob_error", "test_error", "test_accuracy", "test_precision", "test_recall", "test_f1"]


def score_table(revealed: SweepResult, chosen: Run) -> pd.DataFrame:
    """A full tree, bagging and the chosen run."""
    plain = (run for run in revealed.runs if not run.kind.draws_features and run.settings.ccp_alpha != "cv")
    return pd.DataFrame({run.name: run.metrics for run in (*plain, chosen)}).T[SCORES].rename_axis("model")


def verdict_sentences(revealed: SweepResult) -> list[str]:
    found = revealed.conclusions
    return [part.sentence for part in (found.verdict, found.verdict.oob_check, found.threshold) if part]


def hindsight(revealed: SweepResult, chosen: Run) -> str:
    """What a look at the test rows would have changed."""
    peeked, rows = min(revealed.runs, key=lambda run: run.metrics["test_error"]), revealed.sweep.details.n_test
    regret = chosen.metrics["test_error"] - peeked.metrics["test_error"]
    gain = f"{regret * rows:.1f} of {rows} rows ({peeked.name})" if regret > 1e-9 else "nothing"
    return f"Choosing on the test rows would have gained {gain}, and spoiled them as an honest check."
