"""When another model should be used in the recommended run's place: it is better, or as good and simpler."""

from collections.abc import Sequence
from dataclasses import dataclass

from forestlab.conclusions.held_out import losses
from forestlab.conclusions.paired import Comparison, difference, part_of
from forestlab.conclusions.stats import ALPHA
from forestlab.conclusions.trees import own_tolerance
from forestlab.kinds import OUTSIDE
from forestlab.records import Run

NEAR_THE_LIMIT = 0.97


@dataclass(frozen=True, kw_only=True)
class Advice:
    run: Run
    better: bool  # or else as good, and simpler
    sentence: str

    @property
    def run_to_use(self) -> str | None:
        """The ID that `predict` and `export` take. An analyst's own model is with the analyst."""
        return None if self.run.kind is OUTSIDE else self.run.run_id


def advise(runs: Sequence[Run], pairs: Sequence[Comparison]) -> Advice | None:
    """`runs` begins with the lead run. Forests and bagging are told apart without the test rows, so not here."""
    if not runs or not runs[0].kind.has_oob:
        return None
    lead, others = runs[0], {run.run_id: run for run in runs if not run.kind.has_oob}
    contests = [(others[pair.b], pair) for pair in pairs if pair.a == lead.run_id and pair.b in others]
    contests.sort(key=lambda entry: -gap.value if (gap := entry[1].difference) else 0)  # the furthest ahead first
    ours = "the forest" if lead.kind.draws_features else "bagging"
    for run, pair in contests:
        if pair.winner == run.run_id:
            return Advice(run=run, better=True, sentence=f"{_subject(run)} is better than {ours} here.")
    for run, pair in contests:
        if _is_simple(run) and _keeps_up(lead, run, pair):
            return Advice(run=run, better=False, sentence=f"{_subject(run)} did as well as {ours}, and is simpler.")
    return None


def cut_short(run: Run) -> str | None:
    """Why boosting's figure may understate it."""
    kept, allowed = run.metrics.get("rounds_kept"), run.metrics.get("rounds_allowed")
    if kept is None or allowed is None or kept < NEAR_THE_LIMIT * allowed:
        return None
    return f"Boosting was still improving at its limit of {allowed:,.0f} rounds; a rerun with more may do better."


def _subject(run: Run) -> str:
    if run.kind is OUTSIDE:
        return run.name
    return "A pruned tree" if run.kind.is_one_tree and run.settings.ccp_alpha else run.kind.subject


def _is_simple(run: Run) -> bool:
    return run.kind.is_simple or (run.kind.is_one_tree and bool(run.settings.ccp_alpha or run.settings.max_depth))


def _keeps_up(lead: Run, run: Run, pair: Comparison) -> bool:
    """It is not behind, or cannot be behind by more than the tolerance. That few rows cannot tell is not enough."""
    sweep, gap = lead.sweep, pair.difference
    tolerance = own_tolerance(sweep)
    own, other = (losses(side, part_of(side, pair.part), "squared") for side in (lead, run))
    if gap is None or own is None or other is None:
        return False
    if sweep.task == "regression":
        return gap.value >= 0 or -gap.interval[0] <= tolerance * own.mean
    # With a rare class, a model that never finds it errs as seldom as one that ranks it well.
    brier = difference(own, other, sweep, pair.part)
    blunter = brier is not None and brier.value < 0 and brier.p < ALPHA
    return not blunter and (gap.value >= -1e-12 or -gap.interval[0] <= tolerance)
