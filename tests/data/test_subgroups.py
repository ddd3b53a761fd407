"""Cutting a column into subgroups."""

import numpy as np
import pandas as pd
import pytest

from forestlab.data.cutting import cut


def sizes(values):
    return cut(pd.Series(values)).value_counts(sort=False).to_dict()


def test_numbers_form_even_bands_with_round_edges():
    assert sizes(np.arange(500) + 0.37) == dict.fromkeys(
        ["under 100", "100 to under 200", "200 to under 300", "300 to under 400", "400 or more"], 100
    )


@pytest.mark.parametrize(
    "values, expected",
    [
        (
            [-1] * 100 + [0] * 100 + [1, 2, 3, 4] * 25 + [5] * 100 + [6, 7, 8, 9] * 25,
            ["-1", "0", "1 to 4", "5", "6 or more"],
        ),
        (list(range(1900, 2000)) * 5, ["under 1920", "1920 to 1939", "1940 to 1959", "1960 to 1979", "1980 or more"]),
        (range(0, 30_000, 300), ["under 10,000", "10,000 to 19,999", "20,000 or more"]),
    ],
)
def test_bands_of_whole_numbers_name_the_numbers_that_they_hold(values, expected):
    assert list(sizes(values)) == expected


def test_bands_of_hours_reach_up_to_the_next():
    assert all(" to under " in label for label in list(sizes(pd.to_timedelta(range(1440), "min")))[1:-1])


def test_a_common_value_leaves_the_other_bands_to_the_rest():
    assert sizes([0] * 900 + list(range(1, 201)))["0"] == 900
    assert len(sizes([0] * 900 + list(range(1, 201)))) == 5


@pytest.mark.parametrize("scale, offset", [(1, 0), (1e-9, 0), (1e12, 0), (1, -50), (1e-3, 1e9)])
@pytest.mark.parametrize("rows", [9, 70, 1000])
def test_bands_are_in_order_and_lose_no_row(scale, offset, rows):
    values = pd.Series(np.random.default_rng(rows).lognormal(size=rows) * scale + offset).sort_values()
    named = cut(values)
    assert named.notna().all() and named.cat.codes.is_monotonic_increasing and named.nunique() > 1


def test_rare_levels_are_pooled_and_missing_stands_alone():
    labels = pd.Categorical(["b"] * 20 + ["a"] * 30 + ["c", "d", "d"] + [None] * 2)
    assert sizes(labels) == {"a": 30, "b": 20, "(other)": 3, "(missing)": 2}
    assert sizes([1.0] * 10 + [2.5] * 10 + [np.nan]) == {"1": 10, "2.5": 10, "(missing)": 1}
    assert sizes([np.nan] * 3) == {"(missing)": 3}


@pytest.mark.parametrize(
    "step, first", [("15min", "2021-01-01"), ("12h", "2021-01"), ("2D", "2021 Q1"), ("7D", "2021"), ("40D", "under 20")]
)
def test_dates_form_calendar_periods(step, first):
    found = sizes(pd.date_range("2021-01-01", periods=400, freq=step))
    assert next(iter(found)).startswith(first) and 3 <= len(found) <= 12
