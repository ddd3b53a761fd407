import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.conclusions.failings import failings, weak_spots
from forestlab.sweeps.subgroups import subgroups

pytestmark = pytest.mark.slow


def swept(tmp_path, target):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(0, 10, 600), "site": random.choice(list("abc"), 600)})
    table["y"] = target(table, random.normal(size=600))
    result = fl.sweep(table, "y", models="bagging", trees=30, repeats=1, store=tmp_path, jobs=1)
    return result.runs[0], [subgroups(result.store, result.runs[0], name) for name in ("x", "site")]


def test_a_noisy_subgroup_leads(tmp_path):
    run, searched = swept(tmp_path, lambda table, noise: table["x"] + noise * np.where(table["site"] == "b", 3, 0.3))
    assert failings(run, searched).lead == "Trust the model less where site is “b”."
    (spot,) = weak_spots(searched)
    assert spot.table["p"].min() == pytest.approx(2 * searched[1].table["p"].min())


def test_misses_that_grow_with_the_prediction_are_told(tmp_path):
    run, searched = swept(tmp_path, lambda table, noise: table["x"] * (1 + noise / 10))
    said = failings(run, searched[1:])
    assert said.lead == "It misses by most where it predicts a high y."
    assert said.endswith("No subgroup of site does clearly worse.")


def test_the_class_that_is_missed_most_is_named(tmp_path):
    def target(table, noise):
        return np.where(noise > 1.3, "rare", np.where(table["x"] > 3, "high", "low"))

    said = failings(swept(tmp_path, target)[0], [])
    assert said.lead.endswith("of the rows whose y is “rare”.") and said.endswith("most often taken for “high”.")
