"""In which direction? How the prediction changes along each feature, and which pairs of features interact."""

import calendar
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.conclusions.held_out import floats, read
from forestlab.io.dates import DAY
from forestlab.numerals import is_money, number_text
from forestlab.profile import Column
from forestlab.records import Run, Sweep
from forestlab.wording import MISSING, Said

WHICH_WAY = "In which direction?"
UNMEASURED = "no effects are measured yet. Do so with forestlab effects ID, fl.effects(result) or the Effects page"
PD, ALE = "PD", "ALE"
METHOD_NAMES = {PD: "partial dependence", ALE: "accumulated local effects"}
TIED = 0.7  # with an association this close, partial dependence asks about rows that never occur
KEYS = {"effects": ["run_id", "feature"], "interactions": ["run_id", "feature_a", "feature_b"]}
NAMED = 3
RARE = 0.01  # of the rows: a value with fewer is drawn, but no sentence rests on it
SLIGHT = 0.2  # of a curve's range: a turn that is not worth telling
FLAT = 0.03  # of the widest range among a run's features
MOST_OF_A_CHANGE, SHORT_STRETCH = 0.75, 0.4
_PARTS = {
    "month": list(calendar.month_abbr),
    "weekday": ["", *calendar.day_abbr],
    "hour": [f"{hour:02}:00" for hour in range(24)],
}


def value_texts(column: Column, positions: Floats, *, short: bool = False) -> list[str | None]:
    """None stands for a missing value. `short` numbers are for reading, and the others read back exactly."""
    known = positions[~np.isnan(positions)].tolist()
    if names := column.levels or _PARTS.get(column.part or ""):
        texts = [names[int(one)] for one in known]
    elif column.role == "date":
        texts = _moments(known, clock=column.clock, short=short)
    else:
        texts = [_with_unit(text, column) for text in _rounded(known)] if short else list(map(number_text, known))
    given = iter(texts)
    return [None if math.isnan(one) else next(given) for one in positions]


def _moments(seconds: list[float], *, clock: bool, short: bool) -> list[str]:
    moments = [datetime(1970, 1, 1) + timedelta(seconds=one) for one in seconds]
    days = not clock and (not any(one % DAY for one in seconds) or (short and np.ptp(seconds) > 60 * DAY))
    last = 10 if days else 16 if short and np.ptp(seconds or [0]) > 3_600 else None
    return [moment.isoformat(" ")[11 if clock else 0 : last] for moment in moments]


def _rounded(values: list[float]) -> list[str]:
    """With the digits that tell the ends apart. What may be years get no comma."""
    size, span = np.abs(values).max(initial=0), np.ptp(values or [0])
    if all(one.is_integer() and 1_500 < one < 2_500 for one in values):
        return list(map(number_text, values))
    digits = 3 + (max(0, int(math.log10(size / span))) if span else 0)
    texts = (wording.number(one, digits, like=max(abs(one), min(span / 10, 100))) for one in values)
    return [text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text for text in texts]


def _with_unit(text: str, column: Column) -> str:
    unit = column.unit.strip()
    return f"{text} {unit}" if unit[:1].isalpha() else unit + text if is_money(unit) else text + unit


@dataclass(frozen=True, eq=False)
class Values:
    """Where a feature was probed. A missing value comes last, as NaN."""

    column: Column
    positions: Floats

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def texts(self) -> list[str]:
        return [MISSING if text is None else text for text in value_texts(self.column, self.positions, short=True)]

    @property
    def are_names(self) -> bool:
        """Whether each stands for itself, with nothing between it and the next."""
        return bool(self.column.levels or self.column.part) or np.isfinite(self.positions).sum() < 2


@dataclass(frozen=True)
class Outcome:
    """What moves: the prediction, or the probability of the class `label`."""

    target: Column = field(compare=False)
    label: str | None

    @property
    def name(self) -> str:
        name = self.target.name
        return f"predicted {name}" if self.label is None else f"the probability of {name} = {self.label}"

    def amount(self, change: float, like: float | None = None) -> str:
        if self.label is None:
            return _with_unit(wording.number(abs(change), like=like), self.target)
        return wording.gap_text(abs(change), "classification")


