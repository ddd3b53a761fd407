"""What benchmarks/dashboard.py drives: a dashboard in its own process, and pages that report when they are drawn."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import Browser, Page

FORESTLAB = [sys.executable, "-c", "from forestlab.dashboard.cli import main; main()"]
# The MLflow UI must reach nothing but itself, whatever its pages ask for.
LOCAL_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]

# `settled(turn)` resolves, with the page's clock, once the answer to a later request than `turn` has arrived and every
# chart on screen has been drawn and painted. dcc.Graph redraws in the task that brings it a figure, so the frame after
# the answer holds the new chart. A section that shows a bar of progress has not answered yet.
WATCH = """
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const onScreen = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return top < innerHeight && bottom > 0;
};
window.turn = () => Number(document.getElementById("main")?.dataset.turn ?? 0);
window.settled = async (before) => {
  const plots = () => [...document.querySelectorAll(".fl-plot")];
  const drawn = () => plots().every((plot) => plot.querySelector(".main-svg") || !onScreen(plot));
  const working = () => document.getElementById("main").ariaBusy !== "false" || document.querySelector(".fl-progress");
  const answered = () => turn() > before && !working();
  await until(answered);
  await frame();
  await until(drawn);
  return performance.now();
};
const until = async (find) => {
  for (const start = performance.now(); performance.now() - start < 120000; await frame()) {
    const found = find();
    if (found) return found;
  }
  throw new Error(`${location.href} never showed ${find}`);
};
const enter = (field, value, event) => {
  Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), "value").set.call(field, value);
  field.dispatchEvent(new Event(event, { bubbles: true }));
};
// Each step is a selector and, to choose among its matches, their text; a search field is given that text instead.
// Polling on every frame spares both contestants the pauses between Playwright's own retries.
window.reachCurves = async ({ steps, curves }) => {
  for (const [selector, text] of steps) {
    const fits = (element) => !text || element.placeholder || element.textContent.trim() === text;
    const element = await until(() => [...document.querySelectorAll(selector)].find(fits));
    element.placeholder ? enter(element, text, "input") : element.click();
  }
  const enough = (plot) => plot.querySelectorAll(".scatterlayer path.js-line").length >= curves;
  await until(() => [...document.querySelectorAll(".js-plotly-plot")].some(enough));
  await frame();
  return performance.now();
};
window.use = async (name, value) => {
  const owner = document.querySelector(`[id*='"param":"${name}"']`);
  const choice = [...owner.querySelectorAll("label")].find((label) => label.textContent === value);
  owner.scrollIntoView({ block: "nearest" });
  await frame().then(frame).then(() => settled(0));
  const before = turn(), start = performance.now();
  if (choice) choice.click();
  else {
    const option = [...(owner.options ?? [])].find((each) => each.text === value);
    enter(owner, option?.value ?? value, option ? "change" : "input");
  }
  return (await settled(before)) - start;
};
window.follow = async (path) => {
  const before = turn(), start = performance.now();
  [...document.querySelectorAll("nav a")].find((link) => link.pathname === path).click();
  return (await settled(before)) - start;
};
"""


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([*FORESTLAB, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(store: Path) -> Iterator[tuple[str, float]]:
    """The address of a fresh dashboard, and the seconds from the command to its first response."""
    start = time.perf_counter()
    with running("serve", "--store", str(store), "--port", "0", "--no-browser", "--no-mlflow") as process:
        found = re.search(r"http://\S+", process.stdout.readline() if process.stdout else "")
        if found is None:
            raise SystemExit("forestlab serve did not start.")
        urlopen(found[0], timeout=120).close()
        yield found[0], time.perf_counter() - start


@contextmanager
def visitor(browser: Browser, faults: list[str] | None = None) -> Iterator[Page]:
    """A first visit, with nothing in the browser's cache. Errors and failed responses are added to `faults`."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(180_000)
        page = context.new_page()
        page.add_init_script(f"(() => {{{WATCH}}})()")
        if faults is not None:
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
            page.on("response", lambda got: faults.append(f"{got.status} {got.url}") if got.status >= 400 else None)
        yield page


def open_page(page: Page, address: str) -> float:
    """Milliseconds from the start of the navigation until the page is drawn."""
    page.goto(address, wait_until="commit")
    return float(page.evaluate("settled(0)"))
