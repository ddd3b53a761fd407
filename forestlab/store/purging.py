"""Remove a sweep for good, with all that tells of its data, as far as the kind of store allows.

A database is reached with the calls that `mlflow gc` makes. A server offers none of them.
"""

from __future__ import annotations

import glob
import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep
from forestlab.store import calls, local, rows, snapshots
from forestlab.store.artifacts import Artifacts
from forestlab.store.connection import Connection
from forestlab.store.liveness import is_alive, still_running
from forestlab.store.logged_models import open_registry
from forestlab.store.rows import Experiment, Row
from forestlab.store.writer import Spool

if TYPE_CHECKING:
    from forestlab.store.store import Store

HUSK = "purged"  # the name of what has to stay on a server
IDS_IN_A_FILTER = 50
ID_COLUMNS = ("run_uuid", "run_id", "source_run_id", "source_id", "model_id")


class Eraser:
    """Files go before their records, so that whatever an interruption leaves can be found again."""

    def __init__(self, connection: Connection, api: Any, experiment: Experiment) -> None:
        self._location, self._api, self._experiment = connection.location, api, experiment
        self._artifacts = Artifacts(connection)
        self.for_good = hasattr(api, "_hard_delete_run")

    def sharers(self, parent: Row) -> list[Row]:
        """The other sweeps that use this one's copy of the data: deleted ones, and those that are just starting."""
        fingerprint = parent.tags.get(rows.FINGERPRINT, "")
        if not fingerprint.isalnum():  # it goes into a search filter
            return []
        found = calls.search(self._api, [self._experiment.id], f"tags.`{rows.FINGERPRINT}` = '{fingerprint}'")
        return [row for row in found if row.id != parent.id and not self.is_abandoned(row)]

    def is_abandoned(self, row: Row) -> bool:
        """Whether this is the start of a sweep whose process died before it could be listed."""
        return rows.WRITER in row.tags and rows.FORMAT not in row.tags and not is_alive(self._location, row)

    def data_copy(self, parent: Row) -> None:
        if not self.sharers(parent):
            snapshots.remove(self._artifacts, self._experiment, parent.tags.get(rows.FINGERPRINT, ""))

    def run(self, row: Row) -> None:
        self._files(row.artifact_uri, row.id)
        if self.for_good:
            self._api._hard_delete_run(row.id)
            return
        if rows.WRITER in row.tags or row.tags.get(rows.NOTE):  # a child's other tags say nothing of the data
            self._api.restore_run(row.id)  # a deleted run cannot be changed
            calls.log(self._api, row, tags={"mlflow.runName": HUSK})
            for key in sorted(row.tags, key=lambda key: key == rows.FORMAT):  # that one keeps it listed, so it is last
                if key.startswith(rows.PREFIX) or key == rows.NOTE:
                    self._api.delete_tag(row.id, key)
        self._api.delete_run(row.id)

    def model(self, model: Any) -> None:
        self._files(model.artifact_location, model.model_id)
        (self._api._hard_delete_logged_model if self.for_good else self._api.delete_logged_model)(model.model_id)

    def experiment(self) -> None:
        experiment = self._experiment
        self._artifacts.remove(experiment.artifact_uri, snapshots.FOLDER)
        self._artifacts.prune(experiment.artifact_uri)
        if experiment.deleted:
            self._api.restore_experiment(experiment.id)
        if not self.for_good:  # a deleted experiment would keep its name taken
            self._api.rename_experiment(experiment.id, f"{HUSK} {experiment.id}")
        self._api.delete_experiment(experiment.id)
        if self.for_good:
            self._api._hard_delete_experiment(experiment.id)

    def _files(self, uri: str, owner_id: str) -> None:
        """Only a folder that bears its owner's id is removed, whatever else a record may point to."""
        above, found, _ = uri.rpartition(f"/{owner_id}/")
        if found:
            self._artifacts.remove(above, owner_id)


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
    if not dry_run:
        store.delete(sweep.sweep_id)
    with store.connection.api() as api, open_registry(store) as registry:
        found = api.get_experiment(sweep.experiment_id)
        experiment = Experiment(
            sweep.experiment_id, found.name, found.artifact_location, found.lifecycle_stage != "active"
        )
        eraser, parent = Eraser(store.connection, api, experiment), calls.row_of(api.get_run(sweep.sweep_id))
        children = calls.children_of(api, parent)
        starts = calls.search(api, [experiment.id], f"tags.`{rows.WRITER}` != ''")
        abandoned = list(filter(eraser.is_abandoned, starts))
        ids = {row.id for row in [parent, *children, *abandoned]}
        every_model = list(_models(api, experiment, deleted_too=eraser.for_good))
        models = [model for model in every_model if model.source_run_id in ids]
        versions = list(_versions(registry, sorted(ids)))
        ours = experiment.id != "0" and not {rows.OURS, rows.PORTABLE}.isdisjoint(found.tags)
        emptied = ours and len(models) == len(every_model) and _holds_only(api, experiment, ids)
        removed = {
            f"its runs ({len(children):,}) and their tables": children,
            "its own tables and details": True,
            f"its exported models ({len(models):,})": models,
            **{f"version {version.version} of the registered model {version.name}": True for version in versions},
            "the stored copy of the data": sweep.fingerprint and not eraser.sharers(parent),
            f"the experiment {experiment.name}, which holds nothing else": emptied,
        }
        left = list(_left(store, sweep))
        if not dry_run:
            _unregister(registry, versions)
            for model in models:
                eraser.model(model)
            for row in [*children, *abandoned, parent]:
                Spool(row.id).clear()
                eraser.data_copy(row)
                eraser.run(row)
            # Asked again, since a sweep may have started meanwhile.
            if emptied and _holds_only(api, experiment, ids):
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


