"""The MLflow store: the only code that opens, writes or queries it."""

from forestlab.errors import MissingArtifactError, StoreUnavailableError
from forestlab.store.store import Store, open_store
from forestlab.store.writer import SweepWriter

__all__ = ["MissingArtifactError", "Store", "StoreUnavailableError", "SweepWriter", "open_store"]
