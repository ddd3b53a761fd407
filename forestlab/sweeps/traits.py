"""What sets sweeps of one target apart: how rows are held out, their columns, their rows, and their options."""

import zlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.conclusions.subjects import StoredTable
from forestlab.data.dataset import Dataset
from forestlab.errors import MissingArtifactError
from forestlab.parameters import FULL_TREES, PARAMETERS, Inputs, Naming, Parameter
from forestlab.profile import TIE_OPTIONS
from forestlab.records import Sweep, SweepDetails
from forestlab.sweeps.formats import sweep_options
from forestlab.weights import relative

# These show in the columns, the rows and the validation, whichever of them brought a change about.
_SEEN_IN_THE_DATA = {
    *("drop", "keep", "features", "task", "sheet", "header_row", "no_header", "decimal", "date_order", "encoding"),
    *("weight", *TIE_OPTIONS),
}
_SPLITTING = ("test_size", "split_seed", "stratify", "resplit")
_RECODING = ("na", "categorical")
_PHRASES = {"trees": "{} trees", "repeats": "{} repeats", "engine": "{} engine", "m": "m = {}", "models": "models {}"}
MODELS = PARAMETERS["models"].title
# Ever weaker as labels, since they often follow from another option.
WEAKNESS = {PARAMETERS[name].title: rank for rank, name in enumerate(("trees", "models", "repeats"), 1)}
# What an empty option comes to, which a rerun of one run spells out.
_AS_GOOD_AS_EMPTY = {"criterion": (["gini"], ["squared_error"]), "max_samples": ([1.0],)}
MOST_LETTERS = 28  # of the columns' names in a phrase
MOST_NAMED = 6


class Trait(NamedTuple):
    """How one sweep stands in one respect. Two sweeps are alike in it if their `key` is."""

    key: Hashable
    text: str  # under the respect's title, in a table
    phrase: str  # on its own, as in "without Sex"


@dataclass(frozen=True)
class Respect:
    """One way in which sweeps differ, with a trait for each."""

    title: str
    traits: Sequence[Trait]
    of_data: bool = False
    in_run_names: bool = False


class Content(NamedTuple):
    """Checksums of the target, of each feature in the table's order, and of the weights."""

    target: int
    features: tuple[int, ...]
    weights: int = 0

    @classmethod
    def of(cls, data: Dataset) -> Self:
        order = np.argsort(data.rows, kind="stable")  # An analyst's own model has its training rows first.
        target = pd.factorize(data.y[order])[0] if data.profile.classes else data.y[order]  # however they are spelled
        features, weights = tuple(zlib.crc32(column[order].tobytes()) for column in data.X.T), relative(data.weights)
        weighing = 0 if weights is None else zlib.crc32(weights[order].astype(np.float32).tobytes())
        return cls(zlib.crc32(target.tobytes()), features, weighing)


@dataclass(frozen=True)
class Recipe:
    """A sweep, stored or about to run, as far as it can differ from another."""

    options: Mapping[str, Any]
    details: SweepDetails
    content: Content | None
    split_key: str
    all_rows: bool = False

    @classmethod
    def of(cls, sweep: Sweep, *, with_content: bool = True) -> Self:
        options = sweep_options(sweep.details.spec, sweep.format)
        try:
            content = _content(StoredTable.of(sweep)) if with_content else None
        except MissingArtifactError:
            content = None
        return cls(options, sweep.details, content, sweep.split_key, bool(sweep.all_rows_of))

    @property
    def checksums(self) -> dict[str, int]:
        names = (column.name for column in self.details.report.features)
        return dict(zip(names, self.content.features, strict=True)) if self.content else {}


@lru_cache(maxsize=1024)
def _content(table: StoredTable) -> Content:
    return Content.of(table.load())


