"""Tests and intervals that count groups and stretches of time, not rows."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import dependence
from benchmarks.harness import compare_runs, fit_forest
from forestlab.conclusions import along_time, estimates, rank_features
from forestlab.conclusions.stats import mean_variance
from forestlab.data.loading import load
from forestlab.profile import ReadOptions
from forestlab.units import likeness


def test_copies_of_an_observation_add_no_certainty():
    values = np.random.default_rng(0).normal(size=12)
    units = np.arange(12).repeat(5)
    assert mean_variance(values[units], units) == pytest.approx(mean_variance(values))
    assert likeness(values[units], units) == pytest.approx(1)
    assert likeness(np.random.default_rng(1).normal(size=6000), np.arange(600).repeat(10)) < 0.03


def test_unequal_units_get_the_jackknife_and_fewer_degrees_of_freedom():
    units = np.arange(6).repeat([1, 2, 3, 4, 10, 40])
    values = np.random.default_rng(0).normal(size=60)
    without = np.array([values[units != unit].mean() for unit in range(6)])
    variance, df = mean_variance(values, units)
    assert variance == pytest.approx(5 / 6 * np.square(without - values.mean()).sum())
    assert df < 1.2


@pytest.mark.parametrize("classes", [True, False])
def test_an_interval_on_groups_is_wider_than_the_rows_alone_would_make_it(classes):
    table = dependence.visits(np.random.default_rng(0), 60, classes=classes)
    run = fit_forest(load(table, target="y"), trees=30, repeats=1)
    rows = run.table("predictions").query("part == 'test'")
    loss = rows["truth"] != rows["prediction"] if classes else (rows["truth"] - rows["prediction"]) ** 2
    found = estimates(run, "test")["error"]
    assert found.value == pytest.approx(loss.mean())
    assert found.high - found.low > 1.5 * 4 * loss.sem()


def test_a_label_that_belongs_to_the_patient_shows_no_signal():
    table = dependence.visits(np.random.default_rng(0), 60, classes=True, useful=False)
    plain = load(table, target="y", options=ReadOptions(independent=True, drop=("patient_id",)))
    honest, flattered = (fit_forest(each, trees=60, repeats=1) for each in (load(table, target="y"), plain))
    assert rank_features([honest]).signal == ()
    assert {"noise_1", "noise_2"} <= set(rank_features([flattered]).signal)
    assert honest.metrics["oob_error"] > 0.4 > 0.25 > flattered.metrics["oob_error"]


def test_a_forecast_is_held_against_the_last_known_value_and_the_previous_one():
    random = np.random.default_rng(0)
    y = random.normal(size=300).cumsum()
    table = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=300), "x": random.normal(size=300), "y": y})
    run = fit_forest(load(table.sample(frac=1, random_state=0), target="y"), trees=20, repeats=1)
    last, previous = compare_runs([run]).naive_forecasts
    assert last.error == pytest.approx(np.mean((y[240:] - y[239]) ** 2))
    assert previous.error == pytest.approx(np.mean(np.diff(y)[239:] ** 2))
    assert not previous.beaten
    assert run.sweep.details.tested_on == "the last 60 days"

    drawn = along_time(run)
    assert drawn["time"].tolist() == table["date"][120:].tolist()
    assert drawn["truth"].to_numpy() == pytest.approx(y[120:])
    assert drawn["last_known"].unique() == pytest.approx(y[[119, 159, 199, 239]])


def test_each_series_of_a_panel_has_its_own_last_known_value():
    level = np.array([0.0, 50, 100, 150, 200])
    table = pd.DataFrame({"store_id": np.tile(np.arange(5), 100), "day": np.arange(100).repeat(5)})
    table["x"] = np.random.default_rng(0).normal(size=500)
    table["y"] = level[table["store_id"]] + table["day"] / 4
    run = fit_forest(load(table, target="y", options=ReadOptions(time="day")), trees=5, repeats=1)
    last, previous = compare_runs([run]).naive_forecasts
    assert (last.error, previous.error) == pytest.approx((np.mean((np.arange(1, 21) / 4) ** 2), 1 / 16))


@pytest.mark.slow
@pytest.mark.parametrize(("check", "least"), [(dependence.groups, 0.85), (dependence.series, 0.8)])
def test_intervals_cover_the_error_on_new_groups_and_later_rows(check, least):
    rows = list(check(lambda _: range(8)))
    assert np.mean([float(row["Test"].rstrip("%")) for row in rows]) >= 100 * least
