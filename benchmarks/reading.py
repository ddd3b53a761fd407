"""Time `load` against `pandas.read_csv` on generated files. Each reading runs in a fresh process.

python -m benchmarks.reading [--scale 0.1] [--repeats 3]
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from forestlab.data.loading import load


def numeric(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns - 1)).round(6)).add_prefix("x")
    return frame.assign(y=random.integers(2, size=rows))


def export(rows: int, columns: int) -> pd.DataFrame:
    """Numbers beside an identifier, dates, money and labels."""
    random = np.random.default_rng(1)
    days = pd.date_range("2020-01-01", periods=1500).strftime("%d/%m/%Y")
    return numeric(rows, columns - 4).assign(
        customer=[f"C{number:08}" for number in range(rows)],
        joined=random.choice(days, rows),
        spent=[f"${amount:,.2f}" for amount in random.gamma(2, 900, rows)],
        region=random.choice(["north", "south", "east", "west", "NA"], rows),
    )


CASES: dict[str, tuple[Callable[[int, int], pd.DataFrame], int, int, dict[str, Any]]] = {
    "numbers": (numeric, 1_000_000, 30, {}),
    "numbers, a tenth": (numeric, 100_000, 30, {}),
    "decimal commas": (numeric, 1_000_000, 30, {"sep": ";", "decimal": ","}),
    "mixed export": (export, 1_000_000, 30, {}),
    "wide": (numeric, 500, 20_000, {}),
}


def timed(path: Path, dialect: dict[str, Any] | None) -> tuple[float, float]:
    """Seconds and peak megabytes: of pandas if a dialect is given, else of `load`."""
    start = time.perf_counter()
    if dialect is None:
        load(path, target="y")
    else:
        pd.read_csv(path, **dialect)
    seconds = time.perf_counter() - start
    if sys.platform == "win32":
        return seconds, psutil.Process().memory_info().peak_wset / 2**20
    if sys.platform == "linux":
        # Linux carries getrusage's peak over from the parent process.
        return seconds, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    import resource

    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def best(path: Path, dialect: dict[str, Any] | None, repeats: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.submit(timed, path, dialect).result() for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full number of rows")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| File | Shape | MB | pandas (s) | load (s) | Ratio | pandas (peak MB) | load (peak MB) |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (make, full_rows, columns, dialect) in CASES.items():
            rows = max(int(full_rows * arguments.scale), 30)
            make(rows, columns).to_csv(path, index=False, **dialect)
            theirs, their_peak = best(path, dialect, arguments.repeats)
            ours, our_peak = best(path, None, arguments.repeats)
            print(
                f"| {name} | {rows:,} × {columns:,} | {path.stat().st_size / 2**20:.0f} | {theirs:.2f} | {ours:.2f} "
                f"| {ours / theirs:.2f} | {their_peak:,.0f} | {our_peak:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
