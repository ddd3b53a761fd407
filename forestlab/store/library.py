"""Import MLflow, late and quietly."""

import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from forestlab.errors import ForestlabError
from forestlab.files import replacing
from forestlab.store.location import cache_folder

# A value that the user has set wins. MLflow's own patience with a dead server is several minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
SQL_STORE = "mlflow.store.tracking.sqlalchemy_store"
_importing = threading.Lock()


def load_mlflow(module: str = "mlflow") -> None:
    """Call before any import from mlflow."""
    with _importing:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        if module not in sys.modules:
            with _collector_paused():
                importlib.import_module(module)

    # It logs each database error with a traceback before raising it; we report the error in a sentence.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A quarter of the import's time goes to searching its new modules for garbage."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if gc.get_freeze_count() == 0:
            # Together these move everything to the oldest generation without a search.
            gc.freeze()
            gc.unfreeze()
        gc.enable()


@cache
def mlflow_version() -> str:
    from importlib.metadata import version

    return version("mlflow")


def schema_is_current(schema: str | None, shown: str) -> bool:
    """False if the installed MLflow would migrate this schema; a refusal if it is too old to know it."""
    # Finding out means loading every migration script, so a yes is remembered.
    known = cache_folder() / f"schema-{mlflow_version()}"
    with suppress(OSError):
        if known.read_text() == schema:
            return True
    load_mlflow(SQL_STORE)
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    revisions = [script.revision for script in ScriptDirectory.from_config(_get_alembic_config("")).walk_revisions()]
    if schema is not None and schema not in revisions:
        raise ForestlabError(
            f"The database {shown} was written by a newer MLflow than the installed {mlflow_version()}. "
            "Upgrade it: pip install --upgrade mlflow"
        )
    with suppress(OSError), replacing(known) as draft:
        draft.write_text(revisions[0])
    return schema == revisions[0]
