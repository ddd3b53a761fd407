"""Intervals, confusion, ROC, residuals and thresholds, against scikit-learn and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from benchmarks.calibration import interval_coverage
from benchmarks.harness import fit_forest, planted
from forestlab.conclusions import choose_threshold, class_table, confusion_matrix, estimates, residuals, roc_curve
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from tests.conclusions.made import scored, with_tables


def test_rates_get_wilson_intervals(cancer):
    run = fit_forest(cancer, trees=30, repeats=1, positive="malignant")
    found, counts = estimates(run, "test"), confusion_matrix(run, "test")
    hits = int(counts.loc["malignant", "malignant"])
    trials = {"accuracy": (int(np.trace(counts)), 114), "recall": (hits, 42)}
    for metric, (k, n) in trials.items():
        assert (found[metric].low, found[metric].high) == pytest.approx(binomtest(k, n).proportion_ci(method="wilson"))


def test_more_seeds_are_not_more_test_rows(cancer):
    one, many = (estimates(fit_forest(cancer, trees=30, repeats=r), "test")["error"] for r in (1, 10))
    assert many.high - many.low > 0.8 * (one.high - one.low)


@pytest.mark.parametrize("classes", [2, 4, 0])
@pytest.mark.slow
def test_intervals_hold_the_truth(classes):
    for metric, held in interval_coverage(60, classes).items():
        assert np.mean(held) >= 0.85, metric


def test_confusion_and_the_report_are_scikit_learns():
    run = fit_forest(load("wine"), trees=3, repeats=2)
    frame = scored(run, "oob", repeat=0)
    expected = metrics.confusion_matrix(frame.truth, frame.prediction)
    assert confusion_matrix(run, "oob").to_numpy() == pytest.approx(expected)
    profile = class_table(run, "oob")
    expected = metrics.precision_recall_fscore_support(frame.truth, frame.prediction)
    assert pytest.approx(np.array(expected[:3])) == profile[["precision", "recall", "f1"]].to_numpy().T
    assert (profile.f1_low < profile.f1).all()


def test_the_order_of_stored_categories_does_not_matter(forest):
    frame = forest.table("predictions")
    as_text = with_tables(forest, predictions=frame.astype({"truth": str, "prediction": str, "part": str}))
    assert confusion_matrix(as_text, "test").equals(confusion_matrix(forest, "test"))


def test_a_class_missing_from_the_test_rows():
    frame = pd.DataFrame({"x": np.arange(90.0) % 45, "y": list("a" * 15 + "b" * 15 + "c" * 15) * 2})
    run = fit_forest(load(frame, target="y", test=frame[:30]), trees=20)
    assert class_table(run, "test").recall.isna().tolist() == [False, False, True]
    assert roc_curve(run, "test", "c").empty
    assert estimates(run, "test")["recall"].low < 1


def test_roc_is_scikit_learns(forest):
    frame, curve = scored(forest, "test"), roc_curve(forest, "test")
    alarms, recall, _ = metrics.roc_curve(frame.truth == "malignant", frame.p_malignant, drop_intermediate=False)
    assert pytest.approx(np.array([alarms, recall])) == curve[["false_positive_rate", "recall"]].to_numpy().T
    precision, _, _ = metrics.precision_recall_curve(frame.truth == "malignant", frame.p_malignant)
    assert curve.precision[1:].to_numpy() == pytest.approx(precision[-2::-1])
    with pytest.raises(ForestlabError, match="benign"):
        roc_curve(forest, "test", "cyst")


def test_a_thinned_roc_keeps_its_ends_and_its_area():
    run = fit_forest(planted(0, 3000, 4, 2), trees=30, repeats=1, min_samples_leaf=10)
    curve = roc_curve(run, "oob", points=100)
    assert len(curve) <= 100
    assert curve[["false_positive_rate", "recall"]].iloc[[0, -1]].to_numpy().tolist() == [[0, 0], [1, 1]]
    assert metrics.auc(curve.false_positive_rate, curve.recall) == pytest.approx(run.metrics["oob_auc"], abs=0.002)


def test_residuals_are_summaries():
    run = fit_forest(planted(0, 4000, 3, 2, classes=0), trees=20, repeats=2)
    found, frame = residuals(run, "oob"), scored(run, "oob", 0)
    assert (len(found.points), len(found.bands)) == (2000, 20)
    assert found.rows == found.bands.rows.sum() == found.histogram.rows.sum() == len(frame)
    mean = np.average(found.bands.residual, weights=found.bands.rows)
    assert mean == pytest.approx((frame.truth - frame.prediction).mean())
    assert found.bands.prediction.is_monotonic_increasing


def test_each_task_has_only_its_own_summaries(forest, regression_forest):
    assert residuals(forest, "test") is None
    assert all(summary(regression_forest, "test").empty for summary in (confusion_matrix, class_table, roc_curve))


def cost_at(frame, threshold, cost_ratio):
    called, actual = frame.p_malignant >= threshold, frame.truth == "malignant"
    return ((called & ~actual) + cost_ratio * (~called & actual)).mean()


@pytest.mark.parametrize("cost_ratio", [0.01, 0.2, 1, 5, 1000])
def test_the_threshold_is_the_cheapest_on_oob_and_reported_on_test(forest, cost_ratio):
    found, oob = choose_threshold(forest, cost_ratio), scored(forest, "oob")
    cheapest = min(cost_at(oob, threshold, cost_ratio) for threshold in [*oob.p_malignant.unique(), 2])
    assert found.outcome("oob").cost == pytest.approx(cheapest) == pytest.approx(found.table.oob_cost.min())
    assert found.outcome("test").cost == pytest.approx(cost_at(scored(forest, "test"), found.threshold, cost_ratio))


def test_dearer_misses_lower_the_threshold(forest):
    even, dear = choose_threshold(forest, 1), choose_threshold(forest, 20)
    assert dear.threshold < even.threshold
    assert dear.outcome("test").recall > dear.outcome("test", usual=True).recall
    assert even.outcome("test", usual=True).cost == pytest.approx(forest.metrics["test_error"])
    assert len(dear.outcomes) == 4
    assert "On the test rows" in dear.sentence


def test_a_saving_is_told_from_noise(forest):
    assert choose_threshold(forest, 20).sentence.endswith("a gap within noise.")
    large = fit_forest(planted(0, 3000, 4, 2), trees=30, repeats=1, test_size=0.5)
    assert choose_threshold(large, 20).sentence.endswith("for the usual 0.5.")


def test_a_blind_threshold_admits_that_it_is_flattered(cancer):
    found = choose_threshold(fit_forest(cancer, trees=20, blind=True), 5)
    assert "flatters" in found.sentence
    assert found.table.test_cost.isna().all()


def test_no_threshold_comes_with_its_reason(cancer_runs, regression_forest):
    assert "no OOB probabilities" in choose_threshold(cancer_runs[0], 5).sentence
    assert "two classes" in choose_threshold(regression_forest, 5).sentence
    with pytest.raises(ForestlabError, match="above 0"):
        choose_threshold(cancer_runs[0], 0)
