"""Real MLflow servers and PostgreSQL schemas for tests, on loopback."""

import base64
import http.client
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import psutil

from forestlab.store.location import locate
from forestlab.store.ui_keeper import LEAN

POSTGRES = os.environ.get("FORESTLAB_TEST_POSTGRES")
PASSWORD = "s3cr3t/p@ss"


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.03)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def postgres_schema():
    """The URI of an empty schema in the test database."""
    import sqlalchemy

    name = f"test_{uuid.uuid4().hex[:12]}"
    engine = sqlalchemy.create_engine(locate(POSTGRES).uri, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {name}")
        try:
            yield f"{POSTGRES}{'&' if '?' in POSTGRES else '?'}options=-csearch_path%3D{name}"
        finally:
            connection.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")


class Server:
    """`mlflow server` with proxied artifacts."""

    def __init__(self, folder, backend=None):
        self.folder, self.port = folder, free_port()
        self.backend = locate(backend or folder).uri
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        settings = LEAN | {"MLFLOW_BACKEND_STORE_URI": self.backend, "MLFLOW_DISABLE_TELEMETRY": "true"}
        command = [sys.executable, "-m", "mlflow", "server", "--port", str(self.port), "--workers", "1"]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=os.environ | settings, stdout=log, stderr=log)
        wait_for(lambda: answers(self.port) or self.process.poll() is not None, "the server")
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        return self

    def kill(self):
        if self.process.poll() is None:
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
            self.process.kill()
            self.process.wait()
            wait_for(lambda: not answers(self.port), "the server to go")

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


class Gate(ThreadingHTTPServer):
    """A reverse proxy that asks for a password, notes the requests, and hangs up on them while `down`.

    `meddle` sees each request first, and may return a status with which to refuse it. `host` replaces its Host header.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.down, self.paths = server.port, False, []
        self.meddle, self.host = lambda request: None, f"127.0.0.1:{server.port}"
        self.bare_url = f"http://127.0.0.1:{self.server_port}"
        self.url = self.bare_url.replace("//", f"//ana:{quote(PASSWORD, safe='')}@")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.down or not answers(self.server.target):
            return
        if self.headers.get("Authorization") != "Basic " + base64.b64encode(f"ana:{PASSWORD}".encode()).decode():
            self.send_error(401)
            return
        if status := self.server.meddle(self):
            self.send_error(status)
            return
        connection = http.client.HTTPConnection("127.0.0.1", self.server.target)
        headers = {"Content-Type": self.headers.get("Content-Type", ""), "Host": self.server.host}
        connection.request(self.command, self.path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.getheader("Content-Type", ""))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = relay

    def log_message(self, *_):
        pass
