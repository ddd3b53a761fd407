from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.calibration import seed_only_verdicts
from benchmarks.harness import compare_runs, fit_forest, fit_runs, planted
from forestlab.conclusions import baseline, contenders, oob_check
from forestlab.conclusions.stats import holm
from forestlab.data.dataset import decode
from forestlab.data.loading import load
from forestlab.profile import ReadOptions
from tests.conclusions.made import loss_matrix, named, with_sweep, with_tables


def pair_of(runs, part="test"):
    """The one comparison of two runs, and their losses in its order."""
    verdict = compare_runs(runs)
    (pair,) = verdict.pairs
    return pair, *(loss_matrix(run, part) for run in verdict.runs)


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_paired_t_is_widened_for_the_luck_of_the_training_rows(diabetes, repeats):
    pair, a, b = pair_of(fit_runs(diabetes, models="forest", m="1,10", trees=60, repeats=repeats))
    plain = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1))
    assert pair.p == pytest.approx(2 * stats.t.sf(abs(plain.statistic) / (1 + 89 / 353) ** 0.5, 88))
    assert pair.difference.largest == pytest.approx(
        abs(pair.difference.value) + stats.t.isf(0.025, 88) * pair.difference.se
    )


def test_seeds_that_disagree_more_than_that_count_instead(diabetes):
    run = fit_forest(diabetes, trees=20)
    frame = run.table("predictions")
    shifted = replace(
        with_tables(run, predictions=frame.assign(prediction=frame.prediction + 30 * frame.repeat)), run_id="b"
    )
    pair, a, b = pair_of([run, shifted])
    by_row = (a - b).mean(axis=1)
    assert pair.difference.se == pytest.approx((by_row.var() / 89 + a.mean().var() / 3 + b.mean().var() / 3) ** 0.5)


def test_new_splits_get_the_nadeau_bengio_correction(diabetes):
    pair, a, b = pair_of(fit_runs(diabetes, models="tree,forest", m=3, trees=20, repeats=6, resplit=True))
    d = a.mean() - b.mean()
    t = d.mean() / np.sqrt((1 / 6 + 89 / 353) * d.var())
    assert pair.p == pytest.approx(2 * stats.t.sf(abs(t), 5))
    assert pair.difference.method.startswith("Nadeau")


def test_a_few_splits_are_called_weak(diabetes):
    runs = fit_runs(diabetes, models="forest", m="3,4", trees=10, resplit=True)
    assert "So few repeats" in compare_runs(runs).notes[0]


def unsteady_pair(diabetes, noise):
    """Two runs that differ only in one repeat, so that the repeats set the test's degrees of freedom."""
    run = fit_forest(diabetes, trees=20)
    frame = run.table("predictions")
    steady = frame.groupby(["part", "row"], observed=True).prediction.transform("mean")
    moved = steady + noise * (frame.repeat == 1) * np.sign(steady - frame.truth)
    made = (with_tables(run, predictions=frame.assign(prediction=own)) for own in (steady, moved))
    return [replace(one, run_id=name) for name, one in zip("ab", made, strict=True)]


@pytest.mark.parametrize("noise, said", [(20, True), (0.5, False)])
def test_more_repeats_are_advised_only_if_a_large_difference_could_hide(diabetes, noise, said):
    verdict = compare_runs(unsteady_pair(diabetes, noise))
    assert verdict.pairs[0].difference.df < 9 and not verdict.pairs[0].different
    assert any("So few repeats" in note for note in verdict.notes) == said


def test_more_repeats_are_not_advised_for_a_cross_validated_verdict(diabetes):
    runs = [replace(run, position=k) for k, run in enumerate(unsteady_pair(diabetes, 20))]
    folds = pd.concat(run.table("predictions").query("part == 'oob'").assign(position=run.position) for run in runs)
    sweep = replace(with_tables(runs[0].sweep, folds=folds), tables=("folds",))
    verdict = compare_runs([replace(run, sweep=sweep) for run in runs])
    assert verdict.part == "all" and verdict.pairs[0].difference.df < 9 and not verdict.pairs[0].different
    assert not any("repeats" in note for note in verdict.notes)


def test_oob_rows_without_a_vote_are_left_out(diabetes):
    pair, a, b = pair_of([fit_forest(diabetes, trees=2, repeats=1, blind=True, seed=seed) for seed in (0, 1)], "oob")
    assert 0 < len(shared := (a - b).dropna()) < len(a)
    assert pair.difference.value == pytest.approx(shared[0].mean())


def test_a_run_cannot_be_told_from_its_copy(forest):
    (pair,) = compare_runs([forest, replace(forest, run_id="copy")]).pairs
    assert (pair.p, pair.winner) == (1, None)
    assert "cannot be told from" in pair.sentence
    assert "any real difference is at most" in pair.sentence