def differences(recipes: Sequence[Recipe]) -> list[Respect]:
    """The respects in which these are not all alike, the weightiest first. Phrases take the first as the norm."""
    idle = _SPLITTING if len({one.split_key for one in recipes}) == 1 else ()
    options = [
        _option(each, recipes)
        for each in PARAMETERS.values()
        if each.group not in (Inputs, Naming) and each.name not in {*_SEEN_IN_THE_DATA, *idle}
    ]
    recoded = any(len(set(_values(PARAMETERS[name], recipes))) > 1 for name in _RECODING)
    data = [
        _validation(recipes),
        _weights(recipes),
        _columns(recipes),
        _rows(recipes),
        *([] if recoded else [_edits(recipes)]),
    ]
    found = [
        _fitted_on(recipes),
        *data,
        *sorted(options, key=lambda respect: (respect.in_run_names, WEAKNESS.get(respect.title, 0))),
    ]
    found = [respect for respect in found if len({trait.key for trait in respect.traits}) > 1]
    # A test file, or an analyst's own split, shows in no option.
    splits = _splits(recipes)
    unexplained = not any(respect.of_data and respect.title != "Columns" for respect in found)
    return [*found, splits] if unexplained and len({trait.key for trait in splits.traits}) > 1 else found


def _fitted_on(recipes: Sequence[Recipe]) -> Respect:
    texts = ["all rows" if one.all_rows else "training rows" for one in recipes]
    return Respect("Fitted on", [Trait(text, text, text) for text in texts], of_data=True)


def _validation(recipes: Sequence[Recipe]) -> Respect:
    texts: dict[Hashable, str] = {}

    def trait(one: Recipe) -> Trait:
        kind, text = one.details.report.validation.kind, one.details.split_text or "random rows"
        # A renamed column of groups or times still parts the rows in the same place.
        text = text if kind == "rows" else texts.setdefault((kind, one.split_key), text)
        return Trait(text, text, text)

    return Respect("Held out", list(map(trait, recipes)), of_data=True)


def _weights(recipes: Sequence[Recipe]) -> Respect:
    first: dict[Hashable, int] = {}

    def trait(one: Recipe) -> Trait:
        if (weighting := one.details.report.weighting) is None:
            return Trait(None, "none", "unweighted")
        name, content = weighting.column, one.content
        if content and first.setdefault((name, content.target), content.weights) != content.weights:
            return Trait((name, content.weights), f"{name}, changed", f"weighted by a changed {name}")
        return Trait(name, name, f"weighted by {name}")

    return Respect("Weights", list(map(trait, recipes)), of_data=True)


def _own_names(one: Recipe, first: Recipe) -> list[str]:
    """Its features, each under the name that the first table has for the same values."""
    own, known = one.checksums, first.checksums
    renamed = {checksum: name for name, checksum in known.items() if name not in own}
    return [name if name in known else renamed.get(own.get(name, -1), name) for name in one.details.features]


def _few(names: Sequence[str]) -> str:
    return text if len(text := wording.listing(names)) <= MOST_LETTERS or not names[1:] else ""


def _columns(recipes: Sequence[Recipe]) -> Respect:
    used = [_own_names(one, recipes[0]) for one in recipes]
    users = Counter(name for names in used for name in set(names))
    varying = [name for name in dict.fromkeys(name for names in used for name in names) if users[name] < len(used)]

    def trait(names: Sequence[str]) -> Trait:
        own = frozenset(names)
        # The first is set against all the others, and each of those against the first.
        apart = own.symmetric_difference(used[0]) or set(varying)
        sides = {
            word: found
            for word, has in (("with", True), ("without", False))
            if (found := [name for name in varying if name in apart and (name in own) == has])
        }
        short = [f"{word} {_few(found)}" for word, found in sides.items() if _few(found)]
        size = wording.count(len(own), "feature")
        whole = f"all {size}" if len(own) == len(users) else f"only {_few(names)}" if _few(names) else size
        if len(own) < len(sides.get("without", ())):
            sides, short = {"only": list(names)}, []
        elif len(own) == len(users) < 2 * len(varying):
            short = []
        text = "; ".join(f"{word} {wording.listing(found, MOST_NAMED)}" for word, found in sides.items())
        return Trait(own, f"{size}, {text}", ", ".join(short) if len(short) == len(sides) else whole)

    return Respect("Columns", list(map(trait, used)), of_data=True)


