import bz2
import datetime as dt
import decimal
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from forestlab.data.loading import load, preview
from forestlab.errors import ForestlabError
from forestlab.profile import ReadOptions
from tests.data.tables import assert_same, column, customers, notices, values


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("inner.csv", data)
    return archive.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def rows_of(frame):
    return [list(frame), *frame.astype(object).to_numpy().tolist()]


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("quoting", [0, 1])
def test_separators(read, clean, separator, quoting):
    assert_same(read(customers().to_csv(index=False, sep=separator, quoting=quoting)), clean)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\n", 9),
        lambda text: text.rstrip(),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: "sep=^\n" + text.replace(",", "^"),
        lambda text: text.replace("New York", '"New York"').replace(",", "   "),
        lambda text: text.replace("Yes", '"Yes"').replace(",", ", "),
        lambda text: text.replace("New York", '"New\nYork"'),
        lambda text: text.replace("New York", "New\u00a0York", 3),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: "# " + text,
    ],
)
def test_ways_of_saving_text(read, text, clean, change):
    assert_same(read(change(text)), clean)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(read, text, clean, encoding):
    assert_same(read(text.encode(encoding)), clean)


def test_an_accent_far_into_the_file_decides_the_encoding(read):
    dataset = read(("a,churn\n" + "1,no\n2,no\n" * 30_000 + "3,sí\n").encode("cp1252"))
    assert dataset.profile.classes == ("no", "sí")


def test_another_code_page_is_named(read):
    data = "a,churn\n1,да\n2,нет\n4,да\n".encode("cp1251")
    assert read(data, encoding="cp1251").profile.classes == ("да", "нет")
    with pytest.raises(ForestlabError, match="`encoding='klingon'` is unknown"):
        read(data, encoding="klingon")
    with pytest.raises(ForestlabError, match="is not utf-8 text"):
        read(data, encoding="utf-8")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed_text(read, text, clean, pack):
    assert_same(read(pack(text.encode())), clean)


def test_numbers_aligned_with_spaces_and_one_tab(read):
    dataset = read(' 18.0   8  307.0\t"ford pinto"\n 15.0   6  350.0\t"vw bug"\n' * 4, "column_1", task="regression")
    assert values(dataset, "column_3")[:2] == [307, 350]
    assert column(dataset, "column_4").levels == ("ford pinto", "vw bug")


def test_headerless_decimal_commas_are_not_separators(read):
    assert values(read("1,5;2,5;a\n3,5;4,25;b\n7,5;1,5;a\n", "column_3"), "column_2") == [2.5, 4.25, 1.5]


def test_parquet(read, clean):
    assert_same(read(customers().to_parquet()), clean)


def test_parquet_types(tmp_path):
    table = {
        "price": [decimal.Decimal("1.10"), decimal.Decimal("2.25"), None],
        "day": [dt.date(2024, 1, 31), None, dt.date(2024, 3, 1)],
        "at": [dt.time(1, 0), dt.time(2, 30), None],
        "flag": [True, None, False],
        "tags": [[1], [], [2]],
        "kind": pa.array(["z", "a", "z"]).dictionary_encode(),
        "nothing": [None] * 3,
        "y": ["a", "b", "a"],
    }
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    dataset = load(tmp_path / "t.parquet", target="y")
    assert values(dataset, "price") == [1.1, 2.25, None]
    assert values(dataset, "day") == [pd.Timestamp("2024-01-31"), None, pd.Timestamp("2024-03-01")]
    assert values(dataset, "at") == [pd.Timedelta(hours=1), pd.Timedelta(hours=2.5), None]
    assert values(dataset, "flag") == ["True", None, "False"]
    assert column(dataset, "kind").levels == ("a", "z")
    assert [column(dataset, name).reason for name in ("tags", "nothing")] == ["holds lists or binary data", "empty"]


