import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

import forestlab as fl
from forestlab.conclusions.intervals import coverage, stored_calibration
from forestlab.explain.intervals import Calibration
from forestlab.models.intervals import calibration_for
from tests.models.samples import new_rows

FOREST = {"models": "forest", "m": 2, "trees": 60, "repeats": 1, "jobs": 1}


def noisy(rows, seed):
    """The noise is five times as large where `a` is high."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 3)), columns=list("abc"))
    return frame.assign(y=4 * frame["b"] + np.where(frame["a"] > 0.5, 1.5, 0.3) * random.normal(size=rows))


NEW = noisy(3000, 1)


def covered(frame, truth=NEW["y"]):
    return truth.between(frame["lower"], frame["upper"]).mean()


def widening(frame):
    width = (frame["upper"] - frame["lower"]).groupby(NEW["a"] > 0.5).mean()
    return width[True] / width[False]


def test_the_half_width_is_the_conformal_order_statistic():
    found = Calibration.of(-np.arange(1.0, 20), np.zeros(19))
    assert np.ravel(found.bounds(np.zeros(1), None, 0.9)).tolist() == [-18, 18]
    assert np.ravel(found.bounds(np.zeros(1), None, 0.95)).tolist() == [-19, 19]
    with pytest.raises(fl.ForestlabError, match=r"errors of 99 held-out rows, and this model has 19\..* is 0\.95"):
        found.require(0.99)


def test_rows_that_err_alike_count_as_their_groups():
    groups = np.arange(10).repeat(50)
    found = Calibration.of(groups + 1.0, np.zeros(500), units=groups)
    assert found.bounds(np.zeros(1), None, 0.9)[1] == 10
    with pytest.raises(fl.ForestlabError, match="has 500, so alike that they count as 10"):
        found.require(0.95)


def test_a_target_that_is_never_negative_gets_no_negative_end():
    lower, upper = Calibration.of(np.arange(20.0), np.zeros(20)).bounds(np.array([1.0, 30]), None, 0.5)
    assert (lower.tolist(), upper.tolist()) == ([0, 20], [11, 40])


def test_coverage_holds_where_the_spread_says_less():
    random = np.random.default_rng(0)
    prediction = random.random((2, 4000))
    truth = prediction + random.normal(size=(2, 4000)) * (1 + 3 * prediction)
    lower, upper = Calibration.of(truth[0], prediction[0], np.ones(4000)).bounds(prediction[1], np.ones(4000), 0.9)
    by_quarter = pd.Series((lower <= truth[1]) & (truth[1] <= upper)).groupby(prediction[1] * 4 // 1).mean()
    assert by_quarter.between(0.86, 0.94).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "scaled"),
    [
        ({}, True),
        ({"all_rows": True}, True),
        ({"models": "bagging", "m": None, "engine": "sklearn"}, True),
        ({"models": "tree", "m": None}, False),
        ({"models": "linear", "m": None}, False),
    ],
)
def test_every_kind_of_run_covers_new_rows(store, options, scaled):
    all_rows = options.pop("all_rows", False)
    result = fl.sweep(noisy(1000, 0), "y", store=store, **FOREST | options)
    frame = fl.predict(result, NEW, interval=0.9, all_rows=all_rows, jobs=1)
    assert list(frame) == ["prediction", "lower", "upper"] and frame.attrs["interval"] == 0.9
    assert covered(frame) == pytest.approx(0.9, abs=0.035)
    assert widening(frame) > 2 if scaled else widening(frame) == pytest.approx(1)
    assert frame["prediction"].equals(fl.predict(result, NEW, all_rows=all_rows, jobs=1)["prediction"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_a_tracked_forest_covers_new_rows_with_or_without_bags(store, kind):
    X = noisy(800, 0)
    y = X.pop("y")
    frame = fl.predict(fl.track(kind(40, random_state=0).fit(X, y), X, y, store=store), NEW, interval=0.9, jobs=1)
    assert covered(frame) == pytest.approx(0.9, abs=0.035) and widening(frame) > 1.5


@pytest.mark.slow
def test_the_verdict_reports_what_predict_and_the_estimator_give_on_the_test_rows(store):
    table = noisy(600, 2).assign(y=lambda frame: frame["y"] * 1e-30)
    result = fl.sweep(table, "y", store=store, **FOREST)
    run, stored = result.runs[0], result.table("predictions").query("part == 'test'")
    test = table.iloc[stored["row"]]
    frame, model = fl.predict(result, test, interval=0.9), fl.estimator(result)
    found = result.to_json()["conclusions"]["intervals"][2]
    assert (found["level"], found["coverage"]) == (0.9, covered(frame, test["y"]))
    assert found["width"] == pytest.approx((frame["upper"] - frame["lower"]).mean(), abs=0)
    assert f"holds the truth for {found['coverage']:.1%} of test rows" in repr(result).replace("\n", " ")
    np.testing.assert_allclose(model.predict_interval(test[list("abc")]), frame[["lower", "upper"]])
    np.testing.assert_allclose(stored["spread"], model.predict_by_tree(test[list("abc")]).std(axis=0, ddof=1))

    assert len(result.plot("intervals").data[0].x) == 100

    older = fl.Run(**vars(run) | {"table": lambda name: run.table(name).drop(columns="spread")})
    assert coverage(older, 0.9) is None
    np.testing.assert_allclose(calibration_for(store, older, 1).scores, stored_calibration(run).scores)


@pytest.mark.slow
def test_a_blind_sweep_gives_intervals_and_no_coverage(store):
    result = fl.sweep(noisy(300, 0), "y", store=store, blind=True, **FOREST)
    assert result.to_json()["conclusions"]["intervals"] == [] and "How sure" not in repr(result)
    assert covered(fl.predict(result, NEW, interval=0.8)) == pytest.approx(0.8, abs=0.07)


@pytest.mark.slow
def test_intervals_are_for_new_groups(store):
    def patients(count, seed):
        random = np.random.default_rng(seed)
        trait, level = random.normal(size=(2, count)).repeat(6, axis=1)
        dose = random.normal(size=6 * count)
        return pd.DataFrame({"who": np.arange(count).repeat(6), "trait": trait, "dose": dose, "y": level + dose / 5})

    new, shares = patients(500, 1), []
    for ties in ({"group": "who"}, {"independent": True, "drop": "who"}):
        result = fl.sweep(patients(200, 0), "y", store=store, **FOREST | ties)
        shares.append(covered(fl.predict(result, new, interval=0.9), new["y"]))
    assert shares[0] == pytest.approx(0.9, abs=0.05) and shares[1] < 0.8


@pytest.mark.slow
def test_along_time_they_come_from_forward_errors_and_a_break_is_named(store):
    table = noisy(600, 0).assign(day=pd.date_range("2020-01-01", periods=600))
    table.loc[480:, "y"] += 6
    result = fl.sweep(table, "y", store=store, time="day", **FOREST)
    assert len(stored_calibration(result.runs[0]).scores) == 240
    answer = next(answer for answer in result.answers if answer.topic == "intervals")
    assert answer.lead.startswith("Do not rely on the 90%") and "forward errors" in answer.sentence
    assert answer.lead in fl.predict(result, table[:3], interval=0.9).attrs["notices"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "level", "message"),
    [
        ("kind", 0.9, "needs a target that is a number"),
        *(("amount", level, "above 0 and below 1") for level in (0, 1, 90, float("nan"), "0.9", True)),
        ("amount", 0.999, "errors of 999 held-out rows"),
    ],
)
def test_what_cannot_be_given_is_refused(swept, target, level, message):
    with pytest.raises(fl.ForestlabError, match=message):
        fl.predict(swept(target), new_rows(), interval=level)


def test_the_regressor_gives_intervals_from_its_oob_errors():
    X, rows = noisy(800, 0), NEW[list("abc")]
    y = X.pop("y")
    model = fl.ForestRegressor(60, oob_score=True, random_state=0).fit(X, y)
    frame = pd.DataFrame(model.predict_interval(rows, 0.8), columns=["lower", "upper"])
    assert covered(frame) == pytest.approx(0.8, abs=0.04) and widening(frame) > 1.5
    with pytest.raises(ValueError, match="above 0 and below 1"):
        model.predict_interval(rows, 80)
    with pytest.raises(ValueError, match="oob_score=True"):
        model.set_params(oob_score=False).fit(X, y).predict_interval(rows)
