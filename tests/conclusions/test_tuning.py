from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration import dropped_by_luck, recommended_m
from benchmarks.harness import fit_forest, fit_runs, planted
from forestlab.conclusions import conclude
from forestlab.data.loading import load
from tests.conclusions.made import with_sweep, with_tables


@pytest.fixture(scope="module")
def grid():
    data = planted(0, 600, 6, 4, classes=0)
    return fit_runs(data, m="1,2", max_depth="1,12,none", trees=40)


def best_setting(runs, setting="m"):
    return conclude(runs).tuning[setting]


def test_breast_cancer_ties_widely_and_takes_the_textbook_m(cancer_runs):
    tuning = best_setting(cancer_runs, "m")
    assert len(tuning.tied) >= 3
    assert tuning.best in tuning.tied
    assert (tuning.recommended, tuning.marks) == (5, {"√p": 5, "p/3": 10, "p": 30})
    assert "textbook default" in tuning.sentence
    assert (tuning.gain.a_name, tuning.gain.b_name, tuning.gain.part) == ("forest m=5", "bagging", "oob")


def test_the_table_gives_the_reason(cancer_runs):
    tuning = best_setting(cancer_runs)
    table = tuning.table
    assert table.value.tolist() == [1, 5, 10, 30]
    assert table.oob_loss.tolist() == pytest.approx([run.metrics["oob_brier"] for run in tuning.runs])
    assert table.correlation.iloc[0] < table.correlation.iloc[-1]
    assert table[["similarity", "strength", "bound"]].notna().all(axis=None)
    assert table.value[table.best].item() == table.value[table.oob_loss.idxmin()]
    assert tuning.explanation.startswith("From m = 1 to 30, the trees' strength")


@pytest.mark.slow
def test_the_same_m_for_nearly_every_seed(cancer):
    assert recommended_m(lambda _: cancer, 10, m="1,2,5,10", trees=100).count(5) >= 9


@pytest.mark.slow
def test_few_useful_features_call_for_a_large_m():
    assert min(recommended_m(lambda seed: planted(seed, 400, 100, 3), 2, m="1,10,33,66", trees=60)) >= 33


def test_without_the_default_the_smallest_tied_value_is_taken(cancer_runs):
    tuning = best_setting([run for run in cancer_runs if run.settings.m != 5])
    assert tuning.recommended == min(tuning.tied)
    assert "smallest" in tuning.sentence


def test_picking_the_best_of_many_is_allowed_for(diabetes):
    many = best_setting(fit_runs(diabetes, m="1,3", trees=30, repeats=1))
    worst = min(many.runs, key=lambda run: many.p_values[run.run_id])
    two = best_setting([many.best_run, worst])
    assert many.p_values[worst.run_id] == pytest.approx(2 * two.p_values[worst.run_id])


@pytest.mark.slow
def test_a_value_as_good_as_any_is_rarely_dropped():
    assert sum(dropped_by_luck(30, rows=1500, classes=0, repeats=2, trees=5, values=4)) <= 3


def with_errors(run, m, by_repeat):
    """A run of another m whose OOB MSE in each repeat is so many times this run's."""
    frame = run.table("predictions")
    stretch = np.sqrt(by_repeat)[frame.repeat]
    changed = with_tables(
        run, predictions=frame.assign(prediction=frame.truth + (frame.prediction - frame.truth) * stretch)
    )
    return replace(changed, run_id=f"m{m}", settings=replace(run.settings, m=m))


def test_a_bad_run_does_not_tie_by_being_noisy(diabetes):
    run = fit_forest(diabetes, trees=30, repeats=2)
    errors = {1: [1.8, 2.2], 2: [1.4, 1.4], 8: [1, 1], 9: [0.97, 1.05]}
    assert best_setting([with_errors(run, m, np.array(both)) for m, both in errors.items()]).tied == (8, 9)


def test_a_tied_value_beyond_a_clearly_worse_one_is_not_recommended(diabetes):
    run = fit_forest(diabetes, trees=30, repeats=2)
    errors = {1: [0.6, 2], 2: [1.4, 1.4], 8: [0.97, 1.05], 9: [1, 1]}
    tuning = best_setting([with_errors(run, m, np.array(both)) for m, both in errors.items()])
    assert (tuning.tied, tuning.recommended) == ((1, 8, 9), 8)


def test_confidence_does_not_outweigh_a_clearly_higher_error():
    bagging, forest = runs = fit_runs(load("digits"), models="bagging,forest", m=8, trees=30, repeats=2)
    assert bagging.metrics["oob_brier"] < forest.metrics["oob_brier"]
    tuning = best_setting(runs)
    assert (tuning.tied, tuning.recommended_run) == ((8,), forest)
    assert "higher OOB error or Brier score" in tuning.sentence


def test_each_setting_is_tuned_with_the_others_held(grid):
    found = conclude(grid)
    assert list(found.tuning) == ["m", "max_depth"]
    depth = found.tuning["max_depth"]
    assert depth.table.label.tolist() == ["1", "12", "none"]
    assert (depth.tied, depth.recommended) == ((12, None), None)
    assert {run.settings.m for run in depth.runs} == {depth.held["m"]}
    assert found.tuning["m"].held == {"max_depth": None}
    assert found.tuning["m"].recommended_run is found.recommended_run


def test_a_clear_winner(grid):
    tuning = best_setting([run for run in grid if run.settings.max_depth], "max_depth")
    assert tuning.tied == (12,)
    assert "clearly the lowest" in tuning.sentence


@pytest.mark.parametrize(
    ("setting", "values", "expected"),
    [
        ("min_samples_leaf", "2,3,150", 3),
        ("criterion", "entropy,gini", "gini"),
        ("ccp_alpha", "0.0001,0.0002,0.4", 0.0002),
        ("max_samples", "0.01,0.9,1", 1.0),
    ],
)
def test_other_settings_take_the_default_or_the_simplest(cancer, setting, values, expected):
    runs = fit_runs(cancer, models="forest", m=5, trees=25, repeats=2, **{setting: values})
    assert best_setting(runs, setting).recommended == expected


def test_single_trees_are_shown_but_not_chosen(cancer):
    runs = fit_runs(cancer, models="tree", max_depth="1,3", repeats=1)
    tuning = best_setting(runs, "max_depth")
    assert (tuning.recommended_run, tuning.tied, conclude(runs).recommended_run_id) == (None, (), None)
    assert tuning.table.test_error.notna().all()
    assert "single tree has no OOB error" in tuning.sentence


def test_one_value_is_no_comparison(forest):
    assert best_setting([forest]).sentence.startswith("Only m = 5 was tried")
    assert conclude([]).tuning == {}


def test_sweeps_on_the_same_rows_are_tuned_together(cancer, cancer_runs):
    same = fit_runs(cancer, models="forest", m=7, trees=60)
    other = fit_runs(cancer, models="forest", m=8, trees=60, split_seed=1)
    assert best_setting([*other, *same, *cancer_runs]).table.value.tolist() == [1, 5, 7, 10, 30]


def test_a_refit_on_chosen_features_is_not_recommended_for_its_flattered_error(cancer, forest):
    small = fit_runs(cancer, models="forest", features=["worst area", "worst texture"], trees=20)
    assert conclude([*with_sweep(small, rerun_kind="top_features"), forest]).recommended_run is forest


def test_the_engine_is_not_a_setting(cancer_runs):
    runs = [*cancer_runs[:-1], replace(cancer_runs[-1], settings=replace(cancer_runs[-1].settings, engine="sklearn"))]
    assert len(best_setting(runs).runs) == 4
