from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skops.io

import forestlab as fl
from benchmarks.harness import fit_runs
from forestlab.cli.summary import print_result
from forestlab.conclusions import conclude
from forestlab.dashboard.components.content import page_sections
from forestlab.dashboard.frame.view import View
from forestlab.dashboard.pages import verdict as verdict_page
from forestlab.dashboard.report import render_report
from forestlab.data.loading import load
from forestlab.models.export import TRUSTED_TYPES
from forestlab.models.regrowing import refit_rival
from forestlab.profile import Validation
from tests.conclusions.made import named, scored, with_sweep, with_tables

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("model", ["linear", "boosting"])


def on_test_rows(result):
    """The forest and the linear model, as if their table were too large for folds."""
    return with_sweep([named(result.runs, name) for name in ("forest m=2", "linear")], tables=())


def test_a_rival_is_fitted_once_and_reruns_identically_on_other_threads(prices):
    assert {run.name: run.repeats for run in prices.runs[2:]} == {"forest m=2": 2, "linear": 1, "boosting": 1}
    assert fl.rerun(prices, jobs=2).identical
    assert fl.rerun(named(prices.runs, "boosting"), store=prices.store, jobs=1).identical


def test_each_new_split_gets_a_fit_of_its_own(sweep):
    result = sweep("price", resplit=True, rounds=12)
    for run in result.runs[1:]:
        assert run.repeats == 2 and run.metrics["test_error_sd"] > 0
    assert "limit of 12 rounds" in " ".join(result.conclusions.verdict.notes)


def test_an_interrupted_sweep_resumes_with_its_rivals(sweep, sales):
    seen = []

    def stop(progress):
        seen.append(progress)
        if progress.message == "boosting":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep("sold", progress=stop)
    resumed = fl.resume(seen[-1].sweep_id, store=sales.store, jobs=1, progress=seen.append)
    assert [run.metrics["test_brier"] for run in resumed.runs] == [run.metrics["test_brier"] for run in sales.runs]
    assert seen[-1].done == seen[-1].total


def test_boostings_curve_ends_on_its_errors_and_is_drawn(prices):
    run = named(prices.runs, "boosting")
    curves = run.table("curves")
    assert len(curves) == run.metrics["rounds_kept"]
    for part in ("cv", "test"):
        rows = scored(run, part)
        assert curves[f"{part}_error"].iloc[-1] == pytest.approx(np.mean((rows.truth - rows.prediction) ** 2))
    (trace,) = (one for one in prices.plot("trajectories", errors="test").data if "boosting" in (one.name or ""))
    np.testing.assert_allclose([trace.y[0], trace.y[-1]], curves["test_error"].iloc[[0, -1]] ** 0.5, rtol=1e-3)


def test_the_verdict_opens_with_a_winning_rival_and_each_interface_says_how_to_use_it(prices, capsys):
    linear, verdict = named(prices.runs, "linear"), prices.conclusions.verdict
    assert prices.recommended.kind.has_oob
    assert verdict.sentence.startswith("A linear model is better than ") and "one repeat" not in verdict.sentence
    assert prices.to_json()["conclusions"]["advice"]["run_id"] == linear.run_id
    pairs = {frozenset((pair.a_name, pair.b_name)) for pair in verdict.pairs}
    assert {frozenset((a.name, b.name)) for a in prices.runs[:3] for b in prices.runs[:3] if a is not b} < pairs
    assert f'fl.predict("{linear.run_id[:8]}",' in repr(prices)
    print_result(prices, store=None, as_json=False)
    assert f"forestlab predict {linear.run_id[:8]} FILE" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("scale", "noise", "said"), [(1, 0, True), (1.001, 0, True), (1.03, 0.5, False), (2, 0, False)]
)
def test_as_good_takes_more_than_too_few_rows_to_tell(prices, scale, noise, said):
    forest, linear = on_test_rows(prices)
    own = scored(forest, "test", 0)
    forest = with_tables(forest, predictions=pd.concat([scored(forest, "oob"), own, own.assign(repeat=1)]))
    miss = (own.prediction - own.truth) * scale
    blurred = miss + noise * np.random.default_rng(0).normal(size=len(own))
    guess = own.truth + blurred * np.sqrt((miss**2).mean() / (blurred**2).mean())
    runs = [forest, with_tables(linear, predictions=own.assign(prediction=guess))]
    if scale == 1.001:  # behind, clearly, but by nothing that matters
        assert conclude(runs).verdict.pairs[0].difference.value < 0
    assert ("did as well as the forest" in conclude(runs).verdict.sentence) == said


