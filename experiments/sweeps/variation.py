"""A stored sweep's spec and data, with some options changed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from experiments.data import BUILTIN, Dataset, Source, load, reload
from experiments.errors import ForestlabError
from experiments.settings import Settings, Task
from experiments.sweeps.grid import feature_names
from experiments.sweeps.spec import SweepSpec, flag, make_spec

FILES = ("data", "test_file")
# These decide how a file's text becomes cells. The snapshot holds the outcome, so changing them takes the file.
NEED_THE_FILE = ("data", "sheet", "header_row", "no_header", "decimal", "date_order", "encoding", "keep")
CHANGE_THE_ROLES = ("target", "task", "categorical", "na", "drop", "test_file")
# A rerun's values add to these lists. An empty value clears one, and only the file can undo what it did.
GROWING = ("drop", "keep", "categorical", "na")
OF_ONE_TASK = ("criterion", "class_weight")


@dataclass(frozen=True, eq=False)
class InMemory:
    """A DataFrame in the place of a file's name."""

    frame: pd.DataFrame

    def __str__(self) -> str:
        return "a DataFrame"


def with_frames_named(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that a spec can take."""
    files = {name: options[name] for name in FILES if options.get(name) is not None}
    for name, file in files.items():
        if not isinstance(file, str | os.PathLike | pd.DataFrame):
            raise ForestlabError(f"{name} must be a file, a built-in name or a DataFrame; got {type(file).__name__}.")
    return {**options, **{name: InMemory(file) for name, file in files.items() if isinstance(file, pd.DataFrame)}}


def read(spec: SweepSpec, options: Mapping[str, Any]) -> Dataset:
    """The spec's files, or the DataFrames that `options` hold in their place."""
    data = _source("data", spec, options)
    if data is None:
        raise ForestlabError("Name the data: a file, or a built-in data set such as breast_cancer.")
    name = spec.name if isinstance(data, pd.DataFrame) else None
    test = _source("test_file", spec, options)
    return load(data, target=spec.target, options=spec.read_options, test=test, name=name)


def _source(name: str, spec: SweepSpec, options: Mapping[str, Any]) -> Source | None:
    given = options.get(name)
    return given.frame if isinstance(given, InMemory) else getattr(spec, name)


def narrowed(spec: SweepSpec, settings: Settings) -> SweepSpec:
    """The spec whose grid is one configuration."""
    ensemble = {"trees": settings.trees, "max_samples": settings.max_samples, "engine": settings.engine}
    return spec.changed(
        models=settings.model,
        m=settings.m if settings.model == "forest" else None,
        criterion=settings.criterion,
        max_depth=settings.max_depth,
        min_samples_leaf=settings.min_samples_leaf,
        ccp_alpha=settings.ccp_alpha,
        **({} if settings.model == "tree" else ensemble),
    )


def giving_way(spec: SweepSpec, options: Mapping[str, Any]) -> dict[str, Any]:
    """New values for what a rerun's options make meaningless in the stored spec."""
    stale: dict[str, Any] = {}
    models = make_spec({"models": options.get("models", spec.models)}).models
    if "forest" not in models:
        stale["m"] = None
        if options.get("m") and "models" not in options:
            stale["models"] = [*models, "forest"] if len(models) > 1 else ["forest"]
    if "tree" not in stale.get("models", models):
        stale["ccp_alpha"] = [alpha for alpha in spec.ccp_alpha or () if alpha != "cv"] or None
    if options.get("replace", spec.replace) != spec.replace:
        stale["max_samples"] = None
    if "engine" in options:
        stale["tree_engine"] = None
    if options.get("test_file"):
        stale |= {"test_size": SweepSpec().test_size, "resplit": False}
    elif "test_size" in options or options.get("resplit"):
        stale["test_file"] = None
    if any(options.get(name) not in (None, getattr(spec, name)) for name in ("target", "task")):
        stale |= dict.fromkeys(("task", "positive", "cost_ratio", "tolerance"))
    return stale


def varied(spec: SweepSpec, options: Mapping[str, Any]) -> SweepSpec:
    """Apply a rerun's options. What they make meaningless gives way, rather than being refused."""
    added = {name: getattr(make_spec({name: options[name]}), name) for name in GROWING if name in options}
    grown = {name: list(dict.fromkeys(getattr(spec, name) + more)) for name, more in added.items() if more}
    return spec.changed(**giving_way(spec, options) | dict(options) | grown)


def suited(spec: SweepSpec, options: Mapping[str, Any], before: Task | None, task: Task) -> SweepSpec:
    """Stored options that belong to one task give way when the task changes. Those typed for this rerun do not."""
    stale = [name for name in OF_ONE_TASK if task != before and name not in options]
    return spec.changed(**dict.fromkeys(stale))


def varied_data(
    old: SweepSpec, new: SweepSpec, snapshot: Dataset, options: Mapping[str, Any]
) -> tuple[SweepSpec, Dataset]:
    """The data for a variation: the snapshot wherever that can serve."""
    files = [name for name in FILES if options.get(name)]
    changed = {name for name in (*NEED_THE_FILE, *CHANGE_THE_ROLES) if getattr(old, name) != getattr(new, name)}
    changed.update(files)
    needy = [flag(name) for name in NEED_THE_FILE if name in changed]
    needy += [f"Clearing {flag(name)}" for name in GROWING if name in changed and not getattr(new, name)]
    if needy:
        lacking = [flag(name) for name in FILES if name not in files and getattr(new, name) not in (None, *BUILTIN)]
        if lacking or new.data is None:
            raise ForestlabError(
                f"{needy[0]} means reading the files again, and the store holds only what was read from them. "
                f"Add {' and '.join(f'{option} FILE' for option in lacking or ['--data'])}."
            )
        return new, read(new, options)
    if new.test_file is None and snapshot.held_out.any():
        snapshot = _without_test_file(snapshot)
        changed.discard("test_file")
    before = snapshot.report
    if changed:
        test = _source("test_file", new, options) if "test_file" in changed else None
        snapshot = reload(snapshot, target=new.target, options=new.read_options, test=test)
    if new.features and "drop" in changed:
        usable = {column.name for column in snapshot.report.features}
        if not (features := [name for name in feature_names(new, before) if name in usable]):
            raise ForestlabError("--drop leaves none of the sweep's features.")
        new = new.changed(features=features)
    return new, snapshot


def _without_test_file(snapshot: Dataset) -> Dataset:
    kept = ~snapshot.held_out
    return replace(snapshot, X=snapshot.X[kept], y=snapshot.y[kept], rows=snapshot.rows[kept], held_out=~kept[kept])
