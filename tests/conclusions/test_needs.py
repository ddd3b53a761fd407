import numpy as np
import pandas as pd
import pytest

from benchmarks.harness import planted
from benchmarks.needed import bystander_table, needs_of
from forestlab.data.loading import load


def test_two_near_copies_are_either_but_one_of_them():
    found = needs_of(load(bystander_table(0, copy=True).drop(columns="bystander"), target="y"), m=2)
    assert found.features == ["small_cause"]
    (pair,) = found.one_of
    assert set(pair.features) == {"cause", "copy"}
    assert "either, but one of them" in found.sentence
    assert pair.permutation_lower < 2 * 2**2 < pair.permutation_upper  # twice the variance that the cause explains


def test_a_text_column_and_its_code_stand_in_for_each_other():
    random = np.random.default_rng(0)
    level = random.integers(8, size=400)
    frame = pd.DataFrame({"name": np.array([*"hcafbged"])[level], "code": level, "other": random.normal(size=400)})
    found = needs_of(load(frame.assign(y=level + random.normal(size=400)), target="y"), m=1)
    assert (found.features, [set(need.features) for need in found.one_of]) == ([], [{"name", "code"}])


def test_one_hot_columns_are_left_out_as_one():
    random = np.random.default_rng(0)
    town = random.integers(4, size=300)
    frame = pd.get_dummies(town, prefix="town").assign(other=random.normal(size=300), y=town + random.normal(size=300))
    found = needs_of(load(frame, target="y"))
    assert [(need.kind, need.finding) for need in found.tested] == [("one-hot", "needed"), ("feature", "not shown")]
    assert found.features == [f"town_{k}" for k in range(4)]


@pytest.mark.slow
@pytest.mark.parametrize("useful", [0, 2])
def test_the_curve_keeps_the_useful_features_and_is_not_flattered(useful):
    found = needs_of(planted(0, 200, 30, useful), curve=True).selection
    assert set(found.features) == {f"x{j}" for j in range(useful)}
    assert useful or found.curve["loss"].min() > 0.24  # a coin's Brier score is 0.25
