"""The dashboard's speed targets, in a real browser, on stores of 200 and 10,000 runs.

python -m benchmarks.dashboard [--runs 200,10000] [--only first,controls,race,users,large] [--folder PATH] [--tiny]

The stores are built on first use and kept in the folder. A time ends when every chart on screen has been painted, and
that of a typed control includes the pause that tells the dashboard that typing has stopped.
"""

import argparse
import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import dashboard_stores as stores
from benchmarks.dashboard_browser import LOCAL_ONLY, open_page, running, serving, visitor
from forestlab.store import MlflowUi, open_store

# For each page: a control's name in the address, and the values that it is given in turn. The last is its default.
CONTROLS = {
    "/trajectories": {
        "errors": ["Test", "Training", "Training", "Test"],
        "layout": ["By error", "By run", "Overlaid"],
        "spread": ["Band", "Repeats", "None"],
        "axis": ["Log", "Linear"],
        "tolerance": ["0.2", "0.5"],
    },
    "/tuning": {"heat": ["Test", "OOB"]},
    "/features": {
        "across": ["Methods", "Runs"],
        "method": ["MDI", "OOB permutation"],
        "top": ["20", "10"],
        "search": ["r", ""],
    },
    "/verdict": {
        "among": ["All chosen runs", "Best of each model"],
        "rows": ["OOB rows", "Test rows"],
        "metric": ["AUC", "Error"],
        "class": ["benign", "malignant"],
        "cost_ratio": ["5", "1"],
    },
}
WIDE_CONTROLS = {"/features": CONTROLS["/features"] | {"search": ["x1", ""]}}
USERS = 10
SENT = """performance.getEntriesByType("resource").filter((entry) => entry.name.includes("_dash-update-component"))
    .reduce((bytes, entry) => bytes + entry.decodedBodySize, 0)"""
# The fewest steps that we found. MLflow shows ten rows at first, one being the parent, so its nine curves count as ten.
OUR_WAY = {"steps": [["#main[aria-busy=false]"], ["nav a", "Trajectories"]], "curves": 10}
MLFLOW_WAY = {
    "steps": [
        ["button, [role=button]", "Model training"],
        ["a[href*='/experiments/']", "ten"],
        ["[role=gridcell][col-id*='Run Name'] button"],
        ["input[value=CHART]"],
        ["input[placeholder='Search metric charts']", "oob_error"],
    ],
    "curves": 9,
}


def say(what: str, result: str, met: bool | None = None, target: str = "") -> None:
    print(f"  {what:<48}{result:<44}{'' if met is None else ('met: ' if met else 'MISSED: ') + target}", flush=True)


def first_page(browser: Browser, store: Path, _: stores.Ids, repeats: int) -> None:
    """Each from a server that has just started, and a browser that has cached nothing."""
    starts, times = [], []
    for _repeat in range(repeats):
        with serving(store) as (address, seconds), visitor(browser) as page:
            starts.append(seconds)
            times.append(open_page(page, address))
            assert page.locator(".fl-plot .main-svg").count(), "The home page drew no chart."
    say("From the command to a listening server", f"{median(starts):.2f} s")
    result = f"{median(times) / 1000:.2f} s (worst {max(times) / 1000:.2f})"
    say("First useful page, with its charts", result, median(times) <= 2000, "2 s")


def use_controls(page: Page, address: str, sweep: str, plan: dict[str, dict[str, list[str]]], repeats: int) -> None:
    times = defaultdict(list)
    for path, controls in plan.items():
        say(f"Open {path}", f"{open_page(page, f'{address}{path}?runs={sweep}'):.0f} ms")
        for name, values in controls.items():
            times[f"{path} {name}"] += [page.evaluate("(a) => use(...a)", [name, value]) for value in values * repeats]
    for name, own in times.items():
        slow = np.percentile(own, 95)
        say(name, f"median {median(own):.0f} ms, 95th percentile {slow:.0f} ms", bool(slow <= 300), "300 ms")
    everything = np.concatenate(list(times.values()))
    slow = np.percentile(everything, 95)
    say(f"All {everything.size} uses", f"95th percentile {slow:.0f} ms", bool(slow <= 300), "300 ms")


def controls(browser: Browser, store: Path, ids: stores.Ids, repeats: int) -> None:
    """With fifty runs chosen."""
    with serving(store) as (address, _), visitor(browser) as page:
        use_controls(page, address, ids["fifty"], CONTROLS, repeats)
        moves = [page.evaluate("(path) => follow(path)", path) for path in list(CONTROLS) * repeats]
        say("From page to page", f"median {median(moves):.0f} ms, worst {max(moves):.0f} ms")


