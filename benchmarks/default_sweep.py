"""The default sweep as a whole process, beside an earlier version's and beside ranger on that version's grid.

    python -m benchmarks.default_sweep --data FOLDER [--earlier CHECKOUT] [--ranger] [TABLE ...]

CHECKOUT holds version 0.1.0. ranger grows each m once, with permutation importance, and its time is tripled for the
three repeats.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import pandas as pd
from joblib import cpu_count

from benchmarks import peers
from benchmarks.harness import Row, print_table
from benchmarks.shapes import TARGETS, read
from forestlab.parameters import FULL_TREES, REPEATS, Splitting
from forestlab.sweeps.plan import default_m

TABLES = {name: (f"{name}.csv", target) for name, target in TARGETS.items()} | {"adult": ("adult.data", "column_15")}
USUAL = ("diamonds", "adult", "california_housing", "letters")


class Swept(NamedTuple):
    seconds: float
    provisional: float | None
    recommended: str
    loss: float  # its test MSE or Brier score


def sweep(source: list[str], checkout: Path | None = None) -> Swept:
    command = [sys.executable, "-P", "-c", f"from {'' if checkout else 'forestlab.'}dashboard.cli import main; main()"]
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryFile() as output:
        started, provisional = perf_counter(), None
        asked = [*command, "sweep", *source, "--json", "--store", store]
        with subprocess.Popen(asked, stdout=output, stderr=subprocess.PIPE, text=True, env=environment) as process:
            for line in process.stderr or ():
                provisional = provisional or (perf_counter() - started if line.startswith("Provisional") else None)
        seconds = perf_counter() - started
        output.seek(0)
        run = next(run for run in json.load(output)["runs"] if run["recommended"])
        show = [*command, "show", run["run_id"], "--table", "repeats", "--store", store]
        with subprocess.Popen(show, stdout=subprocess.PIPE, env=environment) as process:
            assert process.stdout
            repeats = pd.read_csv(process.stdout)
    loss = repeats["test_brier" if "test_brier" in repeats else "test_error"].mean()
    return Swept(seconds, provisional, f"{run['name']}, {run['trees']} trees", loss)


def ranger_seconds(file: Path, target: str) -> float:
    shape = read(file.stem, file, target, FULL_TREES, 1)
    rows = round(len(shape.y) * (1 - Splitting.test_size))
    grid = (replace(shape, X=shape.X[:rows], y=shape.y[:rows], m=m) for m in default_m(shape.X.shape[1], with_p=False))
    fits = [*grid, replace(shape, X=shape.X[:rows], y=shape.y[:rows], m=shape.X.shape[1])]
    return REPEATS * sum(peers.installed()["ranger"](each, cpu_count()).seconds for each in fits)


def measure(name: str, asked: argparse.Namespace) -> Row:
    file = None if name == "breast_cancer" else next(asked.data.rglob(TABLES[name][0]))
    source = [str(file), "--target", TABLES[name][1]] if file else [name]
    ours = sweep(source)
    row: Row = {"Table": name, "Time": f"{ours.seconds:.1f} s", "Recommended": ours.recommended}
    row["Provisional answers"] = f"{ours.provisional:.1f} s" if ours.provisional else ""
    if asked.earlier:
        old = sweep(source, asked.earlier)
        row["0.1.0"] = f"{old.seconds:.1f} s, {old.seconds / ours.seconds:.2f}×"
        row["Test loss against its"] = f"{ours.loss / old.loss - 1:+.1%}"
    if asked.ranger and file:
        seconds = ranger_seconds(file, TABLES[name][1])
        row["ranger's grid"] = f"{seconds:.0f} s, {seconds / ours.seconds:.1f}×"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=USUAL, help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--earlier", type=Path, metavar="CHECKOUT")
    parser.add_argument("--ranger", action="store_true")
    asked = parser.parse_args()
    print_table("The default sweep", (measure(name, asked) for name in asked.tables))


if __name__ == "__main__":
    main()
