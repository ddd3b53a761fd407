"""Log a scikit-learn model under a run, and enter it in the registry.

MLflow's `log_model` and `register_model` go through its global tracking URI, and would create ./mlflow.db where that
is unset. So the model is saved to a folder, and the rest is said to this store's own objects.
"""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zipfile import ZipFile

from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.store import calls, layout
from forestlab.store.artifacts import Artifacts
from forestlab.store.library import load_mlflow

if TYPE_CHECKING:
    from mlflow.store.model_registry.abstract_store import AbstractStore

    from forestlab.store.store import Store

NAME = "model"  # so that runs:/RUN_ID/model finds it too
REQUIREMENTS = ("scikit-learn", "skops", "numpy", "scipy", "pandas")


class Logged(NamedTuple):
    model_id: str
    run_id: str
    artifact_uri: str

    @property
    def uri(self) -> str:
        return f"models:/{self.model_id}"


class _IndexedZipFile(ZipFile):
    """skops searches `namelist()` before it writes each array, which is quadratic in the trees unless that is a set."""

    def namelist(self) -> Any:
        return self.NameToInfo.keys()


@contextmanager
def _indexed_zip_files() -> Iterator[None]:
    from skops.io import _persist

    _persist.ZipFile = _IndexedZipFile
    try:
        yield
    finally:
        _persist.ZipFile = ZipFile


def check_name(name: str) -> None:
    if not name.strip() or name.startswith(".") or len(name) > calls.NAME_LENGTH or set(name) & set("/:@?#"):
        raise ForestlabError(
            f"--register needs a name of 1 to {calls.NAME_LENGTH} characters, with none of / : @ ? # and no dot at "
            f"its start; got {name[:60]!r}."
        )


def log_model(
    store: Store, run: Run, model: Any, *, inputs: Sequence[str], output: str, trusted_types: Sequence[str]
) -> Logged:
    """`inputs` names the columns, and `output` is MLflow's name for a type. The model is marked ready last."""
    load_mlflow("mlflow.sklearn")
    import mlflow.sklearn
    from mlflow.entities import LoggedModelOutput, LoggedModelParameter, LoggedModelStatus
    from mlflow.exceptions import MlflowException
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    # Under any other type MLflow refuses some of what pandas makes of a column, such as integers for a double.
    signature = ModelSignature(Schema([ColSpec(AnyType(), name) for name in inputs]), Schema([ColSpec(output)]))
    params = [LoggedModelParameter(*entry) for entry in layout.params_of(dataclasses.asdict(run.settings)).items()]
    with store.connection.api() as api, tempfile.TemporaryDirectory(prefix="forestlab-") as scratch:
        try:
            entry = api.create_logged_model(run.sweep.experiment_id, NAME, run.run_id, params=params)
        except MlflowException as error:
            if error.get_http_status_code() != HTTPStatus.NOT_FOUND or error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise
            raise ForestlabError(
                f"The server {store.location} cannot store logged models, which came with MLflow 3. Upgrade it, or "
                "run the sweep in a local store and export from there. forestlab predict works as it is."
            ) from None
        try:
            with _indexed_zip_files():
                mlflow.sklearn.save_model(
                    model,
                    scratch,
                    mlflow_model=Model(run_id=run.run_id, model_id=entry.model_id, model_uuid=entry.model_id),
                    serialization_format="skops",
                    skops_trusted_types=list(trusted_types),
                    signature=signature,
                    pip_requirements=[f"{package}=={version(package)}" for package in REQUIREMENTS],
                )
            files = {file.name: partial(shutil.copyfile, file) for file in Path(scratch).iterdir()}
            Artifacts(store.connection).put(entry.artifact_location, files)
            api.log_outputs(run.run_id, [LoggedModelOutput(entry.model_id, step=run.settings.trees)])
            api.finalize_logged_model(entry.model_id, LoggedModelStatus.READY)
        except BaseException:
            parent, _, folder = entry.artifact_location.removesuffix("/artifacts").rpartition("/")
            for undo in (
                partial(api.finalize_logged_model, entry.model_id, LoggedModelStatus.FAILED),  # deleting keeps the row
                partial(api.delete_logged_model, entry.model_id),
                partial(Artifacts(store.connection).remove, parent, folder),
            ):
                with suppress(ForestlabError), store.connection.explained():
                    undo()
            raise
    return Logged(entry.model_id, run.run_id, entry.artifact_location)


def register_model(store: Store, logged: Logged, name: str) -> str:
    """Add the next version of `name`, and return its URI."""
    from mlflow.exceptions import MlflowException

    try:
        with store.connection.api() as api, open_registry(store) as registry:
            try:
                registry.create_registered_model(name, tags=[])
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            # Given models:/ID as the source, a database registry would look it up in the global store.
            entry = registry.create_model_version(name, logged.artifact_uri, logged.run_id, model_id=logged.model_id)
            if not store.address.is_server:  # a server links the two by itself
                api.set_model_versions_tags(name, entry.version, logged.model_id)
    except ForestlabError as error:
        raise ForestlabError(f"The model was logged as {logged.uri}, but not registered. {error}") from None
    return f"models:/{name}/{entry.version}"


@contextmanager
def open_registry(store: Store) -> Iterator[AbstractStore]:
    if store.address.is_server:
        from mlflow.store.model_registry.rest_store import RestStore
        from mlflow.utils.credentials import get_default_host_creds

        yield RestStore(partial(get_default_host_creds, store.address.uri))
        return
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

    registry = SqlAlchemyStore(store.address.uri)
    try:
        yield registry
    finally:
        registry.engine.dispose()  # MLflow would keep the file open, even once the store has moved
