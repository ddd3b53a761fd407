"""The process that runs the MLflow UI until its own standard input closes, and then stops all of it."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from forestlab.errors import ForestlabError
from forestlab.store import mlflow_internals
from forestlab.store.location import file_uri, locate
from forestlab.store.tracking import Connection

POLL_SECONDS = 0.3
# No job workers, which take gigabytes, and no fetching of a list of language models from the internet.
LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}


def main(host: str, port: str) -> int:
    stop = threading.Event()
    # On Windows, importing NumPy hangs while a thread reads standard input, so the pipe is moved out of its sight.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def wait_for_parent() -> None:
        os.read(pipe, 1)
        stop.set()

    threading.Thread(target=wait_for_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    location = locate(None)
    connection = Connection(location)
    while not connection.exists():
        if stop.wait(POLL_SECONDS):
            return 0
    # Left to itself the UI would migrate anyone's database with no backup, and show a moved store without its files.
    if location.database:
        mlflow_internals.prepare(location.database)
        mlflow_internals.analyze(location.database)
    else:
        with connection.api():
            pass
    # The address goes in the environment: any user of the machine can read a command line.
    settings = LEAN | {"MLFLOW_BACKEND_STORE_URI": location.uri}
    options = ["--host", host, "--port", port, "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", file_uri(location.artifact_root), "--uvicorn-opts", "--log-level warning"]
    command = [sys.executable, "-P", "-m", "mlflow", "server", *options]
    server = subprocess.Popen(command, env=os.environ | settings, stdin=subprocess.DEVNULL)
    try:
        while server.poll() is None and not stop.wait(POLL_SECONDS):
            pass
    finally:
        _stop(server)
    return 0 if stop.is_set() else 1


def _stop(server: subprocess.Popen[bytes]) -> None:
    if server.poll() is None:
        psutil.Process(server.pid).suspend()  # or it could start its worker just after the children are listed
    children = psutil.Process().children(recursive=True)
    server.kill()
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                end(child)
        children = psutil.wait_procs(children, timeout=2)[1]


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except ForestlabError as error:
        sys.exit(error.message)
