import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration import excess_error, tree_counts
from benchmarks.harness import fit_forest
from forestlab.conclusions import enough_trees
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from tests.conclusions.made import with_curve, with_tables

B = np.arange(1, 201)


def test_enough_is_c_over_the_tolerance(forest):
    run = with_curve(forest, [0.04 + 0.201 / B, 0.05 + 0.401 / B])
    found = enough_trees(run)
    assert (found.enough, found.spread, found.needs_more) == (61, (41, 81), False)
    assert found.doubling_gain == pytest.approx(0.301 / 400)
    assert enough_trees(run, 0.01).enough == 31
    assert found.sentence.startswith("About 61 trees are enough. With that many, forest m=5 comes within 0.5 points")


def test_more_trees_than_were_grown(forest):
    found = enough_trees(with_curve(forest, 0.1 + 2.001 / B))
    assert (found.enough, found.needs_more, found.spread) == (401, True, None)
    assert "Use about 401 trees" in found.sentence
    assert "more than the 200 grown" in found.sentence


@pytest.mark.parametrize("unit", [1e-16, 1, 1e18])
def test_the_tolerance_is_relative_in_regression(regression_forest, unit):
    assert enough_trees(with_curve(regression_forest, unit * (100 + 80 / B))).enough == 80


def test_a_rare_class_gets_the_trees_that_its_probabilities_need():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 6))).add_prefix("x")
    data = load(table.assign(y=table.x0 + 2 * random.normal(size=4000) > 4), target="y")
    found = enough_trees(whole := fit_forest(data, trees=400, repeats=1))
    assert "Its probabilities" in found.sentence

    def loss(trees):
        return fit_forest(data, trees=trees, repeats=1).metrics["oob_brier"] / whole.metrics["oob_brier"]

    assert loss(found.for_error) > 1.1 > 1.03 > loss(found.enough)


def test_a_lucky_dip_is_not_the_answer(forest):
    error = 0.04 + 0.3 / B
    error[149] -= 0.02
    found = enough_trees(with_curve(forest, error))
    assert found.enough in range(58, 64)
    assert found.stable == 150


def test_the_table_holds_gain_and_prediction_time(forest):
    table = enough_trees(with_curve(forest, 0.04 + 0.3 / B)).table.set_index("trees")
    assert table.fitted_error[10:].to_numpy() == pytest.approx(table.oob_error[10:].to_numpy())
    assert table.fitted_gain[50] == pytest.approx(table.gain[50]) == pytest.approx(0.3 / 49 - 0.3 / 50)
    assert table.doubling_gain[50] == pytest.approx(table.oob_error[50] - table.oob_error[100])
    assert table.predict_seconds[100] == pytest.approx(forest.metrics["predict_seconds"] / 2)


@pytest.mark.parametrize("error", [0 * B, 0.1 + 0 * B, 0.1 - 0.05 / B], ids=["zero", "constant", "rising"])
def test_a_curve_that_does_not_fall(forest, regression_forest, error):
    for run in (forest, regression_forest):
        found = enough_trees(with_curve(run, error))
        assert (found.enough, found.doubling_gain) == (10, 0)
        assert "shows no gain" in found.sentence


def test_no_estimate_comes_with_its_reason(cancer, cancer_runs, forest):
    runs = {
        "single tree": cancer_runs[0],
        "at least 20 trees": fit_forest(cancer, trees=19),
        "no OOB curve": with_tables(forest, curves=None),
    }
    for reason, run in runs.items():
        found = enough_trees(run)
        assert found.enough is None
        assert reason in found.sentence
        assert found.table.fitted_error.isna().all()


def test_the_sweeps_tolerance_is_the_default(cancer):
    assert enough_trees(fit_forest(cancer, trees=20, repeats=1, tolerance=0.02)).tolerance == 0.02


@pytest.mark.parametrize("tolerance", [0, -1, float("nan"), float("inf")])
def test_a_bad_tolerance_is_refused(forest, tolerance):
    with pytest.raises(ForestlabError, match="tolerance must be above 0"):
        enough_trees(forest, tolerance)


def test_margins_keep_a_lucky_flat_curve_from_claiming_ten_trees(forest):
    flat = with_tables(forest, curves=forest.table("curves").assign(oob_error=0.04))
    assert 20 < enough_trees(flat).enough < 80


@pytest.mark.slow
def test_steady_over_seeds_and_near_the_tolerance(cancer):
    sizes = tree_counts(cancer, 10)
    assert max(sizes) <= 3 * min(sizes)
    excess = excess_error(cancer, sizes, range(8), forests=5)
    assert excess["test"].mean() <= 0.005
    assert excess["oob"].mean() <= 0.0075
