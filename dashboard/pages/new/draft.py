"""The sweep that the address describes, with its uploaded files. The form shows it, and Start orders the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from forestlab.data.dataset import Dataset, decode
from forestlab.data.loading import load, preview
from forestlab.errors import ForestlabError
from forestlab.io.sources import BUILTIN
from forestlab.parameters import PARAMETERS, Task
from forestlab.profile import DataProfile
from forestlab.records import Sweep
from forestlab.store import Store
from forestlab.sweeps.lookup import locate, stored_spec
from forestlab.sweeps.plan import feature_names
from forestlab.sweeps.rerun import OF_ONE_TASK, giving_way, narrowed, suited, varied, varied_data
from forestlab.sweeps.spec import SweepSpec, make_spec
from forestlab.wording import listed

from ... import uploads
from ...frame.view import View
from ...jobs import Order
from ...options import ROLE, as_text
from . import fields, holding_out

PREVIEW_ROWS = 6
ROLE_OPTIONS = {"drop": ("ignored",), "keep": ("feature", "categorical"), "categorical": ("categorical",)}


@dataclass(frozen=True)
class Fresh:
    """An upload or a built-in table, read from the start."""

    view: View
    location: str  # a built-in name, or the path of an upload

    @property
    def name(self) -> str:
        return Path(self.location).name

    @property
    def base(self) -> SweepSpec:
        builtin = BUILTIN.get(self.location)
        return SweepSpec(target=builtin.target if builtin else None)

    def preview(self) -> pd.DataFrame:
        return _preview(self.location, options=make_spec(self._reading()).read_options, rows=PREVIEW_ROWS)

    def profile(self) -> DataProfile:
        return self._dataset().profile

    def used(self) -> tuple[str, ...]:
        return feature_names(self.base, self.profile())

    def resolve(self) -> tuple[SweepSpec, Dataset]:
        return make_spec(self._options()), self._dataset()

    def order(self) -> Order:
        return Order(f"Sweep {self.view.text('name') or self.name}", "sweep", self._options())

    def _reading(self) -> dict[str, Any]:
        return _typed(self.view, fields.placed("reading"), self.base)

    def _table(self) -> dict[str, Any]:
        roles = _roles(self.view)
        options = {option: [name for name in roles if roles[name] in kinds] for option, kinds in ROLE_OPTIONS.items()}
        token = self.view.text("test")
        test = str(uploads.find(token)) if token else None
        chosen = _typed(self.view, ["target", "task", "weight"], self.base) | holding_out.options(self.view, self.base)
        source = {"data": self.location, "target": self.base.target, "test_file": test}
        return source | self._reading() | options | chosen

    def _options(self) -> dict[str, Any]:
        return self._table() | _grid_options(self)

    def _dataset(self) -> Dataset:
        spec = make_spec(self._table())
        return _load(self.location, target=spec.target, options=spec.read_options, test=spec.test_file)


@dataclass(frozen=True)
class Stored:
    """A stored sweep or run with changes: a rerun, which needs no file and is linked to its original."""

    view: View
    item_id: str
    sweep: Sweep
    base: SweepSpec

    @property
    def name(self) -> str:
        return self.sweep.data_name

    def preview(self) -> pd.DataFrame:
        return _snapshot_preview(self.view.store, self.sweep)

    def profile(self) -> DataProfile:
        return self._varied(self._table())[1].profile

    def used(self) -> tuple[str, ...]:
        spec, dataset = self._varied(self._table())
        return feature_names(spec, dataset.profile)

    def resolve(self) -> tuple[SweepSpec, Dataset]:
        return self._varied(self._options())

    def order(self) -> Order:
        options = self._options()
        title = f"Rerun {self.sweep.name}" + (" with changes" if options else "")
        return Order(title, "rerun", {"id": self.item_id, **options})

    def _table(self) -> dict[str, Any]:
        options, roles = _typed(self.view, ["target", "task", "na", "ordinal", "weight"], self.base), _roles(self.view)
        options |= holding_out.options(self.view, self.base)
        if lost := [mark for mark in self.base.na if mark not in make_spec({"na": options.get("na", [mark])}).na]:
            raise ForestlabError(
                f"The stored table no longer holds the cells that were marked {listed(lost)}. Put that back in --na, "
                "or start a new sweep from the file."
            )
        if categorical := [name for name, role in roles.items() if role == "categorical"]:
            options["categorical"] = categorical
        if roles or (self.base.features and "target" in options):
            profile = self.sweep.profile
            everything = [*(column.name for column in profile.features), profile.target]
            names = dict.fromkeys([*(self.base.features or everything), *roles])
            target = options.get("target", self.base.target)
            taken = target, options.get("weight")
            options["features"] = [name for name in names if roles.get(name) != "ignored" and name not in taken]
            if not options["features"]:
                raise ForestlabError("Every column is left out, so there is nothing to grow trees on.")
        return self._as_shown(options, ["task"], self.sweep.task)

    def _options(self) -> dict[str, Any]:
        profile = self.profile()
        names = ["models", *shown(self, "main", "more"), *["positive"] * (self.base.positive in profile.classes)]
        return self._as_shown(self._table() | _grid_options(self), names, profile.task)

    def _as_shown(self, options: dict[str, Any], names: Sequence[str], task: Task | None) -> dict[str, Any]:
        """A rerun lets stored options give way to new ones. Those that the form still shows are ordered instead."""
        stale = giving_way(self.base, options) | dict.fromkeys(OF_ONE_TASK if task != self.sweep.task else ())
        kept = {name: getattr(self.base, name) for name in names if name in stale}
        return {name: value for name, value in kept.items() if value != stale[name]} | options

    def _varied(self, options: dict[str, Any]) -> tuple[SweepSpec, Dataset]:
        dataset = _varied_data(self.view.store, self.sweep, self.base, varied(self.base, self._table()))
        return suited(varied(self.base, options), options, self.sweep.task, dataset.profile.task), dataset


Draft = Fresh | Stored


def draft(view: View) -> Draft | None:
    """`data` in the address is `upload:TOKEN`, `builtin:NAME` or `stored:ID`. It is never a path."""
    kind, _, key = view.text("data").partition(":")
    if kind == "upload":
        return Fresh(view, str(uploads.find(key)))
    if kind == "builtin" and key in BUILTIN:
        return Fresh(view, key)
    if kind == "stored":
        source = locate(view.store, key)
        spec = stored_spec(source.sweep)
        if source.sweep.details.estimator:
            raise ForestlabError(
                f"{source.sweep.name} tracks a model that was fitted elsewhere. It can be rerun only as it is."
            )
        return Stored(view, source.id, source.sweep, narrowed(spec, source.run.settings) if source.run else spec)
    if kind:
        raise ForestlabError("The address names no upload, built-in table or stored sweep. Choose one here.")
    return None


def shown(sweep: Draft, *places: str) -> list[str]:
    """The fields in these places of the form that apply to the sweep, or that the address sets all the same."""
    tasks = (None, sweep.profile().task)
    # A blind sweep's reruns stay blind, and a test file takes the place of a split.
    settled = ["blind"] if sweep.base.blind else []
    if sweep.view.text("test") or sweep.base.test_file:
        settled += ["test_size", "stratify", "resplit", "split_seed"]
    elif sweep.profile().validation.kind == "time" and not sweep.base.resplit:
        settled += ["stratify", "resplit", "split_seed"]
    return [
        name
        for name in fields.placed(*places)
        if name in sweep.view.query or (PARAMETERS[name].task in tasks and name not in settled)
    ]


def _grid_options(sweep: Draft) -> dict[str, Any]:
    options = _typed(sweep.view, ["target", "task", "positive", "models", *fields.placed("main", "more")], sweep.base)
    if options.get("positive", sweep.base.positive) not in (None, *sweep.profile().classes):
        options["positive"] = None  # It was chosen for another target, and the form no longer shows it.
    return options


def _typed(view: View, names: Sequence[str], base: SweepSpec) -> dict[str, Any]:
    """The options that differ from `base`. An emptied field goes back to a sweep's own default."""
    texts = {name: view.text(name, as_text(getattr(base, name))) for name in names}
    changed = {name: text for name, text in texts.items() if text != as_text(getattr(base, name))}
    if changed.get("models") == "":
        raise ForestlabError("Choose at least one model.")
    return {name: text if text.strip() else PARAMETERS[name].default for name, text in changed.items()}


def _roles(view: View) -> dict[str, str]:
    """The columns whose role was set by hand. The target's is not one of them."""
    roles = view.group(ROLE)
    roles.pop(view.text("target"), None)
    return roles


# Every keystroke in the form asks again, so the latest readings are kept. An upload never changes under its path.
_load = lru_cache(maxsize=2)(load)
_preview = lru_cache(maxsize=8)(preview)


@lru_cache(maxsize=8)
def _snapshot_preview(store: Store, sweep: Sweep) -> pd.DataFrame:
    derived = [column.name for column in sweep.profile.derived]
    return preview(decode(store.dataset(sweep)).head(PREVIEW_ROWS).drop(columns=derived), rows=PREVIEW_ROWS)


@lru_cache(maxsize=2)
def _varied_data(store: Store, sweep: Sweep, old: SweepSpec, new: SweepSpec) -> Dataset:
    return varied_data(old, new, store.dataset(sweep), {})[1]
