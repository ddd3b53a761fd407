"""One run's error beside that of a guess, and its test error beside the one that its training rows foretold."""

from dataclasses import dataclass

from forestlab import wording
from forestlab.conclusions.held_out import Loss, Part, held_out_part, losses, scores, telling_part, worth
from forestlab.conclusions.paired import (
    difference,
)
from forestlab.conclusions.performance import ranks_better_than_chance
from forestlab.conclusions.stats import ALPHA, mean_variance, pool, t_above
from forestlab.records import Run
from forestlab.weights import unevenness

NAIVE: dict[Loss, str] = {
    "last_known": "repeating the last known value",
    "previous": "repeating the previous value, which has to be known by then",
}


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The error of a guess that takes no model, against a run's."""

    guess: Loss
    rule: str  # the guess in words
    part: Part
    error: float
    p: float | None
    clear: bool  # the two errors differ, either way
    beaten: bool
    sentence: str


@dataclass(frozen=True, kw_only=True)
class OobCheck:
    """Whether a run's held-out error on its training rows foretold its test error."""

    oob_error: float
    test_error: float
    p: float
    sentence: str


def baseline(run: Run, naive: Loss = "baseline") -> Baseline | None:
    """By default the guess is the commonest training class or the training mean."""
    part, task, details = telling_part(run), run.sweep.task, run.sweep.details
    own, guess = losses(run, part, "error"), losses(run, part, naive)
    if own is None or guess is None:
        return None
    found = difference(own, guess, run.sweep, part)
    clear = found is not None and found.p < ALPHA
    beaten = clear and own.mean < guess.mean
    claim = "beats" if beaten else "does worse than" if clear else "cannot be told from"
    answer = "the mean" if task == "regression" else f"{run.sweep.target} = {details.train_majority}"
    errors = " against ".join(wording.error_text(side.mean, task) for side in (own, guess))
    rule = NAIVE.get(naive, f"always guessing {answer}")
    sentence = f"{run.name} {claim} {rule}: its {wording.error_name(task, part)} is {errors}."
    if naive == "baseline" and not beaten and ranks_better_than_chance(run, part):
        auc = wording.metric_text("auc", scores(run, part)["auc"], task)
        sentence = (
            f"{run.name} ranks rows better than chance (AUC {auc}), though at the usual threshold it errs no less "
            f"than {rule}: its {wording.error_name(task, part)} is {errors}."
        )
    p = found.p if found else None
    return Baseline(
        guess=naive, rule=rule, clear=clear, part=part, error=guess.mean, p=p, beaten=beaten, sentence=sentence
    )


def oob_check(run: Run) -> OobCheck | None:
    part, task = held_out_part(run), run.sweep.task
    oob, test, name = losses(run, part, "error"), losses(run, "test", "error"), wording.PART_NAMES[part]
    if oob is None or test is None or min(oob.n, test.n) < 2:
        return None
    # If the two agree they share a variance, and a small test set with no error shows none of its own.
    shared, own = (mean_variance(side.by_row, None, side.weights)[0] * side.by_row.size for side in (oob, test))
    own = max(own, shared * unevenness(test.weights) / unevenness(oob.weights))
    (oob_worth, oob_df), (test_worth, test_df) = worth(run, part), worth(run, "test")
    if not oob_worth * test_worth:
        return None
    se, df = pool([(shared / (oob.n * oob_worth), oob_df), (own / (test.n * test_worth), test_df)])
    p = 2 * float(t_above(abs(oob.mean - test.mean), se, df))
    if p >= ALPHA:
        finding = "the gap is within noise"
    elif part == "forward":
        finding = "they clearly differ, so expect the error to change from one period to the next"
    elif oob.mean < test.mean:
        finding = (
            f"{name} is clearly lower, as when rows are duplicated, features were preselected or the test rows differ"
        )
    else:
        finding = f"{name} is clearly higher, as with few trees, little data or test rows that differ"
    oob_text, test_text = (wording.error_text(side.mean, task) for side in (oob, test))
    sentence = f"{run.name} has {wording.error_name(task, part)} {oob_text} and {wording.error_name(task, 'test')} "
    return OobCheck(oob_error=oob.mean, test_error=test.mean, p=p, sentence=f"{sentence}{test_text}: {finding}.")
