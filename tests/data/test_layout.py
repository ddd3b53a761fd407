import pytest

from forestlab.errors import ForestlabError
from tests.data.tables import assert_same, column, customers, notices, values


def names(dataset):
    return [column.name for column in dataset.profile.columns]


def under_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


@pytest.mark.parametrize(
    "above",
    [
        "Customers, by city\n\n",
        "Customers,,,,\n,,,,\n",
        "Exported:,2024-01-31\nRows:,60\n\n",
        "# one, two, three\n# four\n",
        "Who,,Figures,,Outcome\n",
        "Who,Who,Figures,Figures,Outcome\n",
        "X1,X2,X3,X4,Y\n",
    ],
)
def test_rows_above_the_header(read, text, clean, above):
    dataset = read(above + text)
    assert_same(dataset, clean)
    assert notices(dataset, "skipped_rows")[0].remedy.option == "header_row"


@pytest.mark.parametrize(
    "line", [",date,years,USD,", "(name),(day),(years),(USD),(y/n)", ",,-,-,", ",,,,", "   ", " , , , , "]
)
def test_rows_under_the_header(read, text, clean, line):
    assert_same(read(under_header(text, line)), clean)


@pytest.mark.parametrize(
    "below",
    [
        "Total,,2900,150000.5,\n",
        "Grand Total:,,,150000.5\n",
        f"All cities,,,{customers().spent.sum():.2f},\n",
        f",,{customers().age.sum()},,\n",
        "\nMean,2023-09-01,48,2500,No\nMedian,2023-09-01,47,2400,No\n",
        f"Everyone,2024-01-01,{customers().age.sum()},{customers().spent.sum():.2f},No\n",
        "\nSource: a survey, 2024\n",
        ',,,,\n"* Provisional, for now",,,,\n',
        "(60 rows affected)",
    ],
)
def test_rows_below_the_table(read, text, clean, below):
    dataset = read(text + below)
    assert_same(dataset, clean)
    assert dataset.profile.dropped_rows == 0


def test_subtotals_and_repeated_headers_in_the_middle(read, text, clean):
    lines = text.splitlines()
    lines[20:20] = ["Köln Total,,1,2,", lines[0], "Second half,,,,"]
    assert_same(read("\n".join(lines)), clean)


def test_total_can_be_a_level(read):
    dataset = read("sex,n,churn\n" + "F,1,a\nM,2,b\nTotal,3,a\n" * 5)
    assert (dataset.profile.rows, column(dataset, "sex").levels) == (15, ("F", "M", "Total"))


def test_rows_that_only_look_like_summaries(read):
    assert read("rating,n,churn\nGood,1,a\nAverage,2,b\nGood,5,b\n").profile.rows == 3
    centred = "".join(f"1,1,{'ab'[n % 2]}\n" for n in range(30)) + "-30,-30,a\n"
    assert read("u,v,churn\n" + centred).profile.rows == 31


def test_a_stray_word_in_the_first_row_is_not_a_header(read):
    rows = "unknown,a\n" + "".join(f"{n * 3},{'ab'[n % 2]}\n" for n in range(30))
    assert read("size,churn\n" + rows).profile.rows == 31


@pytest.mark.parametrize("rows", ["1,2.5,a\n7,0.5,b\n", "x,s,a\ny,t,b\n", "1,,0\n7,0.5,1\n", "9,4,1\n7,5,0\n"])
def test_no_header(read, rows):
    dataset = read(rows * 10, "column_3")
    assert (dataset.profile.rows, dataset.profile.has_header) == (20, False)
    with pytest.raises(ForestlabError, match=r"'column_3'. No header row was found"):
        read(rows * 10, "income")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("0,1,2", "5,2.5,1\n7,0.5,0\n"),
        ("2019,2020,kind", "1,2.5,a\n7,0.5,b\n"),
        ("450,500,y", "1,2.5,0\n7,0.5,1\n"),
        ("code,1960,1961,1962", "p,1.5,,0\nq,0.5,,1\n"),
        ("a,b,y", "a,b,y\nb,c,n\n"),
        ("cap,stem,class", "x,s,a\ny,t,b\n"),
    ],
)
def test_headers_that_types_do_not_reveal(read, header, rows):
    assert names(read(f"{header}\n{rows * 10}", header.split(",")[-1])) == header.split(",")


def test_header_options(read):
    text = "a,b\nc,d\n1,2\n3,4\n5,2\n"
    assert names(read(text, "d", header_row=2)) == ["c", "d"]
    assert read(text, "b", header_row=1).profile.rows == 3
    assert read("0,1,2\n5,2.5,1\n7,0.5,0\n", "column_3", no_header=True).profile.rows == 3
    with pytest.raises(ForestlabError, match=r"Row 9 of table.csv"):
        read(text, "b", header_row=9)
    with pytest.raises(ForestlabError, match="contradict"):
        read(text, "b", header_row=1, no_header=True)


def test_repeated_and_blank_names(read):
    dataset = read('a,a,a_2,,"two\nlines",churn,\n' + "1,2,3,4,5,x\n6,7,8,9,0,y\n" * 3)
    assert names(dataset) == ["a", "a_3", "a_2", "column_4", "two lines", "churn"]


@pytest.mark.parametrize("header", ['"size","churn"', '"","size","churn"', "Unnamed: 0,size,churn"])
def test_row_names(read, header):
    dataset = read(header + "\n" + "".join(f'"{3 * n + 1}",{n % 4},"{"ab"[n % 2]}"\n' for n in range(12)))
    assert [c.name for c in dataset.profile.features] == ["size"]
    assert values(dataset, "size")[:5] == [0, 1, 2, 3, 0]


def test_short_rows_keep_their_place(read):
    dataset = read("churn,a,b\nx,1,2\ny,3\nx,5,6\ny,7,8,,\ny,1,1\n")
    assert values(dataset, "b") == [2, None, 6, 8, 1]
    assert "first on line 3" in notices(dataset, "short_rows")[0].message
