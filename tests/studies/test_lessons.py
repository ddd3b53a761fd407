"""What each study's sentences claim really shows in what it logged, on the default engine."""

import numpy as np
import pytest

from forestlab.studies import STUDIES

pytestmark = pytest.mark.slow


def test_averaging_makes_resampled_trees_agree(on_native):
    metrics = on_native("tree-variance").metrics
    assert 0 < metrics["bagging_disagreement_on_new_points"] < 0.7 * metrics["tree_disagreement_on_new_points"]


def test_the_bootstrap_error_of_a_mean_settles_on_the_formula(on_native):
    result = on_native("bootstrap")
    steps, metrics = result.table("convergence"), result.metrics
    assert steps[steps.resamples >= 500].se.to_numpy() == pytest.approx(metrics["formula_se"], rel=0.05)
    assert metrics["low"] > metrics["normal_low"] and metrics["high"] > metrics["normal_high"]  # incomes are skewed
    assert result.table("appearances").out_of_bag.mean() / 500 == pytest.approx(np.exp(-1), abs=0.005)


def test_averaging_smooths_the_boundary(on_native):
    result = on_native("boundaries")
    regions, errors = result.table("regions"), result.table("errors").set_index(["model", "trees"])

    def roughness(model, trees):
        own = regions[(regions.model == model) & (regions.trees == trees)]
        grid = np.where(own.prediction == "1", own.probability, 1 - own.probability).reshape(own.y.nunique(), -1)
        return (np.diff(grid, axis=0) ** 2).sum() + (np.diff(grid, axis=1) ** 2).sum()

    assert roughness("tree", 1) > roughness("bagging", 10) > roughness("bagging", 200)
    assert errors.train_error["tree", 1] == 0
    assert errors.test_error["bagging", 200] < errors.test_error["tree", 1]


def test_early_trees_gain_the_most_and_the_curve_is_not_monotone(on_native):
    result = on_native("convergence")
    errors = result.table("errors").set_index("trees")
    assert errors.gain.loc[11:50].mean() > 5 * abs(errors.gain.loc[101:200].mean())
    assert errors.test_error[200] < result.metrics["tree_test_error"] / 2
    assert result.metrics["rises"] > 10


def test_the_variance_formula_predicts_the_measured_variance(on_native):
    result = on_native("variance-floor")
    variance, by_m = result.table("variance"), result.table("by_m")
    assert variance.measured.to_numpy() == pytest.approx(variance.formula.to_numpy(), rel=0.08)
    # Independent trees would have left a 64th of one tree's variance.
    assert (by_m.variance > 2.5 * by_m.sigma2 / 64).all()
    assert by_m.rho.is_monotonic_increasing and by_m.bias2.is_monotonic_decreasing
    assert (by_m.similarity > 2 * by_m.rho).all()


def test_the_majority_vote_matches_a_simulation(on_native):
    votes = on_native("variance-floor").table("votes").set_index(["each", "voters"]).majority
    rng = np.random.default_rng(0)
    for voters in (1, 2, 10, 11):
        wrong = rng.binomial(voters, 0.3, 200_000) + rng.choice([-0.25, 0.25], 200_000)
        assert votes[0.3, voters] == pytest.approx((wrong > voters / 2).mean(), abs=0.004)
    assert votes[0.3, 100] < 1e-4 and votes[0.55, 101] > 0.8


def test_a_smaller_m_gives_less_alike_and_weaker_trees_and_a_better_forest(on_native):
    by_m = on_native("decorrelation").table("by_m").set_index("m")
    assert by_m.similarity.is_monotonic_increasing and by_m.tree_error.is_monotonic_decreasing
    assert by_m.oob_error[4] < by_m.oob_error[20] and by_m.test_error[4] < by_m.test_error[20]


def test_noise_features_call_for_a_large_m(on_native):
    result = on_native("noise-features")
    error = result.table("by_m").set_index("m").oob_error
    assert error[1] > error[10] + 0.1 and error[10] > error[100] + 0.05
    assert result.metrics["recommended_m"] >= 33
    assert set(result.main.conclusions.features.top(3)) == {"x1", "x2", "x3"}


