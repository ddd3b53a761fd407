import csv
import errno
import json
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import forestlab as fl
from forestlab.forest import voting
from forestlab.io import writing
from tests.models.samples import SMALL, new_rows, probabilities, training


@pytest.fixture
def file(tmp_path):
    new_rows().to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def test_a_raw_file_gives_identifiers_labels_and_probabilities(swept, file, tmp_path):
    result = swept("kind")
    frame = fl.predict(result, file, tmp_path / "out.csv")
    assert list(frame) == ["customer_id", "prediction", *(f"p_{k}" for k in result.sweep.profile.classes)]
    assert frame["customer_id"].tolist() == new_rows()["customer_id"].tolist()
    np.testing.assert_array_equal(probabilities(frame), probabilities(fl.predict(result, new_rows())))
    np.testing.assert_allclose(probabilities(frame).sum(axis=1), 1)
    assert any("mauve" in notice for notice in frame.attrs["notices"])
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_array_equal(probabilities(written), probabilities(frame))
    assert set(written["prediction"]) == {"low", "'=mid", "high"}


def test_formulas_stay_text_and_zeros_stay_in_identifiers_across_chunks(swept, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "ROWS_AT_ONCE", 2)
    new_rows()[:3].assign(customer_id=["=1+1", "007", "@é"]).to_csv(tmp_path / "new.csv", index=False)
    fl.predict(swept("code"), tmp_path / "new.csv", tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))
    assert [row[0] for row in rows] == ["customer_id", "'=1+1", "007", "'@é"]
    assert {row[1] for row in rows[1:]} <= {"-2", "10"}


def test_a_dataframe_keeps_its_index_its_identifiers_types_and_its_blank_rows(swept):
    rows = new_rows()[:4].assign(customer_id=[7, 8, 9, 9], member=None).set_axis(list("abbc"))
    rows.iloc[1, 1:] = None
    frame = fl.predict(swept("amount"), rows)
    assert list(frame) == ["customer_id", "prediction"]
    pd.testing.assert_series_equal(frame["customer_id"], rows["customer_id"])
    assert frame["prediction"].between(1e9, 1e9 + 10).all()


def test_an_identifier_cannot_hide_the_prediction(store):
    named = {"customer_id": "prediction"}
    result = fl.sweep(training("amount").rename(columns=named), "amount", store=store, models="bagging", **SMALL)
    assert list(fl.predict(result, new_rows().rename(columns=named))) == ["prediction (input)", "prediction"]


def test_cores_and_stretches_of_rows_change_nothing(swept, monkeypatch):
    result = swept("tiny", trees=120, blind=True)
    expected = fl.predict(result, new_rows(), jobs=1)
    monkeypatch.setattr(voting, "ROWS_AT_ONCE", 7)
    pd.testing.assert_frame_equal(fl.predict(result, new_rows(), jobs=3), expected, check_exact=True)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_trees(swept):
    def peak(result):
        fl.predict(result, new_rows(), jobs=1)
        tracemalloc.start()
        fl.predict(result, new_rows(), jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(swept("amount", trees=1500)) < 1.5 * peak(swept("amount", trees=150))


def test_bad_output_names_are_refused_and_the_input_is_untouched(swept, file, tmp_path):
    before = file.read_bytes()
    (tmp_path / "link.csv").hardlink_to(file)
    refusals = {
        file: "is the input",
        tmp_path / "link.csv": "is the input",
        tmp_path: "is a folder",
        tmp_path / "absent" / "out.csv": "no folder",
        tmp_path / "out.xlsx": "written as CSV",
    }
    for path, message in refusals.items():
        with pytest.raises(fl.ForestlabError, match=message):
            fl.predict(swept("kind"), file, path)
    assert file.read_bytes() == before


def test_a_failure_leaves_the_earlier_output_and_nothing_else(swept, file, tmp_path, monkeypatch):
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(fl.ForestlabError, match=r"lacks 1 column.*'size'"):
        fl.predict(swept("kind"), new_rows().drop(columns="size"), out)

    def fill_the_disk(_, stream):
        stream.write("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(writing, "write_csv", fill_the_disk)
    with pytest.raises(fl.ForestlabError, match="No space left"):
        fl.predict(swept("kind"), file, out)
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {file, out}


@pytest.mark.slow
def test_the_commands(swept, store, file, tmp_path):
    result = swept("kind")

    def forestlab(command, *arguments):
        start = [sys.executable, "-c", "from forestlab.cli import app, run; run(app)"]
        words = [command, result.sweep_id[:8], *arguments, "--store", store.location]
        return subprocess.run([*start, *words], capture_output=True, encoding="utf-8")

    printed, saved = forestlab("predict", file), forestlab("predict", file, "-o", tmp_path / "out.csv", "--json")
    assert printed.stdout == (tmp_path / "out.csv").read_text(encoding="utf-8")
    assert "mauve" in printed.stderr
    assert json.loads(saved.stdout)["rows"] == 60
    refused = forestlab("predict", file, "-o", file)
    assert refused.returncode == 2 and "Traceback" not in refused.stderr
    exported = json.loads(forestlab("export", "--register", "by-command", "--json").stdout)
    assert (exported["run_id"], exported["registered_uri"]) == (result.runs[0].run_id, "models:/by-command/1")


def test_carried_columns_of_a_dataframe_keep_their_types(swept):
    rows = new_rows()[:4].assign(extra=pd.Categorical(list("abab"))).set_axis(list("abbc"))
    frame = fl.predict(swept("amount"), rows, with_columns="all")
    pd.testing.assert_frame_equal(frame.drop(columns="prediction"), rows)
    assert frame["prediction"].equals(fl.predict(swept("amount"), rows)["prediction"])


def test_carried_columns_of_a_parquet_file_are_written_exactly(swept, tmp_path):
    extras = {
        "n": pa.array([2**60 + 1, None]),
        "fee": pa.array([Decimal("1.50"), None]),
        "view": pa.array(["=x", None], pa.string_view()),
        "coded": pa.array(["@y", None]).dictionary_encode(),
        "many": pa.array([[1], None]),
    }
    table = pa.Table.from_pandas(new_rows()[:2])
    pq.write_table(
        pa.table(dict(zip(table.column_names, table.columns, strict=True)) | extras), tmp_path / "new.parquet"
    )
    fl.predict(swept("amount"), tmp_path / "new.parquet", tmp_path / "out.csv", with_columns=list(extras))
    rows = list(csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))
    assert [row[1:-1] for row in rows[1:]] == [[str(2**60 + 1), "1.50", "'=x", "'@y", "[1]"], [""] * 5]
