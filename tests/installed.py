"""Install as a stranger would, and use the result: the demo, a sweep, and a rerun from the dashboard.

    python -m tests.installed [wheel|git]

It works in a new environment, from a folder that holds the user's own `experiments/` and `dashboard.py`.
It downloads every dependency, so CI runs it beside the tests and pytest does not collect it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import BROWSERS, PATIENCE_MS, QUIET
from tests.browser.steps import go, open_job, press, visit

ROOT = Path(__file__).parent.parent
DECOY = "raise SystemExit('the user\\'s own module was imported')\n"


def install(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    scripts = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    pip = [scripts / "python", "-m", "pip", "--quiet"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (package,) = folder.glob("forestlab-*.whl")
    subprocess.run([*pip, "install", "--constraint", ROOT / "requirements.lock", package], check=True)
    return scripts / "forestlab"


def rerun_from_the_dashboard(address, sweep_id):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, BROWSERS))), args=QUIET
        )
        page = browser.new_page()
        visit(page, address)
        expect(page.locator("[data-drawn=true]").first).to_be_visible()
        visit(page, f"{address}/?runs={sweep_id[:8]}")
        press(page, "Rerun")
        open_job(page, "identical")
        for title in ("Runs", "Learn", "Verdict"):
            go(page, title)
        with page.expect_download() as download:
            press(page, "Report")
        assert download.value.failure() is None


def use(forestlab, folder):
    work = folder / "work"
    (work / "experiments").mkdir(parents=True)
    (work / "experiments" / "__init__.py").write_text(DECOY)
    (work / "dashboard.py").write_text(DECOY)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    there = {"cwd": work, "env": environment | {"FORESTLAB_HOME": str(folder / "home")}, "text": True}
    with subprocess.Popen([forestlab, "demo", "--no-browser", "--port", "0"], stdout=subprocess.PIPE, **there) as demo:
        try:
            address = next(found[1] for line in demo.stdout if (found := re.search(r"Dashboard +(\S+)", line)))
            sweep = json.loads(subprocess.check_output([forestlab, "sweep", "wine", "--json"], **there))
            rerun_from_the_dashboard(address.rstrip("/"), sweep["sweep_id"])
        finally:
            demo.terminate()
    assert (work / "mlruns" / "mlflow.db").is_file()


if __name__ == "__main__":
    source = sys.argv[1] if sys.argv[1:] else "wheel"
    with tempfile.TemporaryDirectory() as name:
        use(install(source, Path(name)), Path(name))
    print(f"Installed from the {source}: the demo, a sweep and a rerun from the dashboard all work.")
