"""A run's error in each subgroup of the held-out rows, and the subgroups that do clearly worse than the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from forestlab import wording
from forestlab.arrays import Floats, Mask
from forestlab.conclusions.held_out import Part, losses, rows_text, scored_parts
from forestlab.conclusions.stats import ALPHA, Dependence, Z, holm, t_above, t_quantile, wilson
from forestlab.conclusions.validation import counted_units
from forestlab.errors import ForestlabError
from forestlab.io.writing import to_records
from forestlab.records import Run
from forestlab.weights import mean, per_row
from forestlab.wording import Said

FEWEST = 5  # rows on either side of a test
FEWEST_UNITS = 1.5  # a period seldom ends where a block does
MOST_NAMED = 3


def row_losses(run: Run, part: Part | None, test_file: bool) -> pd.DataFrame:
    """`loss`, `baseline`, `trained` and any `unit` and `weight` by held-out row. A test file's count from −1 down."""
    frames, units = [], 0
    for each in scored_parts(run, part):
        own, guess = losses(run, each, "error"), losses(run, each, "baseline")
        assert own is not None
        columns: dict[str, Any] = {"loss": own.by_row, "baseline": guess.by_row if guess else math.nan}
        columns["trained"] = each != "test"
        if own.weights is not None:
            columns["weight"] = own.weights
        if own.units is not None:
            columns["unit"], units = own.units + units, units + int(own.units.max()) + 1
        frames.append(pd.DataFrame(columns, index=~own.rows if test_file and each == "test" else own.rows))
    if not frames:
        raise ForestlabError(f"{run.name} has no predictions for rows that it did not see, so no error by subgroup.")
    rows = pd.concat(frames)
    return rows[~rows.index.duplicated()]


def _interval(
    loss: Floats, inside: Mask, ties: Dependence, classes: bool, floor: float, luck: float
) -> tuple[float, float]:
    """Wilson's for a rate. For squared errors it is symmetric in the logarithm, and at least `floor` varied."""
    own, units = ties.mean(loss, inside), ties.count(inside)
    if units < FEWEST_UNITS:
        return math.nan, math.nan
    rows = inside.sum() / (ties.inflation(inside.astype(float), loss - own) * luck)
    if classes:
        low, high = wilson(own, rows if ties.units is None else rows * (Z / t_quantile(units - 1)) ** 2)
        return float(low), float(high)
    factor = math.exp(min(100, t_quantile(units - 1) * math.sqrt(max(floor, ties.variation(loss, inside)) / rows)))
    return own / factor, own * factor


def _worse(loss: Floats, inside: Mask, ties: Dependence, classes: bool) -> float:
    """The one-sided p-value of a higher mean loss inside than outside. NaN if either side is too small."""
    outside = ~inside
    sizes, units = np.array([inside.sum(), outside.sum()]), min(ties.count(inside), ties.count(outside))
    if sizes.min() < FEWEST or units < FEWEST_UNITS:
        return math.nan
    own, rest = ties.mean(loss, inside), ties.mean(loss, outside)
    if own <= rest:
        return 1.0
    factors, means = np.where(inside, 1 / sizes[0], -1 / sizes[1]), np.where(inside, own, rest)
    residuals = loss - means if classes else np.divide(loss, means, out=np.ones_like(loss), where=means > 0) - 1
    # Taken about each side's own mean, so that a real gap does not pass for likeness within units.
    inflation = Dependence.of(residuals, ties.units, ties.weights).inflation(factors, residuals)
    # That floor rests on every unit, and not on the smaller side's alone.
    df = units - 1 if ties.units is None else max(1.0, ties.count(np.ones_like(inside)) - 2)
    if classes:
        z = _rate_gap(sizes * [own, rest] / inflation, sizes / inflation)
        return float(t_above(z, 1, math.inf if ties.units is None else df))
    # Squared errors have a long tail. The worst row is set aside, so that one wild miss cannot condemn its subgroup,
    # and both sides are taken to vary as much as the more varied, since few rows seldom show their tail.
    kept = inside.copy()
    kept[np.argmax(inside * loss * per_row(ties.weights, loss.size))] = False
    own, sizes[0] = ties.mean(loss, kept), sizes[0] - 1
    if not own or not rest:
        return 0.0 if np.count_nonzero(loss[kept]) >= FEWEST and sizes[0] <= sizes[1] else 1.0
    spread = max(ties.variation(loss, kept), ties.variation(loss, outside)) * (1 / sizes).sum() * inflation
    return float(t_above(math.log(own / rest), math.sqrt(spread), df))


def _rate_gap(wrong: Floats, rows: Floats) -> float:
    """The root of the likelihood-ratio statistic for a first rate above the second, corrected for continuity."""
    expected = rows * wrong.sum() / rows.sum()
    wrong = expected + max(0.0, wrong[0] - expected[0] - 0.5) * np.array([1, -1])
    deviance = special.kl_div(wrong, expected) + special.kl_div(rows - wrong, rows - expected)
    return math.sqrt(max(0.0, 2 * deviance.sum()))


