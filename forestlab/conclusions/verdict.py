"""Is the difference real? Runs against each other, with the checks on the one that leads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import pandas as pd

from forestlab import wording
from forestlab.conclusions.advice import Advice, advise, cut_short
from forestlab.conclusions.checks import NAIVE, Baseline, OobCheck, baseline, oob_check
from forestlab.conclusions.held_out import Part, held_out_part, losses, scores, worth
from forestlab.conclusions.paired import (
    Comparison,
    against_first,
    allowing_for_each_other,
    compare_pair,
    group_by,
    part_of,
    shared_part,
)
from forestlab.conclusions.performance import estimates, ranks_better_than_chance
from forestlab.conclusions.tuning import lead_run
from forestlab.parameters import TUNABLE
from forestlab.records import Run
from forestlab.wording import Said

ALL_PAIRS_UP_TO = 4
ENOUGH_REPEATS = 10
LARGE = 0.1  # of the error as it is shown: a difference that is worth more repeats to find


def _how_pooled(run: Run) -> str:
    found, forward = losses(run, "all", "error"), run.sweep.profile.validation.kind == "time"
    how = "by forward validation" if forward else "by cross-validation on the same folds"
    test = f"the {run.sweep.details.n_test:,} test rows, and the others " if "test_error" in run.metrics else ""
    return f"Held-out figures cover {found.rows.size if found else 0:,} rows: {test}{how}."


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
    """The lead run comes first, and so in each pool. Each pair is judged on the most rows that both runs have."""

    runs: tuple[Run, ...] = field(repr=False)
    chosen_from: tuple[Run, ...] = field(default=(), repr=False)

    @cached_property
    def sides(self) -> "dict[str, Verdict]":
        """By label, a verdict of its own for each sweep that differs from the others in more than its grid."""
        pools = group_by(self.runs, lambda run: run.pool)
        if not pools[1:]:
            return {"": self}
        return {own[0].pool: Verdict(runs=tuple(own), chosen_from=self.chosen_from) for own in pools}

    @cached_property
    def _across(self) -> list[Comparison]:
        """The first side's lead against that of each other."""
        leads = [side.runs[0] for side in self.sides.values() if side is not self]
        return against_first(leads, shared_part(*leads)) if leads else []

    @cached_property
    def labels(self) -> dict[str, str]:
        return wording.run_labels(self.runs)

    @property
    def part(self) -> Part:
        """The part that every run can be shown on."""
        return shared_part(*self.runs)

    @cached_property
    def pairs(self) -> tuple[Comparison, ...]:
        """The lead against each, and every pair of a few runs or else of a few tree models.

        Two kinds of model are one question, so Holm's correction is over the pairs that ask it more than once.
        """
        groups = self.runs, [run for run in self.runs if run.kind.has_trees], ()
        few = next(group for group in groups if len(group) <= ALL_PAIRS_UP_TO)
        chosen = [(self.runs[0], run) for run in self.runs[1:]]
        chosen += [(a, b) for a, b in combinations(few, 2) if a is not self.runs[0]]
        known: list[Comparison] = []
        if self._across:
            known = [*self._across, *(pair for side in self.sides.values() for pair in side.pairs)]
            done = {frozenset((pair.a, pair.b)) for pair in known}
            chosen = [(a, b) for a, b in chosen if few is self.runs and {a.run_id, b.run_id} not in done]
        pairs = {(a, b): compare_pair(a, b, shared_part(a, b), self.labels) for a, b in chosen}
        for family in group_by(pairs, lambda key: frozenset(run.kind for run in key)):
            pairs.update(zip(family, allowing_for_each_other([pairs[key] for key in family]), strict=True))
        return (*known, *pairs.values())

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each pair. `difference` is a's error less b's."""
        columns = "a b a_name b_name part p different winner reason sentence difference low high method"
        rows = []
        for pair in self.pairs:
            found = pair.difference
            test = (found.value, *found.interval, found.method) if found else (math.nan, math.nan, math.nan, None)
            rows.append((*(getattr(pair, name) for name in columns.split()[: -len(test)]), *test))
        return pd.DataFrame(rows, columns=columns.split())

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each run, part and metric: value, low and high (95%), and sd over repeats."""
        rows = [
            (run.run_id, self.labels[run.run_id], part, metric, one.value, one.low, one.high, one.sd)
            for run in self.runs
            for part in ("all", "test", held_out_part(run))
            for metric, one in estimates(run, part).items()
        ]
        return pd.DataFrame(rows, columns=["run_id", "name", "part", "metric", "value", "low", "high", "sd"])

    @cached_property
    def baseline(self) -> Baseline | None:
        return baseline(self.runs[0]) if self.runs else None

    @cached_property
    def naive_forecasts(self) -> tuple[Baseline, ...]:
        """The lead run against the last known value and the previous one. Empty unless the rows are in time order."""
        return tuple(filter(None, (baseline(run, naive) for run in self.runs[:1] for naive in NAIVE)))

    @cached_property
    def oob_check(self) -> OobCheck | None:
        return oob_check(self.runs[0]) if self.runs else None

    @cached_property
    def advice(self) -> Advice | None:
        """The model to prefer to the lead run, if there is one. Several sides each have their own."""
        return None if self._across or self._in_vain else advise(self.runs, self.pairs)

    @cached_property
    def _in_vain(self) -> bool:
        """No run is shown to know more than a guess, so there is nothing to choose between."""
        guesses = ((run, baseline(run)) for run in self.runs)
        return all(
            guess and not guess.beaten and not ranks_better_than_chance(run, guess.part) for run, guess in guesses
        )

    @property
    def sentence(self) -> str:
        if not self._across:
            return Said(self._lead, self._evidence) if self.runs else self._evidence
        within = {label: side.sentence for label, side in self.sides.items() if side.pairs}
        lead, rest = wording.lead_and_rest(wording.together(within, len(self.sides)))
        tests = (pair.sentence for pair in self._across)
        return Said(f"{self._lead_across}\n{lead}".strip(), "\n".join([*tests, rest]).strip())

    @property
    def _lead_across(self) -> str:
        name, tested = self._across[0].a_name, [pair for pair in self._across if pair.difference]
        claims = {
            "better": [pair.b_name for pair in tested if pair.winner == pair.a],
            "worse": [pair.b_name for pair in tested if pair.winner == pair.b],
        }
        if shown := [f"{word} than {wording.listing(names, 2)}" for word, names in claims.items() if names]:
            return f"Between the sweeps, yes: {name} is {', and '.join(shown)}."
        if tested:
            others = wording.listing((pair.b_name for pair in tested), 2, "or")
            return f"Between the sweeps, none is shown: {name} cannot be told from {others}."
        return "Between the sweeps, there is no paired test."

    @property
    def _against_lead(self) -> list[Comparison]:
        return [pair for pair in self.pairs if pair.a == self.runs[0].run_id and pair.difference]

    @property
    def _lead(self) -> str:
        if self.advice:
            return self.advice.sentence
        lead, tested = self.runs[0].run_id, self._against_lead
        name = self.labels[lead]
        if not tested:
            return "These runs cannot be compared." if self.pairs else "There is no other model to compare with."
        if self._in_vain:
            return "No model is clearly better than guessing."
        if ahead := [pair.b_name for pair in tested if pair.winner == pair.b]:
            return f"Yes: {wording.listing(ahead, 2)} did better than {name}."
        behind = [pair.b_name for pair in tested if pair.winner == lead]
        if len(behind) == len(tested):
            return f"Yes: {name} is better than {'the other models' if behind[1:] else behind[0]}."
        return f"Keep {name}: no other model is clearly better."

    @property
    def _evidence(self) -> str:
        if not self.runs:
            return "There are no finished runs to compare."
        lead, tested = self.runs[0], self._against_lead
        if len(self.pairs) == 1 or (self.pairs and not tested):
            return self.pairs[0].sentence
        if not tested:
            alone = f"{lead.name} has neither OOB nor test predictions to judge it by."
            return self.baseline.sentence if self.baseline else alone
        return self._standing(lead, tested)

    def _standing(self, lead: Run, tested: Sequence[Comparison]) -> str:
        task, by_id = lead.sweep.task, {run.run_id: run for run in self.runs}
        part = tested[0].part

        def named(pair: Comparison) -> str:
            own = part_of(by_id[pair.b], pair.part)
            error = wording.error_text(scores(by_id[pair.b], own)["error"], task)
            return f"{pair.b_name} ({error}{'' if own == part else ' ' + wording.PART_NAMES[own]})"

        outcomes = {
            "beats": [pair for pair in tested if pair.winner == pair.a],
            "loses to": [pair for pair in tested if pair.winner == pair.b],
            "cannot be told from": [pair for pair in tested if pair.winner is None],
        }
        claims = [
            f"{claim} {wording.listing(map(named, pairs), 4, 'and' if pairs[0].different else 'or')}"
            for claim, pairs in outcomes.items()
            if pairs
        ]
        own = wording.error_text(scores(lead, part)["error"], task)
        sentence = f"On {wording.error_name(task, part)}, {self.labels[lead.run_id]} ({own}) {wording.clauses(claims)}."
        if gaps := [pair.gap.largest for pair in tested if pair.gap and not pair.different]:
            sentence += f" A difference that was not shown is at most {wording.gap_text(max(gaps), task)}."
        return sentence

    @property
    def notes(self) -> list[str]:
        """Sentences that qualify the verdict."""
        if self._across:
            return wording.each_once({label: side.notes + side._alone for label, side in self.sides.items()})
        notes = []
        if self.runs and self.part == "all":
            notes.append(_how_pooled(self.runs[0]))
        if self.runs and all("test_error" not in run.metrics for run in self.runs):
            why = "The sweep is blind" if self.runs[0].sweep.blind else "There are no test rows"
            notes.append(f"{why}, so comparisons use the training rows, which slightly favours the run chosen on them.")
        notes += filter(None, [self._why_weak])
        notes += [
            f"{pair.a_name} and {pair.b_name} differ in size, so they are compared at {pair.trees:,} trees each."
            for pair in self.pairs
            if pair.trees and pair.difference and len(self.pairs) > 1
        ]
        notes += filter(None, map(cut_short, self.runs))
        notes += filter(None, (_why_this_tree(run, self.chosen_from) for run in self.runs if run.kind.is_one_tree))
        unpaired = group_by((pair for pair in self.pairs if pair.reason), lambda pair: pair.reason)
        notes += [pairs[0].sentence for pairs in unpaired]
        notes += [finding.sentence for finding in (self.baseline, *self.naive_forecasts, self.oob_check) if finding]
        return [note for note in notes if note != self._evidence]

    @property
    def _why_weak(self) -> str | None:
        """What an undecided test had too few of: groups, times, rows that weigh, or else repeats."""
        least, by_id = ENOUGH_REPEATS - 1, {run.run_id: run for run in self.runs}
        weak = [pair for pair in self.pairs if pair.difference and not pair.different and pair.difference.df < least]
        if not weak:
            return None
        sweep = self.runs[0].sweep
        if any(worth(by_id[pair.a], part_of(by_id[pair.a], pair.part))[1] < least for pair in weak):
            if (kind := sweep.profile.validation.kind) != "rows":
                few = "So few groups" if kind == "groups" else "So short a stretch of time"
                return f"{few} can show only a large difference."
            return "A few rows carry much of the weight, so only a large difference can show." if sweep.weight else None
        for pair in weak:
            a, b = by_id[pair.a], by_id[pair.b]
            error = wording.shown(scores(a, part_of(a, pair.part))["error"], sweep.task)
            # The table's size caps the rounds of cross-validation, so more repeats add little or nothing to "all".
            curable = pair.part != "all" and any(run.kind.has_trees and run.repeats < ENOUGH_REPEATS for run in (a, b))
            if curable and pair.gap and pair.gap.largest > LARGE * error:
                return (
                    f"So few repeats can show only a large difference between {pair.a_name} and {pair.b_name}. "
                    f"A sweep with {ENOUGH_REPEATS} or more could show a smaller one."
                )
        return None

    @property
    def _alone(self) -> list[str]:
        """What a run that has no company within its side would have been judged by."""
        return [] if self.pairs else [self._evidence]


