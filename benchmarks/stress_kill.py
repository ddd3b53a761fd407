"""Kill sweeps at random moments, resume them, and check that nothing is lost.

    python -m benchmarks.stress_kill [--kills 50] [--seed 0]

Each sweep is killed, resumed and killed again until it finishes. After every kill the store must open, no sweep may
read as running, every run seen before must still be there, and every run must equal that of an unbroken sweep.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import forestlab as fl
from forestlab.records import Run
from forestlab.store import open_store
from forestlab.sweeps.lineage import differences

FORESTLAB = [sys.executable, "-c", "from forestlab.dashboard.cli import main; main()"]
SWEEP = ["sweep", "breast_cancer", "--models", "bagging,forest", "--m", "1..12", "--max-depth", "3,none", "--trees=40"]
SIGNALS = (
    [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
)


def launch(arguments: list[str], store: Path) -> subprocess.Popen[str]:
    command = [*FORESTLAB, *arguments, "--store", str(store)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def seconds(step: Callable[[subprocess.Popen[str]], None], process: subprocess.Popen[str]) -> float:
    started = time.monotonic()
    step(process)
    return time.monotonic() - started


def await_writing(process: subprocess.Popen[str]) -> None:
    """The first line of progress comes once the sweep is in the store."""
    assert process.stderr is not None
    process.stderr.readline()


def finish(process: subprocess.Popen[str]) -> None:
    _, messages = process.communicate()
    if process.returncode:
        raise SystemExit(f"A sweep that was left alone failed:\n{messages}")


def check(store: Path, unbroken: list[Run], seen: set[str]) -> tuple[str, list[str]]:
    """The state of the store's one sweep, and the command that takes it further."""
    opened = open_store(store)
    sweeps = opened.sweeps()
    runs = opened.runs([sweep.sweep_id for sweep in sweeps])
    done = {run.settings for run in runs}
    faults = differences([run for run in unbroken if run.settings in done], runs) or []
    status = sweeps[0].status if sweeps else "absent"
    if lost := seen - {run.run_id for run in runs}:
        faults.append(f"{len(lost)} finished runs were lost.")
    if len(done) < len(runs) or (status == "finished" and len(runs) != len(unbroken)):
        faults.append(f"The sweep has {len(runs)} runs of {len(done)} configurations.")
    if status in ("running", "failed"):
        faults.append(f"The sweep reads as {status}: {sweeps[0].error}")
    if faults:
        raise SystemExit("\n".join(faults))
    seen.update(run.run_id for run in runs)
    return status, ["resume", sweeps[0].sweep_id] if sweeps else SWEEP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    dice, tally, stores = random.Random(arguments.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        finish(launch(SWEEP, folder / "warm-up"))  # so that compiling is not part of the times below
        process = launch(SWEEP, folder / "unbroken")
        starting, working = seconds(await_writing, process), seconds(finish, process)
        unbroken = fl.show(fl.runs(store=folder / "unbroken")["sweep_id"][0], store=folder / "unbroken").runs

        while tally.total() < arguments.kills:
            stores += 1
            store, seen, status, command = folder / f"store-{stores}", set[str](), "absent", SWEEP
            while status != "finished":
                process, how, before = launch(command, store), dice.choice(SIGNALS), len(seen)
                # Most kills wait for the writing to begin; the rest hit the store's creation or the take-over.
                if dice.random() < 0.8:
                    starting, delay = seconds(await_writing, process), dice.uniform(0, 0.4) * working
                else:
                    delay = dice.uniform(0.7, 1) * starting
                try:
                    process.wait(delay if tally.total() < arguments.kills else None)
                except subprocess.TimeoutExpired:
                    process.send_signal(how)
                    process.communicate()
                    status, command = check(store, unbroken, seen)
                    tally[f"{how.name} {'after' if len(seen) > before else 'before'} the process had logged a run"] += 1
                else:
                    finish(process)
                    status, command = check(store, unbroken, seen)
    for outcome, count in sorted(tally.items()):
        print(f"{count:4}  {outcome}")
    print(f"{tally.total()} kills over {stores} sweeps. Nothing was lost, and each ended with the unbroken numbers.")


if __name__ == "__main__":
    main()
