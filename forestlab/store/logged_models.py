"""Log a scikit-learn model under a run, and enter it in the registry.

MLflow's `log_model` and `register_model` go through its global tracking URI, and would create ./mlflow.db where that
is unset. So the model is saved to a folder, and the rest goes through this store's own client.
"""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.store import conversion, tracking
from forestlab.store.artifacts import Artifacts
from forestlab.store.interface import Store
from forestlab.store.mlflow_internals import load_mlflow
from forestlab.store.model_files import link_model

NAME = "model"  # so that runs:/RUN_ID/model finds it too


class Logged(NamedTuple):
    model_id: str
    run_id: str
    artifact_uri: str

    @property
    def uri(self) -> str:
        return f"models:/{self.model_id}"


def check_name(name: str) -> None:
    if not name.strip() or name.startswith(".") or len(name) > tracking.NAME_LENGTH or set(name) & set("/:@?#"):
        raise ForestlabError(
            f"--register needs a name of 1 to {tracking.NAME_LENGTH} characters, with none of / : @ ? # and no dot at "
            f"its start; got {name[:60]!r}."
        )


def log_model(store: Store, run: Run, saved: Path) -> Logged:
    """Log the folder that `save_model` wrote. The model is marked ready last."""
    load_mlflow()
    from mlflow.entities import LoggedModelOutput
    from mlflow.exceptions import MlflowException

    params, artifacts = conversion.params_of(dataclasses.asdict(run.settings)), Artifacts(store.connection)
    store.finish_restore(run.sweep)
    with store.connection.api() as client:
        try:
            entry = client.create_logged_model(run.sweep.experiment_id, NAME, run.run_id, params=params)
        except MlflowException as error:
            if error.get_http_status_code() != HTTPStatus.NOT_FOUND or error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise
            raise ForestlabError(
                f"The server {store.location} cannot store logged models, which came with MLflow 3. Upgrade it, or "
                "run the sweep in a local store and export from there. forestlab predict works as it is."
            ) from None
        try:
            link_model(saved, run.run_id, entry.model_id)
            for place, _, names in os.walk(saved):
                uri = "/".join([entry.artifact_location, *Path(place).relative_to(saved).parts])
                artifacts.put(uri, {n: partial(shutil.copyfile, Path(place, n)) for n in names})
            client.log_outputs(run.run_id, [LoggedModelOutput(entry.model_id, step=run.settings.trees)])
            client.finalize_logged_model(entry.model_id, "READY")
        except BaseException:
            parent, _, folder = entry.artifact_location.removesuffix("/artifacts").rpartition("/")
            for undo in (
                partial(client.finalize_logged_model, entry.model_id, "FAILED"),  # deleting keeps the row
                partial(client.delete_logged_model, entry.model_id),
                partial(artifacts.remove, parent, folder),
            ):
                with suppress(ForestlabError), store.connection.explained():
                    undo()
            raise
    return Logged(entry.model_id, run.run_id, entry.artifact_location)


def register_model(store: Store, logged: Logged, name: str) -> str:
    """Add the next version of `name`, and return its URI."""
    from mlflow.exceptions import MlflowException

    try:
        with store.connection.api() as client:
            try:
                client.create_registered_model(name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            # Given models:/ID as the source, a database registry would look it up in the global store.
            entry = client.create_model_version(name, logged.artifact_uri, logged.run_id, model_id=logged.model_id)
            if not store.address.is_server:  # a server links the two by itself
                versions = json.dumps([{"name": name, "version": entry.version}])
                client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": versions})
    except ForestlabError as error:
        raise ForestlabError(f"The model was logged as {logged.uri}, but not registered. {error.message}") from None
    return f"models:/{name}/{entry.version}"
