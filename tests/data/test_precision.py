import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from forestlab.data.dataset import decode
from forestlab.data.loading import load
from tests.data.tables import column

STEPS = np.arange(200)


@pytest.mark.parametrize(
    "cells",
    [
        1_700_000_000 + STEPS,
        1_700_000_000_000 + STEPS,
        np.append(0, 1_700_000_000 + STEPS[1:]),
        1e6 + STEPS / 1000,
        STEPS * 1e-12,
        5 + STEPS * 1e-9,
        STEPS * 1e100,
        pd.date_range("2024-01-01", periods=200, freq="s"),
    ],
)
def test_values_that_differ_little_keep_their_order(cells):
    dataset = load(pd.DataFrame({"time": cells, "y": STEPS % 2}), target="y")
    assert np.isfinite(dataset.X).all()
    assert (np.diff(dataset.X[:, 0]) > 0).all()
    assert DecisionTreeClassifier(random_state=0).fit(dataset.X, dataset.y).get_n_leaves() == 200


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-8)])
def test_a_shifted_or_tiny_target_is_fitted_as_well(shift, factor):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"])
    y = np.sin(2 * frame.a) + random.normal(0, 0.2, 300)

    def error(target):
        dataset = load(frame.assign(y=target), target="y")
        np.testing.assert_allclose(decode(dataset)["y"], target, rtol=1e-14)
        forest = RandomForestRegressor(30, oob_score=True, random_state=0).fit(dataset.X, dataset.y)
        return np.mean((forest.oob_prediction_ - dataset.y) ** 2) * dataset.profile.target_column.scale**2

    assert error(y * factor + shift) / factor**2 == pytest.approx(error(y), rel=0.05)


def test_a_frame_of_floats_is_what_scikit_learn_would_see():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(100, 1, 500), np.zeros(500), np.arange(500.0), random.random(500) / 100])
    y = random.integers(3, size=500)
    dataset = load(pd.DataFrame(X).assign(y=y), target="y")
    np.testing.assert_array_equal(dataset.X, X.astype(np.float32))
    np.testing.assert_array_equal(dataset.y, y)
    assert dataset.X.flags.c_contiguous


def test_one_huge_value_does_not_flatten_the_rest():
    dataset = load(pd.DataFrame({"v": [*(STEPS / 7), 1e300], "y": [0, 1, 1] * 67}), target="y")
    assert column(dataset, "v").scale == 1
    assert np.isfinite(dataset.X).all()
    assert len(np.unique(dataset.X)) == 201
