"""The manual's examples run, each page's in order, in a folder with made-up versions of the files that they name."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.store import open_store
from tests.dashboard.driving import FORESTLAB

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.M | re.S)
# These run until stopped or need another machine. The serving, server and cluster tests cover them.
NOT_HERE = re.compile(r"forestlab (serve|demo)|HOST")


def examples(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language != "sh":
            yield language, text
        for line in text.splitlines() if language == "sh" else []:
            if line.startswith(("forestlab ", "python -m forestlab")) and not NOT_HERE.search(line):
                yield language, line


def write_tables(folder):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(120, 6)).round(2), columns=["income", "rent", "a", "b", "c", "d"])
    signal = table["income"] + random.normal(size=120)
    table.to_csv(folder / "pay.csv", index=False)
    table.assign(price=signal).to_csv(folder / "houses.csv", index=False)
    table.to_csv(folder / "new_houses.csv", index=False)
    table.assign(churn=signal > 0).to_excel(folder / "sales.xlsx", index=False)
    table.assign(Survived=1 * (signal > 0)).to_csv(folder / "titanic_train.csv", index=False)
    table.to_csv(folder / "titanic_test.csv", index=False)


def with_ids(word, store):
    """An ID is the newest sweep's, or the one before for OTHER_ID. Pages that start from one get two small sweeps."""
    if not word.endswith("ID"):
        return word
    for seed in (1, 2) if not open_store(store).sweeps() else ():
        fl.sweep("breast_cancer", trees=20, m=5, seed=seed, store=store)
    return [sweep for sweep in open_store(store).sweeps() if sweep.job_on is None][word == "OTHER_ID"].sweep_id


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8")
        assert done.returncode == 0, f"{command}\n{done.stderr}"

    write_tables(tmp_path)
    script = ""
    for language, text in examples(page):
        if language == "python":
            script += text
        elif language == "toml":
            (tmp_path / "sweep.toml").write_text(text, encoding="utf-8")
        else:
            program, *words = (with_ids(word, tmp_path / "mlruns") for word in shlex.split(text, comments=True))
            run(*(FORESTLAB if program == "forestlab" else [sys.executable]), *words)
    if script:
        (tmp_path / "examples.py").write_text(script, encoding="utf-8")
        run(sys.executable, "examples.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