def test_bagging_beats_one_full_tree():
    runs = fit_runs(planted(0, 2000, 8, 4), models="tree,bagging", trees=30, test_size=0.5)
    verdict = compare_runs(runs)
    assert verdict.pairs[0].winner == named(runs, "bagging").run_id
    assert verdict.sentence.startswith("Yes: bagging is better than tree. bagging beats tree: its test error is")


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.slow
def test_seeds_alone_are_not_called_different_on_many_test_rows(classes):
    data = planted(0, 4500, 5, 3, classes=classes)
    assert sum(seed_only_verdicts(lambda _: data, 60, trees=10, test_size=0.95)) <= 5


def test_pairs_that_ask_one_question_get_holms_correction(diabetes_runs):
    verdict = compare_runs(diabetes_runs)
    kinds = {run.run_id: run.kind.name for run in diabetes_runs}
    table = verdict.table.assign(plain=[pair.difference.p for pair in verdict.pairs])
    questions = table.groupby([str(sorted((kinds[a], kinds[b]))) for a, b in zip(table.a, table.b, strict=True)])
    assert questions.size().max() > 1
    for _, own in questions:
        assert own.p.tolist() == pytest.approx(holm(own.plain))
    assert len(verdict.pairs) == 6
    assert "beats tree" in verdict.sentence


def test_many_runs_are_compared_with_the_lead_only(cancer_runs, forest):
    assert [pair.a for pair in compare_runs(cancer_runs).pairs] == [forest.run_id] * 4


def test_the_contenders_are_each_models_best(cancer):
    runs = fit_runs(cancer, m="1,5", ccp_alpha="0,cv", trees=40)
    assert [run.name for run in contenders(runs)] == ["forest m=5", "tree pruned", "bagging"]


def test_unpaired_runs_say_why(cancer, forest, regression_forest):
    others = {
        "different splits": fit_forest(cancer, trees=5, split_seed=1),
        "different targets": regression_forest,
        "different rows": fit_forest(load(decode(cancer)[50:], target=cancer.profile.target), trees=5),
        "predictions are incomplete": replace(with_tables(forest, predictions=None), run_id="lost"),
    }
    for reason, other in others.items():
        verdict = compare_runs([forest, other])
        assert reason in verdict.sentence
        assert (verdict.pairs[0].p, verdict.pairs[0].different) == (None, False)
        assert np.isnan(verdict.table.difference[0])


def test_a_blind_sweep_compares_on_oob_and_says_so(cancer):
    verdict = compare_runs(fit_runs(cancer, m=5, trees=30, blind=True))
    assert verdict.part == "oob"
    assert set(verdict.metrics.part) == {"oob"}
    assert verdict.sentence.startswith("Keep forest m=5: no other model is clearly better. On OOB error")
    assert "blind" in verdict.notes[0]
    assert "single tree has no OOB error" in verdict.notes[1]


def test_chosen_features_are_judged_on_test_rows_only(cancer, forest):
    for blind in (False, True):
        small = fit_forest(cancer, features=["worst area", "worst texture"], trees=20, blind=blind)
        (pair,) = compare_runs([forest, *with_sweep([small], rerun_kind="top_features")]).pairs
        assert ("flatters" in pair.sentence) == blind == (pair.p is None)


def test_the_baseline_guesses_from_the_training_rows(forest, regression_forest):
    assert (baseline(forest).error, baseline(forest).beaten) == (pytest.approx(42 / 114), True)
    frame = regression_forest.table("predictions").query("repeat == 0")
    train, test = (frame.truth[frame.part == part] for part in ("oob", "test"))
    assert baseline(regression_forest).error == pytest.approx(((test - train.mean()) ** 2).mean())


def test_noise_does_not_beat_the_baseline():
    assert not baseline(fit_forest(planted(0, 300, 5, 0), trees=30)).beaten


def test_duplicated_rows_flatter_oob(forest):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 4))).add_prefix("x").assign(y=random.integers(2, size=400))
    tripled = pd.concat([frame[:200]] * 3, ignore_index=True)
    doubled = load(tripled, target="y", test=frame[200:], options=ReadOptions(independent=True))
    assert "OOB is clearly lower" in oob_check(fit_forest(doubled, trees=30)).sentence
    assert "within noise" in oob_check(forest).sentence


def test_on_pure_noise_no_model_is_advised():
    verdict = compare_runs(fit_runs(planted(1, 200, 4, 0), models="forest,linear", m=2, trees=20, folds=True))
    assert (verdict.advice, verdict.sentence.lead) == (None, "No model is clearly better than guessing.")
