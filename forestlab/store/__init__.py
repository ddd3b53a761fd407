"""The MLflow store: the only code that reads or writes it. Other packages import these names and `snapshots`."""

from forestlab.errors import MissingArtifactError, StoreUnavailableError
from forestlab.store.interface import Store, open_store
from forestlab.store.logged_models import check_name, log_model, register_model
from forestlab.store.mlflow_internals import quiet_mlflow
from forestlab.store.model_files import save_model
from forestlab.store.purging import Purge, purge
from forestlab.store.tracking import VALUE_LENGTH
from forestlab.store.ui import MlflowUi, experiment_url, run_url
from forestlab.store.writer import SweepWriter

__all__ = [
    "VALUE_LENGTH",
    "MissingArtifactError",
    "MlflowUi",
    "Purge",
    "Store",
    "StoreUnavailableError",
    "SweepWriter",
    "check_name",
    "experiment_url",
    "log_model",
    "open_store",
    "purge",
    "quiet_mlflow",
    "register_model",
    "run_url",
    "save_model",
]
