"""Delete and restore as the MLflow UI does, and erase for good as far as the kind of store allows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forestlab.store import snapshots, tracking
from forestlab.store.artifacts import Artifacts
from forestlab.store.entities import Experiment, Row, Tag, deleted_along, left_behind
from forestlab.store.liveness import is_alive
from forestlab.store.mlflow_internals import Collector
from forestlab.store.tracking import Connection

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel

HUSK = "purged"  # the name of what has to stay on a server


def delete_sweep(client: MlflowClient, parent: Row) -> None:
    """With its runs, which MLflow would leave behind, at the top level of its UI."""
    children = tracking.children_of(client, parent)
    spared = [child.tags.get(Tag.POSITION, "") for child in children if child.deleted and child.status == "FINISHED"]
    tracking.log(client, parent, tags={Tag.SPARED: ",".join(["-", *spared])})
    for row in [parent, *children]:
        if not row.deleted:
            client.delete_run(row.id)


def restore_sweep(client: MlflowClient, parent: Row) -> None:
    """With the runs that were deleted along with it."""
    which = deleted_along if parent.deleted else left_behind
    for child in which(parent, tracking.children_of(client, parent)):
        client.restore_run(child.id)
    client.restore_run(parent.id)
    tracking.log(client, parent, tags={Tag.SPARED: "", Tag.FOLLOWED: ""})


class Eraser:
    """Files go before their records, so that whatever an interruption leaves can be found again."""

    def __init__(self, connection: Connection, client: MlflowClient, experiment: Experiment) -> None:
        self._location, self._client, self._experiment = connection.location, client, experiment
        self._artifacts = Artifacts(connection)
        self._collector = None if self._location.is_server else Collector(client)  # a server can only mark as deleted

    def sharers(self, parent: Row) -> list[Row]:
        """The other sweeps that use this one's copy of the data: deleted ones, and those that are just starting."""
        fingerprint = parent.tags.get(Tag.FINGERPRINT, "")
        if not fingerprint.isalnum():  # it goes into a search filter
            return []
        found = tracking.search(self._client, [self._experiment.id], f"tags.`{Tag.FINGERPRINT}` = '{fingerprint}'")
        return [row for row in found if row.id != parent.id and not self.is_abandoned(row)]

    def is_abandoned(self, row: Row) -> bool:
        """Whether this is the start of a sweep whose process died before it could be listed."""
        return Tag.WRITER in row.tags and Tag.FORMAT not in row.tags and not is_alive(self._location, row)

    def models(self) -> list[LoggedModel]:
        """The experiment's logged models, with the deleted ones where those can be removed."""
        deleted = self._collector.deleted_models() if self._collector else []
        found = [*tracking.every(self._client.search_logged_models, [self._experiment.id]), *deleted]
        return [model for model in found if str(model.experiment_id) == self._experiment.id]

    def run(self, row: Row) -> None:
        """With its copy of the data, unless another sweep uses that."""
        if not self.sharers(row):
            snapshots.remove(self._artifacts, self._experiment, row.tags.get(Tag.FINGERPRINT, ""))
        self._files(row.artifact_uri, row.id)
        if self._collector:
            self._collector.remove_run(row.id)
            return
        if Tag.WRITER in row.tags or row.tags.get(Tag.NOTE):  # a child's other tags say nothing of the data
            self._client.restore_run(row.id)  # a deleted run cannot be changed
            tracking.log(self._client, row, tags={"mlflow.runName": HUSK})
            for key in sorted(row.tags, key=lambda key: key == Tag.FORMAT):  # that one keeps it listed, so it is last
                if key.startswith(Tag.PREFIX) or key == Tag.NOTE:
                    self._client.delete_tag(row.id, key)
        self._client.delete_run(row.id)

    def model(self, model: LoggedModel) -> None:
        self._files(model.artifact_location, model.model_id)
        (self._collector.remove_model if self._collector else self._client.delete_logged_model)(model.model_id)

    def experiment(self) -> None:
        experiment = self._experiment
        self._artifacts.remove(experiment.artifact_uri, snapshots.FOLDER)
        self._artifacts.prune(experiment.artifact_uri)
        if experiment.deleted:
            self._client.restore_experiment(experiment.id)
        if not self._collector:  # a deleted experiment would keep its name taken
            self._client.rename_experiment(experiment.id, f"{HUSK} {experiment.id}")
        self._client.delete_experiment(experiment.id)
        if self._collector:
            self._collector.remove_experiment(experiment.id)

    def _files(self, uri: str, owner_id: str) -> None:
        """Only a folder that bears its owner's id is removed, whatever else a record may point to."""
        above, found, _ = uri.rpartition(f"/{owner_id}/")
        if found:
            self._artifacts.remove(above, owner_id)