@dataclass(frozen=True, eq=False)
class Curve:
    """One run's effect of one feature on one outcome. `table` has its stored rows."""

    values: Values
    outcome: Outcome
    table: pd.DataFrame

    @cached_property
    def effect(self) -> Floats:
        return floats(self.table, "effect")

    @cached_property
    def shares(self) -> Floats:
        return floats(self.table, "share")

    @property
    def method(self) -> str:
        return self.table["method"].iloc[0]

    @property
    def correlated_with(self) -> str | None:
        return None if pd.isna(name := self.table["correlated_with"].iloc[0]) else name

    @cached_property
    def _told(self) -> list[int]:
        """The points that a sentence may rest on: the common names, or the numbers short of the rare extremes."""
        if self.values.are_names:
            points, enough = np.arange(len(self.shares)), self.shares >= RARE
        else:
            points = np.flatnonzero(np.isfinite(self.values.positions))
            shares = self.shares[points]
            enough = np.minimum(shares.cumsum(), shares[::-1].cumsum()[::-1]) >= RARE
        return (points[enough] if enough.sum() > 1 else points).tolist()

    @cached_property
    def extremes(self) -> tuple[int, int]:
        """The lowest and the highest point that a sentence may name."""
        return min(self._told, key=self.effect.__getitem__), max(self._told, key=self.effect.__getitem__)

    @property
    def size(self) -> float:
        low, high = self.extremes
        return float(self.effect[high] - self.effect[low])

    @cached_property
    def _legs(self) -> list[tuple[int, int]]:
        """The stretches over which it clearly rises or falls. One that is alone spans its lowest and highest point."""
        turns = sorted({self._told[0], *self.extremes, self._told[-1]})
        return [(a, b) for a, b in pairwise(turns) if abs(self.effect[b] - self.effect[a]) >= SLIGHT * self.size]

    @property
    def shape(self) -> str:
        """rises, falls, peaks, dips or varies; for names, levels."""
        if self.values.are_names:
            return "levels"
        rising = tuple(bool(self.effect[b] > self.effect[a]) for a, b in self._legs)
        shapes = {(True,): "rises", (False,): "falls", (True, False): "peaks", (False, True): "dips"}
        return shapes.get(rising, "varies")

    @property
    def direction(self) -> tuple[str, str]:
        """A few words, as those that several features may share and then its own."""
        name, (low, high) = self.values.name, (self.values.texts[at] for at in self.extremes)
        if self.shape in ("levels", "peaks"):
            return "is highest", f"where {name} is {'' if self.shape == 'levels' else 'near '}{high}"
        if self.shape == "dips":
            return "is lowest", f"where {name} is near {low}"
        return f"{'rises and falls' if self.shape == 'varies' else self.shape} with", name

    @property
    def predicate(self) -> str:
        name, texts = self.values.name, self.values.texts
        if self.values.are_names:
            low, high = (texts[at] for at in self.extremes)
            return f"is {self.outcome.amount(self.size)} higher where {name} is {high} than where it is {low}"
        (first, last), *later = self._legs
        words = f"{self._change(first, last)} as {name} goes from {texts[first]} to {texts[last]}"
        if not later and (steep := self._steep(first, last)):
            return f"{words}, mostly between {texts[steep[0]]} and {texts[steep[1]]}"
        return words + "".join(f", then {self._change(a, b)} up to {texts[b]}" for a, b in later)

    @property
    def sentence(self) -> str:
        return f"{wording.capital(self.outcome.name)} {self.predicate}."

    def _change(self, a: int, b: int) -> str:
        change = self.effect[b] - self.effect[a]
        return f"{'rises' if change > 0 else 'falls'} by {self.outcome.amount(change, self.size)}"

    def _steep(self, first: int, last: int) -> tuple[int, int] | None:
        """The shortest stretch that holds most of a change, if it is a short one."""
        x, done = self.values.positions, self.effect / (self.effect[last] - self.effect[first])
        stretches = combinations(range(first, last + 1), 2)
        _, a, b = min((x[b] - x[a], a, b) for a, b in stretches if done[b] - done[a] >= MOST_OF_A_CHANGE)
        return (a, b) if x[b] - x[a] <= SHORT_STRETCH * (x[last] - x[first]) else None


