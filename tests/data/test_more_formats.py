"""SPSS, Stata, SAS, OpenDocument, Arrow, JSON and ARFF, and tables that are not pandas'."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from forestlab import limits, memory
from forestlab.data.loading import load, preview, read_features
from forestlab.errors import ForestlabError
from forestlab.io import unpacking
from forestlab.profile import ReadOptions
from tests.data.tables import assert_same, column, customers, notices, values


def ods(rows):
    """`rows` is the XML of a sheet."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
        archive.writestr("content.xml", f"<office:document-content {spaces}><office:body>{body}</office:body>"
                                        "</office:document-content>")  # fmt: skip
    return file.getvalue()


def ods_cell(value, about=""):
    kind = 'string"' if isinstance(value, str) else f'float" office:value="{value}"'
    return f'<table:table-cell office:value-type="{kind} {about}><text:p>{value}</text:p></table:table-cell>'


def ods_row(cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def empty_cells(repeats):
    return f'<table:table-cell table:number-columns-repeated="{repeats}"/>'


def as_text(frame):
    return frame.astype({"joined": "str"})


def as_ods(frame):
    rows = [list(frame), *as_text(frame).to_numpy().tolist()]
    margin = ods_row([empty_cells(16384)], 1_048_000)  # as LibreOffice pads a formatted sheet
    return ods("".join(ods_row([*map(ods_cell, row), empty_cells(16000)]) for row in rows) + margin)


def as_arff(frame):
    kinds = ["string", 'date "yyyy-MM-dd"', "integer", "real", "{No,Yes}"]
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(frame, kinds, strict=True))
    rows = as_text(frame).to_csv(header=False, index=False, quotechar="'", quoting=2, lineterminator="\n")
    return f"% customers\n\n@RELATION c\n{head}@data\n{rows}".encode()


def as_arrow(table, new=pa.ipc.new_file, **options):
    table, sink = pa.table(table), io.BytesIO()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def statistical(kind, frame, folder, **options):
    getattr(pyreadstat, f"write_{kind}")(frame, folder / "written", **options)
    return (folder / "written").read_bytes()


def stata(frame, **options):
    frame.to_stata(file := io.BytesIO(), write_index=False, **options)
    return file.getvalue()


def as_json(orient, **options):
    return lambda frame, _: as_text(frame).to_json(orient=orient, **options).encode()


