"""How good is it? One run's error in the user's units, beside what a guess gets."""

import numpy as np

from forestlab import wording
from forestlab.conclusions.checks import Baseline, baseline
from forestlab.conclusions.classes import confusion_counts, cuts
from forestlab.conclusions.held_out import Part, losses, telling_part
from forestlab.conclusions.performance import Estimate, estimates, ranks_better_than_chance
from forestlab.records import Run
from forestlab.wording import Said

HOW_GOOD = "How good is it?"
AT_EVEN_COSTS = "These figures are for the likelier class. Predictions use the threshold that the cost ratio calls for."
RMSE_IS = "The RMSE counts large misses more than the average miss (MAE) does."
RARE = 0.2  # of the rows: below it, an error rate says little about a class
PROMISING = 0.9  # of a guess's error: below it, a gain that is not shown is still no ground for "no better"
TOP = 0.1  # of the rows: those that a user would look at first


def quality(run: Run) -> Said:
    part = telling_part(run)
    own = losses(run, part, "error")
    if own is None or "error" not in (found := estimates(run, part)):
        return Said("This cannot be told.", f"{run.name} has no predictions for rows that it did not see.")
    guesses = list(filter(None, [baseline(run), baseline(run, "last_known")]))
    unbeaten = next((guess for guess in guesses if not guess.beaten), None)
    task, error = run.sweep.task, found["error"]
    if task == "regression" and (misses := losses(run, part, "absolute")):
        miss = wording.number(float(f"{misses.mean:.3g}"))
        lead = f"Predictions of {run.sweep.target} miss by {miss} on average."
        more = RMSE_IS + (f" R² is {_with_interval('r2', found['r2'], run)}." if "r2" in found else "")
    else:
        lead, more = f"The model is wrong for about {wording.percent(error.value)} of rows.", _rare_class(run, part)
    if ranks_better_than_chance(run, part) and (more or (unbeaten and unbeaten.guess == "baseline")):
        lead = _finding(run, part, beaten=unbeaten is None)
    elif unbeaten and error.value < PROMISING * unbeaten.error:
        lead += f" There is too little data to be sure that this beats {_rule(unbeaten)}."
    elif unbeaten:
        lead = _no_better(unbeaten)
    beside = wording.listing(f"{wording.error_text(guess.error, task)} for {guess.rule}" for guess in guesses)
    rows = f"{round(own.n):,} {wording.PART_NAMES[part]} rows"
    return Said(
        lead,
        f"On {run.sweep.details.tested_on} ({rows}), the {wording.error_word(task)} of {run.name} is "
        f"{_with_interval('error', error, run)}{beside and f', against {beside}'}.",
        more,
        AT_EVEN_COSTS if run.sweep.details.cost_ratio else "",
    )


def _with_interval(metric: str, found: Estimate, run: Run) -> str:
    value, low, high = wording.estimate_texts(metric, (found.value, found.low, found.high), run.sweep.task)
    return value if wording.ABSENT in (low, high) else f"{value} (95% interval {low} to {high})"


def _rule(guess: Baseline) -> str:
    return "guessing" if guess.guess == "baseline" else guess.rule


def _no_better(guess: Baseline) -> str:
    return f"The model is no better than {_rule(guess)}{': it is worse' if guess.clear else ''}."


def _rare(run: Run, part: Part) -> tuple[str, float] | None:
    """The rarest class and the share of its rows that the model calls so, if it is rare and one of two."""
    counts = confusion_counts(run, part)
    if counts is None or len(counts) != 2:
        return None
    rows = counts.sum(axis=1)
    k = int(rows.argmin())
    return (run.sweep.profile.classes[k], counts[k, k] / rows[k]) if 0 < rows[k] < RARE * rows.sum() else None


def _finding(run: Run, part: Part, *, beaten: bool) -> str:
    if rare := _rare(run, part):
        name = f"the rare class “{rare[0]}”"
        return f"The model finds {rare[1]:.0%} of {name}." if beaten else f"The model finds {name} better than chance."
    return "The model ranks rows better than chance, but its labels are no better than guessing."


def _rare_class(run: Run, part: Part) -> str:
    auc, rare = estimates(run, part).get("auc"), _rare(run, part)
    if auc is None or rare is None or (found := cuts(run, part, rare[0])) is None:
        return ""
    ranking = f"Its AUC is {_with_interval('auc', auc, run)}, where 0.5 is chance."
    if not ranks_better_than_chance(run, part):
        return ranking
    called = found.true_positives + found.false_positives
    caught = float(np.interp(TOP * called[-1], called, found.true_positives)) / found.positives
    return (
        f"{ranking} The {TOP:.0%} of rows that it ranks highest hold {caught:.0%} of the rare cases. "
        f"At the usual threshold it finds {rare[1]:.0%} of them; a cost ratio chooses another."
    )