def test_frame_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 5], dtype="Int64"),
            "mixed": [1.5, "2,5", None],
            "size": pd.Categorical(["big", "small", None], ["small", "medium", "big"], ordered=True),
            "zoned": pd.to_datetime(["2024-01-01 12:00", "2024-01-02 00:00", None]).tz_localize("Etc/GMT-2"),
            "month": pd.PeriodIndex(["2024-01", "2024-03", None], freq="M"),
            "band": pd.cut([1, 5, 9], [0, 4, 10]),
            "sparse": pd.arrays.SparseArray([0, 0, 2.5]),
            "y": [True, False, True],
        },
        index=[9, 3, 5],
    )
    dataset = load(frame, target="y")
    assert values(dataset, "0") == [1, None, 5]
    assert values(dataset, "mixed") == [1.5, 2.5, None]
    assert column(dataset, "size").levels == ("small", "big")
    assert values(dataset, "zoned")[0] == pd.Timestamp("2024-01-01 10:00")
    assert values(dataset, "month")[1] == pd.Timestamp("2024-03-01")
    assert values(dataset, "band") == ["(0, 4]", "(4, 10]", "(4, 10]"]
    assert values(dataset, "sparse") == [0, 0, 2.5]
    assert (dataset.profile.classes, dataset.rows.tolist()) == (("False", "True"), [0, 1, 2])


def test_xlsx_with_a_title_a_margin_and_notes_on_another_sheet(read, clean):
    table = [["Customers"], [], *([None, *row] for row in rows_of(customers()))]
    data = workbook(Notes=[["churn", "whether they left"], ["age", "in years"]], Data=table)
    dataset = read(data)
    assert_same(dataset, clean)
    assert "Read the sheet 'Data', and not 'Notes' (--sheet)." in dataset.profile.steps


def test_choosing_a_sheet(read):
    data = workbook(Old=rows_of(customers(40)), New=rows_of(customers(50)))
    assert notices(read(data), "other_sheets")
    assert [read(data, sheet=sheet).profile.rows for sheet in (None, "new", "2")] == [40, 50, 50]
    with pytest.raises(ForestlabError, match=r"no sheet 'Next'. Its sheets are 'Old', 'New'"):
        read(data, sheet="Next")


def test_typed_cells_among_text_keep_their_value(read):
    dataset = read(
        workbook(S=[["v", "y"], [1.234, "a"], ["2,5", "b"], ["1.500", "a"], ["#N/A", "b"]]), "y", decimal=","
    )
    assert values(dataset, "v") == [1.234, 2.5, 1500, None]


def test_xls(read, clean):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("S")
    for r, row in enumerate(rows_of(customers())):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, xlwt.easyxf(num_format_str="DD/MM/YY" if c == 1 else "General"))
    book.save(file)
    assert_same(read(file.getvalue()), clean)


def test_a_wide_table(read):
    X = np.random.default_rng(0).integers(0, 1000, size=(12, 3000)) / 8
    dataset = read(pd.DataFrame(X).add_prefix("g").assign(churn=[0, 1] * 6).to_csv(index=False))
    np.testing.assert_array_equal(dataset.X, X)


def test_preview(write):
    path = write("Title\n\n name ;size\n\nx; 1,5\ny;\nz;3\n")
    assert preview(path, options=ReadOptions(), rows=2).to_dict("list") == {"name": ["x", "y"], "size": ["1.5", ""]}


def test_a_path_is_no_pattern_and_stays_out_of_the_report(write, text, tmp_path):
    write("other,churn\n1,a\n", "t1.csv")
    profile = load(write(text, "t[1].csv"), target="churn", test=write(text + "\n,,,,\n", "b.csv")).profile
    assert (profile.name, profile.rows) == ("t[1].csv", 60)
    assert tmp_path.name not in profile.model_dump_json()


def test_quotes_escaped_with_backslashes(read):
    assert values(read('t,churn\n"say \\"hi\\", then",a\n"bye",b\n'), "t") == ['say "hi", then', "bye"]


def test_a_file_whose_first_rows_mislead(read):
    dataset = read("\ufeffv,w,churn\n" + "1,2,a\n3,4,b\n" * 300 + "2.5,oops,a\nSource: us\n")
    assert (values(dataset, "v")[-1], values(dataset, "w")[-1], dataset.profile.rows) == (2.5, None, 601)


def test_preview_of_a_date_beyond_the_calendar(tmp_path):
    pq.write_table(pa.table({"until": pa.array([0, 2**31 - 1], pa.date32())}), tmp_path / "t.parquet")
    assert preview(tmp_path / "t.parquet")["until"][0] == "1970-01-01"