def _size(one: Recipe) -> int:
    return one.details.n_train + one.details.n_test


def _rows(recipes: Sequence[Recipe]) -> Respect:
    targets = list(dict.fromkeys((_size(one), one.content.target) for one in recipes if one.content))

    def trait(one: Recipe) -> Trait:
        alike = [target for size, target in targets if size == _size(one)]
        version, size = alike.index(one.content.target) if one.content else 0, wording.count(_size(one), "row")
        phrase = "rows changed" if version else "original rows" if alike[1:] else size
        return Trait((size, version), size + (", reordered or with other targets" if version else ""), phrase)

    return Respect("Rows", list(map(trait, recipes)), of_data=True)


def _edits(recipes: Sequence[Recipe]) -> Respect:
    """Features whose values are not those of the first sweep that has the same rows."""
    first: dict[Hashable, int] = {}

    def trait(one: Recipe) -> Trait:
        sums, rows = one.checksums, one.content and one.content.target
        used = (name for name in one.details.features if name in sums)
        if not (names := [name for name in used if first.setdefault((rows, name), sums[name]) != sums[name]]):
            return Trait((), "original", "original values")
        phrase = f"{_few(names) or wording.count(len(names), 'column')} changed"
        return Trait(tuple(sums[name] for name in names), f"{wording.listing(names, MOST_NAMED)} changed", phrase)

    return Respect("Values", list(map(trait, recipes)), of_data=True)


def _splits(recipes: Sequence[Recipe]) -> Respect:
    keys = list(dict.fromkeys(one.split_key for one in recipes))
    names = [f"split {keys.index(one.split_key) + 1}" for one in recipes]
    texts = (
        f"{name}: {wording.count(one.details.n_test, 'test row')}" for name, one in zip(names, recipes, strict=True)
    )
    return Respect("Split", list(map(Trait, names, texts, names)), of_data=True)


def _values(parameter: Parameter, recipes: Sequence[Recipe]) -> list[Any]:
    values = [one.options.get(parameter.name, parameter.default) for one in recipes]
    if parameter.name == "ordinal":  # It matters only for the text columns that they all use.
        shared = set.intersection(*(set(one.details.features) & one.details.report.unordered(()) for one in recipes))
        values = [sorted(shared - one.details.report.unordered(own)) for one, own in zip(recipes, values, strict=True)]
    values = [None if value in _AS_GOOD_AS_EMPTY.get(parameter.name, ()) else value for value in values]
    return [tuple(value) if isinstance(value, list) else value for value in values]


def _option(parameter: Parameter, recipes: Sequence[Recipe]) -> Respect:
    def trait(value: Any) -> Trait:
        label = parameter.label
        if isinstance(value, bool):
            return Trait(value, wording.setting_text(value), label if value else f"{label}: no")
        if value in (None, ()):
            text = parameter.automatic or "none"
            return Trait(None, text, f"no {label}" if text == "none" else f"default {parameter.term}")
        values = [(parameter.choices or {}).get(one, wording.value_text(one)) for one in _as_tuple(value)]
        short = ", ".join(values[:4]) + ("…" if values[4:] else "")
        phrase = _PHRASES.get(parameter.name, f"{label} {{}}").format(short)
        return Trait(frozenset(values), ", ".join(values), "1 repeat" if phrase == "1 repeats" else phrase)

    of_data = parameter.name in (*_SPLITTING, *_RECODING)
    values = _values(parameter, recipes)
    if not of_data:
        # The options that stand in for an analyst's own model are not what it was fitted with.
        swept = [value for value, one in zip(values, recipes, strict=True) if not one.details.estimator]
        values = [
            swept[0] if swept and one.details.estimator else own for own, one in zip(values, recipes, strict=True)
        ]
    traits = list(map(trait, values))
    # A race is judged at the size of a plain grid, so the two can be tuned as one.
    raced = parameter.name == "trees" and set(values) <= {"auto", FULL_TREES}
    return Respect(parameter.title, traits, of_data, bool(parameter.tag) or parameter.name == "models" or raced)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