def subgroup_table(rows: pd.DataFrame, labels: pd.Series, classes: bool) -> pd.DataFrame:
    """For `row_losses` and each one's subgroup. Errors are rates, or RMSEs; `p` is adjusted for the table's tests."""
    loss, guess, codes = rows["loss"].to_numpy(), rows["baseline"].to_numpy(), labels.cat.codes.to_numpy()
    ties = Dependence.of(loss, *(rows[name].to_numpy() if name in rows else None for name in ("unit", "weight")))
    members = {labels.cat.categories[code]: codes == code for code in np.unique(codes)}
    floor = sum(ties.variation(loss, inside) * inside.mean() for inside in members.values())
    found = []
    for name, inside in members.items():
        # As in `worth`, the luck of a group that also trained the model counts twice.
        luck = 1.0 if ties.units is None else 1 + rows["trained"].to_numpy()[inside].mean()
        errors = ties.mean(loss, inside), *_interval(loss, inside, ties, classes, floor, luck)
        beside = math.nan if inside.all() else ties.mean(loss, ~inside), ties.mean(guess, inside)
        shown = np.power([*errors, *beside], 1 if classes else 0.5)
        found.append((name, int(inside.sum()), *shown, _worse(loss, inside, ties, classes)))
    table = pd.DataFrame(found, columns=["subgroup", "rows", "error", "low", "high", "rest", "baseline", "p"])
    tested = table["p"].notna()
    table.loc[tested, "p"] = holm(table["p"][tested])
    return table.assign(worse=table["p"] < ALPHA)


@dataclass(frozen=True, kw_only=True, eq=False)
class Subgroups:
    run: Run = field(repr=False)
    column: str
    parts: tuple[Part, ...]
    table: pd.DataFrame  # subgroup, rows, error, low, high, rest, baseline, p, worse
    overall: float
    unknown: int  # held-out rows whose value is not known
    dependent: bool

    @property
    def metric(self) -> str:
        return "rmse" if self.run.sweep.task == "regression" else "error"

    @property
    def measure(self) -> str:
        return wording.error_word(self.run.sweep.task)

    @property
    def question(self) -> str:
        return f"Does the error differ by {self.column}?"

    @property
    def worse(self) -> list[str]:
        """The worst first."""
        return self.table[self.table["worse"]].sort_values("error", ascending=False)["subgroup"].tolist()

    def text(self, error: float) -> str:
        return wording.metric_text(self.metric, error, self.run.sweep.task)

    @staticmethod
    def remark(row: Mapping[Any, Any]) -> str:
        return "clearly worse" if row["worse"] else "not tested" if math.isnan(row["p"]) else ""

    @property
    def baseline_note(self) -> str:
        guess = "training mean" if self.metric == "rmse" else "commonest class"
        return f"The baseline is the {self.measure} of always guessing the {guess}."

    @property
    def sentence(self) -> str:
        table, text = self.table.set_index("subgroup"), self.text
        if worse := self.worse:
            first = table.loc[worse[0]]
            return Said(
                f"Trust the model less where {self.column} is {_either(worse)}.",
                f"For “{worse[0]}” the {self.measure} is "
                f"{text(first['error'])}, against {text(first['rest'])} for the other rows "
                f"({wording.p_text(first['p'])}).",
            )
        tested = table[table["p"].notna()]
        if tested.empty:
            why = "forms only one subgroup" if len(table) == 1 else f"has too few {self._units} in its subgroups"
            return f"This cannot be told: {self.column} {why}."
        highest = tested["error"].idxmax()
        return Said(
            f"No subgroup of {self.column} does clearly worse.",
            f"The highest {self.measure} is "
            f"{text(tested['error'].max())}, for “{highest}”, and it could be up to {text(tested['high'][highest])}. "
            f"Over all rows it is {text(self.overall)}.",
        )

    @property
    def _units(self) -> str:
        return counted_units(self.run.sweep) if self.dependent else "rows"

    @property
    def notes(self) -> list[str]:
        sweep, tested = self.run.sweep, int(self.table["p"].notna().sum())
        rows = rows_text(self.parts, int(self.table["rows"].sum()))
        untested = len(self.table) - tested
        notes = (
            (f"{self.run.name}, on {rows}, with 95% intervals.", True),
            (f"Intervals and tests count {self._units}, not rows.", self.dependent),
            (f"“Clearly worse” allows for the {tested} subgroups looked at.", tested > 1),
            (f"Too few {self._units} to test: {wording.count(untested, 'subgroup')}.", tested and untested),
            (f"Left out: {wording.count(self.unknown, 'row')} whose {self.column} is not stored.", self.unknown),
            (
                "Any model errs most at the extremes of its own target.",
                self.column == sweep.target and sweep.task == "regression",
            ),
        )
        return [note for note, applies in notes if applies]

    def to_json(self) -> dict[str, Any]:
        return {
            "run_id": self.run.run_id,
            "column": self.column,
            "metric": self.metric,
            "parts": list(self.parts),
            "overall": self.overall,
            "worse": self.worse,
            "sentence": self.sentence,
            "notes": self.notes,
            "rows": to_records(self.table),
        }


def _either(names: Sequence[str]) -> str:
    return wording.listing((f"“{name}”" for name in names), MOST_NAMED, "or")


def by_subgroup(run: Run, labels: pd.Series, part: Part | None = None, *, test_file: bool = False) -> Subgroups:
    """`labels` is a named categorical, indexed as `row_losses` is. Without a `part`, every held-out row counts."""
    rows = row_losses(run, part, test_file)
    labels = labels.reindex(rows.index)
    known, classes = labels.notna(), run.sweep.task == "classification"
    if not known.any():
        raise ForestlabError(f"{labels.name!r} is not known for any held-out row of {run.name}.")
    return Subgroups(
        run=run,
        column=str(labels.name),
        parts=tuple(scored_parts(run, part)),
        table=subgroup_table(rows[known], labels[known], classes),
        overall=mean(rows["loss"][known], rows[known].get("weight")) ** (1 if classes else 0.5),
        unknown=int((~known).sum()),
        dependent="unit" in rows,
    )
