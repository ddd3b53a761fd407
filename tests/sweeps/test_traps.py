"""Where the obvious out-of-bag error, or float32, gives a wrong answer."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from tests.sweeps.samples import classes, numbers

pytestmark = pytest.mark.slow


@pytest.fixture(params=["native", "sklearn"])
def sweep(request, store):
    return partial(fl.sweep, target="y", store=store, engine=request.param, models="forest", m="p", trees=40, repeats=1)


def error(result, part="oob"):
    return result.runs[0].metrics[f"{part}_error"]


def test_coin_flips_score_near_a_half_at_every_b(sweep):
    frame = classes(800).assign(y=np.random.default_rng(1).choice(["heads", "tails"], 800))
    curves = sweep(frame).table("curves")
    assert curves["oob_error"].between(0.4, 0.6).all()
    assert curves["train_error"].iloc[-1] < 0.02


def test_rows_without_a_vote_are_not_scored(sweep):
    result = sweep(classes(600), trees=2)
    metrics, oob = result.runs[0].metrics, result.table("predictions").query("part == 'oob'")
    assert metrics["oob_coverage"] == pytest.approx(1 - 0.632**2, abs=0.07)
    assert len(oob) == round(metrics["oob_coverage"] * 480)
    assert metrics["oob_error"] == pytest.approx((oob["truth"] != oob["prediction"]).mean())
    assert metrics["oob_error"] < 0.18  # counting the other rows as class 0 would give about 0.27


def test_a_rare_class_goes_out_of_bag_under_balanced_weights(sweep):
    frame = numbers(400).assign(y=lambda f: np.where(f.y > f.y.quantile(0.97), "rare", "usual"))
    assert sweep(frame, class_weight="balanced").table("curves")["oob_class_coverage"].iloc[-1] == 1


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-8)])
def test_a_target_far_from_unit_scale_does_as_well_in_its_own_units(sweep, offset, scale):
    frame = numbers(400)
    plain, moved = sweep(frame), sweep(frame.assign(y=frame.y * scale + offset))
    assert error(moved) / scale**2 == pytest.approx(error(plain), rel=0.1)
    assert moved.runs[0].metrics["oob_rmse"] / scale == pytest.approx(error(moved) ** 0.5 / scale)
    predictions = moved.table("predictions")
    np.testing.assert_allclose((predictions["truth"] - offset) / scale, frame.y[predictions["row"]], atol=1e-6)
    leading = [r.table("importances").query("method == 'oob_permutation'")["value"].max() for r in (plain, moved)]
    assert leading[1] / scale**2 == pytest.approx(leading[0], rel=0.1)


@pytest.mark.parametrize("options", [{}, {"ccp_alpha": "0.01,cv"}])
def test_no_model_merges_tiny_p_values(store, options):
    random = np.random.default_rng(0)
    exponent = random.choice([-14, -9, -1], 200) + random.random(200)
    frame = pd.DataFrame({"p": 10**exponent, "noise": random.normal(size=200), "y": exponent < -10})
    frame.loc[::2, ["p", "y"]] = 0.5, False  # so that the column is not rescaled
    result = fl.sweep(frame, "y", store=store, models="tree,bagging,forest", trees=10, repeats=1, **options)
    assert {run.metrics["test_error"] for run in result.runs if run.settings.model != "forest"} == {0}
    assert fl.rerun(result, models="tree", tree_engine="sklearn").runs[0].metrics["test_error"] > 0


def test_an_extreme_target_gets_the_usual_verdict_or_a_refusal(store):
    frame = numbers(150, p=3)

    def p_values(scale):
        result = fl.sweep(frame.assign(y=frame.y * scale), "y", store=store, models="bagging,forest", m="1,2", trees=10)
        return [pair["p"] for pair in result.to_json()["conclusions"]["comparisons"]]

    usual = p_values(1)
    assert len(usual) > 0
    for scale in (2.0**-225, 2.0**225):
        assert p_values(scale) == pytest.approx(usual)
    for scale in (1e-300, 1e-140, 1e140, 1e300):
        with pytest.raises(fl.ForestlabError, match="Rescale it"):
            p_values(scale)


def test_consecutive_timestamps_keep_their_order(sweep):
    seconds = np.random.default_rng(0).permutation(200)
    frame = pd.DataFrame({"when": 1_700_000_000 + seconds, "y": np.where(seconds // 20 % 2, "on", "off")})
    assert error(sweep(frame, keep="when")) < 0.15


def test_an_order_keeping_renaming_of_labels_changes_nothing(sweep):
    plain, renamed = sweep(classes(labels=(0, 1))), sweep(classes(labels=("ant", "zebra")))
    pd.testing.assert_frame_equal(*(r.table("curves").drop(columns="run_id") for r in (plain, renamed)))
    assert plain.table("predictions")["p_1"].equals(renamed.table("predictions")["p_zebra"])
