"""The real `forestlab` command, as a process."""

import json
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager

from tests.store.servers import wait_for

FORESTLAB = shutil.which("forestlab", path=sysconfig.get_path("scripts"))
FOREST = ["--models", "forest", "--trees", "20", "--repeats", "1"]
SHORT = ["sweep", "wine", *FOREST, "--m", "2,4"]
# Many quick runs, so that a test has seconds in which to break the sweep off.
LONG = ["sweep", "breast_cancer", *FOREST, "--m", "1..30", "--min-samples-leaf", "1,2,3"]
LONG_RUNS = 90


@contextmanager
def started(store, *arguments, **options):
    command = [FORESTLAB, *arguments, "--store", str(store), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return json.loads(output)


def refusal(process):
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == 2, errors
    assert "Traceback" not in errors
    return " ".join(errors.split())


def forestlab(store, *arguments, **options):
    with started(store, *arguments, **options) as process:
        return answer(process)


def wait_for_runs(process, store, count):
    """The newest sweep, once it is running and has that many runs."""

    def look():
        assert process.poll() is None, process.communicate()[1]
        newest = [sweep for sweep in store.sweeps()[:1] if sweep.status == "running"]
        return newest and len(store.runs([newest[0].sweep_id])) >= count and newest[0]

    return wait_for(look, f"{count} runs")


def numbers(store, sweep_id):
    """All that a sweep computed, timings aside, by configuration."""
    return {
        run.settings: (
            {name: value for name, value in run.metrics.items() if "seconds" not in name},
            [run.table(name).drop(columns="run_id").to_csv() for name in ("curves", "importances", "predictions")],
        )
        for run in store.runs([sweep_id])
    }