@dataclass(frozen=True, eq=False)
class Interaction:
    """Partial dependence on two features. `effect` and `shares` have a row for each value of `a`."""

    a: Values
    b: Values
    outcome: Outcome
    table: pd.DataFrame

    @property
    def names(self) -> tuple[str, str]:
        return self.a.name, self.b.name

    @property
    def strength(self) -> float:
        return float(self.table["strength"].iloc[0])

    @property
    def effect(self) -> Floats:
        return floats(self.table, "effect").reshape(len(self.a.positions), -1)

    @property
    def shares(self) -> Floats:
        return floats(self.table, "share").reshape(len(self.a.positions), -1)

    @property
    def sentence(self) -> str:
        """The same step in one feature at the two values of the other where it differs most, among cells with rows."""
        support = np.minimum(self.shares / (0.25 * self.shares.mean()), 1) ** 4 + 1e-6
        steps, support = self.effect[None] - self.effect[:, None], np.minimum(support[None], support[:, None])
        support[np.tril_indices(len(steps))] = 0
        sizes = np.abs(steps[..., None] - steps[:, :, None]) * np.minimum(support[..., None], support[:, :, None])
        if not self.a.are_names:  # a short step at the edge would pass for the whole story
            passed = self.shares.sum(axis=1).cumsum()
            sizes *= np.abs(passed[None] - passed[:, None])[..., None, None]
        first, last, *where = np.unravel_index(sizes.argmax(), sizes.shape)
        changes = [(float(steps[first, last, at]), self.b.texts[at]) for at in where]
        (big, here), (small, there) = sorted(changes, key=lambda one: -abs(one[0]))
        verbs = ["rises" if change > 0 else "falls" for change in (big, small)]
        return (
            f"As {self.a.name} goes from {self.a.texts[first]} to {self.a.texts[last]}, {self.outcome.name} {verbs[0]} "
            f"by {self.outcome.amount(big)} where {self.b.name} is {here}, but {verbs[1]} by "
            f"{'only ' if verbs[0] == verbs[1] else ''}{self.outcome.amount(small, abs(big))} where it is {there}."
        )


def stored_table(sweep: Sweep, name: str) -> pd.DataFrame | None:
    """The sweep's own rows and its jobs'. Of two on the same thing, that with more trees and rows, else the newer."""
    best: dict[Any, pd.DataFrame] = {}
    for table in (read(owner, name) for owner in (sweep, *sweep.effect_jobs) if name in owner.tables):
        for key, rows in () if table is None else table.groupby(KEYS[name], sort=False):
            if key not in best or _work(rows) >= _work(best[key]):
                best[key] = rows
    return pd.concat(best.values(), ignore_index=True) if best else None


def _work(rows: pd.DataFrame) -> int:
    return int(rows["trees"].iloc[0]) * int(rows["rows"].iloc[0])


