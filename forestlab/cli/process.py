"""Run the command line as a process: messages in place of tracebacks, and a prompt exit."""

import gc
import io
import logging
import os
import sys
import threading
from typing import NoReturn

import typer

from forestlab.cli.terminal import tell
from forestlab.errors import ForestlabError
from forestlab.memory import STARTING_BYTES, available_memory, require_address_space

REFUSED = 2
LARGEST_LIBRARY_BYTES = 256 * 2**20


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage(), style="dim")


def run(app: typer.Typer) -> NoReturn:
    # Importing MLflow, Numba and scikit-learn makes objects by the million, and none of them is garbage.
    gc.set_threshold(200_000)
    # Fits take the GIL for a moment between batches of trees, and would wait 5 ms for it while MLflow is imported.
    sys.setswitchinterval(0.0005)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a narrow code page cannot print ± or a user's labels
    logger = logging.getLogger("forestlab")
    logger.addHandler(_Messages(logging.WARNING))
    logger.propagate = False
    # Numba and scikit-learn swap the warning filters on their threads, which lets out warnings that MLflow had muted.
    logging.captureWarnings(not sys.warnoptions)
    status: int | str | None = 0
    try:
        require_address_space(STARTING_BYTES)
        app()
    except SystemExit as stop:
        status = stop.code
    except Exception as error:
        message = _refusal(error)
        if message is None:
            raise
        tell("\n".join([message, *getattr(error, "__notes__", [])]), label="Error:", style="red")
        status = REFUSED
    if status and isinstance(status, int) and any(t.name.startswith("forestlab-fit") for t in threading.enumerate()):
        # Python would wait for the fits under way, and one scikit-learn tree can take minutes.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    gc.freeze()  # spares the collection at exit
    sys.exit(status)


def _refusal(error: Exception) -> str | None:
    """The message for an error that the user can mend; None for a fault of ours, which keeps its traceback."""
    if isinstance(error, ForestlabError):
        return error.message
    # Under `ulimit -v`, a library that cannot be mapped or a thread that cannot start does not raise MemoryError.
    starved = isinstance(error, ImportError | OSError | RuntimeError) and available_memory() < LARGEST_LIBRARY_BYTES
    if starved or isinstance(error, MemoryError):
        return "Out of memory. Allow this process more, or use fewer --jobs, rows or columns."
    return None
