"""Go on from a stored sweep: repeat it, vary it, refit it on its leading features, reveal it or resume it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.conclusions import conclude
from experiments.errors import ForestlabError
from experiments.records import Run, Sweep
from experiments.sweeps import spelling
from experiments.sweeps.job import prepare
from experiments.sweeps.lookup import Located, stored_spec
from experiments.sweeps.result import SweepResult
from experiments.sweeps.runner import Runner
from experiments.sweeps.spec import SweepSpec
from experiments.sweeps.variation import FILES, narrowed, suited, varied, varied_data

if TYPE_CHECKING:
    from experiments.tracking import Store

# Options that change no fitted number, so a rerun with only these still says whether it is identical.
LABELS = {"name", "experiment", "tolerance", "cost_ratio"}
_LONGEST_LABEL = 40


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
    same = not new_files and spec.model_dump(exclude=LABELS) == original.model_dump(exclude=LABELS)
    base = spec.name or source.sweep.data_name
    if top is not None:
        if "features" in options:
            raise ForestlabError("Give --top-features or --features, not both.")
        lead, leaders = _leaders(source, top)
        spec = spec.changed(features=leaders, m=spec.m if "m" in options else _smaller_m(spec, source, top))
        kind, name = "top_features", f"{base}, top {top}"
        documents = {"selection": {"features": leaders, "original_run_id": lead.run_id}}
    elif same:
        kind, name, documents = "repeat", source.sweep.name, _selection(store, source)
    else:
        kind, name, documents = "variation", _variation_name(base, options), {}
    spec, dataset = varied_data(original, spec, store.dataset(source.sweep), options)
    job = prepare(suited(spec, options, source.sweep.task, dataset.report.task), dataset)
    return runner.start(job, name=options.get("name") or name, documents=documents, rerun_of=source.id, rerun_kind=kind)


def reveal(runner: Runner, store: Store, source: Located) -> SweepResult:
    """The recommendation is written down before any test result reaches the store."""
    sweep = source.sweep
    spec = stored_spec(sweep)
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
    job = prepare(spec.changed(blind=False), store.dataset(sweep))
    return runner.start(job, name=sweep.name, documents=documents, rerun_of=sweep.sweep_id, rerun_kind="reveal")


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
        reveals_it = earlier.rerun_kind == "reveal" and earlier.rerun_of == sweep.sweep_id
        if reveals_it and (record := store.document(earlier, "reveal")):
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


def _variation_name(base: str, options: Mapping[str, Any]) -> str:
    """Such as `wine, seed=1`, so that a variation can be told from its original in any list."""
    changes = (
        f"{name}={Path(str(value)).name if name in FILES and value else ','.join(spelling.names(value))}"
        for name, value in options.items()
        if name not in LABELS
    )
    label = " ".join(changes)
    return f"{base}, {label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + '…'}"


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
    """A sweep searches m afresh. One forest keeps its share of the features, but takes no fewer than √p."""
    if source.run is None or source.run.settings.model != "forest" or "forest" not in spec.models:
        return None
    return max(math.isqrt(count), round(source.run.settings.m * count / len(source.sweep.details.features)))
