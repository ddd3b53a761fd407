import numpy as np
import pandas as pd
import pytest

from forestlab.data.loading import read_features
from forestlab.errors import ForestlabError
from tests.data.tables import assert_same, column, customers, notices, values


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y"],
)
def test_spellings(read, clean, spelling):
    assert_same(read(customers().to_csv(index=False, date_format=spelling)), clean)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T14:30:00Z", "2024-01-31 14:30"),
        ("2024-01-31 14:30:00+02:00", "2024-01-31 12:30"),
        ("Wed, 31 Jan 2024 14:30:00 -0500", "2024-01-31 19:30"),
        ("Wed Jan 31 14:30:00 UTC 2024", "2024-01-31 14:30"),
        ("1/31/2024 2:30 PM", "2024-01-31 14:30"),
        ("1/31/2024 12:05:01.5 am", "2024-01-31 00:05:01.5"),
        ("31 de enero de 2024", "2024-01-31"),
        ("1. März 2024", "2024-03-01"),
        ("January 31st, 2024", "2024-01-31"),
        ("2024年1月31日", "2024-01-31"),
        ("2024-02", "2024-02-01"),
        ("Feb-24", "2024-02-01"),
        ("Q2 2024", "2024-04-01"),
    ],
)
def test_mixed_spellings_zones_and_periods(read_cells, cell, expected):
    assert values(read_cells([cell, "2024-01-30"]), "v") == pytest.approx(
        [pd.Timestamp(expected), pd.Timestamp("2024-01-30")], abs=pd.Timedelta("20ms")
    )


@pytest.mark.parametrize(
    ("zones", "hours"),
    [
        (["EST", "PST", "CST"], [15, 18, 16]),
        (["CEST", "+05:00", "UTC"], [8, 5, 10]),
        (["IST", "IST", "IST"], [10, 10, 10]),
    ],
)
def test_several_named_zones_become_one(read_cells, zones, hours):
    cells = [f"2024-01-0{day} 10:00 {zone}" for day, zone in enumerate(zones, 1)]
    assert [moment.round("min").hour for moment in values(read_cells(cells), "v")] == hours


@pytest.mark.parametrize("zones", [("IST", "EST"), ("CST", "JST")])
def test_an_unclear_zone_among_others_is_refused(read_cells, zones):
    with pytest.raises(ForestlabError, match=f"'v' in .* several zones, and {zones[0]} does not say"):
        read_cells([f"2024-01-31 10:00 {zone}" for zone in zones])


@pytest.mark.parametrize("trained", [("EST", "PST"), ("PST", "PST")])
def test_new_rows_of_one_zone_are_read_as_in_training(read, write, trained):
    hours = pd.date_range("2024-01-01", periods=60, freq="h").strftime("%Y-%m-%d %H:%M ")
    table = pd.DataFrame({"at": hours + np.tile(trained, 30), "y": np.random.default_rng(0).normal(size=60)})
    dataset = read(table.to_csv(index=False), "y")
    new = read_features(write(table[1::2].to_csv(index=False)), dataset.profile)[0]
    np.testing.assert_array_equal(new, dataset.X[1::2])


@pytest.mark.parametrize(
    "cells", [["18:00:00", "09:30:00"], ["18:00", "9:30"], ["6 pm", "9:30 AM"], ["18.00.00", "09.30.00"]]
)
def test_time_of_day(read_cells, cells):
    dataset = read_cells(cells)
    assert column(dataset, "v").role == "date"
    assert values(dataset, "v") == [pd.Timedelta(hours=18), pd.Timedelta(hours=9.5)]


def test_an_ambiguous_order_is_refused_until_it_is_named(read_cells):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(ForestlabError, match=r"'v' in table.csv is ambiguous: '01/02/2024'.*`date_order='dmy'`"):
        read_cells(cells)
    assert [values(read_cells(cells, date_order=order), "v")[0].month for order in ("dmy", "mdy")] == [2, 1]
    assert column(read_cells(cells, drop=("v",)), "v").role == "ignored"
    with pytest.raises(ForestlabError, match="mixes day-first and month-first"):
        read_cells(["13/02/2024", "02/13/2024"])


@pytest.mark.parametrize(
    ("first", "last"),
    [(1959, 1992), (1940, 1965), (1925, 2005), (1930, 2029), (1995, 2055), (2024, 2055), (1970, 2024)],
)
def test_two_digit_years_make_one_unbroken_run(read_cells, first, last):
    days = pd.date_range(str(first), str(last), freq="YS")
    assert list(pd.DatetimeIndex(values(read_cells(days.strftime("%d-%b-%y")), "v")).round("D")) == list(days)


def test_four_digit_years_do_not_move_the_century(read_cells):
    dataset = read_cells(["2055-01-01", "01-Jan-45", "01-Jan-72", "1958-01-01"])
    assert [day.round("D").year for day in values(dataset, "v")] == [2055, 2045, 1972, 1958]


@pytest.mark.parametrize("drop", [(), ("date",)])
def test_new_rows_take_the_training_file_s_century(read, write, drop):
    days = pd.date_range("1945", "1975", freq="MS")
    series = np.random.default_rng(0).normal(size=len(days)).cumsum()
    table = pd.DataFrame({"date": days.strftime("%d-%b-%y"), "x": series.round(), "y": series})
    early = table[:24].to_csv(index=False)  # by themselves, these would be of the 2040s
    dataset = read(table.to_csv(index=False), "y", test=early, time="date", drop=drop)
    assert (np.diff(dataset.times[: len(days)]) > 0).all()
    np.testing.assert_array_equal(dataset.times[len(days) :], dataset.times[:24])
    np.testing.assert_array_equal(read_features(write(early), dataset.profile)[0], dataset.X[:24])


def test_another_column_settles_the_order(read):
    dataset = read("a,b,y\n01/02/2024,02/25/2024,x\n03/04/2024,02/26/2024,z\n", "y")
    assert values(dataset, "a")[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("cells", [["45322", "45323"], ["20240131", "20240201"]])
def test_numbers_are_dates_only_under_a_name_that_says_so(read_cells, cells):
    assert values(read_cells(cells, "OrderDate"), "OrderDate")[0] == pd.Timestamp("2024-01-31")
    assert column(read_cells(cells, "update"), "update").role == "numeric"


def test_a_word_or_an_impossible_day_among_dates(read_cells):
    days = list(pd.date_range("2024-01-01", periods=80).strftime("%d/%m/%Y"))
    dataset = read_cells(days + ["pending"] * 20 + ["31/02/2024"])
    assert (column(dataset, "v").role, column(dataset, "v").missing) == ("date", 21)
    assert notices(dataset, "stray_text")
