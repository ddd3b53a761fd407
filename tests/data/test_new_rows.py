"""A file to predict keeps every row of data in its place, and names each line that it skips."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from forestlab.data.loading import load, read_features
from forestlab.errors import ForestlabError

HEADER = "ref,plan,age,income\n"
GOLD, PLUS = "A1,Gold,22,300\n", "A2,Plus,30,400\n"
PLANS = ["Basic", "Gold", "Plus"]
NAN = np.nan


def trained(*columns):
    n = np.arange(30)
    table = {"ref": [f"A{k}" for k in n], "plan": PLANS * 10, "age": 20.5 + n % 7, "income": n % 4 * 99.5, "y": n % 2}
    return load(pd.DataFrame(table)[[*columns, "y"]], target="y").profile


@pytest.fixture(scope="module")
def profile():
    return trained("ref", "plan", "age", "income")


def skipped(notices):
    lines = []
    for notice in notices:
        if notice.kind == "skipped_rows":
            for span in re.match(r"Skipped lines? (.+?) of", notice.message)[1].split(", "):
                lines += range(int(span.split("-")[0]), int(span.split("-")[-1]) + 1)
    return sorted(lines)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("row", "plan"),
    [
        ("NA,NA,NA,NA", NAN),
        (",,,", NAN),
        (",Gold,unknown,unknown", 1),
        (",gold,ask,ask", 1),
        (",unknown,unknown,unknown", NAN),
        ("A9,Platinum,ask,ask", NAN),
        ("A9,,,", NAN),
        ("Ann Lee,,,", NAN),
        (",Platinum,,", NAN),
        ("NA,Plan of the old kind,NA,NA", NAN),
    ],
)
def test_a_row_with_little_in_it_keeps_its_place(profile, write, row, plan, place):
    rows, expected = [GOLD, PLUS], [[1, 22, 300], [2, 30, 400]]
    rows.insert(place, row + "\n")
    expected.insert(place, [plan, NAN, NAN])
    X, carried, said = read_features(write(HEADER + "".join(rows)), profile, ["all"])
    np.testing.assert_array_equal(X, expected)
    assert carried.iloc[place].tolist() == row.split(",")
    assert skipped(said) == []


@pytest.mark.parametrize("row", [",,,", "NA,NA,NA,NA", "A1,Platinum,unknown,unknown"])
def test_such_a_row_may_be_the_only_one(profile, write, row):
    X, _, said = read_features(write(HEADER + row), profile)
    np.testing.assert_array_equal(X, [[NAN] * 3])
    assert said[-1].kind == "empty_rows"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (HEADER + "-,-,-,\n" + GOLD + PLUS, [2]),
        (HEADER + ",,years,USD\n" + GOLD + PLUS, [2]),
        (HEADER + GOLD + "\n\n" + PLUS + "\n", [3, 4]),
        (HEADER + ",,,\nTotal,,52,700\n,,,\n" + GOLD + PLUS, [2, 3, 4]),
        (HEADER + GOLD + HEADER + PLUS, [3]),
        (HEADER + GOLD + PLUS + ",,,\nTotal,,52,700\nSource: the ledger,,,", [4, 5, 6]),
        (
            '"Plans\nin May"\n\n' + HEADER + ",,y,$\n" + '"A\n1",Gold,22,300\nNorth\n' + PLUS + "* draft\n",
            [1, 5, 8, 10],
        ),
    ],
)
def test_what_is_skipped_is_named_by_its_line(profile, write, text, lines, end):
    X, _, said = read_features(write(text.replace("\n", end).encode()), profile)
    assert X.tolist() == [[1, 22, 300], [2, 30, 400]]
    assert skipped(said) == lines


def test_max_is_a_name_above_the_last_row(profile, write):
    assert len(read_features(write(HEADER + GOLD + "Max,Gold,,300\n" + PLUS), profile)[0]) == 3


@pytest.mark.parametrize(
    ("column", "text", "values", "lines"),
    [
        ("age", 'age\n\n3\nNA\n\n4\n""\n', [NAN, 3, NAN, NAN, 4, NAN], []),
        ("age", "age\nyears\n3\nage\n4\nSource: us\n\n", [3, 4], [2, 4, 6, 7]),
        ("age", "age\n1,5\n2,5\n", [1.5, 2.5], []),
        ("plan", "plan\nNew Gold\nOld Gold\n\nAn old Gold plan\nPlus", [NAN, NAN, NAN, NAN, 2], []),
    ],
)
def test_one_column(write, column, text, values, lines):
    X, _, said = read_features(write(text), trained(column))
    np.testing.assert_array_equal(X[:, 0], values)
    assert skipped(said) == lines


def test_a_headerless_file_keeps_its_first_rows(read, write):
    profile = read("Gold,1.5,7,a\nPlus,5,2,b\n" * 4, "column_4").profile
    X, _, said = read_features(write("My plans,,\n,,\nGold,,\nPlus,5,2\nPlus,5,2\n"), profile)
    np.testing.assert_array_equal(X[:, 0], [NAN, 0, 1, 1])
    assert skipped(said) == [1]


def test_every_format_gives_the_same_rows(profile, tmp_path):
    rows = [["A1", "Gold", "unknown", None], [None] * 4, ["007", "Plus", "30", 400], ["NA", "NA", "NA", None]]
    frame = pd.DataFrame(rows, columns=HEADER.strip().split(","))
    frame.to_parquet(tmp_path / "new.parquet")
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    (tmp_path / "new.gz").write_bytes(gzip.compress(frame.to_csv(index=False, sep="\t").encode()))
    for source in (frame, *tmp_path.iterdir()):
        X, carried, said = read_features(source, profile, ["ref"])
        np.testing.assert_array_equal(X, [[1, NAN, NAN], [NAN] * 3, [2, 30, 400], [NAN] * 3])
        assert carried["ref"].fillna("").tolist() == ["A1", "", "007", "NA"]
        assert skipped(said) == []


def test_a_workbook_names_its_own_row_numbers(profile, tmp_path):
    rows = [[], ["Plans"], HEADER.strip().split(","), [None, None, "years", "USD"], ["A1", "Gold", 22, 1.234]]
    pd.DataFrame(map(pd.Series, [*rows, [], ["Source: the ledger"]])).to_excel(
        tmp_path / "new.xlsx", index=False, header=False
    )
    _, carried, said = read_features(tmp_path / "new.xlsx", profile, ["all"])
    assert carried.to_numpy().tolist() == [["A1", "Gold", "22", "1.234"]]
    assert skipped(said) == [2, 4, 6, 7]


def test_columns_are_carried_as_written(profile, write):
    file = write("Income;Note;REF;plan;age\n1.200,50;n/a;A1;gold;022\n3,0;1e3;A2;Plus;NA\n")
    X, carried, _ = read_features(file, profile, ["note", "income", "age"])
    assert carried.to_dict("list") == {
        "ref": ["A1", "A2"],
        "Note": ["n/a", "1e3"],
        "Income": ["1.200,50", "3,0"],
        "age": ["022", "NA"],
    }
    np.testing.assert_array_equal(X, [[1, 22, 1200.5], [2, NAN, 3]])
    assert list(read_features(file, profile, ["all"])[1]) == ["Income", "Note", "REF", "plan", "age"]
    with pytest.raises(ForestlabError, match=r"`with_columns`: There is no column 'notes'\. Did you mean 'Note'"):
        read_features(file, profile, ["notes"])


def test_flags_count_as_numbers_and_are_carried_as_flags():
    X, carried, _ = read_features(pd.DataFrame({"age": [True, False]}), trained("age"), ["age"])
    assert (X.tolist(), carried["age"].dtype) == ([[1], [0]], bool)
