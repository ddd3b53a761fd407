import pytest

from forestlab.errors import ForestlabError
from tests.data.tables import assert_same, column, customers, notices, values


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-12", "0.25"],
        ["1.234,5", "-12", "0,25"],
        ["1 234,5", "−12", ",25"],
        ["1\u202f234.5", "12-", ".25"],
        ["1'234.50", "(12)", "+0.25"],
        ["$1,234.50", "-$12.00", "$0.25"],
        ["$ 1,234.50", "($12)", "$.25"],
        ["1.234,50 €", "-12 €", "0,25 €"],
        ["USD 1234.5", "USD -12", "USD 0.25"],
        ["1234.5%", "-12 %", "0.25%"],
        ["1234.5 kg", "-12 kg", "0.25 kg"],
        ["1,2345E+03", "-1,2e1", "2,5E-1"],
        ["１２３４.５", "-12.", "0.25"],
    ],
)
def test_spellings(read_cells, cells):
    assert values(read_cells(cells), "v") == [1234.5, -12, 0.25]


def test_a_european_file(read, clean):
    assert_same(read(customers().to_csv(index=False, sep=";", decimal=",")), clean)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "2,345,678"], [1234, 2345678]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "0,500"], [1.234, 0.5]),
        (["1.234", "2.345.678"], [1234, 2345678]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["$1,234", "$2,345"], [1234, 2345]),
        (["1,23,456", "1,000"], [123456, 1000]),
    ],
)
def test_the_column_settles_its_mark(read_cells, cells, expected):
    assert values(read_cells(cells), "v") == expected


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [('v,y\n"1,234",a\n"5,678",b\n', 1234, 1.234), ("v;y\n1.234;a\n5.678;b\n", 1.234, 1234)],
)
def test_an_ambiguous_mark_is_refused_until_it_is_named(read, text, point, comma):
    with pytest.raises(ForestlabError, match=r"'v' in table.csv is ambiguous.*`decimal=','`"):
        read(text, "y")
    assert [values(read(text, "y", decimal=mark), "v")[0] for mark in ".,"] == [point, comma]


def test_another_column_settles_the_mark(read):
    assert values(read("v;w;y\n1.234;0,5;a\n5.678;2;b\n", "y"), "v") == [1234, 5678]
    assert values(read('v,w,y\n"1,234",0.5,a\n"5,678",2,b\n', "y"), "v") == [1234, 5678]


def test_thousands_points_that_appear_late(read):
    rows = "".join(f"{n % 900};{'ab'[n % 2]}\n" for n in range(2000))
    assert values(read(f"v;y\n{rows}1.500;a\n2.000,5;b\n", "y"), "v")[-2:] == [1500, 2000.5]


@pytest.mark.parametrize("mark", ["", " ", "NA", " ? ", "n/a", "#N/A", "#DIV/0!", "NULL", "NaN", "-", "."])
def test_marks_for_missing(read_cells, mark):
    assert values(read_cells(["1.5", mark, "3"]), "v") == [1.5, None, 3]
    assert values(read_cells(["x", mark, "z"]), "v") == ["x", None, "z"]


def test_na_matches_numbers_by_value_and_words_by_spelling(read_cells):
    assert values(read_cells(["-200", "1,5", "-200,0", "3", "gone"], na=("-200", "gone")), "v")[:3] == [None, 1.5, None]
    assert values(read_cells(["-200", "1", "2"], na=("-200",)), "v") == [None, 1, 2]
    assert values(read_cells(["x", "gone", "z"], na=("gone",)), "v") == ["x", None, "z"]


@pytest.mark.parametrize("cells", [["inf", "-Infinity", "1", "2"], ["Inf", "-∞", "1,0", "2"]])
def test_infinities_are_missing(read_cells, cells):
    dataset = read_cells(cells)
    assert values(dataset, "v") == [None, None, 1, 2]
    assert notices(dataset, "infinite_values")


@pytest.mark.parametrize("words", [["about 5", "~0.1", "5k"], ["refused"] * 300])
def test_stray_words_never_make_categories(read_cells, words):
    dataset = read_cells([f"{n / 4}" for n in range(1000)] + words)
    assert (column(dataset, "v").role, column(dataset, "v").missing) == ("numeric", len(words))
    assert repr(words[0]) in notices(dataset, "stray_text")[0].message


def test_mixed_units_are_not_read_as_one(read_cells):
    dataset = read_cells([f"{n} {unit}" for n in range(1, 30) for unit in ("g", "kg")] * 3)
    assert column(dataset, "v").role == "categorical"
    assert notices(dataset, "mixed_column")


@pytest.mark.parametrize("labels", [("0", "1", "2", "3+"), ("3G", "4G", "5G"), ("9-10", "10-19"), ("1.2.3", "1.2.10")])
def test_labels_with_digits_stay_labels_in_their_natural_order(read_cells, labels):
    assert column(read_cells(list(reversed(labels)) * 5), "v").levels == labels
