"""A stored sweep's spec and data, with some options changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.data import BUILTIN, Dataset, Source, decode, find_column, load
from experiments.errors import ForestlabError
from experiments.report import ReadOptions
from experiments.settings import Settings
from experiments.sweeps import spelling
from experiments.sweeps.grid import feature_names
from experiments.sweeps.spec import SweepSpec, flag

FILES = ("data", "test_file")
# These decide how a file's text becomes cells. The snapshot holds the outcome, so changing them takes the file.
NEED_THE_FILE = ("data", "sheet", "header_row", "no_header", "decimal", "date_order", "encoding", "keep")
CHANGE_THE_ROLES = ("target", "task", "categorical", "na", "test_file")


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


def varied(spec: SweepSpec, options: Mapping[str, Any]) -> SweepSpec:
    """Apply a rerun's options. What they make meaningless in the stored spec gives way, rather than being refused."""
    stale: dict[str, Any] = {}
    models = spelling.words(options.get("models", spec.models))
    if "forest" not in models:
        stale["m"] = None
        if options.get("m") and "models" not in options:
            stale["models"] = [*models, "forest"] if len(models) > 1 else ["forest"]
    if "tree" not in stale.get("models", models):
        stale["ccp_alpha"] = [alpha for alpha in spec.ccp_alpha or () if alpha != "cv"] or None
    if options.get("replace", spec.replace) != spec.replace:
        stale["max_samples"] = None
    if options.get("test_file"):
        stale |= {"test_size": SweepSpec().test_size, "resplit": False}
    elif "test_size" in options or options.get("resplit"):
        stale["test_file"] = None
    if any(options.get(name) not in (None, getattr(spec, name)) for name in ("target", "task")):
        stale |= dict.fromkeys(("task", "positive", "cost_ratio", "criterion", "class_weight", "tolerance"))
    for name in ("drop", "keep", "categorical", "na"):
        if name in options:
            options = {**options, name: dict.fromkeys([*getattr(spec, name), *spelling.names(options[name])]).keys()}
    return spec.changed(**stale | dict(options))


def varied_data(old: SweepSpec, new: SweepSpec, snapshot: Dataset, files: Collection[str]) -> tuple[SweepSpec, Dataset]:
    """The data for a variation: the snapshot wherever that can serve. `files` are the file options given anew."""
    changed = {name for name in (*NEED_THE_FILE, *CHANGE_THE_ROLES) if getattr(old, name) != getattr(new, name)}
    changed.update(files)
    if needy := [name for name in NEED_THE_FILE if name in changed]:
        lacking = [flag(name) for name in FILES if name not in files and getattr(new, name) not in (None, *BUILTIN)]
        if lacking or new.data is None:
            raise ForestlabError(
                f"{flag(needy[0])} means reading the files again, and the store holds only what was read from them. "
                f"Add {' and '.join(f'{option} FILE' for option in lacking or ['--data'])}."
            )
        return new, load(new.data, target=new.target, options=new.read_options, test=new.test_file)
    if new.test_file is None and snapshot.held_out.any():
        snapshot = _without_test_file(snapshot)
        changed.discard("test_file")
    if changed:
        snapshot = _recast(snapshot, new, new.test_file if "test_file" in changed else None)
    columns = [column.name for column in snapshot.report.columns]
    dropped = {find_column(name, columns) for name in new.drop if name not in old.drop}
    if dropped:
        features = [name for name in feature_names(new, snapshot.report) if name not in dropped]
        if not features:
            raise ForestlabError("--drop leaves no feature to grow trees on.")
        new = new.changed(features=features)
    return new, snapshot


def _without_test_file(snapshot: Dataset) -> Dataset:
    kept = ~snapshot.held_out
    return replace(snapshot, X=snapshot.X[kept], y=snapshot.y[kept], rows=snapshot.rows[kept], held_out=~kept[kept])


def _recast(snapshot: Dataset, spec: SweepSpec, test: Source | None) -> Dataset:
    """Read the snapshot's own table under other roles."""
    table, held_out = decode(snapshot), snapshot.held_out
    target = find_column(spec.target or snapshot.report.target, list(table))
    # Every column of the snapshot earned its place when the file was read.
    options = ReadOptions(
        task=spec.task, na=spec.na, categorical=spec.categorical, keep=tuple(table.columns.drop(target))
    )
    stored_test = table[held_out] if test is None and held_out.any() else None
    dataset = load(
        table[~held_out],
        target=target,
        options=options,
        test=stored_test if test is None else test,
        name=snapshot.report.name,
    )
    # Rows go on being named by their positions in the original files.
    rows = dataset.rows + np.where(dataset.held_out, np.count_nonzero(~held_out), 0)
    ours = ~dataset.held_out | (test is None)
    return replace(dataset, rows=np.where(ours, snapshot.rows[rows * ours], dataset.rows))
