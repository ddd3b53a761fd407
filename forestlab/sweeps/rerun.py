"""Go on from a stored sweep: repeat it, vary it, refit it on its leading features, reveal it or resume it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from forestlab.conclusions import conclude
from forestlab.data.dataset import Dataset
from forestlab.data.loading import load, reload
from forestlab.errors import ForestlabError
from forestlab.io.sources import BUILTIN, Source, as_source
from forestlab.kinds import KINDS
from forestlab.parameters import SETTINGS, Concluding, Naming, Settings, Task, as_options, m_for_fewer, members
from forestlab.profile import TIE_OPTIONS
from forestlab.records import Run, Sweep
from forestlab.spelling import flag
from forestlab.sweeps.inputs import feature_names
from forestlab.sweeps.lookup import Located, refuse_outside, stored_spec
from forestlab.sweeps.plan import Plan, prepare
from forestlab.sweeps.result import SweepResult
from forestlab.sweeps.runner import Runner
from forestlab.sweeps.sides import changes
from forestlab.sweeps.spec import SweepSpec, make_spec
from forestlab.sweeps.traits import Content, Recipe

if TYPE_CHECKING:
    from forestlab.store import Store

FILES = ("data", "test_file")
# These decide how a file's text becomes cells. The snapshot holds the outcome, so changing them takes the file.
NEED_THE_FILE = ("data", "sheet", "header_row", "no_header", "decimal", "date_order", "encoding", "keep")
CHANGE_THE_ROLES = ("target", "task", "categorical", "ordinal", "na", "drop", "test_file", "weight", *TIE_OPTIONS)
# A rerun's values add to these lists. An empty value clears one, and only the file can undo what it did.
GROWING = ("drop", "keep", "categorical", "na")
AXES = [name for name, parameter in SETTINGS.items() if parameter.is_list]
OF_ONE_TASK = [name for name, parameter in SETTINGS.items() if parameter.task]
# Options that change no fitted number, so a rerun with only these still says whether it is identical.
LABELS = {parameter.name for parameter in members(Naming, Concluding)}
MOST_CHANGES = 3  # in a name


@dataclass(frozen=True, eq=False)
class InMemory:
    """A DataFrame in the place of a file's name."""

    frame: pd.DataFrame

    def __str__(self) -> str:
        return "a DataFrame"


def with_frames_named(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that a spec can take."""
    files = {name: as_source(options[name], name) for name in FILES if options.get(name) is not None}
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
    options = as_options(settings)
    if settings.kind.is_one_tree:
        del options["engine"]  # `tree_engine` holds it, where it differs
    if not settings.kind.has_trees:
        options["ccp_alpha"] = None
    return spec.changed(**options)


def giving_way(spec: SweepSpec, options: Mapping[str, Any]) -> dict[str, Any]:
    """New values for what a rerun's options make meaningless in the stored spec."""
    stale: dict[str, Any] = {}
    kinds = make_spec({"models": options.get("models", spec.models)}).kinds
    if not any(kind.draws_features for kind in kinds):
        stale["m"] = None
        if options.get("m") and "models" not in options:
            kinds = [*kinds, KINDS["forest"]] if len(kinds) > 1 else [KINDS["forest"]]
            stale["models"] = [kind.name for kind in kinds]
    if not any(kind.is_one_tree for kind in kinds):
        stale["ccp_alpha"] = [alpha for alpha in spec.ccp_alpha or () if alpha != "cv"] or None
    if options.get("replace", spec.replace) != spec.replace:
        stale["max_samples"] = None
    if any(options.get(name) for name in TIE_OPTIONS):
        stale |= {"group": None, "time": None, "independent": False}
    if options.get("time"):
        stale["resplit"] = False
    if spec.trees == "auto" and make_spec({name: options[name] for name in AXES if name in options}).gives_grid:
        stale["trees"] = None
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
        snapshot = snapshot.take(~snapshot.held_out)
        changed.discard("test_file")
    before = snapshot.profile
    if changed:
        test = _source("test_file", new, options) if "test_file" in changed else None
        snapshot = reload(snapshot, target=new.target, options=new.read_options, test=test)
    if new.features and "features" not in options and (fewer := sorted(changed & {"drop", "weight", *TIE_OPTIONS})):
        usable = {column.name for column in snapshot.profile.features}
        if not (features := [name for name in feature_names(new, before) if name in usable]):
            raise ForestlabError(f"{flag(fewer[0])} leaves none of the sweep's features.")
        new = new.changed(features=features)
    return new, snapshot


def rerun(runner: Runner, store: Store, source: Located, options: Mapping[str, Any], top: int | None) -> SweepResult:
    original = stored_spec(source.sweep)
    if source.run:
        original = narrowed(original, source.run.settings)
    spec = varied(original, options)
    if original.blind and not spec.blind:
        raise ForestlabError(
            f"A blind sweep's reruns stay blind. To see its test results: forestlab reveal {source.id[:8]}"
        )
    new_files = any(options.get(name) for name in FILES)
    labels = LABELS - {"tolerance"} if spec.trees == "auto" else LABELS  # it decides how many trees are enough
    same = not new_files and spec.model_dump(exclude=labels) == original.model_dump(exclude=labels)
    if top is not None:
        if "features" in options:
            raise ForestlabError("Give --top-features or --features, not both.")
        lead, leaders = _leaders(source, top)
        spec = spec.changed(features=leaders, m=spec.m if "m" in options else _smaller_m(spec, source, top))
        kind, name = "top_features", f"{source.sweep.name}, top {top}"
        documents = {"selection": {"features": leaders, "original_run_id": lead.run_id}}
    elif same:
        kind, name, documents = "repeat", source.sweep.name, _selection(store, source)
    else:
        kind, name, documents = "variation", "", {}
    spec, dataset = varied_data(original, spec, store.dataset(source.sweep), options)
    plan = prepare(suited(spec, options, source.sweep.task, dataset.profile.task), dataset)
    name = options.get("name") or name or _variation_name(store, source, original, plan)
    return runner.start(plan, name=name, documents=documents, **links(source, kind))


def links(source: Located, kind: str) -> dict[str, Any]:
    return {
        "rerun_of": source.id,
        "rerun_kind": kind,
        "all_rows_of": source.sweep.all_rows_of if kind == "repeat" else None,
    }


def reveal(runner: Runner, store: Store, source: Located) -> SweepResult:
    """The recommendation is written down before any test result reaches the store."""
    sweep = source.sweep
    spec = stored_spec(sweep)
    refuse_outside(source)
    if not sweep.blind:
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} is not blind. Its results are in: forestlab show {sweep.sweep_id[:8]}"
        )
    if sweep.status != "finished":
        raise ForestlabError(
            f"{sweep.sweep_id[:8]} is {sweep.status}, so it has no recommendation yet. Let it finish, "
            f"or run: forestlab resume {sweep.sweep_id[:8]}"
        )
    documents = {"reveal": _recommended_blind(store, sweep)} | _selection(store, source)
    plan = prepare(spec.changed(blind=False), store.dataset(sweep))
    return runner.start(plan, name=sweep.name, documents=documents, rerun_of=sweep.sweep_id, rerun_kind="reveal")