def _paged(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def _models(api: Any, experiment: Experiment, *, deleted_too: bool) -> Iterator[Any]:
    yield from _paged(partial(api.search_logged_models, [experiment.id]))
    for model_id in api._get_deleted_logged_models() if deleted_too else ():
        if str((model := api.get_logged_model(model_id, allow_deleted=True)).experiment_id) == experiment.id:
            yield model


def _versions(registry: Any, run_ids: list[str]) -> Iterator[Any]:
    for first in range(0, len(run_ids), IDS_IN_A_FILTER):
        some = ", ".join(f"'{run_id}'" for run_id in run_ids[first : first + IDS_IN_A_FILTER])
        yield from _paged(partial(registry.search_model_versions, f"run_id IN ({some})", calls.PAGE))


def _unregister(registry: Any, versions: list[Any]) -> None:
    for version in versions:
        registry.delete_model_version(version.name, str(version.version))
    for name in {version.name for version in versions}:
        if not registry.get_latest_versions(name):
            registry.delete_registered_model(name)


def _holds_only(api: Any, experiment: Experiment, ids: set[str]) -> bool:
    found = calls.search(api, [experiment.id], "")
    # What earlier purges had to leave on a server does not count.
    husks = {row.id for row in found if row.deleted and row.name == HUSK and rows.FORMAT not in row.tags}
    traces, _ = api.search_traces(locations=[experiment.id], max_results=1)
    return not traces and all(row.id in ids | husks or row.tags.get(rows.SWEEP) in husks for row in found)


def _left(store: Store, sweep: Sweep) -> Iterator[str]:
    others = [
        other.sweep_id[:8]
        for other in store.sweeps(deleted=True)
        if other.sweep_id != sweep.sweep_id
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
    """Take the rows out of the backups too, and rebuild each file, in whose free pages they would stay readable."""
    for file in [*database.parent.glob(f"backups/{glob.escape(database.stem)}-*.db"), database]:
        try:
            with local.explained(file), closing(local.connect(file)) as db:
                if file != database:
                    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
                    for table, column in db.execute(f"{query} WHERE t.type = 'table'").fetchall():
                        if column in ID_COLUMNS:
                            chosen = f"{column} IN (SELECT value FROM json_each(?))"
                            db.execute(f'DELETE FROM "{table}" WHERE {chosen}', [json.dumps(ids)])
                db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        except ForestlabError as error:
            remedy = f"Run: sqlite3 {shlex.quote(str(file))} VACUUM" if file == database else "Delete that backup."
            yield f"Traces of the sweep stay in {file}: {error.__cause__}. {remedy}"
