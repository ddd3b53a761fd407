"""A stored sweep's spec and data, with some options changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from experiments.data import BUILTIN, Dataset, load, reload
from experiments.errors import ForestlabError
from experiments.settings import Settings
from experiments.sweeps import spelling
from experiments.sweeps.grid import feature_names
from experiments.sweeps.spec import SweepSpec, flag

FILES = ("data", "test_file")
# These decide how a file's text becomes cells. The snapshot holds the outcome, so changing them takes the file.
NEED_THE_FILE = ("data", "sheet", "header_row", "no_header", "decimal", "date_order", "encoding", "keep")
CHANGE_THE_ROLES = ("target", "task", "categorical", "na", "drop", "test_file")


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
    before = snapshot.report
    if changed:
        test = new.test_file if "test_file" in changed else None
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