def test_oob_error_flatters_dependent_rows_and_the_default_validation_does_not(on_native):
    result = on_native("dependent-rows")
    errors = result.table("errors").set_index("table")
    assert (errors.claimed < 0.6 * errors.fresh).all()
    assert (abs(errors.repaired - errors.repaired_fresh) < 0.5 * (errors.fresh - errors.claimed)).all()
    assert [result.part(name).sweep.split for name in errors.index] == [
        "by patient_id",
        "along date",
        "copies together",
    ]


def test_mdi_prefers_many_values_and_the_oob_methods_do_not(on_native):
    result = on_native("importance")
    bias = result.table("bias").set_index("feature")
    noise = [*(f"noise, {levels} values" for levels in (2, 4, 10, 20)), "noise, continuous"]
    assert bias.mdi[noise].is_monotonic_increasing and bias.mdi.idxmax() == "noise, continuous"
    for method in ("oob_permutation", "mdi_oob"):
        assert bias[method]["useful, 2 values"] > 3 * bias[method][noise].abs().max()
    assert result.metrics["rank_agreement"] > 0.8


def test_pruning_helps_a_tree_and_not_a_forest(on_native):
    error = on_native("pruning").table("errors").set_index(["part", "model", "value"]).test_error
    full = error["depth", "forest", "none"]
    assert error["alpha", "tree", "cv"] < error["alpha", "tree", "0.0"] - 0.02
    assert full < error["depth", "forest", "4"] - 0.02
    for alike in (("criterion", "forest", "entropy"), ("pasting", "forest", "0.632")):
        assert error[alike] == pytest.approx(full, abs=0.015)


def test_a_forest_wins_on_curves_and_loses_on_lines(on_native):
    result = on_native("regression")
    assert result.metrics["forest_mse"] < result.metrics["tree_mse"] / 2
    assert set(result.main.conclusions.features.top(5)) == {"x1", "x2", "x3", "x4", "x5"}
    beyond = result.table("extrapolation").query("x > 10")
    assert beyond.forest.nunique() == 1 and (beyond.ridge - beyond.truth).abs().max() < 1
    r2 = result.table("ridge").pivot(index=["problem", "rows"], columns="model", values="r2")
    assert (r2.ridge["linear"] > r2.forest["linear"]).all()
    assert r2.forest["curved", 1000] > r2.ridge["curved", 1000] + 0.05


def test_breast_cancer_goes_on_with_its_b_and_stops_before_the_test_rows(on_native):
    result = on_native("breast-cancer")
    first, blind = result.part("trees"), result.main
    forests = [run for run in blind.runs if run.kind.has_oob]
    assert list(result.parts) == ["trees", "blind"] and first.sweep.blind and blind.sweep.blind
    assert {run.settings.trees for run in first.runs} == {200}
    assert {run.settings.trees for run in forests} == {first.summary["enough_trees"].max()} != {200}
    assert {run.settings.m for run in forests} == set(range(1, 31))
    least = min(forests, key=lambda run: run.metrics["oob_error"])
    assert f"least OOB error, {least.metrics['oob_error']:.1%}, is at m = {least.settings.m}," in result.sentences[1]


def test_breast_cancer_is_blind_until_its_verdict(on_native):
    result = on_native("breast-cancer", m="1,5,30", trees=40, reveal=True)
    blind, verdict, five = map(result.part, ("blind", "verdict", "five features"))
    assert not any(name.startswith("test_") for run in blind.runs for name in run.metrics)
    assert blind.sweep.ended <= verdict.sweep.started <= five.sweep.started
    assert verdict.sweep.rerun_of == blind.sweep_id and result.main.sweep_id == verdict.sweep_id
    assert verdict.recommended.name == blind.recommended.name
    assert set(five.sweep.details.features) == set(blind.conclusions.features.top(5))


def test_breast_cancer_recall_is_that_of_malignant(on_native):
    result = on_native("breast-cancer", m="1,5,30", trees=40, reveal=True)
    chosen = result.main.recommended
    cancers = chosen.table("predictions").query("part == 'test' and truth == 'malignant'")
    assert len(cancers) == 42 * chosen.repeats
    recall = result.table("verdict").set_index("model").test_recall[chosen.name]
    assert recall == pytest.approx((cancers.prediction == "malignant").mean())


@pytest.mark.parametrize("name", STUDIES)
def test_every_number_in_a_sentence_is_defined(on_native, name):
    sentences = on_native(name).sentences
    assert len(sentences) == 3
    assert not {"nan", "nan%", "None", "inf"} & {word.strip(".,;:") for word in " ".join(sentences).split()}