def test_a_model_that_errs_as_seldom_but_ranks_worse_is_not_as_good(sales):
    forest, linear = on_test_rows(sales)
    own = scored(forest, "test", 0)
    forest = with_tables(forest, predictions=pd.concat([scored(forest, "oob"), own, own.assign(repeat=1)]))
    assert conclude([forest, with_tables(linear, predictions=own)]).verdict.advice
    assert not conclude([forest, with_tables(linear, predictions=own.assign(p_no=0.5, p_yes=0.5))]).verdict.advice


def test_a_blind_sweep_compares_on_training_rows_and_its_reveal_matches(blind):
    for run in blind.runs:
        assert not [name for name in run.metrics if name.startswith("test")] and scored(run, "test").empty
    assert blind.conclusions.verdict.sentence.startswith("A linear model is better than the forest here. On held-out")
    assert fl.reveal(blind, jobs=1).identical


def test_along_time_the_rivals_are_validated_forward(table):
    dataset = load(table.drop(columns="sold"), target="price")
    profile = dataset.profile.model_copy(update={"validation": Validation(kind="time", column="day")})
    runs = fit_runs(replace(dataset, profile=profile, times=np.arange(500.0)), models="linear,boosting")
    for run in runs:
        assert "cv_error" not in run.metrics and set(scored(run, "forward")["row"]) == set(range(200, 400))


def test_rivals_alone_recommend_the_better_and_no_m(sweep):
    result = sweep("price", models="linear,boosting", m=None)
    assert result.recommended.name == "linear"
    assert "no forest" in result.conclusions.tuning["m"].sentence


@both
@pytest.mark.parametrize("which", ["prices", "sales", "blind"])
def test_predict_and_the_export_agree(model, which, table, request):
    result = request.getfixturevalue(which)
    run, new = named(result.runs, model), table.copy()
    new.loc[:2, "town"], new.loc[3, "x1"] = ["Kyiv", None, "oslo"], np.nan
    ours = fl.predict(run, new, store=result.store, jobs=1)
    export = fl.export(run, store=result.store, jobs=1)
    assert export.checked_part == ("cv" if which == "blind" else "test") and export.checked_rows >= 100
    saved = skops.io.dumps(export.pipeline)
    assert not [name for name in skops.io.get_untrusted_types(data=saved) if name not in TRUSTED_TYPES]
    pipeline = skops.io.loads(saved, trusted=list(TRUSTED_TYPES))
    if which == "sales":
        assert export.threshold == ours.attrs["threshold"] < 0.5
        assert list(pipeline.predict(new)) == list(ours["prediction"])
        np.testing.assert_allclose(pipeline.predict_proba(new), ours[["p_no", "p_yes"]], atol=1e-12)
    else:
        np.testing.assert_allclose(pipeline.predict(new), ours["prediction"], atol=1e-12)


@both
def test_an_export_gives_a_huge_target_back_in_its_own_units(model, sweep, table):
    result = sweep("price", table.assign(price=table["price"] * 1e40 + 1e45), models=model, m=None)
    ours = fl.predict(result, table, jobs=1)["prediction"]
    assert abs(ours.mean() / 1e45 - 1) < 1e-4
    np.testing.assert_allclose(fl.export(result, jobs=1).pipeline.predict(table), ours, rtol=1e-12)


def test_a_rival_that_comes_back_otherwise_is_refused(prices):
    run = named(prices.runs, "linear")
    stored = run.table("predictions")
    with pytest.raises(fl.ForestlabError, match="100 of 100 test predictions differ"):
        refit_rival(prices.store, with_tables(run, predictions=stored.assign(prediction=stored.prediction + 0.01)))


def test_the_verdict_page_and_the_report_say_how_to_use_the_winner(prices):
    view, linear = View(prices.store, f"runs={prices.sweep_id}"), named(prices.runs, "linear")
    headline, how, *_ = next(page_sections(verdict_page.PAGE, view)).blocks
    assert headline.sentence.startswith("A linear model is better") and how.button.arguments == {"id": linear.run_id}
    assert how.link[1].startswith("/predict?") and how.link[1].endswith(f"run={linear.run_id[:8]}")
    assert f"forestlab predict {linear.run_id[:8]} FILE" in render_report(view)
