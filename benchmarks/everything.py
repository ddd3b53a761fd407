"""Every command, Python call and page, on tables of many shapes, at the usual size and at ten times that.

python -m benchmarks.everything [--only tall,wide]

A cell is "seconds at the usual size / seconds at ten times". A `!` marks a step that took over a second and grew
more than fifteen times. Commands are whole processes; pages are first views, until their charts are painted.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import forestlab as fl
from benchmarks.dashboard_browser import FORESTLAB, LOCAL_ONLY, open_page, serving, visitor
from forestlab.dashboard.pages import PAGES

SWEEP = {"trees": 50, "repeats": 2, "m": "sqrt,p/3"}


def table(rows: int, features: int = 12, classes: int = 2, levels: int = 0, missing: float = 0) -> pd.DataFrame:
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, features)).round(4)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=rows) / 2
    frame = pd.DataFrame(np.where(random.random(X.shape) < missing, np.nan, X)).add_prefix("x")
    for name in frame.columns[::2] if levels else []:
        frame[name] = "level " + pd.qcut(frame[name].rank(method="first"), levels, labels=False).astype(str)
    return frame.assign(y="class " + pd.Series(pd.qcut(y, classes, labels=False)).astype(str) if classes else y)


CASES: dict[str, Callable[[int], tuple[pd.DataFrame, dict[str, int]]]] = {
    "small": lambda size: (table(300 * size), {}),
    "tall": lambda size: (table(10_000 * size, classes=0), {}),
    "wide": lambda size: (table(150, 1_000 * size), {}),
    "classes": lambda size: (table(1_500 * size, classes=60), {}),
    "levels": lambda size: (table(2_000 * size, levels=100 * size), {}),
    "missing": lambda size: (table(2_000 * size, missing=0.4), {}),
    "trees": lambda size: (table(300), {"trees": 2_000 * size}),
    "repeats": lambda size: (table(300), {"repeats": 100 * size}),
}


class Steps(dict[str, float]):
    """Seconds by step."""

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = perf_counter()
        result = function(*arguments, **options)
        getattr(result, "answers", None)  # conclusions are lazy, and are part of the job
        self[f"fl.{function.__name__}"] = perf_counter() - started
        return result

    def command(self, *arguments: object) -> str:
        started = perf_counter()
        output = subprocess.run([*FORESTLAB, *map(str, arguments)], capture_output=True, text=True)
        if output.returncode:
            raise SystemExit(output.stderr)
        self[str(arguments[0])] = perf_counter() - started
        return output.stdout


def commands(steps: Steps, file: Path, options: dict[str, Any], store: Path) -> str:
    there = ("--store", store)
    steps.command("inspect", file, "--target", "y")
    flags = [f"--{name}={value}" for name, value in options.items()]
    blind = json.loads(steps.command("sweep", file, "--target", "y", "--blind", "--json", *flags, *there))["sweep_id"]
    result = json.loads(steps.command("reveal", blind, "--json", *there))
    sweep, run = result["sweep_id"], result["conclusions"]["recommended_run_id"]
    for arguments in [
        ("rerun", run),
        ("resume", sweep),
        ("runs",),
        ("show", sweep),
        ("compare", sweep, blind),
        ("report", sweep, "-o", file.with_name("report.html")),
        ("export", run),
        ("predict", run, file, "-o", file.with_name("predicted.csv")),
    ]:
        steps.command(*arguments, *there)
    return str(sweep)


def calls(steps: Steps, frame: pd.DataFrame, options: dict[str, Any], store: Path) -> None:
    steps.call(fl.inspect, frame, "y")
    blind = steps.call(fl.sweep, frame, "y", blind=True, store=store, **options)
    result = steps.call(fl.reveal, blind)
    for function in (fl.rerun, fl.export):
        steps.call(function, result.recommended, store=store)
    for function in (fl.resume, fl.show):
        steps.call(function, result.sweep_id, store=store)
    steps.call(fl.compare, result.sweep_id, blind.sweep_id, store=store)
    steps.call(fl.predict, result.recommended, frame, store=store)
    steps.call(fl.runs, store=store)
    X = frame.drop(columns="y").select_dtypes("number")
    forest = RandomForestRegressor if frame["y"].dtype == float else RandomForestClassifier
    model = forest(options["trees"] // 5, max_features="sqrt", random_state=0).fit(X, frame["y"])
    steps.call(fl.track, model, X, frame["y"], store=store)


def measure(browser: Browser, case: str, size: int) -> Steps:
    frame, options = CASES[case](size)
    steps = Steps()
    with tempfile.TemporaryDirectory() as name:
        file, store = Path(name) / "table.csv", Path(name) / "store"
        frame.to_csv(file, index=False)
        sweep = commands(steps, file, SWEEP | options, store)
        calls(steps, frame, SWEEP | options, store)
        with serving(store) as (address, steps["serve"]), visitor(browser) as page:
            for path, title in ((page.path, page.title) for page in PAGES):
                steps[f"{title} page"] = open_page(page, f"{address}{path}?runs={sweep}") / 1000
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(CASES))
    cases = parser.parse_args().only.split(",")
    with tempfile.TemporaryDirectory() as store:  # so that no Python call pays for the imports
        calls(Steps(), table(100), SWEEP, Path(store))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOCAL_ONLY)
        results = [(measure(browser, case, 1), measure(browser, case, 10)) for case in cases]
    print(f"| Step | {' | '.join(cases)} |\n{'|---' * (len(cases) + 1)}|")
    for step in results[0][0]:
        times = [(usual[step], large[step]) for usual, large in results]
        print(f"| {step} |", *(f"{a:.2f} / {b:.2f}{' !' if b > max(1, 15 * a) else ''} |" for a, b in times))


if __name__ == "__main__":
    main()
