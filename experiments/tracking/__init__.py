"""The MLflow store: the only code that opens, writes or queries it."""

from experiments.tracking.errors import MissingArtifactError, StoreUnavailableError
from experiments.tracking.store import Store, open_store
from experiments.tracking.writer import SweepWriter

__all__ = ["MissingArtifactError", "Store", "StoreUnavailableError", "SweepWriter", "open_store"]
