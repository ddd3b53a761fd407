import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

from forestlab import limits, memory
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
from forestlab.io import unpacking
from tests.data.tables import customers


def xlsx(**cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for address, value in cells.items():
        book.active[address] = value
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n,,\n", "is empty"),
        (b"\xef\xbb\xbf", "is empty"),
        (xlsx(), "is empty"),
        (b"a,churn\n", "no data rows"),
        (xlsx(A1="a", B1="churn"), "no data rows"),
        (b"churn\na\nb\n", "only one column"),
        (np.random.default_rng(0).bytes(5000), "binary file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(200), "binary file"),
        (b'[\n{"a": 1, "churn": 2},', "could not be read as a table in JSON"),
        (b"<!DOCTYPE html>\n<p>Sign in, please", "is HTML"),
        (b"a,b,churn\n1,2,x\n3,4,y\n5,", "middle of line 4, so it looks cut off"),
        (b"a,b,churn\n1,2,x\n3,4,y\n5", "cut off"),
        (b'a,churn\n1,x\n2,"y\n3,x\n', "quote opens on line 3"),
        (b"a,churn\n1,x\n2,y\n3,5,x\n4,y\n", "Line 4 of table.csv has 3 cells"),
        (b"a,b,churn\n1,5,2,5,x\n3,5,4,5,y\n", "has 3 names, but its rows have 5 cells"),
        (gzip.compress(b"a,churn\n1,x\n" * 500)[:-12], "damaged or cut off"),
        (customers().to_parquet()[:-20], "damaged or cut off"),
        (customers().to_parquet(compression=None).replace(b"New York", b"N\xdcw York"), "damaged or cut off"),
        (xlsx(A1="a")[:2000], "damaged or cut off"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "could not be read as a workbook"),
        (xlsx(A1="a", B1="churn", XFD1048576=1), "nearly empty"),
        (b"a,chrun\n1,x\n2,y\n", "no column 'churn'. Did you mean 'chrun'"),
        (b"a,Churn,CHURN\n1,x,x\n2,y,y\n", "could be any of"),
        (b"a,churn\n1,x\n2,x\n", "only one value, 'x'"),
        (b"a,churn\n1,0.5\n2,0.5\n", "only one value, '0.5'"),
        (b"a,churn\n1,\n2,\n", "has no values"),
        (b"a,churn\n1,2024-01-01\n2,2024-02-01\n", "holds dates"),
        (b"a,churn\n" + b"".join(b"1,name %d\n" % n for n in range(50)), "neither classes nor numbers"),
        (b"a,churn\n" + b"".join(b"%d,c%d\n" % (n % 3, n // 3) for n in range(3003)), "1,001 classes"),
        (b"a,churn\n1,x\n1,y\n", r"no usable feature: 'a' \(constant\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(read, content, message):
    with pytest.raises(ForestlabError, match=message):
        read(content)


def test_bad_sources(tmp_path, write, text):
    for source, message in [
        (tmp_path / "absent.csv", "There is no file"),
        (tmp_path, "is a folder"),
        ("breast_canser", "Did you mean 'breast_cancer'"),
        ("https://example.invalid/a.csv", "does not fetch URLs"),
        ([1, 2], "got list"),
        (customers()[:0], "no data rows"),
        (write(text), "Name the column to predict with `target`.*'city'"),
    ]:
        with pytest.raises(ForestlabError, match=message):
            load(source)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS"])
@pytest.mark.parametrize("content", [customers().to_csv().encode(), customers().to_parquet()], ids=["csv", "parquet"])
def test_past_a_limit(read, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(ForestlabError, match=f"more than 4 {limit[4:].lower()}, which is the limit"):
        read(content)


def test_files_that_expand_hugely(read, monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 2**20)
    book = io.BytesIO(xlsx(A1="a"))
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 2**23)
    for content in (gzip.compress(b"1," * 2**22), book.getvalue()):
        with pytest.raises(ForestlabError, match="unpacks to more than 250 times its size"):
            read(content)


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v is enforced on Linux alone")
@pytest.mark.slow
def test_a_file_too_large_for_ulimit_is_refused(write):
    script = """
import sys, psutil
from forestlab.data.loading import load
from forestlab.errors import ForestlabError
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 200 * 2**20,) * 2)
print(load(sys.argv[1], target="y").profile.rows)
try:
    load(sys.argv[2], target="y")
except ForestlabError as error:
    print(error)
"""
    small, large = (write("a,b,c,y\n" + "1,2,3,0\n4,5,6,1\n" * n, f"{n}.csv") for n in (50, 2_000_000))
    rows, refusal = subprocess.check_output([sys.executable, "-c", script, small, large], text=True).splitlines()
    assert rows == "100"
    assert "2000000.csv needs about" in refusal


def test_a_long_text_shared_by_many_cells_counts_for_each(read, monkeypatch):
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", "".join(f'<c r="A{n}" t="s"><v>0</v></c>' for n in range(2000)))
    monkeypatch.setattr(memory, "available_memory", lambda: 2**25)
    with pytest.raises(ForestlabError, match="needs about"):
        read(book.getvalue())


MEASURED = "name,a,b,y\n" + "".join(f"n{row % 3},{row % 7}.5,{row % 5}.25,{row / 4}\n" for row in range(30))


@pytest.mark.parametrize("between", ["", "\n", ",,,\nStaff by year,,,\n"])
def test_a_second_table_below_the_first(read, between):
    with pytest.raises(ForestlabError, match="a second table, under the names 'year', 'staff'"):
        read(f"{MEASURED}{between}site,year,staff,cost\nLeeds,2020,12,1500\nYork,2021,14,1700\n", "y")


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("n1,absent,absent,absent", {}),
        ("n1,absent,sick,3", {}),
        ("n1,unknown,refused,pending", {}),
        ("n1,absent,sick,left", {"na": ("absent", "sick", "left")}),
        ("Name,A,B,Y", {}),
        ("name,a,b,y\n,kg,cm,s", {}),
    ],
)
def test_words_among_numbers_are_no_second_table(read, rows, options):
    assert len(read(f"{MEASURED}{rows}\nn2,1.5,2.25,4\n", "y", **options).y) >= 31