def _why_this_tree(tree: Run, runs: Sequence[Run]) -> str | None:
    """Why a tree stands for the others of its sweep, if one of those did better on the test rows."""
    trees = [run for run in runs if run.kind.is_one_tree and run.sweep.sweep_id == tree.sweep.sweep_id]
    best = min(trees, key=lambda run: run.metrics.get("test_error", math.inf), default=tree)
    if tree not in trees or best.metrics.get("test_error", math.inf) >= tree.metrics.get("test_error", math.inf):
        return None
    why = "its settings are nearest to the recommended run's, and a tree has no OOB error to choose by"
    if held_out_part(tree) != "oob":
        why = f"it was chosen on the {wording.PART_NAMES[held_out_part(tree)]} rows"
    elif tree.settings.ccp_alpha == "cv":
        why = "cross-validation chose its size"
    errors = " against ".join(wording.error_text(run.metrics["test_error"], tree.sweep.task) for run in (best, tree))
    return (
        f"Of the {len(trees)} single trees, {tree.name} is shown because {why}. On the test rows {best.name} did "
        f"better ({errors}), but choosing by those would flatter it."
    )


def contenders(runs: Sequence[Run], lead: Run | None = None) -> list[Run]:
    """Each sweep's best of each kind of model, chosen without the test rows; the lead run comes first."""
    lead = lead or lead_run(runs)
    if lead is None:
        return []

    def likeness(run: Run) -> tuple[bool, int]:
        same = sum(getattr(run.settings, name) == getattr(lead.settings, name) for name in TUNABLE)
        return run.settings.ccp_alpha == "cv", same

    chosen = [lead]
    for own in group_by(runs, lambda run: (run.sweep.sweep_id, run.settings.model)):
        if lead not in own:
            best = lead_run(own) if own[0].kind.has_oob or held_out_part(own[0]) != "oob" else None
            chosen.append(best or max(own, key=likeness))
    return chosen
