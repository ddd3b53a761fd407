"""Remove a sweep for good, with all that tells of its data, and say what the kind of store leaves behind."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep
from forestlab.store import tracking
from forestlab.store.deletion import HUSK, Eraser
from forestlab.store.entities import Experiment, Tag
from forestlab.store.interface import Store
from forestlab.store.liveness import still_running
from forestlab.store.mlflow_internals import vacuum
from forestlab.store.writer import Spool

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

IDS_IN_A_FILTER = 50


@dataclass(frozen=True, kw_only=True)
class Purge:
    """What a purge removes, in phrases, and what it leaves, in sentences."""

    sweep_id: str
    name: str
    removed: tuple[str, ...]
    left: tuple[str, ...]


def purge(store: Store, prefix: str, *, dry_run: bool = False) -> Purge:
    """If it is interrupted, the sweep stays among the deleted ones and can be purged again."""
    store.reload()
    sweep = _sweep(store, prefix)
    jobs = [one for one in store.sweeps(deleted=True) if one.job_on == sweep.sweep_id]
    refits = store.refits(sweep)
    going = {one.sweep_id for one in [sweep, *refits]}
    if any(job.status == "running" for job in [*jobs, *refits]):
        raise still_running()
    if not dry_run:
        for job in [*jobs, *refits]:
            purge(store, job.sweep_id)
        store.delete(sweep.sweep_id)
    with store.connection.api() as client:
        found = client.get_experiment(sweep.experiment_id)
        experiment = tracking.experiment_of(found)
        eraser, parent = Eraser(store.connection, client, experiment), tracking.row_of(client.get_run(sweep.sweep_id))
        children = tracking.children_of(client, parent)
        starts = tracking.search(client, [experiment.id], f"tags.`{Tag.WRITER}` != ''")
        abandoned = list(filter(eraser.is_abandoned, starts))
        ids = {row.id for row in [parent, *children, *abandoned]}
        every_model = eraser.models()
        models = [model for model in every_model if model.source_run_id in ids]
        versions = list(_versions(client, sorted(ids)))
        ours = experiment.id != "0" and not {Tag.OURS, Tag.PORTABLE}.isdisjoint(found.tags)
        emptied = ours and len(models) == len(every_model) and _holds_only(client, experiment, ids)
        shared = any(row.id not in going for row in eraser.sharers(parent))
        removed = {
            f"its runs ({len(children):,}) and their tables": children,
            "its own tables and details": True,
            f"its jobs on needed features and effects ({len(jobs):,})": jobs,
            f"its refits on all rows ({len(refits):,}), with any models exported or registered from them": refits,
            f"its exported models ({len(models):,})": models,
            **{f"version {version.version} of the registered model {version.name}": True for version in versions},
            "the stored copy of the data": sweep.fingerprint and not shared,
            f"the experiment {experiment.name}, which holds nothing else": emptied,
        }
        left = list(_left(store, sweep, going))
        if not dry_run:
            _unregister(client, versions)
            for model in models:
                eraser.model(model)
            for row in [*children, *abandoned, parent]:
                Spool(row.id).clear()
                eraser.run(row)
            # Asked again, since a sweep may have started meanwhile.
            if emptied and _holds_only(client, experiment, ids):
                eraser.experiment()
    if not dry_run:
        store.reload()
        if store.address.database:
            left += _scrub(store.address.database, [*ids, *(model.model_id for model in models)])
    phrases = tuple(phrase for phrase, applies in removed.items() if applies)
    return Purge(sweep_id=sweep.sweep_id, name=sweep.name, removed=phrases, left=tuple(left))


def _sweep(store: Store, prefix: str) -> Sweep:
    found = store.find(prefix)
    if isinstance(found, Run):
        raise ForestlabError(f"{prefix} is one run. Only its whole sweep, {found.sweep.sweep_id[:8]}, can be purged.")
    # `find` passes over a deleted sweep in favour of a live one.
    if sum(sweep.sweep_id.startswith(prefix.strip().lower()) for sweep in store.sweeps(deleted=True)) > 1:
        raise ForestlabError(f"The ID {prefix!r} also begins that of a deleted sweep. Give more of it.")
    if found.status == "running":
        raise still_running()
    return found


def _versions(client: MlflowClient, run_ids: list[str]) -> Iterator[ModelVersion]:
    for first in range(0, len(run_ids), IDS_IN_A_FILTER):
        some = ", ".join(f"'{run_id}'" for run_id in run_ids[first : first + IDS_IN_A_FILTER])
        yield from tracking.every(client.search_model_versions, f"run_id IN ({some})", tracking.PAGE)


def _unregister(client: MlflowClient, versions: list[ModelVersion]) -> None:
    for version in versions:
        client.delete_model_version(version.name, str(version.version))
    for name in {version.name for version in versions}:
        if not client.get_registered_model(name).latest_versions:
            client.delete_registered_model(name)


def _holds_only(client: MlflowClient, experiment: Experiment, ids: set[str]) -> bool:
    found = tracking.search(client, [experiment.id], "")
    # What earlier purges had to leave on a server does not count.
    husks = {row.id for row in found if row.deleted and row.name == HUSK and Tag.FORMAT not in row.tags}
    traces = client.search_traces(locations=[experiment.id], max_results=1, include_spans=False)
    return not traces and all(row.id in ids | husks or row.tags.get(Tag.SWEEP) in husks for row in found)


def _left(store: Store, sweep: Sweep, going: set[str]) -> Iterator[str]:
    others = [
        other.sweep_id[:8]
        for other in store.sweeps(deleted=True)
        if other.sweep_id not in going
        and other.job_on is None
        and (other.rerun_of == sweep.sweep_id or (sweep.fingerprint and other.fingerprint == sweep.fingerprint))
    ]
    if others:
        yield f"The same data, with its labels, stays in {', '.join(others)}. To remove it, purge each of them too."
    if store.address.database:
        return
    if store.address.is_server:
        yield (
            "A server can only mark runs and models as deleted. Their params and metrics stay, and may name columns "
            "and labels. Its administrator removes them, and all else that is marked so, with: "
            f"mlflow gc --backend-store-uri DATABASE_URI --tracking-uri {shlex.quote(store.location)}"
        )
    yield (
        "A database keeps removed rows in its files until it reuses the space (on PostgreSQL, until VACUUM FULL), "
        "and in its logs and backups. Other machines keep what they have downloaded."
    )


def _scrub(database: Path, ids: list[str]) -> Iterator[str]:
    """Take the rows out of the backups too, and rebuild each file."""
    for file in [*database.parent.glob(f"backups/{glob.escape(database.stem)}-*.db"), database]:
        try:
            vacuum(file, dropping=[] if file == database else ids)
        except ForestlabError as error:
            remedy = f"Run: sqlite3 {shlex.quote(str(file))} VACUUM" if file == database else "Delete that backup."
            yield f"Traces of the sweep stay in {file}: {error.__cause__}. {remedy}"
