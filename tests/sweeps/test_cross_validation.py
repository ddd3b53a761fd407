"""The folds that let a small table's verdict use every row."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import forestlab as fl
from benchmarks import dependence
from benchmarks.calibration import halves_verdicts
from benchmarks.harness import compare_runs, fit_runs
from forestlab.conclusions import conclude, estimates
from forestlab.conclusions.held_out import predictions
from forestlab.data.loading import load
from forestlab.kinds import KINDS
from tests.sweeps.samples import classes

QUICK = {"folds": True, "trees": 15, "m": 2, "repeats": 2}


def folds_of(runs):
    return runs[0].sweep.table("folds")


def test_every_contender_is_scored_on_every_row_once_a_repeat():
    table = classes()
    runs = fit_runs(load(table, target="y"), models=tuple(KINDS), **QUICK)
    verdict = conclude(runs).verdict
    assert (verdict.part, {pair.part for pair in verdict.pairs}) == ("all", {"all"})
    assert {run.kind.name for run in verdict.runs} == {"tree", "bagging", "forest", "linear", "boosting"}
    for run in verdict.runs:
        repeats = [own for _, own in predictions(run, "all").frame.groupby("repeat")]
        assert [sorted(own["row"]) for own in repeats] == [list(range(len(table)))] * run.repeats
        areas = [roc_auc_score(own["truth"] == "yes", own["p_yes"]) for own in repeats]
        assert estimates(run, "all")["auc"].value == pytest.approx(np.mean(areas))
        assert 0.05 < estimates(run, "all")["error"].value < 0.4


def test_the_folds_never_learn_from_a_test_row_and_a_blind_sweep_shows_none():
    table = classes()
    seen = fit_runs(load(table, target="y"), **QUICK)
    test = predictions(seen[0], "test").column("row")
    changed = table.copy()
    changed.loc[test, table.columns.drop("y")] += 0.5
    assert folds_of(fit_runs(load(changed, target="y"), **QUICK)).equals(folds_of(seen))
    blind = fit_runs(load(table, target="y"), blind=True, **QUICK)
    assert folds_of(blind).equals(folds_of(seen))
    verdict = conclude(blind).verdict
    assert not set(test) & set(predictions(verdict.runs[0], "all").column("row"))
    assert all(pair.difference for pair in verdict.pairs)


def test_a_test_file_is_judged_on_its_own_rows():
    table = classes()
    runs = fit_runs(load(table[:100], target="y", test=table[100:]), models="tree,forest", **QUICK)
    assert conclude(runs).verdict.part == "test"


def test_folds_respect_groups_and_time():
    random, options = np.random.default_rng(0), QUICK | {"models": "forest"}
    (run,) = fit_runs(load(dependence.visits(random, 60, classes=True, useful=False), target="y"), **options)
    assert estimates(run, "all")["error"].value > 0.4
    (run,) = fit_runs(load(dependence.days(random, 300, classes=False, memory=0.9), target="y"), **options)
    assert set(predictions(run, "all").column("row")) == set(range(120, 300))


def test_a_run_that_was_no_contender_meets_the_others_on_the_test_rows():
    runs = fit_runs(load(classes(), target="y"), **QUICK | {"models": "forest", "m": "1,2"})
    assert folds_of(runs)["position"].nunique() == 1
    assert compare_runs(runs).pairs[0].part == "test"


@pytest.mark.slow
def test_the_forest_beats_the_pruned_tree_on_breast_cancer_whatever_the_threads(tmp_path):
    options = {"models": "tree,forest", "ccp_alpha": "cv", "m": "sqrt", "store": tmp_path}
    one, two = (fl.sweep("breast_cancer", jobs=jobs, **options) for jobs in (1, 2))
    assert (
        one.table("folds")
        .drop(columns="run_id", errors="ignore")
        .equals(two.table("folds").drop(columns="run_id", errors="ignore"))
    )
    (pair,) = fl.show(one).to_json()["conclusions"]["comparisons"]
    assert (pair["part"], pair["winner"]) == ("all", one.recommended.run_id)


@pytest.mark.slow
def test_equally_useful_halves_are_seldom_called_different():
    assert sum(halves_verdicts(range(50), 200, 0, trees=15, repeats=1)) <= 5
