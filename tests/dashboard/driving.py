"""Ask the app for pages and jobs as the browser does."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

from forestlab.dashboard.frame.router import slot_ids
from forestlab.dashboard.pages import PAGES

PATIENCE_SECONDS = 240
FORESTLAB = (sys.executable, "-c", "from forestlab.dashboard.cli import main; main()")
LONG_SWEEP = "/api/sweeps?data=builtin:digits&models=forest&m=1..60&trees=1000&repeats=3"


@dataclass
class Drawing:
    drawn: dict
    slots: dict  # only those that were sent

    @property
    def text(self):
        return json.dumps(self.slots, ensure_ascii=False)


def draw(client, address, after=None, dark=False):
    path, _, query = address.partition("?")
    outputs = [("drawn", "data"), *((slot, "children") for slot in slot_ids(PAGES))]
    route = {"path": path, "search": query, "dark": dark, "touch": False, "visit": 0, "turn": 1}
    body = {
        "output": "..{}..".format("...".join(f"{name}.{key}" for name, key in outputs)),
        "outputs": [{"id": name, "property": key} for name, key in outputs],
        "inputs": [{"id": "route", "property": "data", "value": route}],
        "state": [{"id": "drawn", "property": "data", "value": after and after.drawn}],
        "changedPropIds": ["route.data"],
    }
    answer = client.post("/_dash-update-component", json=body).json["response"]
    return Drawing(answer.pop("drawn")["data"], {slot: part["children"] for slot, part in answer.items()})


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.05)
    return value


def job_state(client, job_id):
    return next(job for job in client.get("/api/pulse").json["jobs"] if job["id"] == job_id)


def ended(client, response):
    """The last state of the job that a response started."""
    assert response.status_code == 200, response.json
    wait_for(lambda: job_state(client, response.json["id"])["state"] in ("finished", "failed", "cancelled"))
    return job_state(client, response.json["id"])


def order(client, job, **arguments):
    return client.post("/api/jobs", json={"order": job, "arguments": arguments})


def upload(client, content, name="table.csv"):
    return client.post("/api/uploads", query_string={"name": name}, data=content).json["token"]


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    output: str


@contextmanager
def serving(folder, *options, env=None):
    """A real `forestlab serve`. Whatever it writes to standard error shows with a failed test."""
    command = [*FORESTLAB, "serve", "--store", str(folder), "--no-browser", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})) as process:
        try:
            output = ""
            while "Ctrl-C" not in output:
                line = process.stdout.readline()
                assert line, f"The server did not start: {output}"
                output += line
            yield Served(process, re.search(r"Dashboard +(\S+)", output)[1], output)
        finally:
            process.terminate()
            process.wait(PATIENCE_SECONDS)
