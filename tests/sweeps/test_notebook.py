"""What a notebook's user meets: a bar while a cell runs, and results that can be passed on as they are."""

import re
import subprocess
import sys
from html import escape
from types import SimpleNamespace

import pytest
from sklearn.datasets import load_iris

import forestlab as fl
from forestlab.sweeps import notebook

pytestmark = pytest.mark.slow
SMALL = {"models": "forest", "m": 2, "trees": 20, "repeats": 1, "jobs": 1}


@pytest.fixture
def outputs(monkeypatch):
    """Each output of a cell, as the list of all the HTML that it has held."""
    shown = []

    def display(content, **_):
        shown.append(held := [content["text/html"]])
        return SimpleNamespace(update=lambda content, **_: held.append(content["text/html"]))

    shell = SimpleNamespace(kernel=True)
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setattr(notebook, "sys", SimpleNamespace(modules={"IPython": ipython}))
    monkeypatch.setattr(notebook, "PAUSE_SECONDS", 0)
    return shown


def test_a_call_shows_one_bar_and_takes_it_away(outputs, tmp_path):
    fl.run_study(lambda study: study.sweep("one", "iris", models="forest", m=2, trees=20), store=tmp_path, jobs=1)
    ((*during, after),) = outputs
    assert all("<progress" in html for html in during) and 'value="1.000"' in during[-1] and after == ""


def test_a_callback_or_a_terminal_gets_no_bar(outputs, tmp_path):
    states = []
    result = fl.sweep("iris", store=tmp_path, progress=states.append, **SMALL)
    del notebook.sys.modules["IPython"].get_ipython().kernel
    fl.rerun(result, jobs=1)
    assert states and not outputs


def test_the_bar_shows_names_as_text_and_goes_after_a_refusal(outputs):
    @notebook.shows_progress
    def work(progress=None):
        progress(fl.Progress(None, 1, 2, 5, "<i>", 0.5, ("<u> matters most.",)))
        raise fl.ForestlabError("No.")

    with pytest.raises(fl.ForestlabError):
        work()
    ((during, after),) = outputs
    assert "&lt;i&gt; · 5 s left" in during and "&lt;u&gt; matters most." in during and after == ""


def test_a_run_remembers_its_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    best, rows = fl.sweep("iris", store="elsewhere", **SMALL).recommended, load_iris(as_frame=True).data
    assert fl.predict(best, rows, jobs=1).attrs["run_id"] == best.run_id
    assert fl.rerun(best, jobs=1).identical and not (tmp_path / "mlruns").exists()


def test_a_result_folds_its_notes_away_and_says_how_to_reach_its_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    rows = load_iris(as_frame=True).data.eval("y = 2 * `petal width (cm)` + `sepal width (cm)`")
    result = fl.sweep(rows, "y", store="elsewhere", independent=True, **SMALL | {"models": "forest,linear"})
    call = re.search(r"To use it: (.*?rows.*?\))", " ".join(repr(result).split()))[1]
    assert eval(call, {"fl": fl, "rows": rows}).attrs["run_name"] == "linear"
    notes = [note for answer in result.answers for note in answer.notes]
    assert notes and all(f"<li>{escape(note)}</li>" in result._repr_html_() for note in notes)


def test_a_profile_shows_itself_as_it_prints():
    assert repr(fl.inspect("iris")) == str(fl.inspect("iris"))


def test_loading_mlflow_in_a_kernel_asks_for_no_widgets():
    code = """if True:
        import sys, types
        sys.modules["ipykernel.zmqshell"] = sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: None)
        from forestlab.store.mlflow_internals import load_mlflow
        load_mlflow()
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""
