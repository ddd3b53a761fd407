"""Every command, Python call and page, on tables of many shapes, at the usual size and at ten times that.

python -m benchmarks.everything [--only tall,wide] [--sizes 1,10]

A cell is "seconds at the usual size / seconds at ten times". A `!` marks a step that took over a second and grew
more than fifteen times. Commands are whole processes; pages are first views, until their charts are painted.
A dash is a step that does not apply to that table. `--only tall --sizes 0.03` only checks that the benchmark runs.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, Page, sync_playwright
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import forestlab as fl
from benchmarks.dashboard_browser import FORESTLAB, LOCAL_ONLY, open_page, serving, visitor
from benchmarks.harness import print_table
from forestlab.charts import CHARTS
from forestlab.dashboard.pages import PAGES

SWEEP = {"trees": 50, "repeats": 2, "m": "sqrt,p/3"}
EXPLAINED = 200  # rows, at every size: the work for each already grows with the trees
Options = dict[str, Any]


def table(rows: float, features: float = 12, classes: int = 2, levels: float = 0, missing: float = 0) -> pd.DataFrame:
    rows, features, levels = round(rows), round(features), round(levels)
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, features)).round(4)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=rows) / 2
    frame = pd.DataFrame(np.where(random.random(X.shape) < missing, np.nan, X)).add_prefix("x")
    for name in frame.columns[::2] if levels else []:
        frame[name] = "level " + pd.qcut(frame[name].rank(method="first"), levels, labels=False).astype(str)
    return frame.assign(y="class " + pd.Series(pd.qcut(y, classes, labels=False)).astype(str) if classes else y)


def visits(rows: float) -> pd.DataFrame:
    frame = table(rows)
    return frame.assign(patient=frame.index // 8)


def days(rows: float) -> pd.DataFrame:
    frame = table(rows, classes=0)
    return frame.assign(day=pd.date_range("1970-01-01", periods=len(frame)))


CASES: dict[str, Callable[[float], tuple[pd.DataFrame, Options]]] = {
    "defaults": lambda size: (table(2_000 * size), {}),
    "small": lambda size: (table(300 * size), SWEEP),
    "tall": lambda size: (table(10_000 * size, classes=0), SWEEP),
    "wide": lambda size: (table(150, 1_000 * size), SWEEP),
    "classes": lambda size: (table(1_500 * size, classes=60), SWEEP),
    "levels": lambda size: (table(2_000 * size, levels=100 * size), SWEEP),
    "missing": lambda size: (table(2_000 * size, missing=0.4), SWEEP),
    "groups": lambda size: (visits(2_000 * size), SWEEP | {"group": "patient"}),
    "time": lambda size: (days(2_000 * size), SWEEP | {"time": "day"}),
    "trees": lambda size: (table(300), SWEEP | {"trees": round(2_000 * size)}),
    "repeats": lambda size: (table(300), SWEEP | {"repeats": round(100 * size)}),
}


class Steps(dict[str, float]):
    """Seconds by step."""

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self[step] = perf_counter() - started

    def call(self, function: Callable[..., Any], *arguments: Any, note: str = "", **options: Any) -> Any:
        with self.timing(f"fl.{function.__name__}{note and ', '}{note}"):
            result = function(*arguments, **options)
            getattr(result, "answers", None)  # conclusions are lazy, and are part of the job
        return result


def is_regression(frame: pd.DataFrame) -> bool:
    return frame["y"].dtype == float


def commands(steps: Steps, frame: pd.DataFrame, options: Options, file: Path, store: Path) -> tuple[str, str]:
    """The IDs of a sweep, and of the same without one feature."""

    def command(step: str, *arguments: object) -> str:
        name = step.split()[0].rstrip(",")
        there = [] if name == "inspect" else ["--store", store]
        with steps.timing(step):
            done = subprocess.run([*FORESTLAB, name, *map(str, (*arguments, *there))], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{step}: {done.stderr}")
        return done.stdout

    few, to = file.with_name("few.csv"), ("-o", file.with_name("predicted.csv"))
    frame.head(EXPLAINED).to_csv(few, index=False)
    command("inspect", file, "--target", "y")
    flags = [f"--{name}={value}" for name, value in options.items()]
    blind = json.loads(command("sweep", file, "--target", "y", "--blind", "--json", *flags))["sweep_id"]
    result = json.loads(command("reveal", blind, "--json"))
    sweep, run = result["sweep_id"], result["conclusions"]["recommended_run_id"]
    other = json.loads(command("rerun --drop", sweep, "--drop", "x1", "--json"))["sweep_id"]
    for step in [
        ("rerun", run),
        ("rerun --top-features", run, "--top-features", 3),
        ("resume", sweep),
        ("needed", sweep),
        ("effects", run, "--features", "x9,x10,x11"),
        ("effects --exact", run, "--features", "x0", "--exact"),
        ("runs",),
        ("show", sweep),
        ("show --by", sweep, "--by", "x0"),
        ("show --table", sweep, "--table", "predictions"),
        ("compare, two sweeps", sweep, other),
        ("report", sweep, "-o", file.with_name("report.html")),
        ("report, two sweeps", sweep, other, "-o", file.with_name("both.html")),
        ("export", run),
        ("export -o", run, "-o", file.with_name("model")),
        ("predict", run, file, *to),
        *[("predict --interval", run, file, "--interval", 0.9, *to)] * is_regression(frame),
        (f"predict --explain, {EXPLAINED} rows", run, few, "--explain", *to),
        ("predict --all-rows", run, file, "--all-rows", *to),
        ("study", "bootstrap", "--data", file, "--columns", "x1"),
        ("purge", blind, "--yes"),
    ]:
        command(*step)
    return sweep, other


def calls(steps: Steps, frame: pd.DataFrame, options: Options, store: Path) -> None:
    def call(function: Callable[..., Any], *arguments: Any, **own: Any) -> Any:
        return steps.call(function, *arguments, store=store, **own)

    steps.call(fl.inspect, frame, "y")
    blind = call(fl.sweep, frame, "y", blind=True, **options)
    result = call(fl.reveal, blind)
    run, other = result.recommended, call(fl.rerun, result, drop="x1", note="drop")
    for function in (fl.resume, fl.needed, fl.show):
        call(function, result.sweep_id)
    call(fl.effects, run, features="x9,x10,x11")
    call(fl.compare, result, other, note="two sweeps")
    call(fl.runs)
    for function in (fl.rerun, fl.export, fl.estimator, fl.reasons, fl.refit):
        call(function, run)
    call(fl.export, run, store.with_name("handed over"), note="to a folder")
    call(fl.predict, run, frame)
    if is_regression(frame):
        call(fl.predict, run, frame, interval=0.9, note="interval")
    call(fl.predict, run, frame.head(EXPLAINED), explain=True, note=f"explain {EXPLAINED} rows")
    call(fl.track, call(fl.split, result).y_test, sweep=result, name="oracle", note="predictions")
    shown = fl.show(result.sweep_id, store=store, by="x0")
    for name in CHARTS:
        with suppress(fl.ForestlabError), steps.timing(f"plot, {name}"):  # most tables have nothing for some chart
            shown.plot(name)

    X, y, trees = frame.filter(like="x"), frame["y"], options.get("trees", 200)
    numbers = X.select_dtypes("number")
    kinds = (fl.ForestRegressor, RandomForestRegressor), (fl.ForestClassifier, RandomForestClassifier)
    ours, theirs = kinds[not is_regression(frame)]
    with steps.timing("Estimator's fit"):
        estimator = ours(trees, random_state=0).fit(X, y)
    with steps.timing("Estimator's predict"):
        estimator.predict(X)
    steps.call(fl.grow, numbers, y, trees=trees)
    steps.call(fl.read_numbers, frame, "x1")
    call(fl.track, theirs(trees // 5, max_features="sqrt", random_state=0).fit(numbers, y), numbers, y)
    call(fl.run_study, "bootstrap", data=frame, columns="x1")
    call(fl.purge, blind)


def pages(steps: Steps, page: Page, address: str, file: Path, sweep: str, other: str) -> None:
    def view(step: str, path: str) -> None:
        steps[step] = open_page(page, address + path) / 1000
        if faults := page.locator("#page .notice-danger").all_inner_texts():
            raise SystemExit(f"{step}: {faults[0]}")

    for note, runs in {"": sweep, ", two sweeps": f"{sweep},{other}"}.items():
        for each in PAGES:
            view(f"{each.title} page{note}", f"{each.path}?runs={runs}")
    view("Verdict page, by a column", f"/verdict?runs={sweep}&by=x0")
    with steps.timing("Upload"):
        sent = page.request.post(
            f"{address}/api/uploads", params={"name": file.name}, headers={"Origin": address}, data=file.read_bytes()
        )
    view("Predict page, with a file", f"/predict?runs={sweep}&file={sent.json()['token']}")
    view("New sweep page, with a table", f"/new?data=upload:{sent.json()['token']}&target=y")


def measure(browser: Browser, case: str, size: float) -> Steps:
    frame, options = CASES[case](size)
    steps = Steps()
    with tempfile.TemporaryDirectory() as name:
        file, store = Path(name) / "table.csv", Path(name) / "store"
        frame.to_csv(file, index=False)
        sweeps = commands(steps, frame, options, file, store)
        calls(steps, frame, options, store)
        with serving(store) as (address, steps["serve"]), visitor(browser) as page:
            pages(steps, page, address, file, *sweeps)
    return steps


def cell(step: str, by_size: dict[float, Steps]) -> str:
    times = {size: steps[step] for size, steps in by_size.items() if step in steps}
    if not times:
        return "–"
    least, most = min(times), max(times)
    steep = times[most] > max(1, 1.5 * most / least * times[least])
    return " / ".join(f"{seconds:.2f}" for seconds in times.values()) + " !" * steep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(CASES))
    parser.add_argument("--sizes", default="1,10", help="multiples of the usual size")
    asked = parser.parse_args()
    cases, sizes = asked.only.split(","), list(map(float, asked.sizes.split(",")))
    with tempfile.TemporaryDirectory() as folder:  # so that no Python call pays for the imports
        calls(Steps(), table(100), SWEEP, Path(folder) / "store")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOCAL_ONLY)
        results = {case: {size: measure(browser, case, size) for size in sizes} for case in cases}
    every = dict.fromkeys(step for by_size in results.values() for steps in by_size.values() for step in steps)
    print_table("Seconds", ({"Step": step} | {case: cell(step, results[case]) for case in cases} for step in every))


if __name__ == "__main__":
    main()