@dataclass(frozen=True, eq=False)
class RunEffects:
    """What is stored on one run. `signal` holds the features that can be told from noise, if that was tested."""

    run: Run
    table: pd.DataFrame
    surfaces: pd.DataFrame | None
    signal: Sequence[str] | None

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.run.sweep.profile.features}

    def _outcome(self, label: Any) -> Outcome:
        return Outcome(self.run.sweep.profile.target_column, None if pd.isna(label) else label)

    @cached_property
    def curves(self) -> dict[str, list[Curve]]:
        """By feature, the leading one first. Of its classes, the positive one is first, then those that move most."""
        found: dict[str, list[Curve]] = {}
        for (name, label), rows in self.table.groupby(["feature", "class"], sort=False, dropna=False):
            values = Values(self._columns[name], floats(rows, "position"))
            found.setdefault(name, []).append(Curve(values, self._outcome(label), rows))
        positive = self.run.sweep.details.positive
        return {
            name: sorted(own, key=lambda curve: (curve.outcome.label != positive, -curve.size))
            for name, own in found.items()
        }

    def curve(self, feature: str, label: str | None = None) -> Curve | None:
        """That of a class, or else the feature's first."""
        return next((one for one in self.curves.get(feature, ()) if label in (None, one.outcome.label)), None)

    @cached_property
    def interactions(self) -> list[Interaction]:
        """The strongest first."""
        found = []
        for (a, b), rows in () if self.surfaces is None else self.surfaces.groupby(KEYS["interactions"][1:]):
            sides = (Values(self._columns[x], rows[f"position_{at}"].unique()) for x, at in ((a, "a"), (b, "b")))
            found.append(Interaction(next(sides), next(sides), self._outcome(rows["class"].iloc[0]), rows))
        return sorted(found, key=lambda one: -one.strength)

    @cached_property
    def _widest(self) -> float:
        return max(own[0].size for own in self.curves.values())

    def is_flat(self, curve: Curve) -> bool:
        return curve.size <= max(FLAT * self._widest, wording.NOISE * np.abs(curve.effect).max())

    def says(self, curve: Curve) -> str:
        """The curve's sentence, unless there is next to nothing to tell."""
        name = curve.values.name
        if self.is_flat(curve):
            return f"{wording.capital(curve.outcome.name)} barely moves with {name}."
        return curve.sentence + (f" But {name} cannot be told from noise." if self._may_be_noise(curve) else "")

    def _may_be_noise(self, curve: Curve) -> bool:
        """Shuffling later dates changes no prediction, so a trend along time goes by its size instead."""
        name, validation = curve.values.name, self.run.sweep.profile.validation
        if self.signal is None or name in self.signal:
            return False
        is_time = (validation.kind, validation.column) == ("time", name)
        return not (self.signal and is_time and curve.size > self._widest / 2)

    @property
    def leaders(self) -> list[Curve]:
        """The curves that a client should hear of."""
        firsts = (own[0] for own in self.curves.values() if not (self.signal and self._may_be_noise(own[0])))
        return [curve for curve in firsts if not (self.is_flat(curve) or self._goes_both_ways(curve))][:NAMED]

    def _goes_both_ways(self, curve: Curve) -> bool:
        """Whether an interaction so outweighs its mean effect that it has no direction of its own."""
        return any(curve.values.name in one.names and curve.size < one.strength for one in self.interactions)

    @property
    def sentence(self) -> str:
        if not (leaders := self.leaders):
            return Said("No leading feature moves the prediction one way by itself.", self.interaction_lead)
        said: dict[Outcome, dict[str, list[str]]] = {}
        for curve in leaders:
            verb, own = curve.direction
            said.setdefault(curve.outcome, {}).setdefault(verb, []).append(own)
        subjects = [outcome.name if outcome == leaders[0].outcome else f"that of {outcome.label}" for outcome in said]
        predicates = (
            wording.clauses([f"{verb} {wording.listing(own)}" for verb, own in one.items()]) for one in said.values()
        )
        lead = "; ".join(map("{} {}".format, subjects, predicates))
        if self.signal == ():
            return Said(f"In the model, {lead}, but that may be chance.", "No single feature can be told from noise.")
        first = leaders[0].sentence if len(said) > 1 else f"It {leaders[0].predicate}."
        return Said(f"{wording.capital(lead)}.", first, self.interaction_lead if self.interactions else "")

    @property
    def interaction_lead(self) -> str:
        if not self.interactions:
            return "No two leading features are shown to interact."
        first, *others = (" and ".join(one.names) for one in self.interactions)
        return f"The strongest interaction is between {first}." if others else f"{first} interact."

    @property
    def _least_work(self) -> tuple[int, int]:
        return int(self.table["trees"].min()), int(self.table["rows"].min())

    @property
    def basis(self) -> str:
        """What the curves were computed from."""
        trees, rows = self._least_work
        every_tree, every_row = self.run.settings.trees, self.run.sweep.details.n_train
        model = self.run.name if trees >= every_tree else f"{trees:,} of the {every_tree:,} trees of {self.run.name}"
        return f"From {model}, on {'all' if rows == every_row else f'{rows:,} of the'} {every_row:,} training rows."

    @property
    def caveat(self) -> str:
        return f"{self.basis} The effects describe the model, and need not be causes."

    @property
    def is_exact(self) -> bool:
        trees, rows = self._least_work
        return trees >= self.run.settings.trees and rows == self.run.sweep.details.n_train

    def notes(self) -> Iterator[str]:
        told = self.leaders[:1] if self.signal != () else []
        firsts = [own[0] for own in self.curves.values() if own[0] not in told]
        yield from (self.says(curve) for curve in firsts if not self.is_flat(curve))
        if flat := [curve.values.name for curve in firsts if self.is_flat(curve)]:
            yield f"The prediction barely moves with {wording.listing(flat, 10)}."
        yield from (one.sentence for one in self.interactions)
        if local := [name for name, own in self.curves.items() if own[0].method == ALE]:
            yield (
                f"{wording.listing(local, 10)} {'are' if local[1:] else 'is'} correlated with other features, so "
                f"{METHOD_NAMES[ALE]} stand in for {METHOD_NAMES[PD]} there."
            )
        yield self.caveat

    def to_json(self) -> dict[str, Any]:
        firsts = [own[0] for own in self.curves.values()]
        return {
            "effects": [
                {"feature": one.values.name, "class": one.outcome.label, "method": one.method, "size": one.size}
                | {"shape": "flat" if self.is_flat(one) else one.shape, "sentence": self.says(one)}
                for one in firsts
            ],
            "interactions": [
                {"features": list(one.names), "class": one.outcome.label, "strength": one.strength}
                | {"sentence": one.sentence}
                for one in self.interactions
            ],
        }


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of those of some runs that have any."""

    runs: Sequence[Run]
    lead_run: Run | None
    signal: Sequence[str] | None

    def _stored(self, name: str) -> dict[str, pd.DataFrame]:
        tables = (stored_table(sweep, name) for sweep in dict.fromkeys(run.sweep for run in self.runs))
        return {key: rows for table in tables if table is not None for key, rows in table.groupby("run_id")}

    @cached_property
    def by_run(self) -> dict[str, RunEffects]:
        """By run id, the lead run first."""
        curves, surfaces = self._stored("effects"), self._stored("interactions")
        return {
            run.run_id: RunEffects(run, curves[run.run_id], surfaces.get(run.run_id), self._signal_of(run))
            for run in sorted(self.runs, key=lambda run: run is not self.lead_run)
            if run.run_id in curves
        }

    def _signal_of(self, run: Run) -> Sequence[str] | None:
        return self.signal if self.lead_run and run.sweep is self.lead_run.sweep else None

    @property
    def lead(self) -> RunEffects | None:
        return next(iter(self.by_run.values()), None)

    def table(self, name: str) -> pd.DataFrame | None:
        """As stored, but with the values of numeric features as numbers. None if no run has effects."""
        parts = [own.table if name == "effects" else own.surfaces for own in self.by_run.values()]
        if not any(part is not None for part in parts):
            return pd.DataFrame(columns=[*KEYS[name], "strength"]) if parts else None
        table = pd.concat(parts, ignore_index=True)
        columns = (column for run in self.runs for column in run.sweep.profile.features)
        numeric = {column.name for column in columns if column.role == "numeric" and not column.part}
        for side in ("",) if name == "effects" else ("_a", "_b"):
            text = table[f"value{side}"].astype(object)
            numbers = text.mask(table[f"feature{side}"].isin(numeric), table[f"position{side}"])
            table[f"value{side}"] = numbers.infer_objects()
        return table
