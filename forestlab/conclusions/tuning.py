"""Which value of m, or of another swept setting? Chosen on held-out training rows alone."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.conclusions.held_out import Loss, held_out_part, losses_at
from forestlab.conclusions.paired import Comparison, compare_pair, difference, group_by
from forestlab.conclusions.stats import ALPHA, mean_variance
from forestlab.parameters import SETTINGS, TUNABLE, USUAL, Task
from forestlab.records import PROJECTED_LOSS, RACE_P, Run
from forestlab.spelling import m_values
from forestlab.wording import Said

FIGURES = (
    "oob_error",
    "forward_error",
    "test_error",
    "similarity",
    "strength",
    "correlation",
    "bound",
    "tree_error",
    "fit_seconds",
)
OF_SINGLE_TREES = ("similarity", "strength", "tree_error")


def held_out_loss(run: Run) -> float:
    """What choices minimise: the Brier score, or the MSE. Infinite for a run that has no held-out predictions."""
    if run.stopped_early:
        return run.metrics.get(PROJECTED_LOSS, math.inf)
    found = losses_at(run, held_out_part(run), "squared", run.planned_trees)
    return found.mean if found else math.inf


def at_full_size(run: Run) -> Mapping[str, float]:
    """Its metrics. A run that was stopped early has its projected loss, and what tells of single trees."""
    if not run.stopped_early:
        return run.metrics
    loss = f"{held_out_part(run)}_{'error' if run.sweep.task == 'regression' else 'brier'}"
    of_trees = {name: value for name, value in run.metrics.items() if name.startswith(OF_SINGLE_TREES)}
    return of_trees | {loss: run.metrics.get(PROJECTED_LOSS, math.nan)}


def _best(runs: Sequence[Run]) -> Run:
    return min(runs, key=lambda run: (run.stopped_early, held_out_loss(run)))


def _against_lowest(runs: Sequence[Run], loss: Loss) -> tuple[Run, dict[str, float]]:
    """The truly best run is dropped only if one of the k − 1 others beats it, hence k − 1 one-sided tests."""
    trees = min(run.settings.trees for run in runs)
    scored = {run: found for run in runs if (found := losses_at(run, held_out_part(run), loss, trees))}
    best = min(scored, key=lambda run: scored[run].mean)
    # Two or three repeats say so little of one run's spread that a noisy run would tie with anything. The runs lend
    # each other their degrees of freedom, and in return none may claim less than the typical spread.
    spreads = {run: mean_variance(found.by_repeat) for run, found in scored.items() if found.by_repeat.size > 1}
    typical = float(np.median([variance for variance, _ in spreads.values()] or [0]))
    df = sum(own_df for _, own_df in spreads.values())
    p_values = {}
    for run, own in scored.items():
        seeds = [(max(spreads[side][0], typical), df) for side in (run, best) if side in spreads]
        gap = None if run is best else difference(own, scored[best], run.sweep, held_out_part(run), seeds)
        p_values[run.run_id] = min(1.0, gap.p / 2 * (len(runs) - 1)) if gap and gap.value > 0 else 1.0
    return best, p_values


def ties(runs: Sequence[Run]) -> tuple[Run | None, dict[str, float]]:
    """The best run, and a p-value against it for each run that has held-out predictions.

    The Brier score rewards confidence, so with many classes it can favour a run that errs twice as often. Runs whose
    error rate is clearly above the lowest are therefore dropped first. A run that was stopped early is never the
    best, and keeps the p-value that it had then.
    """
    stopped = {run.run_id: run.metrics[RACE_P] for run in runs if run.stopped_early}
    scored = [run for run in runs if not run.stopped_early and held_out_loss(run) < math.inf]
    if not scored:
        return None, {}
    by_error = _against_lowest(scored, "error")[1] if scored[0].sweep.task == "classification" else {}
    kept = [run for run in scored if by_error.get(run.run_id, 1) >= ALPHA]
    best, by_loss = _against_lowest(kept, "squared")
    return best, stopped | by_error | by_loss


def textbook_m(run: Run) -> dict[str, int]:
    """The values of m that textbooks name, for this run's number of features."""
    p = len(run.sweep.details.features)
    return {"√p": textbook_default(p, "classification"), "p/3": textbook_default(p, "regression"), "p": p}


