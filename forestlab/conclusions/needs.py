"""Needed, or only related? What the model loses without a feature, and how few features will do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from os.path import commonprefix
from typing import Any, Literal

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.conclusions.features import NOISE_ALLOWANCE, half_width
from forestlab.conclusions.held_out import floats, read
from forestlab.conclusions.stats import ALPHA, holm, t_above
from forestlab.io.writing import to_records
from forestlab.parameters import Task
from forestlab.records import Sweep
from forestlab.wording import Said

QUESTION = "Which features are needed?"
HOW_TO_START = "with forestlab needed ID, fl.needed(result) or the button on the Features page"
SLIGHT = 0.01  # of the least loss: an excess that is not worth a feature
MOST_OF_THE_GAIN = 0.9
Finding = Literal["needed", "one of them", "replaceable", "not shown"]


@dataclass(frozen=True, kw_only=True)
class Need:
    """A feature, or a group left out together. `rise` is in the held-out MSE or Brier score, with its 95% interval."""

    features: tuple[str, ...]
    kind: str  # feature, correlated or one-hot
    finding: Finding  # "replaceable" is a member of a group that is "one of them"
    rise: float
    lower: float
    upper: float
    p: float  # one-sided, and adjusted for every feature and group
    permutation: float  # a group's importance when its columns are permuted together
    permutation_lower: float
    permutation_upper: float

    @property
    def name(self) -> str:
        if self.kind == "one-hot" and len(stem := commonprefix(self.features)) > 1:  # noqa: RUF071
            return f"{stem}*"
        return wording.listing(self.features, 3)

    @property
    def label(self) -> str:
        """Short enough for an axis."""
        first, *others = self.features
        if not others or self.name.endswith("*"):
            return self.name
        return f"{first} + {len(others)} more" if others[1:] else f"{first} + {others[0]}"


@dataclass(frozen=True, eq=False)
class Selection:
    """The cross-validated loss against the number of features kept, from none to all."""

    curve: pd.DataFrame
    order: tuple[str, ...]
    task: Task | None

    @cached_property
    def size(self) -> int:
        """The fewest features that are as good as any number. 0 unless some number is clearly better than a guess."""
        loss, se, df, excess, excess_se = (
            floats(self.curve, name) for name in ("loss", "gain_se", "df", "excess", "excess_se")
        )
        if not (t_above(loss[0] - loss, NOISE_ALLOWANCE * se, df) < ALPHA / (len(loss) - 1)).any():
            return 0
        good = excess <= np.maximum(NOISE_ALLOWANCE * excess_se, SLIGHT * loss.min())
        return int(self.curve["features"].to_numpy()[1:][good[1:]][0])

    @property
    def features(self) -> tuple[str, ...]:
        return self.order[: self.size]

    @property
    def table(self) -> pd.DataFrame:
        """The curve, with the features that each size adds to the one before."""
        sizes = [0, *self.curve["features"]]
        return self.curve.assign(adds=[", ".join(self.order[a:b]) for a, b in pairwise(sizes)])

    @property
    def notes(self) -> list[str]:
        """The yet smaller set that does most of the work, if there is one."""
        loss = floats(self.curve, "loss")
        at = int(np.argmax(loss[0] - loss >= MOST_OF_THE_GAIN * (loss[0] - loss.min())))
        if not 0 < (size := int(self.curve["features"].iloc[at])) < self.size:
            return []
        own, guess = (_loss_text(one, self.task) for one in (loss[at], loss[0]))
        return [
            f"With only {wording.listing(self.order[:size])}, the {wording.loss_word(self.task)} is {own}, "
            f"which keeps most of the gain over a guess ({guess})."
        ]

    @property
    def sentence(self) -> str:
        if not self.size:
            return "No set of features is shown to predict better than a guess that uses none."
        loss, total = self.curve.set_index("features")["loss"], len(self.order)
        figure = f"cross-validated {wording.loss_word(self.task)} {_loss_text(loss[self.size], self.task)}"
        if self.size == total:
            return f"No smaller set is as good as all the features ({figure})."
        return (
            f"{self.size:,} of the {total:,} features {'is' if self.size == 1 else 'are'} as good as all "
            f"({figure}, against {_loss_text(loss[total], self.task)}): {wording.listing(self.features, 10)}."
        )


@dataclass(frozen=True, eq=False)
class Needs:
    """From the tables of a job on the sweep, or else from the sweep's own."""

    sweep: Sweep
    job: Sweep | None = None

    def _read(self, name: str) -> pd.DataFrame | None:
        owner = self.job or self.sweep
        return read(owner, name) if name in owner.tables else None

    @cached_property
    def _stored(self) -> pd.DataFrame | None:
        return self._read("needs")

    @property
    def measured(self) -> bool:
        return self._stored is not None

    @property
    def measure(self) -> str:
        return wording.loss_word(self.sweep.task)

    def shown_rise(self, need: Need) -> tuple[float, float, float]:
        """The rise and its limits, in the Brier score or the RMSE."""
        loss, task = 0.0 if self._stored is None else self._stored["loss"].iloc[0], self.sweep.task
        rise, lower, upper = (
            float(wording.shown_gap(one, loss, loss + need.rise, task)) for one in (need.rise, need.lower, need.upper)
        )
        return rise, lower, upper

    def texts(self, need: Need) -> tuple[str, str]:
        """The rise and its interval, to the decimals that the interval's width warrants."""
        figures = self.shown_rise(need)
        rise, lower, upper = (wording.number(one, 2, like=figures[2] - figures[1]) for one in figures)
        return rise, f"({lower} to {upper})"

    @cached_property
    def tested(self) -> tuple[Need, ...]:
        """The largest rise first."""
        if self._stored is None:
            return ()
        sets = self._stored.drop_duplicates("set")
        members = [tuple(names) for _, names in self._stored.groupby("set")["feature"]]
        rise, se, df, together = (floats(sets, name) for name in ("rise", "se", "df", "permutation"))
        # The leaders were picked on these same rows, so the features that were passed over count as tests too.
        passed_over = np.ones(len(self.sweep.details.features) - self._stored["feature"].nunique())
        p = holm(np.append(t_above(rise, NOISE_ALLOWANCE * se, df), passed_over))[: len(sets)]
        findings = _findings(members, sets["kind"].tolist(), (p < ALPHA).tolist())
        half, together_half = half_width(se, df), half_width(floats(sets, "permutation_se"), df)
        figures = {"rise": rise, "lower": rise - half, "upper": rise + half, "p": p, "permutation": together}
        figures |= {"permutation_lower": together - together_half, "permutation_upper": together + together_half}
        return tuple(
            Need(
                features=members[i],
                kind=sets["kind"].iloc[i],
                finding=findings[i],
                **{name: float(values[i]) for name, values in figures.items()},
            )
            for i in np.argsort(-rise, kind="stable")
        )

    @property
    def needed(self) -> tuple[Need, ...]:
        """The features and one-hot sets that nothing else makes up for."""
        return tuple(need for need in self.tested if need.finding == "needed" and need.kind != "correlated")

    @property
    def one_of(self) -> tuple[Need, ...]:
        """The groups that are needed, though no one member is."""
        return tuple(need for need in self.tested if need.finding == "one of them")

    @property
    def groups(self) -> tuple[Need, ...]:
        return tuple(need for need in self.tested if need.kind != "feature")

    @property
    def features(self) -> list[str] | None:
        return [name for need in self.needed for name in need.features] if self.measured else None

    @cached_property
    def selection(self) -> Selection | None:
        curve, order = self._read("selection_curve"), self._read("selection_order")
        return None if curve is None or order is None else Selection(curve, tuple(order["feature"]), self.sweep.task)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([vars(need) | {"features": ", ".join(need.features)} for need in self.tested])

    @property
    def model(self) -> str:
        """What was refitted: the run, or the ensemble whose settings come nearest to its own."""
        if self._stored is None:
            return ""
        run, nearest = self._stored.iloc[0][["run", "nearest"]]
        return f"the ensemble nearest to {run}" if nearest else run

    @property
    def basis(self) -> str:
        """What the rises are measured against."""
        if self._stored is None:
            return ""
        trees, loss = self._stored.iloc[0][["trees", "loss"]]
        whole = f"with every feature its held-out {self.measure} is {_loss_text(loss, self.sweep.task)}"
        return f"Each is {self.model} with {trees} trees; {whole}."

    @property
    def sentence(self) -> str:
        if not self.measured:
            return Said("This is not measured yet.", f"It takes refits of its own. Start them {HOW_TO_START}.")
        parts = []
        if names := [_spelled(need) for need in self.needed]:
            parts += [
                f"The model needs {wording.listing(names)}.",
                f"It is worse without {'each' if names[1:] else 'it'}.",
            ]
        for need in self.one_of:
            who, which = "it" if parts else "the model", "any" if need.features[2:] else "either"
            parts.append(f"Of {wording.listing(need.features, 5)} {who} needs {which}, but one of them.")
        fewer = [self.selection.sentence] if self.selection else []
        none = "No one feature is shown to be needed.", "The others may make up for each, or the rows are too few."
        if not parts and self.selection and 0 < self.selection.size < len(self.selection.order):
            return Said(f"You can keep just {wording.count(self.selection.size, 'feature')}.", *fewer, *none)
        return Said(*(parts or none), *fewer)

    @property
    def notes(self) -> list[str]:
        if self._stored is None:
            return []
        certain = (*self.needed, *self.one_of)
        shown = "; ".join(
            f"{' '.join(self.texts(need))} without {_spelled(need)}" for need in certain or self.tested[:1]
        )
        loss = _loss_text(self._stored["loss"].iloc[0], self.sweep.task)
        start = f"The held-out {self.measure} of {self.model}, {loss}, rises by"
        notes = [f"{start} {shown}{'' if certain else ', the most of any, which may be chance'}. Intervals are 95%."]
        if spare := [need.name for need in self.tested if need.finding == "not shown" and need.kind != "correlated"]:
            notes.append(
                f"Leaving out {wording.listing(spare, 4, 'or')} did no clear harm, one at a time. Dropping several may."
            )
        return notes + (self.selection.notes if self.selection else [])

    def to_json(self) -> dict[str, Any]:
        found = self.selection
        curve = found and {"features": list(found.features), "curve": to_records(found.curve)}
        tested = to_records(self.table.assign(features=[list(need.features) for need in self.tested]))
        return {
            "needed_one_of": [list(need.features) for need in self.one_of] if self.measured else None,
            "feature_needs": tested if self.measured else None,
            "smallest_set": curve,
        }


def _loss_text(loss: float, task: Task | None) -> str:
    return wording.number(wording.shown(loss, task))


def _findings(members: Sequence[tuple[str, ...]], kinds: Sequence[str], missed: Sequence[bool]) -> list[Finding]:
    alone = {own[0] for own, kind, harm in zip(members, kinds, missed, strict=True) if harm and kind == "feature"}
    shared = [
        own
        for own, kind, harm in zip(members, kinds, missed, strict=True)
        if harm and kind == "correlated"
        if alone.isdisjoint(own)
    ]

    def finding(own: tuple[str, ...], harm: bool) -> Finding:
        if harm:
            return "one of them" if own in shared else "needed"
        return "replaceable" if any(own[0] in group for group in shared) else "not shown"

    return list(map(finding, members, missed))


def _spelled(need: Need) -> str:
    words = {"one-hot": f"{need.name} (one-hot)", "correlated": f"the group of {need.name}"}
    return words.get(need.kind, need.name)
