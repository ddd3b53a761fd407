"""Notes, deletion and its undoing, in the same terms as the MLflow UI's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from forestlab.errors import ForestlabError
from forestlab.records import Run, Sweep
from forestlab.store import calls, rows
from forestlab.store.catalog import Catalog
from forestlab.store.connection import Connection
from forestlab.store.liveness import still_running

if TYPE_CHECKING:
    from mlflow.store.tracking.abstract_store import AbstractStore


def set_note(connection: Connection, catalog: Catalog, prefix: str, text: str) -> None:
    if len(text) > calls.VALUE_LENGTH:
        raise ForestlabError(f"A note holds at most {calls.VALUE_LENGTH:,} characters; this one has {len(text):,}.")
    with _editing(connection, catalog, prefix) as (api, item, row):
        if item.deleted:
            raise ForestlabError(f"{row.id[:8]} is deleted. Restore it before changing its note.")
        calls.log(api, row, tags={rows.NOTE: text})


def delete(connection: Connection, catalog: Catalog, prefix: str) -> None:
    with _editing(connection, catalog, prefix) as (api, item, row):
        if item.deleted:
            return
        if isinstance(item, Run):
            api.delete_run(row.id)
            return
        if item.status == "running":
            raise still_running()
        # MLflow would leave the children behind, at the top level of its UI.
        children = calls.children_of(api, row)
        spared = [child.tags.get(rows.POSITION, "") for child in children if child.deleted and _is_whole(child)]
        calls.log(api, row, tags={rows.SPARED: ",".join(["-", *spared])})
        api.delete_run(row.id)
        for child in children:
            if not child.deleted:
                api.delete_run(child.id)


def restore(connection: Connection, catalog: Catalog, prefix: str) -> None:
    """A run brings its sweep back with it, and a sweep its experiment."""
    with _editing(connection, catalog, prefix) as (api, item, row):
        entry = catalog.entry((item.sweep if isinstance(item, Run) else item).sweep_id)
        if entry.experiment.deleted:
            api.restore_experiment(entry.experiment.id)
        if entry.sweep.deleted:
            parent = calls.row_of(api.get_run(entry.row.id))
            if spared := parent.tags.get(rows.SPARED):
                for child in calls.children_of(api, parent):
                    if _is_whole(child) and child.tags.get(rows.POSITION) not in spared.split(","):
                        api.restore_run(child.id)
            api.restore_run(parent.id)
            calls.log(api, parent, tags={rows.SPARED: ""})
        if isinstance(item, Run):
            api.restore_run(row.id)


@contextmanager
def _editing(
    connection: Connection, catalog: Catalog, prefix: str
) -> Iterator[tuple[AbstractStore, Sweep | Run, rows.Row]]:
    catalog.expire()
    item = catalog.find(prefix)
    try:
        with connection.api() as api:
            yield api, item, calls.row_of(api.get_run(item.run_id if isinstance(item, Run) else item.sweep_id))
    finally:
        catalog.expire()


def _is_whole(child: rows.Row) -> bool:
    return child.status == "FINISHED"