def resume(runner: Runner, store: Store, source: Located) -> SweepResult:
    sweep = source.sweep
    spec = stored_spec(sweep)
    if sweep.status == "finished":
        return SweepResult(sweep, store.runs([sweep.sweep_id]), store)
    if sweep.details.estimator:
        raise ForestlabError(f"{sweep.sweep_id[:8]} tracks your own model, so it cannot be resumed. Call track again.")
    return runner.resume(prepare(spec, store.dataset(sweep)), sweep)


def _recommended_blind(store: Store, sweep: Sweep) -> dict[str, Any]:
    """The first reveal's record stands, even if that reveal was deleted: what was done after it was not blind."""
    for earlier in reversed(store.sweeps(deleted=True)):
        if earlier.reveals(sweep) and (record := store.document(earlier, "reveal")):
            return record
    blind = conclude(store.runs([sweep.sweep_id])).whole()
    return {
        "recommended_run_id": blind.recommended_run_id,
        "recommended": blind.recommended_run.name if blind.recommended_run else None,
        "sentences": blind.sentences(),
    }


def _selection(store: Store, source: Located) -> dict[str, dict[str, Any]]:
    """If the features were picked by --top-features, a faithful rerun must go on saying so."""
    record = store.document(source.sweep, "selection")
    return {"selection": record} if record else {}


def _variation_name(store: Store, source: Located, original: SweepSpec, plan: Plan) -> str:
    """Such as `wine, without ash, seed 1`, so that a variation can be told from its original in any list."""
    inputs, known = plan.inputs, {sweep.sweep_id: sweep for sweep in store.sweeps()}
    after = Recipe(inputs.spec.model_dump(mode="json"), plan.details(), Content.of(inputs.dataset), inputs.split_key)
    before = replace(Recipe.of(source.sweep), options=original.model_dump(mode="json"))
    if (inputs.profile.target, inputs.profile.task) != (source.sweep.target, source.sweep.task):
        return f"{source.sweep.name}, {inputs.profile.task} of {inputs.profile.target}"
    base, first = source.sweep.name + (f", {source.run.name}" if source.run else ""), source.sweep
    # A variation of a variation is named from their common original, or it would be "seed 1, seed 2".
    while (parent := known.pop(first.rerun_of or "", None)) and first.name.startswith(parent.name):
        first = parent
    if source.run is None and first.target == source.sweep.target and (found := changes(Recipe.of(first), after)):
        base = first.name
    else:
        found = changes(before, after)
    more = [f"{len(found) - MOST_CHANGES} more"] if len(found) > MOST_CHANGES else []
    return ", ".join([base, *found[:MOST_CHANGES], *more] if found else [base, "read again"])


def _leaders(source: Located, count: int) -> tuple[Run, list[str]]:
    """The run that the features are ranked by, and its first `count`."""
    p = len(source.sweep.details.features)
    if not 1 <= count < p:
        raise ForestlabError(f"--top-features must be at least 1 and fewer than the {p} features in use; got {count}.")
    conclusions = conclude(source.runs).whole()
    leaders = conclusions.features.top(count)
    if conclusions.lead_run is None or not leaders:
        raise ForestlabError(f"{source.id[:8]} has no finished run to rank the features by. Resume it first.")
    return conclusions.lead_run, list(leaders)


def _smaller_m(spec: SweepSpec, source: Located, count: int) -> int | None:
    """A sweep searches m afresh."""
    if source.run is None or not source.run.kind.draws_features or source.run.settings.model not in spec.models:
        return None
    return m_for_fewer(source.run.settings.m, len(source.sweep.details.features), count)
