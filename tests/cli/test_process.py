"""The command line as a real process: exit statuses, streams, imports and signals."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import forestlab as fl
from forestlab.store import open_store
from tests.sweeps.samples import ONE_FOREST, assert_same_numbers, classes

COMMAND = [sys.executable, "-c", "from forestlab.dashboard.cli import main; main()"]
PATIENCE = 180
MANY_RUNS = {"models": "forest", "m": "1..4", "max_depth": "1..8", "trees": 10, "repeats": 1}

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals")
pytestmark = pytest.mark.slow


def forestlab(*arguments, python=(), **settings):
    command = [COMMAND[0], *python, *COMMAND[1:], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **settings)


def imported(*arguments):
    done = forestlab(*arguments, python=["-X", "importtime"])
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "pandas", "mlflow", "dash", "forestlab.sweeps"}
    assert not imported("--help") & {*heavy, "pydantic"}
    assert not imported("sweep", "--help") & heavy  # Typer itself loads pydantic on the way to a command


def test_reading_results_grows_no_trees_and_survives_a_narrow_code_page(tmp_path):
    result = fl.sweep(classes(labels=("否", "是")), "y", store=tmp_path, **ONE_FOREST)
    assert not imported("show", result.sweep_id, "--store", tmp_path) & {"numba", "sklearn", "mlflow"}
    narrow = forestlab("show", result.sweep_id, "--store", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "How many trees?" in narrow.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep", "absent.csv", "--target", "y"], "absent.csv"),
        (["sweep", "iris", "--target", "specie"], "Did you mean 'species'"),
        (["sweep", "iris", "--m", "5"], "more than the number of features"),
        (["sweep", "--spec", "absent.toml"], "Cannot read the spec"),
        (["sweep"], "Name the data"),
        (["show", "abc123"], "abc123"),
    ],
)
def test_a_refusal_is_a_message_with_status_2_and_writes_nothing(tmp_path, arguments, message):
    done = forestlab(*arguments, "--json", "--store", tmp_path / "store")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v is enforced on Linux alone")
@pytest.mark.parametrize(("kilobytes", "works"), [(100_000, False), (700_000, False), (1_250_000, True)])
def test_under_ulimit_a_sweep_works_or_says_that_memory_is_short(tmp_path, kilobytes, works):
    classes().to_csv(tmp_path / "table.csv", index=False)
    sweep = ["sweep", "table.csv", "--target", "y", "--trees", "10", "--jobs", "64", "--store", "store"]
    limited = ["sh", "-c", f'ulimit -v {kilobytes} && exec "$@"', "sh", *COMMAND, *sweep]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == (0 if works else 2), done.stderr
    assert ("Not enough memory" in done.stderr) != works
    assert (tmp_path / "store").exists() == works


def stop_midway(arguments, store, how, ready):
    """Start a sweep, and send it a signal once `ready(finished runs)` holds."""
    command = [*COMMAND, "sweep", *arguments, "--store", store.location]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (store.sweeps() and ready(store.runs([store.sweeps()[0].sweep_id]))):
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            process.send_signal(how)
            return process.wait(PATIENCE), process.stderr.read()
        finally:
            process.kill()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return fl.sweep("iris", store=tmp_path_factory.mktemp("unbroken"), **MANY_RUNS)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_sweep_resumes_to_the_numbers_of_an_unbroken_one(tmp_path, unbroken, name):
    store, how = open_store(tmp_path / "a store"), getattr(signal, name)
    options = [f"--{key.replace('_', '-')}={value}" for key, value in MANY_RUNS.items()]
    status, messages = stop_midway(["iris", *options], store, how, ready=len)
    (sweep,) = store.sweeps()
    assert sweep.status == "interrupted"
    if name != "SIGKILL":
        assert status == 128 + how
        assert f"forestlab resume {sweep.sweep_id[:8]} --store '{store.location}'" in messages
        assert "Traceback" not in messages
    resumed = json.loads(forestlab("resume", sweep.sweep_id, "--store", store.location, "--json").stdout)
    assert (resumed["status"], len(resumed["runs"])) == ("finished", 32)
    assert_same_numbers(fl.show(sweep.sweep_id, store=store), unbroken)


@posix_only
def test_ctrl_c_does_not_wait_for_the_fit_under_way(tmp_path):
    hours_of_work = ["digits", "--models", "bagging", "--engine", "sklearn", "--trees", "100000", "--repeats", "1"]
    status, _ = stop_midway(hours_of_work, open_store(tmp_path), signal.SIGINT, ready=lambda runs: True)
    assert status == 130


@posix_only
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty

    ours, theirs = pty.openpty()
    command = [*COMMAND, "sweep", "iris", "--models", "bagging", "--json", "--store", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        drawn = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with EIO
            while chunk := terminal.read(4096):
                drawn += chunk
        assert len(json.load(process.stdout)["runs"]) == 1
    assert b"100%" in drawn
