"""What did the change do? Each sweep's leading run against that of the first sweep of the same target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from forestlab import wording
from forestlab.conclusions.held_out import Part, scores, telling_part
from forestlab.conclusions.paired import Comparison, against_first, group_by, part_of, shared_part
from forestlab.conclusions.performance import Estimate, estimates
from forestlab.records import Run, Side
from forestlab.wording import Said

WHAT_CHANGED = "What differs, and what did it do?"
MOST_IN_A_LEAD = 3


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A sweep in a comparison. The first of its target has no `first` and no `pair`."""

    run: Run = field(repr=False)
    side: Side
    part: Part
    first: "Entry | None" = None
    pair: Comparison | None = None  # the first's run against this one

    @property
    def error(self) -> Estimate | None:
        return estimates(self.run, self.part).get("error")

    @property
    def error_text(self) -> str:
        return wording.error_text(scores(self.run, self.part).get("error"), self.run.sweep.task)

    @property
    def outcome(self) -> str:
        """better, worse, within noise or not paired. Empty for the first."""
        if self.pair is None:
            return ""
        if self.pair.p is None:
            return "not paired"
        return {self.pair.a: "worse", self.pair.b: "better", None: "within noise"}[self.pair.winner]

    @property
    def change(self) -> tuple[float, float, float] | None:
        """This error less the first's, as it is shown, and the ends of its 95% interval."""
        gap = self.pair and self.pair.gap
        return (-gap.value, -gap.interval[1], -gap.interval[0]) if gap else None

    @property
    def effect(self) -> str:
        assert self.first is not None
        task, before, after = self.run.sweep.task, self.first.error_text, self.error_text
        if wording.ABSENT in (before, after):
            return "there is no error to compare"
        error = wording.error_name(task, self.part) if self.part == self.first.part else wording.error_word(task)
        if self.outcome == "not paired":
            return f"the {error} is {after} against {before}, but the two cannot be tested against each other"
        if self.outcome == "within noise":
            return f"the {error} " + (
                f"stays at {after}" if before == after else f"is about the same, {after} against {before}"
            )
        return f"the {error} {'rises' if self.outcome == 'worse' else 'falls'} from {before} to {after}"

    @property
    def leaks(self) -> list[str]:
        """Its features that may give the target away."""
        sweep = self.run.sweep
        found = (notice for notice in sweep.profile.notices if notice.kind == "leak")
        return [name for notice in found for name in notice.columns if name in sweep.details.features]

    @property
    def cautions(self) -> list[str]:
        if self.first is None:
            return []
        found = []
        if self.side.changes[1:]:
            respects = wording.listing(title[0].lower() + title[1:] for title in self.side.changes)
            found.append(f"The two sweeps differ in more than one way ({respects}), and any may be the cause.")
        for one, other in ((self, self.first), (self.first, self)):
            if names := [name for name in one.leaks if name not in other.run.sweep.details.features]:
                found.append(
                    f"{wording.listing(names)} may give the target away, so do not expect {one.error_text} in use."
                )
        return found


@dataclass(frozen=True, eq=False)
class Contrast:
    """`leads` holds a run for each sweep, in the order of their sides."""

    leads: Sequence[Run] = field(repr=False)

    @cached_property
    def subjects(self) -> list[list[Entry]]:
        return [_entries(own) for own in group_by(self.leads, lambda run: run.side and run.side.subject)]

    @property
    def entries(self) -> list[Entry]:
        return [entry for own in self.subjects for entry in own]

    @property
    def respects(self) -> list[str]:
        """The titles of all that differs between sweeps of one target."""
        return list(dict.fromkeys(title for entry in self.entries for title, _ in entry.side.traits))

    @property
    def sentence(self) -> str:
        later = [entry for entry in self.entries if entry.first]
        apart = f"The sweeps predict {len(self.subjects)} different things." if self.subjects[1:] else ""
        if not later:
            return Said(apart, "Their errors cannot be compared, so each sweep has answers of its own.")
        if not self.respects and not any(entry.run.sweep.details.estimator for entry in later) and _same(later):
            return Said(apart or "Nothing differs.", "Sweeps of the same data and options gave the same error.")
        effects = [wording.headed(entry.side.label, f"{entry.effect}.") for entry in later]
        tests = [entry.pair.sentence for entry in later if entry.pair]
        if len(later) <= MOST_IN_A_LEAD:
            return Said("\n".join(filter(None, [apart, *effects])), "\n".join(tests))
        outcomes = [f"{own[0].outcome}: {len(own)}" for own in group_by(later, lambda entry: entry.outcome)]
        firsts = wording.listing(f"“{own[0].side.label}”" for own in self.subjects if own[1:])
        return Said(
            f"{apart} Of {len(later)} sweeps set against {firsts}, {'; '.join(outcomes)}.".strip(), "\n".join(effects)
        )

    @property
    def notes(self) -> list[str]:
        several = len(self.entries) > 2
        return [
            wording.headed(one.side.label, text) if several else text for one in self.entries for text in one.cautions
        ]

    def records(self) -> list[dict[str, Any]]:
        """Plain values for each sweep. `error` is a rate or an RMSE, and `change` is that less the first's."""
        return [
            {
                "sweep_id": entry.run.sweep.sweep_id,
                "label": entry.side.label,
                "traits": dict(entry.side.traits),
                "run_id": entry.run.run_id,
                "part": entry.part,
                "error": float(wording.shown(found.value, entry.run.sweep.task)) if (found := entry.error) else None,
                "against": entry.first and entry.first.run.sweep.sweep_id,
                "outcome": entry.outcome or None,
                **dict(zip(("change", "low", "high"), map(_finite, entry.change or [math.nan] * 3), strict=True)),
                "p": entry.pair and entry.pair.p,
                "reason": entry.pair and entry.pair.reason,
            }
            for entry in self.entries
        ]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([{**row, **row["traits"]} for row in self.records()]).drop(columns="traits")


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _same(later: Sequence[Entry]) -> bool:
    return all(entry.change and entry.change[0] == 0 for entry in later)


def _entries(runs: Sequence[Run]) -> list[Entry]:
    part = shared_part(*runs)

    def entry(run: Run, **against: Any) -> Entry:
        assert run.side is not None
        own = part_of(run, part)
        shown = own if runs[1:] and "error" in scores(run, own) else telling_part(run)
        return Entry(run=run, side=run.side, part=shown, **against)

    first = entry(runs[0])
    pairs = against_first(runs, part)
    return [first, *(entry(run, first=first, pair=pair) for run, pair in zip(runs[1:], pairs, strict=True))]
