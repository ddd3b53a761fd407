"""The answers together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from forestlab import wording
from forestlab.conclusions.classes import Threshold, choose_threshold
from forestlab.conclusions.contrast import WHAT_CHANGED, Contrast
from forestlab.conclusions.effects import WHICH_WAY, Effects
from forestlab.conclusions.features import METHODS, Features
from forestlab.conclusions.held_out import damage
from forestlab.conclusions.intervals import HOW_SURE, coverage_sentence, coverages
from forestlab.conclusions.moves import Moves
from forestlab.conclusions.needs import QUESTION, Needs
from forestlab.conclusions.paired import group_by
from forestlab.conclusions.quality import HOW_GOOD, quality
from forestlab.conclusions.trees import EnoughTrees, enough_trees
from forestlab.conclusions.tuning import Tuning, lead_run, tune
from forestlab.conclusions.verdict import Verdict, contenders
from forestlab.errors import MissingArtifactError
from forestlab.parameters import SETTINGS
from forestlab.records import Run

MOST_NAMED = 5
REAL = "Is the difference real?"
LATER = ("features", "effects", "needed", "verdict", "intervals", "threshold")  # the topics after the settings


@dataclass(frozen=True)
class Answer:
    """`topic` is changes, quality, trees, a setting, or one of `LATER`. `notes` qualify the sentence."""

    topic: str
    question: str
    sentence: str
    notes: tuple[str, ...] = ()
    use: str | None = None  # the ID of a run that the sentence prefers to the recommended one

    @property
    def lead(self) -> str:
        """The short start of the sentence, without the statistics."""
        return wording.lead_and_rest(self.sentence)[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Conclusions:
    """Each part is worked out when it is first asked for.

    With several `sides`, the answers speak of each, and a part that holds one value is that of the first.
    """

    runs: tuple[Run, ...] = field(repr=False)
    tolerance: float | None = None
    costs: float | None = None
    picked: frozenset[str] = frozenset()  # the runs that were chosen one by one, and not as part of a whole sweep

    @cached_property
    def sides(self) -> dict[str, Self]:
        """By label, conclusions of their own for sweeps that differ in more than their grids."""
        pools = group_by(sorted(self.runs, key=_is_final), _pool)
        return {_pool(own[0]): replace(self, runs=tuple(own)) for own in pools} if pools[1:] else {"": self}

    @property
    def _first(self) -> Self:
        return next(iter(self.sides.values()))

    @cached_property
    def contrast(self) -> Contrast | None:
        """What differs between the sweeps and what that did. None for one sweep."""
        sweeps = group_by((run for run in self.runs if run.side), lambda run: run.side)
        return Contrast([lead_run(own) or own[0] for own in sweeps]) if sweeps[1:] else None

    @property
    def leads(self) -> list[Run]:
        """The lead run of each side."""
        return [side.lead_run for side in self.sides.values() if side.lead_run]

    @cached_property
    def moves(self) -> list[Moves]:
        """How the ranking changed, for each target that has several sides."""
        subjects = group_by(self.leads, lambda run: run.side and run.side.subject)
        return list(filter(None, map(Moves.of, subjects)))

    @cached_property
    def _tuned(self) -> tuple[dict[str, Tuning], Run | None]:
        return tune(self.runs) if self._first is self else self._first._tuned

    @property
    def tuning(self) -> dict[str, Tuning]:
        """By setting: m, then any other that was swept."""
        return self._tuned[0]

    @cached_property
    def recommended_run(self) -> Run | None:
        """None when several runs have no OOB figures to choose by, or some of the figures are lost."""
        chosen = self._tuned[1]
        return None if len(self.runs) > 1 and damage(self.runs, ["predictions"]) else chosen

    @property
    def damage(self) -> list[str]:
        """What the answers had to do without, in sentences. Show them wherever an answer is shown."""
        found = damage(self.runs)
        more = f"These are {MOST_NAMED} of {len(found):,} faults. " if len(found) > MOST_NAMED else ""
        caveat = f"{more}The answers are drawn from what is left, and may differ from those of the whole sweep."
        return [*found[:MOST_NAMED], caveat] if found else []

    def whole(self) -> Self:
        """These conclusions, for a caller that will act on them; a refusal if any of their inputs is lost."""
        if faults := self.damage:
            raise MissingArtifactError(faults[0])
        return self

    @property
    def recommended_run_id(self) -> str | None:
        return self.recommended_run.run_id if self.recommended_run else None

    @cached_property
    def lead_run(self) -> Run | None:
        """The run that the answers speak of: the recommended one, where there is one."""
        return self._tuned[1] or lead_run(self._first.runs)

    @cached_property
    def trees(self) -> dict[str, EnoughTrees]:
        """By run id, for every run."""
        return {run.run_id: enough_trees(run, self.tolerance) for run in self.runs}

    @cached_property
    def features(self) -> Features:
        return Features(runs=self.runs, methods=METHODS, lead_run=self.lead_run)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.runs, self.lead_run, self.features.signal)

    @cached_property
    def needs(self) -> Needs | None:
        """Those of the lead run's sweep, or of one like it where only that has them. None if there is no run."""
        if self.lead_run is None:
            return None
        sweeps = dict.fromkeys(run.sweep for run in (self.lead_run, *self._first.runs))
        found = [Needs(sweep, sweep.needed) for sweep in sweeps]
        return next((one for one in found if one.measured), found[0])

    @cached_property
    def verdict(self) -> Verdict:
        """A whole sweep enters with its best of each kind of model, and a run that was picked as itself."""
        whole = tuple(run for run in self.runs if run.run_id not in self.picked)
        if self._first is not self:
            entries = [run for side in self.sides.values() for run in side.verdict.runs]
            return Verdict(
                runs=tuple(run for run in entries if not _is_final(run)) or tuple(entries), chosen_from=whole
            )
        sweeps = group_by(whole, lambda run: run.sweep.sweep_id)
        if len(sweeps) == 1 and whole == self.runs:
            return Verdict(runs=tuple(contenders(self.runs, self.lead_run)), chosen_from=whole)
        entered = {run.run_id for own in sweeps for run in contenders(own)} | self.picked
        runs = [run for run in self.runs if run.run_id in entered or run is self.lead_run]
        return Verdict(runs=tuple(sorted(runs, key=lambda run: run is not self.lead_run)), chosen_from=whole)

    @cached_property
    def threshold(self) -> Threshold | None:
        """None unless a cost ratio was given, here or to the sweep."""
        if self.lead_run is None:
            return None
        costs = self.lead_run.sweep.details.cost_ratio if self.costs is None else self.costs
        return None if costs is None else choose_threshold(self.lead_run, costs)

    @property
    def tied_m(self) -> list[int]:
        return list(self.tuning["m"].tied) if self.tuning else []

    @property
    def top_features(self) -> list[str]:
        """The ten leaders, most important first; `features.top(k)` gives any number."""
        return list(self.features.top())

    @property
    def needed_features(self) -> list[str] | None:
        """Those that the model gets worse without, the most needed first. None until that is measured."""
        return self.needs.features if self.needs else None

    @cached_property
    def details(self) -> tuple[Answer, ...]:
        """Every answer with its notes, in the order of the questions."""
        found, changes = self._answers if self._first is self else self._joint_answers, self.contrast
        first = [Answer("changes", WHAT_CHANGED, changes.sentence, tuple(changes.notes))] if changes else []
        return (*first, *found)

    @property
    def _joint_answers(self) -> list[Answer]:
        own = {label: {one.topic: one for one in side._answers} for label, side in self.sides.items()}
        topics = dict.fromkeys(topic for answers in own.values() for topic in answers)
        joint = []
        for topic in sorted(topics, key=lambda topic: LATER.index(topic) if topic in LATER else -1):
            said = {label: answers[topic] for label, answers in own.items() if topic in answers}
            sentence = wording.together({label: one.sentence for label, one in said.items()}, len(own))
            notes = wording.each_once({label: one.notes for label, one in said.items()})
            if topic == "features":
                notes = [*(text for found in self.moves for text in found.sentences), *notes]
            if topic == "verdict":
                joint.append(Answer(topic, REAL, self.verdict.sentence, tuple(self.verdict.notes)))
            else:
                joint.append(Answer(topic, next(iter(said.values())).question, sentence, tuple(notes)))
        return joint

    @property
    def _answers(self) -> list[Answer]:
        if self.lead_run is None:
            return []
        answers = [
            Answer("quality", HOW_GOOD, quality(self.lead_run)),
            Answer("trees", "How many trees?", enough_trees(self.lead_run, self.tolerance).sentence),
        ]
        for setting, tuning in self.tuning.items():
            notes = filter(None, [tuning.gain.sentence if tuning.gain else None, tuning.explanation])
            answers.append(Answer(setting, f"Which {SETTINGS[setting].term}?", tuning.sentence, tuple(notes)))
        answers.append(Answer("features", "Which features?", self.features.sentence, tuple(self.features.notes)))
        if effects := self.effects.lead:
            answers.append(Answer("effects", WHICH_WAY, effects.sentence, tuple(effects.notes())))
        if self.needs:
            answers.append(Answer("needed", QUESTION, self.needs.sentence, tuple(self.needs.notes)))
        verdict = self.verdict
        use = verdict.advice.run_to_use if verdict.advice else None
        answers.append(Answer("verdict", REAL, verdict.sentence, tuple(verdict.notes), use))
        if sure := coverage_sentence(self.lead_run):
            answers.append(Answer("intervals", HOW_SURE, sure))
        if self.threshold:
            answers.append(Answer("threshold", "Which threshold?", self.threshold.sentence))
        return answers

    def sentences(self) -> list[str]:
        """Each answer, followed by its notes."""
        return [sentence for answer in self.details for sentence in (answer.sentence, *answer.notes)]

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts. Of several sweeps, `describes` names those of the single values."""
        pair_fields = "a", "b", "part", "p", "different", "winner", "reason", "sentence"
        advice, described = self._first.verdict.advice, dict.fromkeys(run.sweep.sweep_id for run in self._first.runs)
        return {
            **({"describes": list(described)} if self.contrast else {}),
            "recommended_run_id": self.recommended_run_id,
            "tied_m": self.tied_m,
            "top_features": self.top_features,
            "enough_trees": self.trees[self.lead_run.run_id].enough if self.lead_run else None,
            "tuning": {
                setting: {"recommended": tuning.recommended, "best": tuning.best, "tied": list(tuning.tied)}
                for setting, tuning in self.tuning.items()
                if tuning.recommended_run
            },
            "signal_features": None if self.features.signal is None else list(self.features.signal),
            "overrated_features": list(self.features.overrated),
            "correlated_features": [list(group) for group in self.features.correlated],
            **(self.effects.lead.to_json() if self.effects.lead else {"effects": None, "interactions": None}),
            "needed_features": self.needed_features,
            **(self.needs.to_json() if self.needs else {}),
            "comparisons": [
                {name: getattr(pair, name) for name in pair_fields}
                | {"difference": pair.difference and pair.difference.value}
                | {"largest_difference": pair.difference and pair.difference.largest}
                for pair in self.verdict.pairs
            ],
            "advice": advice and {"run_id": advice.run.run_id, "better": advice.better, "sentence": advice.sentence},
            "threshold": self.threshold.threshold if self.threshold else None,
            "intervals": [each._asdict() for each in coverages(self.lead_run)] if self.lead_run else [],
            "answers": [vars(answer) | {"lead": answer.lead, "notes": list(answer.notes)} for answer in self.details],
            **({"sweeps": self._each_sweep(self.contrast)} if self.contrast else {}),
        }

    def _each_sweep(self, contrast: Contrast) -> list[dict[str, Any]]:
        own = (tuple(run for run in self.runs if run.side == entry.side) for entry in contrast.entries)
        alone = (replace(self, runs=runs).to_json() for runs in own)
        return [record | {"conclusions": found} for record, found in zip(contrast.records(), alone, strict=True)]


def _is_final(run: Run) -> bool:
    """A refit on all rows has seen the others' test rows, so it neither leads them nor competes with them."""
    return bool(run.sweep.all_rows_of)


def _pool(run: Run) -> str:
    return run.pool or ("all rows" if _is_final(run) else "")


def conclude(
    runs: Sequence[Run], *, tolerance: float | None = None, costs: float | None = None, picked: Iterable[str] = ()
) -> Conclusions:
    """Answer the questions. `costs` is a false negative's cost in false positives.

    It and `tolerance` default to the sweep's own. `picked` holds the IDs of runs that were chosen one by one.
    """
    unique = {run.run_id: run for run in runs}
    return Conclusions(
        runs=tuple(unique.values()), tolerance=tolerance, costs=costs, picked=frozenset(unique.keys() & picked)
    )