def textbook_default(p: int, task: Task | None) -> int:
    return m_values("p/3" if task == "regression" else "sqrt", p)[0]


def _order(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


@dataclass(frozen=True, kw_only=True, eq=False)
class Tuning:
    """Runs that differ in one setting, in its order. Without held-out figures nothing is chosen."""

    setting: str
    runs: tuple[Run, ...] = field(repr=False)
    held: dict[str, Any]  # the other swept settings, and their values in these runs
    mixed: tuple[str, ...]  # the other settings that differ too, where the runs form no grid
    default: Any
    p_values: dict[str, float]  # by run id: against the best, allowing for its being picked from many
    best_run: Run | None
    recommended_run: Run | None

    def value(self, run: Run) -> Any:
        return getattr(run.settings, self.setting)

    def is_tied(self, run: Run) -> bool:
        return self.p_values.get(run.run_id, 0) >= ALPHA

    def ties_of(self, runs: Sequence[Run]) -> pd.arrays.BooleanArray:
        """Empty for a run that was not tested against the best."""
        tested = np.array([run.run_id in self.p_values for run in runs], dtype=bool)
        return pd.arrays.BooleanArray(np.array(list(map(self.is_tied, runs)), dtype=bool), ~tested)

    @property
    def tied(self) -> tuple[Any, ...]:
        """The values that cannot be told from the best, which is among them."""
        return tuple(dict.fromkeys(self.value(run) for run in self.runs if self.is_tied(run)))

    @property
    def best(self) -> Any:
        return self.best_run and self.value(self.best_run)

    @property
    def recommended(self) -> Any:
        """None is also a value of max_depth, so ask `recommended_run` whether there is a recommendation."""
        return self.recommended_run and self.value(self.recommended_run)

    @property
    def marks(self) -> dict[str, int]:
        return textbook_m(self.runs[0]) if self.setting == "m" and self.runs else {}

    @cached_property
    def gain(self) -> Comparison | None:
        """The recommended run against bagging (or against another setting's default), on held-out error."""
        plain = self.marks.get("p", self.default)
        rival = next((run for run in self.runs if self.value(run) == plain and not run.stopped_early), None)
        if rival is None or self.recommended_run is None or self.recommended == plain:
            return None
        return compare_pair(self.recommended_run, rival, held_out_part(rival), wording.run_labels(self.runs))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each run: its value, whether it is tied, best or recommended, and its figures with their SDs."""
        runs, figures = self.runs, list(map(at_full_size, self.runs))
        columns: dict[str, Any] = {
            "run_id": [run.run_id for run in runs],
            "name": [run.name for run in runs],
            "model": [run.kind.name for run in runs],
            "value": pd.Series([self.value(run) for run in runs], dtype=int if self.setting == "m" else object),
            "label": [wording.value_text(self.value(run)) for run in runs],
            "oob_loss": [held_out_loss(run) if run.run_id in self.p_values else math.nan for run in runs],
            "p": [self.p_values.get(run.run_id, math.nan) for run in runs],
            "stopped_early": [run.stopped_early for run in runs],
            "tied": self.ties_of(runs),
            "best": [run is self.best_run for run in runs],
            "recommended": [run is self.recommended_run for run in runs],
        }
        for name in (figure + suffix for figure in FIGURES for suffix in ("", "_sd")):
            columns[name] = [own.get(name, math.nan) for own in figures]
        return pd.DataFrame(columns)

    @property
    def sentence(self) -> str:
        name, run = SETTINGS[self.setting].term, self.recommended_run
        none = f"No {name} is recommended."
        if not any(one.kind.has_trees for one in self.runs):
            return Said(none, "There is no forest among these runs.")
        if run is None:
            if any(one.kind.is_one_tree for one in self.runs):
                return Said(none, "A single tree has no OOB error to choose by.")
            if all(one.stopped_early for one in self.runs):
                return Said(none, "These runs were all stopped early.")
            return Said(none, "There are no OOB predictions to choose by.")
        choice = f"{name} = {wording.value_text(self.recommended)}"
        tried = {self.value(one) for one in self.runs if one.run_id in self.p_values}
        if len(tried) == 1:
            return Said(f"Only {choice} was tried.", "Sweep more values to compare them.")
        held = wording.listing(f"{SETTINGS[k].term} = {wording.value_text(v)}" for k, v in self.held.items())
        lead, where = f"Use {choice}.", held and f"The values were compared at {held}."
        part = wording.PART_NAMES[held_out_part(run)]
        loss = f"{part} {wording.loss_word(run.sweep.task)}"
        if self.mixed:
            also = wording.listing(SETTINGS[other].term for other in self.mixed)
            close = wording.listing((one.name for one in self.runs if self.is_tied(one) and one is not run), 4, "or")
            standing = f"cannot be told from {close}" if close else "is clearly the best"
            caveat = f"These runs differ in {also} too, so {name} alone may not be the cause."
            return Said(lead, f"By {loss}, {run.name} {standing}.", caveat)
        if len(self.tied) == 1 and run.sweep.task == "classification":
            return Said(lead, f"Every other value tried has a clearly higher {part} error or Brier score.", where)
        if len(self.tied) == 1:
            return Said(lead, f"Its {loss} is clearly the lowest of the {len(tried)} values tried.", where)
        grown = [self.value(one) for one in self.runs if self.is_tied(one) and not one.stopped_early]
        open_values = wording.listing((wording.value_text(value) for value in self.tied if value not in grown), 12)
        untold = open_values and f"The search stopped early at {name} = {open_values}: behind, but not clearly worse."
        if len(grown) == 1:
            return Said(lead, f"Its {loss} is the best found among the {len(tried)} values tried.", untold, where)
        if self.recommended == self.default:
            why = "the textbook default" if self.setting == "m" else "the default"
        else:
            why = f"the {'smallest' if self.setting == 'm' else 'simplest'} safe choice"
        tied = wording.listing(map(wording.value_text, dict.fromkeys(grown)), 12)
        if len(set(grown)) == len(tried):
            tied = f"all {len(tried)} values tried" if len(tried) > 2 else "both values tried"
        best = f"{name} = {wording.value_text(self.best)}"
        measure = f"{part} error and Brier score" if self.overruled else loss
        ties = f"{wording.capital(tied)} do about equally well; the best {measure} is at {best}."
        return Said(lead, f"It is {why}.", ties, untold, where)

    @property
    def overruled(self) -> bool:
        """Whether the lowest Brier score was passed over for its error rate."""
        return self.best_run is not None and not self.is_tied(_best(self.runs))

    @property
    def explanation(self) -> str | None:
        """Why m matters here: what it does to each tree's quality and to the trees' correlation."""
        if self.setting != "m" or not self.runs or self.mixed:
            return None
        quality = "tree_error" if self.runs[0].sweep.task == "regression" else "strength"
        likeness = "similarity" if any(run.stopped_early for run in self.runs) else "correlation"
        runs = [run for run in self.runs if {quality, likeness} <= run.metrics.keys()]
        if not runs or runs[0].settings.m == runs[-1].settings.m:
            return None
        first, last = runs[0], runs[-1]

        def change(metric: str) -> str:
            ends = [run.metrics[metric] for run in (first, last)]
            texts = (
                wording.error_text(end, "regression") if metric == "tree_error" else wording.number(end, 2)
                for end in ends
            )
            return "from " + " to ".join(texts)

        subject = "a single tree's RMSE" if quality == "tree_error" else "the trees' strength"
        return (
            f"From m = {first.settings.m} to {last.settings.m}, {subject} goes {change(quality)} and the {likeness} "
            f"between trees {change(likeness)}; a forest gains from better trees and loses from more alike ones."
        )


def _tune_slice(runs: Sequence[Run], setting: str, swept: Sequence[str]) -> Tuning:
    ordered = tuple(sorted(runs, key=lambda run: _order(getattr(run.settings, setting))))
    default = USUAL.get(setting)
    if setting == "m" and runs:
        default = textbook_default(len(runs[0].sweep.details.features), runs[0].sweep.task)
    best, p_values = ties(ordered)
    tied = [run for run in ordered if p_values.get(run.run_id, 0) >= ALPHA and not run.stopped_early]
    choice = next((run for run in tied if getattr(run.settings, setting) == default), None)
    if best and not choice:
        # A tied value beyond one that is clearly worse is more likely noisy than good.
        place = ordered.index(best)
        simpler = ordered[place:] if SETTINGS[setting].larger_is_simpler else ordered[place::-1]
        *_, choice = takewhile(
            tied.__contains__, (run for run in simpler if run.run_id in p_values and not run.stopped_early)
        )
    mixed = tuple(name for name in _varied(runs) if name != setting)
    return Tuning(
        setting=setting,
        runs=ordered,
        held={name: _planned(runs[0], name) for name in swept if name not in (setting, *mixed)},
        mixed=mixed,
        default=default,
        p_values=p_values,
        best_run=best,
        recommended_run=choice,
    )


def _largest_alike(runs: Sequence[Run]) -> list[Run]:
    """The largest group of runs with the same rows and features, so that only their settings differ."""

    def basis(own: list[Run]) -> Hashable:
        sweep = own[0].sweep
        return own[0].pool if own[0].side else (sweep.split_key or sweep.sweep_id, sweep.details.features)

    alike = group_by(group_by(runs, lambda run: run.sweep.sweep_id), basis)
    groups = [[run for own in group for run in own] for group in alike]
    # A refit on chosen features has a flattered OOB error, so it leads only when it is alone.
    return max(groups, key=lambda group: (group[0].sweep.rerun_kind != "top_features", len(group)), default=[])


def _candidates(runs: Sequence[Run]) -> list[Run]:
    ensembles = [run for run in runs if run.kind.has_oob]
    # A tracked model may differ in ways that its settings do not show, so it says nothing of a sweep's best m.
    swept = [run for run in ensembles if not run.sweep.details.estimator]
    return _largest_alike(swept or ensembles or [run for run in runs if run.kind.has_trees] or runs)


def _planned(run: Run, name: str) -> Any:
    return run.planned_trees if name == "trees" else getattr(run.settings, name)


def _varied(runs: Sequence[Run]) -> list[str]:
    return [name for name in ("trees", *TUNABLE) if len({_planned(run, name) for run in runs}) > 1]


def _through(run: Run, pool: Sequence[Run], setting: str, swept: Sequence[str]) -> Sequence[Run]:
    """The runs that differ from this one in `setting` alone. Runs picked one by one may have none: then all do."""
    others = [name for name in swept if name != setting]
    own = [one for one in pool if all(_planned(one, name) == _planned(run, name) for name in others)]
    return pool if setting in swept and setting not in _varied(own) else own


def tune(runs: Sequence[Run]) -> tuple[dict[str, Tuning], Run | None]:
    """Every swept setting's tuning, m first, and the recommended run.

    Start from the run with the lowest held-out loss; settle one setting at a time, holding the others where they are.
    """
    pool = _candidates(runs)
    if not pool:
        return {}, None
    swept, tunings = _varied(pool), {}
    current = _best(pool)
    for setting in (name for name in TUNABLE if name in swept or name == "m"):
        found = tunings[setting] = _tune_slice(_through(current, pool, setting, swept), setting, swept)
        if not found.mixed:
            current = found.recommended_run or current
        elif not found.is_tied(current):
            current = found.best_run or current
    # A later setting can move the choice off an earlier one's slice. Each is shown through the run that is recommended.
    for setting, tuning in tunings.items():
        if tuning.recommended_run not in (None, current):
            again = _tune_slice(_through(current, pool, setting, swept), setting, swept)
            tunings[setting] = replace(again, recommended_run=current)
    judged = held_out_loss(current) < math.inf and not current.stopped_early
    return {"m": tunings.pop("m"), **tunings}, current if judged or len(runs) == 1 else None


def lead_run(runs: Sequence[Run]) -> Run | None:
    """The run that stands for the rest: the recommended one, else the least held-out error, else a pruned tree."""

    def fallback(run: Run) -> tuple[float, bool]:
        return run.metrics.get(f"{held_out_part(run)}_error", math.inf), run.settings.ccp_alpha != "cv"

    return tune(runs)[1] or min(_candidates(runs), key=fallback, default=None)
