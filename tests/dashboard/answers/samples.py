"""Small real sweeps of every shape that the answer pages have to cope with."""

from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
import pandas as pd

import forestlab as fl
from forestlab.dashboard.components.blocks import cards
from forestlab.dashboard.components.content import page_sections
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import features, trajectories, tuning, verdict
from forestlab.store import Store, open_store

PAGES = {page.path: page for page in (trajectories.PAGE, tuning.PAGE, features.PAGE, verdict.PAGE)}
MARKUP = '<img src=x onerror="window.injected=1">'
FORMULA = "=SUM(A1:A9)"
TEMPLATE = "%{x} $y$ </script><b>bold</b> & " + "a long name " * 10 + "end"
YES, NO = "<b>yes</b>", "@no"


def hostile_table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(240, 4)), columns=[MARKUP, FORMULA, TEMPLATE, "ñandú"])
    score = frame.to_numpy() @ [3, 2, 1.5, 0] + random.normal(size=240)
    return frame.assign(**{"<i>y</i>": np.where(score > 0, YES, NO)})


def many_classes():
    labels = np.repeat(np.arange(45), 10)
    noise = np.random.default_rng(0).normal(size=(2, labels.size))
    return pd.DataFrame({"a": labels + noise[0], "b": labels % 7 + noise[1], "y": [f"class {k}" for k in labels]})


def sweeps():
    """Name: the data and options of a sweep."""
    separable = pd.DataFrame({"x": np.tile([0.0, 1.0], 30), "y": ["a", "b"] * 30})
    return {
        "classes": ("breast_cancer", {"positive": "malignant", "m": "1,5,15", "trees": 60, "repeats": 2}),
        "numbers": ("diabetes", {"m": "1,3", "trees": 30, "repeats": 2}),
        "blind": ("wine", {"blind": True, "m": "1,3", "max_depth": "2,none", "trees": 30, "repeats": 1}),
        "trees": ("iris", {"models": "tree", "max_depth": "1,3,none", "repeats": 1}),
        "unscored": ("iris", {"models": "tree", "test_size": 0, "repeats": 1}),
        "short": ("breast_cancer", {"models": "forest", "m": "5", "trees": 2, "repeats": 1, "split_seed": 7}),
        "perfect": (separable, {"target": "y", "trees": 25, "repeats": 2}),
        "many": (many_classes(), {"target": "y", "models": "forest", "m": "1", "trees": 25, "repeats": 1}),
        "rivals": ("wine", {"models": "tree,bagging,forest,linear,boosting", "m": "3", "trees": 25, "repeats": 2}),
        "rivals alone": ("diabetes", {"models": "linear,boosting", "blind": True}),
        "hostile": (hostile_table(), {"target": "<i>y</i>", "name": "<u>sweep</u>", "trees": 30, "repeats": 2}),
    }


@dataclass
class Lab:
    folder: str
    store: Store
    ids: dict

    @classmethod
    def build(cls, folder, names=None):
        chosen = {name: recipe for name, recipe in sweeps().items() if names is None or name in names}
        usual = {"models": "tree,bagging,forest", "store": folder, "jobs": 1}
        ids = {name: fl.sweep(data, **usual | own).sweep_id for name, (data, own) in chosen.items()}
        return cls(str(folder), open_store(folder), ids)

    def query(self, names, **values):
        return urlencode({"runs": ",".join(self.ids[name] for name in names.split(",")), **values})

    def view(self, names, **values):
        return View(self.store, self.query(names, **values))

    def runs(self, name):
        return {run.name: run for run in self.store.runs([self.ids[name]])}

    def sections(self, path, names, **values):
        return list(page_sections(PAGES[path], self.view(names, **values)))

    def blocks(self, kind, path, names, **values):
        found = self.sections(path, names, **values)
        return [block for section in found for block in section.blocks if isinstance(block, kind)]

    def cards(self, path, names, **values):
        return {card.key: card for card in cards(self.sections(path, names, **values))}


def traces(chart, group):
    return [trace for trace in chart.figure["data"] if trace.get("legendgroup") == group]