FORMATS = {
    "sav": lambda frame, folder: statistical("sav", frame, folder),
    "zsav": lambda frame, folder: statistical("sav", frame, folder, compress=True),
    "dta": lambda frame, _: stata(frame, version=118),
    "old dta": lambda frame, _: stata(frame, version=114),
    "xpt": lambda frame, folder: statistical("xport", frame, folder),
    "ods": lambda frame, _: as_ods(frame),
    "feather": lambda frame, _: as_arrow(frame, compression="lz4"),
    "arrow stream": lambda frame, _: as_arrow(frame, pa.ipc.new_stream, compression="zstd"),
    "polars ipc": lambda frame, _: pl.from_pandas(frame).write_ipc(None).getvalue(),
    "arff": lambda frame, _: as_arff(frame),
    "json": as_json("records"),
    "json lines": as_json("records", lines=True),
    "json columns": as_json("columns"),
    "json index": as_json("index"),
    "json split": as_json("split"),
    "json table": as_json("table", index=False),
    "json lists": lambda frame, _: json.dumps(as_text(frame).to_dict("list")).encode("utf-16"),
    "json.gz": lambda frame, _: gzip.compress(as_text(frame).to_json(orient="records").encode()),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_serves_for_training_testing_predicting_and_previews(read, write, clean, tmp_path, kind):
    content = FORMATS[kind](customers(), tmp_path)
    assert_same(read(content), clean)
    tested = load(customers(), target="churn", test=write(content))
    np.testing.assert_array_equal(tested.X[tested.held_out], clean.X)
    assert preview(write(content)).shape == (20, 5)
    X, carried, said = read_features(write(FORMATS[kind](customers()[:6], tmp_path)), clean.profile, ["city"])
    np.testing.assert_array_equal(X, clean.X[:6])
    assert (list(carried["city"]), said) == (list(customers().city[:6]), ())


# Rows end the other formats, and no count.
@pytest.mark.parametrize("kind", sorted(FORMATS.keys() - {"json lines", "arff", "xpt"}))
def test_a_file_that_is_cut_off_is_refused(read, tmp_path, kind):
    content = FORMATS[kind](customers(), tmp_path)
    with pytest.raises(ForestlabError):
        read(content[: len(content) * 2 // 3])


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "available_memory"])
def test_the_limits_hold(read, tmp_path, monkeypatch, kind, limit):
    content = FORMATS[kind](customers(), tmp_path)
    monkeypatch.setattr(*(memory, limit, lambda: 4000) if limit.islower() else (limits, limit, 4))
    with pytest.raises(ForestlabError, match="needs about" if limit.islower() else "more than 4 "):
        read(content)


LONG = "x" * 2**16
BOMBS = {
    "ods rows": lambda _: ods(ods_row([ods_cell(1, 'table:number-columns-repeated="1000"')], 10**9)),
    "ods far cell": lambda _: ods(
        ods_row([ods_cell(1)]) + ods_row([], 10**6) + ods_row([empty_cells(9999), ods_cell(1)])
    ),
    "ods spaces": lambda _: ods(ods_row([ods_cell('a<text:s text:c="2000000000"/>')])),
    "ods text": lambda _: ods(ods_row([ods_cell(LONG)], 10**6)),
    "arrow zstd": lambda _: as_arrow({"a": ["x" * 2**23]}, compression="zstd"),
    "arrow nulls": lambda _: as_arrow({"a": pa.Array.from_buffers(pa.null(), 2**31 - 1, [None])}),
    "arrow views": lambda _: (
        pl.DataFrame({"a": [LONG]}).select(pl.col("a").gather([0] * 900)).write_ipc(None).getvalue()
    ),
    "zsav": lambda folder: statistical("sav", pd.DataFrame({"a": ["x" * 9000] + [""] * 3000}), folder, compress=True),
    "dta long text": lambda _: stata(pd.DataFrame({"a": [LONG[:9000]] * 900}), version=118),
    "json keys": lambda _: json.dumps([{f"k{n}": 1} for n in range(20_000)]),
    "json.gz": lambda _: gzip.compress(b"[" + b'{"a":1},' * 2**20),
    "arff sparse": lambda _: "@relation r\n" + "@attribute a real\n" * 9000 + "@data\n" + "{}\n" * 9000,
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_stands_for_a_huge_table_is_refused(read, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 2**20)
    with pytest.raises(ForestlabError, match=r"which is the limit|nearly empty"):
        read(BOMBS[kind](tmp_path))


@pytest.fixture
def survey(tmp_path, write):
    def survey(rows, name="survey.sav"):
        labels = {
            "job": {1: "Worker", 2: "Clerk", 3: "NA", 9: "Refused"},
            "size": {1: "small", 2: "medium", 3: "large"},
            "trust": {1: "none", 5: "full"},
            "y": {0: "stayed", 1: "left"},
        }
        frame = pd.DataFrame(rows, columns=list(labels), dtype=float)
        about = {
            "variable_value_labels": labels,
            "variable_measure": {"size": "ordinal"},
            "missing_ranges": {"job": [9]},
        }
        return write(statistical("sav", frame, tmp_path, **about), name)

    return survey


ANSWERS = [[1, 3, 1, 0], [2, 1, 3, 1], [3, 2, 5, 0], [9, 2, 4, 1]] * 3


def test_value_labels_their_order_and_declared_missing_values(survey):
    dataset = load(survey(ANSWERS), target="y")
    assert values(dataset, "job")[:4] == ["Worker", "Clerk", "NA", None]
    assert (column(dataset, "job").levels, column(dataset, "job").ordered) == (("Worker", "Clerk", "NA"), False)
    assert (column(dataset, "size").levels, column(dataset, "size").ordered) == (("small", "medium", "large"), True)
    assert values(dataset, "trust")[:4] == [1, 3, 5, 4]
    assert dataset.profile.classes == ("stayed", "left")
    asked = load(survey(ANSWERS), target="y", options=ReadOptions(categorical=("trust",)))
    assert column(asked, "trust").levels == ("none", "3", "4", "full")
    assert load(survey(ANSWERS), target="size", options=ReadOptions(task="regression")).y[:3].tolist() == [3, 1, 2]


def test_new_rows_take_labels_where_training_did(survey):
    profile = load(survey(ANSWERS), target="y").profile
    X, _, said = read_features(survey([[2, 1, 5, 0], [7, 3, 1, 0]], "new.sav"), profile)
    np.testing.assert_array_equal(X, [[1, 0, 5], [np.nan, 2, 1]])
    assert [notice.kind for notice in said] == ["unseen_levels"]


def test_stata_labels_and_lettered_missing_values(read, tmp_path):
    frame = pd.DataFrame({"pay": [1.5, "a", 2.5], "churn": [1, 0, 1]})
    about = {"missing_user_values": {"pay": ["a"]}, "variable_value_labels": {"churn": {0: "stayed", 1: "left"}}}
    dataset = read(statistical("dta", frame, tmp_path, **about))
    assert (values(dataset, "pay"), dataset.profile.classes) == ([1.5, None, 2.5], ("stayed", "left"))


def test_a_file_that_does_not_state_its_rows_is_read_whole(read, tmp_path):
    assert read(statistical("xport", customers(1500), tmp_path)).profile.rows == 1500


def test_an_arff_header_may_be_indented(read):
    head = "@relation r\n  @attribute day date\n  @attribute churn {good,bad}\n@data\n"
    assert column(read(head + "2024-01-31,bad\n2024-02-29,good\n"), "day").role == "date"


def test_declared_categories_stay_labels_in_their_order(read):
    head = "@relation r\n@attribute zone {3,1,2}\n@attribute n real\n@attribute churn {good,bad}\n@data\n"
    arff = read(head + "1,?,bad\n2,1,good\n{1 5}\n")
    assert (values(arff, "zone"), values(arff, "n")) == (["1", "2", "3"], [None, 1, 5])
    frame = pd.DataFrame({"zone": pd.Categorical([1, 2, 3], [3, 1, 2]), "churn": ["bad", "good", "good"]})
    for dataset in (arff, read(as_arrow(frame))):
        assert (column(dataset, "zone").levels, column(dataset, "zone").ordered) == (("3", "1", "2"), False)
    assert arff.profile.classes == ("good", "bad")


def test_nested_and_uneven_json(read, write):
    rows = [{"at": {"x": 1.5, "z": {"w": "a"}}, "tags": [1], "churn": True}, {"at": {"x": np.nan}, "churn": False}]
    dataset = read("\n".join(map(json.dumps, [*rows, {"at": {"x": "2", "z": {"w": "b"}}, "churn": True}])))
    assert (values(dataset, "at.x"), values(dataset, "at.z.w")) == ([1.5, None, 2], ["a", None, "b"])
    assert column(dataset, "tags").reason == "holds lists or binary data"
    assert read_features(write(json.dumps(rows[0])), dataset.profile)[0].tolist() == [[1.5, 0]]
    with pytest.raises(ForestlabError, match="could not be read as a table in JSON"):
        read('{"a":' * 100_000)


def test_merged_cells_and_bare_formulas_in_opendocument(read):
    formula = '<table:table-cell table:formula="of:=1+1"/>'
    rows = [list(map(ods_cell, ["team", "twice", "churn"]))]
    for team in "ab":
        rows.append([ods_cell(team, 'table:number-rows-spanned="2"'), formula, ods_cell("x")])
        rows.append(["<table:covered-table-cell/>", formula, ods_cell("z")])
    dataset = read(ods("".join(map(ods_row, rows))))
    assert values(dataset, "team") == list("aabb")
    assert column(dataset, "twice").reason == "formulas with no saved value" and notices(dataset, "uncalculated")


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_tables_of_polars_and_arrow(clean, convert):
    assert_same(load(convert(customers()), target="churn"), clean)


def test_polars_types():
    size = pl.Series(["big", "small", None], dtype=pl.Enum(["small", "big"]))
    kind = pl.Series(["z", "a", "z"], dtype=pl.Categorical)
    dataset = load(pl.DataFrame({"size": size, "kind": kind, "n": [1, None, 3], "y": [b"a", b"b", b"a"]}), target="y")
    assert [column(dataset, name).levels for name in ("size", "kind", "y")] == [
        ("small", "big"),
        ("a", "z"),
        ("a", "b"),
    ]
    assert values(dataset, "n") == [1, None, 3]
    with pytest.raises(ForestlabError, match="got LazyFrame"):
        load(pl.LazyFrame({"a": [1]}))


def test_labels_held_as_bytes(read, clean):
    frame = customers().assign(city=lambda own: own.city.str.encode("utf-8"), churn=lambda own: own.churn.to_numpy("S"))
    for dataset in (load(frame, target="churn"), load(frame.astype({"city": "category"}), target="churn")):
        assert_same(dataset, clean)
    assert_same(read(frame.to_parquet()), clean)
    assert column(load(frame.assign(raw=b"\xff"), target="churn"), "raw").reason == "holds lists or binary data"
