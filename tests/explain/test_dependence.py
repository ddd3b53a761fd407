"""The walk that probes trees, against brute force, and the grids that it is given."""

from functools import partial

import numpy as np
import pytest

from forestlab.explain.dependence import Axis, Probe, probe_predictor, probe_trees
from forestlab.explain.effects import accumulate, beyond_additive, grid_of, local_probe
from forestlab.forest import TrainingSet, grow, predict
from forestlab.parameters import Settings


def table(classes):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(300, 2)), random.integers(6, size=300)])
    y = X[:, 0] * X[:, 1] + X[:, 2] % 3
    X[random.random(X.shape) < 0.1] = np.nan
    return TrainingSet(X, np.digitize(y, [0.5, 1.5]) if classes else y, classes, levels=[0, 0, 6])


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("classes", [0, 3])
def test_the_walk_equals_brute_force(engine, classes):
    training, criterion = table(classes), "gini" if classes else "squared_error"
    X, rows = training.X, np.arange(300)
    (batch,) = grow(training, Settings(model="forest", engine=engine, trees=5, m=2, criterion=criterion), 0).grown()
    number, level = grid_of(X, 0, levels=False), grid_of(X, 2, levels=True)
    longest = Axis(1, np.linspace(-3, 3, 62, dtype=np.float32))
    probes = [Probe([rows], *axes) for axes in ([], [longest], [level.axis], [number.axis, level.axis])]
    for probe in [*probes, local_probe(X, number, rows, 10)]:
        brute = probe_predictor(partial(predict, [batch]), X, probe)
        np.testing.assert_allclose(probe_trees(batch, X, probe).mean(axis=0), brute[0], atol=1e-12)


def test_local_effects_are_right_for_a_model_that_is_wrong_only_where_there_are_no_rows():
    a, apart = np.random.default_rng(0).uniform(size=(2, 2000))
    X, rows = np.column_stack([a, a + 0.1 * apart]).astype(np.float32), np.arange(2000)
    ask = partial(probe_predictor, lambda X: 2 * X[:, :1] + 9 * (X[:, :1] - X[:, 1:] > 0.2), X)
    grid = grid_of(X, 0, levels=False)
    dependence = ask(Probe([rows], grid.axis))[:, 0, :, 0]
    curve = accumulate(grid, ask(local_probe(X, grid, rows, 100)), dependence, ask(Probe([rows]))[:, 0, 0])
    np.testing.assert_allclose(curve.ravel(), 2 * grid.known, atol=0.01)
    assert np.ptp(dependence) > 8


def test_a_grid_spends_its_points_where_the_values_differ():
    random = np.random.default_rng(0)
    mostly_zero = np.where(random.random(5000) < 0.92, 0, random.lognormal(size=5000))
    rare_gaps = np.where(np.arange(5000) < 5, np.nan, random.integers(3, size=5000))
    X = np.column_stack([mostly_zero, rare_gaps, random.zipf(1.5, 5000), np.full(5000, np.nan)]).astype(np.float32)
    zeros, gaps, levels, empty = (grid_of(X, j, levels=j == 2) for j in range(4))
    assert len(zeros.known) > 15 and zeros.shares[0] > 0.9 and zeros.shares.sum() == pytest.approx(1)
    assert gaps.axis.values.tolist() == [0, 1, 2]
    assert len(levels.known) == 32 and levels.shares[0] == np.mean(X[:, 2] == 1)
    assert np.isnan(empty.axis.values).all() and empty.shares.tolist() == [1]


def test_only_what_no_two_curves_explain_counts_as_an_interaction():
    a, b = np.meshgrid([-1.0, 1.0], [-1.0, 1.0], indexing="ij")
    surfaces = np.dstack([3 * a + b, 3 * a + 0.5 * a * b])
    np.testing.assert_allclose(beyond_additive(surfaces, np.full((2, 2), 0.25)), [0, 0.5], atol=1e-12)
