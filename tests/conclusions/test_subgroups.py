"""Errors by subgroup, reliability, and the threshold's own confusion matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from benchmarks.harness import fit_forest
from benchmarks.subgroups import drawn
from forestlab.conclusions import choose_threshold, class_table, confusion_matrix
from forestlab.conclusions.reliability import Reliability, reliability, reliability_table
from forestlab.conclusions.subgroups import by_subgroup, subgroup_table
from forestlab.data.loading import load
from tests.conclusions.made import loss_matrix, scored


def thirds(rows):
    return pd.Series(pd.Categorical(np.arange(rows) % 3), name="third")


def test_rmse_is_that_of_every_held_out_row(regression_forest):
    loss = pd.concat([loss_matrix(regression_forest, part) for part in ("oob", "test")]).mean(axis=1)
    labels = thirds(regression_forest.sweep.profile.rows)
    table = by_subgroup(regression_forest, labels).table
    assert list(table["error"]) == pytest.approx(list(loss.groupby(loss.index % 3).mean() ** 0.5))
    assert table["rows"].sum() == len(loss) and (table["low"] < table["error"]).all()
    assert by_subgroup(regression_forest, labels, "test").table["rows"].sum() == regression_forest.sweep.details.n_test


def test_rates_get_wilsons_interval_and_a_row_counts_once(cancer):
    first = by_subgroup(fit_forest(cancer, trees=30, repeats=1), thirds(569)).table.iloc[0]
    expected = binomtest(round(first["error"] * first["rows"]), first["rows"]).proportion_ci(method="wilson")
    assert (first["low"], first["high"]) == pytest.approx(expected)
    assert by_subgroup(fit_forest(cancer, trees=30, repeats=3, resplit=True), thirds(569)).table["rows"].sum() == 569


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, tie", [("25% wrong", "independent"), ("25% wrong", "in groups"), ("t(3)", "independent")]
)
def test_chance_is_seldom_flagged_and_a_planted_subgroup_is(kind, tie):
    rng = np.random.default_rng(1)
    assert np.mean([drawn(rng, kind, "5 equal", tie, False)["worse"].any() for _ in range(100)]) <= 0.07
    assert np.mean([drawn(rng, kind, "5 equal", tie, True)["worse"][1] for _ in range(30)]) >= 0.6


def test_one_wild_miss_or_one_bad_group_condemns_no_subgroup():
    loss, labels = np.random.default_rng(0).normal(size=400) ** 2, pd.Series(pd.Categorical(np.arange(400) < 20))
    rows = pd.DataFrame({"loss": loss, "baseline": 1.0, "trained": False})
    wild, bad = rows.assign(loss=np.append(1e6, loss[1:])), rows.assign(loss=np.where(labels, 30, 1) * loss)
    assert not subgroup_table(wild, labels, False)["worse"].any()
    assert list(subgroup_table(bad, labels, False)["worse"]) == [False, True]
    assert subgroup_table(bad.assign(unit=np.arange(400) // 20), labels, False)["p"].isna().all()


@pytest.mark.parametrize(
    "rows, power, opening", [(20_000, 1, "You can take"), (150, 1, "Use the prob"), (2000, 2, "Do not take")]
)
def test_the_sentence_on_probabilities(rows, power, opening):
    rng = np.random.default_rng(0)
    said = rng.random(rows)
    table = reliability_table(said, (rng.random(rows) < said**power).astype(float))
    assert Reliability(label="yes", rows="", table=table).sentence.startswith(opening)
    assert table["rows"].min() >= 20 and table["predicted"].is_monotonic_increasing


def test_reliability_of_many_classes_is_that_of_the_predicted_one():
    run = fit_forest(load("wine"), trees=20, repeats=2)
    frame, table = run.table("predictions").query("repeat == 0"), reliability(run, None).table
    means = np.average(table[["predicted", "observed"]], weights=table["rows"], axis=0)
    assert means == pytest.approx(
        [frame.filter(like="p_").max(axis=1).mean(), (frame.truth == frame.prediction).mean()]
    )


@pytest.mark.parametrize("label", ["benign", "malignant"])
def test_one_rule_gives_the_matrix_the_table_and_the_chart(cancer, label):
    run = fit_forest(cancer, trees=4, repeats=3)  # so few trees often tie
    rule, rows = choose_threshold(run, 5, label), scored(run, "test", repeat=0)
    expected = metrics.confusion_matrix(rows.truth == label, rows[f"p_{label}"] >= rule.threshold)
    order = sorted(run.sweep.profile.classes, key=label.__eq__)
    assert confusion_matrix(run, "test", rule).loc[order, order].to_numpy().tolist() == expected.tolist()
    assert class_table(run, "test", rule).set_index("class").recall[label] == expected[1, 1] / expected[1].sum()
    assert (rows[f"p_{label}"] == 0.5).any()
    at_half = rule.table.set_index("threshold").loc[0.5]
    assert list(at_half) == [rule.outcome(part, usual=True).cost for part in ("oob", "test")]
