"""The MLflow UI on a store, beside the dashboard."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from typing import IO, Self

from forestlab.records import Run, Sweep, sweep_of
from forestlab.store.interface import Store

HOST = "127.0.0.1"


def run_url(base_url: str, item: Sweep | Run) -> str:
    """The page of a sweep or a run in the MLflow UI at `base_url`."""
    return _page(base_url, sweep_of(item), f"runs/{item.id}")


def experiment_url(base_url: str, sweep: Sweep) -> str:
    """The table of runs that holds a sweep. The experiment's own page may be an empty GenAI view."""
    return _page(base_url, sweep, "runs")


class MlflowUi:
    """Entering starts the UI and returns at once; leaving stops it. A tracking server is its own UI.

    On a store that does not exist yet, the UI starts when the first sweep has created it.
    """

    def __init__(self, store: Store, *, port: int = 0) -> None:
        self._store = store
        self._port = 0 if store.address.is_server else _free_port(port)
        self._process: subprocess.Popen[bytes] | None = None
        self._output: IO[bytes] | None = None
        self._cleanup = ExitStack()
        self._answered = store.address.is_server
        self.url = store.location if store.address.is_server else f"http://{HOST}:{self._port}"

    def __enter__(self) -> Self:
        if not self._store.address.is_server:
            self._output = self._cleanup.enter_context(tempfile.TemporaryFile())
            # The keeper stops the UI when its input closes, which also happens if this process is killed.
            self._process = self._cleanup.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "forestlab.store.ui_keeper", HOST, str(self._port)],
                    env=os.environ | self._store.child_env(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=self._output,
                    start_new_session=True,
                )
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self._output = None

    def ready(self) -> bool:
        """Whether the UI answers yet."""
        if self._process and self._process.poll() is not None:
            return False
        if not self._answered:
            connection = HTTPConnection(HOST, self._port, timeout=0.5)
            with suppress(OSError, HTTPException):
                connection.request("GET", "/health")
                self._answered = connection.getresponse().status == 200
            connection.close()
        return self._answered

    def failure(self) -> str | None:
        """Why the UI stopped by itself, if it did."""
        if self._process is None or self._output is None or self._process.poll() is None:
            return None
        self._output.seek(0)
        lines = self._output.read().decode(errors="replace").strip().splitlines()
        return self._store.address.scrub(lines[-1]) if lines else "It stopped without a message."


def _page(base_url: str, sweep: Sweep, path: str) -> str:
    # Without the query, the menu beside the page is the one for GenAI.
    return f"{base_url.rstrip('/')}/#/experiments/{sweep.experiment_id}/{path}?workflowType=machine_learning"


def _free_port(wanted: int) -> int:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, wanted))
        except OSError:
            probe.bind((HOST, 0))
        return probe.getsockname()[1]
