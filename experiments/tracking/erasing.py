"""Remove single things from one experiment for good, as far as the kind of store allows.

A database is reached with the calls that `mlflow gc` makes. A server offers none of them.
"""

from __future__ import annotations

from typing import Any

from experiments.tracking import calls, rows, snapshots
from experiments.tracking.artifacts import Artifacts
from experiments.tracking.connection import Connection
from experiments.tracking.liveness import is_alive
from experiments.tracking.rows import Experiment, Row

HUSK = "purged"  # the name of what has to stay on a server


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
