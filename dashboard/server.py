"""Runs the dashboard, its jobs and the MLflow UI, and stops them together."""

import errno
import ipaddress
import logging
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from forestlab.errors import ForestlabError
from forestlab.store import MlflowUi, Store

from . import DEFAULT_PORT, PASSWORD_VARIABLE
from .app import create_app
from .jobs import JobQueue
from .security import Access

THREADS = 12
PORTS_TRIED = 50


def serve(
    store: Store, access: Access, *, port: int | None, mlflow: bool, browser: bool, say: Callable[[str], None]
) -> None:
    """Returns on Ctrl-C, SIGTERM or SIGHUP. `say` gets the lines for the terminal."""
    if access.password is None and not _is_loopback(access.host):
        raise ForestlabError(
            f"Listening on {access.host} lets other machines read the store and start jobs. "
            f"Set a password in {PASSWORD_VARIABLE}, or leave out --host."
        )
    store.sweeps()  # A store that cannot be read is refused here, not in the browser.
    for stop in (signal.SIGINT, signal.SIGTERM):  # A shell starts its background commands with SIGINT ignored.
        signal.signal(stop, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # nohup is respected
        signal.signal(signal.SIGHUP, _hang_up)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(access.host, port))
        address = _address(listener)
        # The MLflow UI knows no password, so it would be a way around ours.
        ui = stack.enter_context(MlflowUi(store)) if mlflow and access.password is None else None
        server = stack.enter_context(running(store, access, listener, ui))
        if port and port != listener.getsockname()[1]:
            say(f"Port {port} is in use, so the next free one was taken.")
        say(f"Dashboard  {address}")
        if ui:
            say(f"MLflow UI  {ui.url}")
        say(f"Store      {store.location}\nPress Ctrl-C to stop.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()


@contextmanager
def running(
    store: Store, access: Access, listener: socket.socket, ui: MlflowUi | None
) -> Iterator[BaseWSGIServer | MultiSocketServer]:
    """A server that is ready to `run`, with its queue of jobs and its folder of uploads."""
    with tempfile.TemporaryDirectory(prefix="forestlab-uploads-") as uploads, JobQueue(store) as jobs:
        app = create_app(store, jobs=jobs, uploads=Path(uploads), mlflow=ui, access=access)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request has to wait.
        yield create_server(
            app.server,
            sockets=[listener],
            threads=THREADS,
            ident="forestlab",
            # A little above Flask's limit, so that a near miss gets Flask's readable refusal.
            max_request_body_size=(access.upload_mb + 8) * 2**20,
        )


def listen(host: str, port: int | None) -> socket.socket:
    """The wanted port or the next free one. Port 0 lets the system choose."""
    first = DEFAULT_PORT if port is None else port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(first, min(first + PORTS_TRIED, 2**16)):
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise ForestlabError(f"Cannot listen on {host}, port {candidate}: {error.strerror}.") from None
    raise ForestlabError(f"Port {first} and those after it are in use. Choose another with --port.")


def _hang_up(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # A closing terminal sends a second one, which would cut the tidying short.
    raise KeyboardInterrupt


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
