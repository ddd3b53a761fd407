"""Install as a stranger would, and use the result: the demo, a sweep, a script, and a rerun from the dashboard.

    python -m tests.installed [wheel|git|lowest]

It works in a new environment, from a folder that holds the user's own `experiments/` and `dashboard.py`.
`lowest` takes the oldest versions that pyproject.toml allows, and sweeps, predicts, exports and serves with them.
It downloads every dependency, so CI runs it beside the tests and pytest does not collect it.
"""

import ast
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import BROWSERS, PATIENCE_MS, QUIET
from tests.browser.steps import DRAWN, go, open_job, press, visit

ROOT = Path(__file__).parent.parent
DECOY = "raise SystemExit('the user\\'s own module was imported')\n"
ON_DASK = """
import distributed, forestlab as fl
with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
    assert fl.sweep("iris", trees=10, repeats=1, scheduler=cluster.scheduler_address).recommended
"""


def build_wheel(pip, folder):
    """From a copy of the tracked files, since setuptools packs whatever an earlier build left in build/."""
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    for name in tracked:
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, folder / "source"], check=True)
    (wheel,) = folder.glob("forestlab-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    about = {name for name in packed if ".dist-info/" in name}
    assert any(name.endswith("/licenses/LICENSE") for name in about)
    sources = [name for name in tracked if name.startswith(("forestlab/", "dashboard/", "experiments/"))]
    wanted = {"forestlab/" + name.removeprefix("forestlab/") for name in sources}
    assert packed - about == wanted, sorted((packed - about) ^ wanted)
    return wheel


def install(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    scripts = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    pip = [scripts / "python", "-m", "pip", "--quiet"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        package = build_wheel(pip, folder)
    if source == "lowest":
        subprocess.run([*pip, "install", "uv"], check=True)
        uv = [scripts / "uv", "pip", "install", "--quiet", "--no-cache", "--python", scripts / "python"]
        # Named as requirements, the dependencies count as direct ones.
        wanted = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", "--extra", "dask", ROOT]
        subprocess.run([*uv, *wanted], env=index_of_pip(scripts / "python") | os.environ, check=True)
    else:
        subprocess.run([*pip, "install", "--constraint", ROOT / "requirements.lock", package], check=True)
    return scripts / "forestlab"


def index_of_pip(python):
    """pip's index and certificates as uv's variables, since uv reads none of pip's settings."""
    listed = subprocess.check_output([python, "-m", "pip", "config", "list"], text=True)
    settings = dict(line.split("=", 1) for line in listed.splitlines())
    return {
        variable: ast.literal_eval(settings[f"{section}.{option}"])
        for section in ("global", "install", ":env:")
        for option, variable in (("index-url", "UV_DEFAULT_INDEX"), ("cert", "SSL_CERT_FILE"))
        if f"{section}.{option}" in settings
    }


def rerun_from_the_dashboard(address, sweep_id):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, BROWSERS))), args=QUIET
        )
        page = browser.new_page()
        visit(page, address)
        expect(page.locator(DRAWN).first).to_be_visible()
        visit(page, f"{address}/?runs={sweep_id[:8]}")
        press(page, "Rerun")
        open_job(page, "identical")
        for title in ("Runs", "Learn", "Verdict"):
            go(page, title)
        with page.expect_download() as download:
            press(page, "Report")
        assert download.value.failure() is None


def workplace(folder):
    """The arguments that start a process in the user's folder."""
    work = folder / "work"
    (work / "experiments").mkdir(parents=True)
    (work / "experiments" / "__init__.py").write_text(DECOY)
    (work / "dashboard.py").write_text(DECOY)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    return {"cwd": work, "env": environment | {"FORESTLAB_HOME": str(folder / "home")}, "text": True}


@contextmanager
def serving(command, there):
    with subprocess.Popen([*command, "--no-browser", "--port", "0"], stdout=subprocess.PIPE, **there) as server:
        try:
            yield next(found[1] for line in server.stdout if (found := re.search(r"Dashboard +(\S+)", line))).rstrip(
                "/"
            )
        finally:
            server.terminate()


def use(forestlab, there):
    python = forestlab.with_name("python")
    shutil.copy(ROOT / "experiments" / "bootstrap.py", there["cwd"] / "mine.py")
    subprocess.run([python, "-c", "import forestlab.dashboard.app; from forestlab import *"], check=True, **there)
    for script in (["mine.py"], ["-m", "forestlab.experiments.bootstrap"]):
        assert json.loads(subprocess.check_output([python, *script, "--json"], **there))["metrics"]["rows"] == 80
    with serving([forestlab, "demo"], there) as address:
        sweep = json.loads(subprocess.check_output([forestlab, "sweep", "wine", "--json"], **there))
        rerun_from_the_dashboard(address, sweep["sweep_id"])
    assert (there["cwd"] / "mlruns" / "mlflow.db").is_file()


def use_lowest(forestlab, there):
    def run(*arguments):
        return subprocess.check_output([forestlab, *arguments], **there)

    towns, labels = ["Besançon", "Orléans", "Nîmes"], ["refusé", "payé en €"] * 45
    rows = [f"{towns[n % 3]};{n % 2 * 50 + n % 7},5;{label}" for n, label in enumerate(labels)]
    (there["cwd"] / "ventes.csv").write_text("\n".join(["ville;coût;état", *rows]), encoding="cp1252")
    assert "--target" in run("sweep", "--help")
    sweep = json.loads(run("sweep", "ventes.csv", "--target", "état", "--trees", "30", "--json"))["sweep_id"]
    run("predict", sweep, "ventes.csv", "-o", "predicted.csv")
    with (there["cwd"] / "predicted.csv").open(encoding="utf-8-sig") as file:
        assert [row["prediction"] for row in csv.DictReader(file)] == labels
    run("export", sweep)
    run("report", sweep, "-o", "report.html")
    with serving([forestlab, "serve", "--no-mlflow"], there) as address:
        for path in ("", "_dash-layout", "_dash-dependencies"):
            with urlopen(f"{address}/{path}") as response:
                assert response.read()
    subprocess.run([forestlab.with_name("python"), "-c", ON_DASK], check=True, **there)


if __name__ == "__main__":
    source = sys.argv[1] if sys.argv[1:] else "wheel"
    with tempfile.TemporaryDirectory() as name:
        (use_lowest if source == "lowest" else use)(install(source, Path(name)), workplace(Path(name)))
    print(f"The installation works ({source}).")