def seconds_to_curves(browser: Browser, home: str, way: dict[str, object]) -> float:
    with visitor(browser) as page:
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.setBlockedURLs", {"urls": ["*/mlflow/assistant/*"]})  # It looks for language models.
        page.goto(home, wait_until="commit")
        return float(page.evaluate("(way) => reachCurves(way)", way)) / 1000


def race(browser: Browser, store: Path, _: stores.Ids, repeats: int) -> None:
    """From the home page to ten overlaid curves, by a script that never stops to think. The first round is dropped."""
    with serving(store) as (address, _seconds), MlflowUi(open_store(store)) as ui:
        while not ui.ready():
            if failure := ui.failure():
                raise SystemExit(failure)
            time.sleep(0.5)
        ways = (address, OUR_WAY), (ui.url, MLFLOW_WAY)
        rounds = [[seconds_to_curves(browser, *way) for way in ways] for _round in range(repeats + 1)]
    ours, theirs = np.median(rounds[1:], axis=0).tolist()
    result = f"{ours:.2f} s; MLflow {theirs:.2f} s; {theirs / ours:.1f} times"
    say("Ten curves from the home page", result)


def users(browser: Browser, store: Path, ids: stores.Ids, repeats: int) -> None:
    """Ten browsers change page at the same moment. Half of them watch the sweep that is being written."""
    faults: list[str] = []
    times, opened = [], open_store(store)
    sweep = ["sweep", "breast_cancer", "--store", str(store), "--name", "busy", "--experiment", "fifty"]
    grid = ["--models", "forest", "--m", "1..29", "--min-samples-leaf", "1..60", "--trees", "2000"]
    try:
        with serving(store) as (address, _), running(*sweep, *grid) as process, ExitStack() as stack:
            while not ((newest := opened.sweeps()[0]).name == "busy" and opened.runs([newest.sweep_id])):
                assert process.poll() is None, "The sweep ended before it logged a run."
                time.sleep(0.2)
            pages = [stack.enter_context(visitor(browser, faults)) for _ in range(USERS)]
            for number, page in enumerate(pages):
                open_page(page, f"{address}/?runs={newest.sweep_id if number % 2 else ids['ten']}")
            paths = list(CONTROLS)
            for step in range(len(paths) * repeats):
                for number, page in enumerate(pages):
                    page.evaluate("(path) => { window.move = follow(path) }", paths[(step + number) % len(paths)])
                for page in pages:
                    times.append(page.evaluate("window.move"))
                    faults += page.locator("#page .notice-danger, #offline:visible").all_inner_texts()
            assert process.poll() is None, "The sweep ended before the users did."
    finally:
        for busy in (one for one in opened.sweeps() if one.name == "busy"):
            opened.delete(busy.sweep_id)
    result = f"{len(faults)} errors in {len(times)} pages, median {median(times):.0f} ms"
    say(f"{USERS} users during a sweep", result, not faults, "no error")
    for fault in dict.fromkeys(faults):
        print(f"    {fault}")


def large(browser: Browser, store: Path, ids: stores.Ids, repeats: int) -> None:
    with serving(store) as (address, _), visitor(browser) as page:
        for task in ("classification", "regression"):
            rows = len(open_store(store).runs([ids[task]])[0].table("predictions"))
            spent = open_page(page, f"{address}/verdict?runs={ids[task]}")
            size = page.evaluate(SENT) / 1000
            say(f"Verdict on {rows:,} predictions, {task}", f"{size:.0f} kB in {spent:.0f} ms")
        print(f"  With {len(open_store(store).find(ids['wide']).details.features):,} features:")
        use_controls(page, address, ids["wide"], WIDE_CONTROLS, repeats)


ON_EACH_STORE = {"first": first_page, "controls": controls, "race": race, "users": users}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", default="200,10000", help="the stores' sizes, each 70 or more")
    parser.add_argument("--only", default=",".join([*ON_EACH_STORE, "large"]))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "forestlab-dashboard-benchmark")
    parser.add_argument("--tiny", action="store_true", help="only check that the benchmark runs")
    options = parser.parse_args()
    chosen, repeats = options.only.split(","), 1 if options.tiny else options.repeats
    sizes, trees, extent = map(int, options.runs.split(",")), 500, (1_000_000, 2_000)
    if options.tiny:
        sizes, trees, extent = [70], 30, (4_000, 40)
    options.folder.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOCAL_ONLY)
        measures = [measure for name, measure in ON_EACH_STORE.items() if name in chosen]
        for size in sizes if measures else []:
            store = options.folder / f"runs-{size}-trees-{trees}"
            ids = stores.kept(store, partial(stores.crowded, runs=size, trees=trees))
            print(f"A store of {size:,} runs")
            for measure in measures:
                measure(browser, store, ids, repeats)
        if "large" in chosen:
            store = options.folder / f"large-{extent[0]}"
            ids = stores.kept(store, partial(stores.large, predictions=extent[0], features=extent[1]))
            print("Large runs")
            large(browser, store, ids, repeats)


if __name__ == "__main__":
    main()
