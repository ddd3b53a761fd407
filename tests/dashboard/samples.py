"""Small tables, and a store of real sweeps on them, for the dashboard's tests."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import forestlab as fl
from forestlab.store import open_store

# Were any of these read as markup, it would run, load something, or show up as an element.
HOSTILE_FEATURES = (
    "<img src=x onerror=alert(1)>",
    "=cmd|'/c calc'!A1",
    'a.b "c" %{y} <a href="/x" class="injected">link</a>',
)
HOSTILE_CLASSES = ('<b class="injected">yes</b>', "</script><script>alert(2)</script>")
HOSTILE_TARGET = "<i class=injected>y</i>"
HOSTILE_NOTE = "=1+1 <u class=\"injected\">'note'</u>"
QUICK = {"models": "tree,bagging,forest", "trees": 20, "repeats": 2, "jobs": 1}


def table(task, rows=120):
    """Two numbers, one of them with gaps, and a colour. The target depends on `size` and `colour`."""
    rng = np.random.default_rng(0)
    size, noise = rng.normal(10, 2, rows).round(2), rng.normal(size=rows).round(2)
    colour = rng.choice(["blue", "green", "red"], rows)
    score = size + 3 * (colour == "red") + rng.normal(size=rows)
    noise[::10] = np.nan
    outcome = np.where(score > 11, "sold", "kept") if task == "classification" else (100 * score).round(1)
    return pd.DataFrame({"size": size, "noise": noise, "colour": colour, "outcome": outcome})


def visits(patients=40, each=4):
    """A patient's visits are nearly alike, and share an outcome."""
    frame = table("classification", patients).drop(columns="noise").rename_axis("patient_id").reset_index()
    frame = frame.loc[frame.index.repeat(each)].reset_index(drop=True)
    return frame.assign(size=frame["size"] + np.random.default_rng(1).normal(0, 0.05, len(frame)).round(3))


def series(task="regression", days=240):
    """A day's outcome follows a random walk."""
    frame = table("regression", days).assign(date=pd.date_range("2020-01-01", periods=days))
    level = (frame["outcome"] / 400 + np.random.default_rng(1).normal(size=days).cumsum()).round(2)
    return frame.assign(outcome=level if task == "regression" else np.where(level > level.median(), "high", "low"))


def hostile_table():
    frame = table("classification")
    frame["outcome"] = frame["outcome"].map(dict(zip(("sold", "kept"), HOSTILE_CLASSES, strict=True)))
    return frame.set_axis([*HOSTILE_FEATURES, HOSTILE_TARGET], axis="columns")


@dataclass(frozen=True)
class Samples:
    """A store's folder and its sweeps' ids, oldest first."""

    folder: Path
    grouped: str
    timed: str
    hostile: str
    plane: str
    blind: str
    interrupted: str
    regression: str
    classification: str

    def copy(self, folder):
        return open_store(shutil.copytree(self.folder, folder))


@cache
def build_samples(base):
    folder = base / "dashboard-samples"
    store = open_store(folder)

    def sweep(data, target, name, **options):
        return fl.sweep(data, target, store=store, name=name, **(QUICK | {"m": "1,2"} | options)).sweep_id

    grouped = sweep(visits(), "outcome", "visits", m="1")
    timed = sweep(series(), "outcome", "days")
    hostile = sweep(hostile_table(), HOSTILE_TARGET, '<s class="injected">sweep</s>')
    store.set_note(hostile, HOSTILE_NOTE)
    plane = sweep(table("classification").drop(columns="noise"), "outcome", "plane", m="1", ccp_alpha="cv")
    blind = sweep(table("classification"), "outcome", "blind", blind=True)
    interrupted = _interrupted(store)
    regression = sweep(table("regression"), "outcome", "prices")
    _log_foreign_runs(store)
    classification = sweep(table("classification"), "outcome", "sales")
    return Samples(folder, grouped, timed, hostile, plane, blind, interrupted, regression, classification)


def _interrupted(store):
    def stop_after_one_run(progress):
        if progress.sweep_id and store.runs([progress.sweep_id]):
            raise KeyboardInterrupt

    try:
        fl.sweep(table("classification"), "outcome", store=store, name="cut", progress=stop_after_one_run, **QUICK)
    except KeyboardInterrupt:
        return store.sweeps()[0].sweep_id
    raise AssertionError("The sweep was not interrupted.")


def _log_foreign_runs(store):
    """As another tool would: in an experiment of its own, and in one of ours as the child of a sweep."""
    from mlflow import MlflowClient

    client, ours = MlflowClient(store.address.uri), store.sweeps()[0]
    theirs = client.create_experiment("theirs", artifact_location=(store.address.database.parent / "theirs").as_uri())
    for experiment, tags in ((theirs, {}), (ours.experiment_id, {"mlflow.parentRunId": ours.sweep_id})):
        run_id = client.create_run(experiment, tags=tags, run_name="foreign").info.run_id
        client.log_param(run_id, "m", "many")
        client.log_metric(run_id, "oob_error", float("nan"))
        client.set_terminated(run_id)
