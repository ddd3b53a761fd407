"""From the tables that are not plain files of numbers, through a sweep, to predictions and an exported model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import forestlab as fl
from forestlab.data.loading import load, read_features, reload
from forestlab.errors import ForestlabError
from forestlab.models.encoder import build_encoder
from forestlab.profile import ReadOptions
from forestlab.records import SweepDetails

TINY = {"trees": 5, "models": "forest", "m": 1, "repeats": 1, "jobs": 1}
X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.where(X[:, 0] > 0, b"up", b"down")


def assert_exported_alike(source, frame):
    profile = load(source, target="y").profile
    encoder, places = build_encoder(profile.features, profile)
    found = encoder.transform(frame)[:, places].astype(np.float32)
    np.testing.assert_array_equal(found, read_features(source, profile)[0])
    assert not np.isnan(found).any()
    return encoder


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_an_exported_model_reads_limits_numberings_and_na(tmp_path, separator, mark):
    lead = [cell.replace(".", mark) for cell in ["<0.5", "> 5", *map(str, np.arange(2, 20) / 4)]]
    table = {"lead": lead * 3, "match": ["(1)", "(2)"] * 30, "region": ["NA", "EU", "AS"] * 20, "y": Y.astype(str)}
    pd.DataFrame(table).to_csv(path := tmp_path / "t.csv", sep=separator, index=False)
    frame = pd.read_csv(path, sep=separator, keep_default_na=False)
    encoder = assert_exported_alike(path, frame)
    with pytest.raises(ValueError, match="keep_default_na=False"):
        encoder.transform(pd.read_csv(path, sep=separator))
    with pytest.raises(ValueError, match="<7 is not a spelling"):
        encoder.transform(frame.assign(lead="<7"))


def test_an_exported_model_takes_value_labels_and_bytes(tmp_path):
    frame = pd.DataFrame({"job": [1.0, 2.0, 3.0] * 20, "x": X[:, 1], "y": X[:, 0]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={"job": {1: "c", 2: "a", 3: "b"}})
    assert_exported_alike(tmp_path / "t.sav", pd.read_spss(tmp_path / "t.sav"))
    assert_exported_alike(frame.assign(job=list(Y)), frame.assign(job=list(Y)))


@pytest.mark.slow
def test_arrays_and_polars_give_one_sweep(store):
    table = pl.DataFrame(X, schema=["x0", "x1", "x2"])
    arrays = fl.sweep(X, Y, store=store, **TINY)
    polars = fl.sweep(table.with_columns(y=Y), "y", store=store, **TINY)
    assert arrays.sweep.fingerprint == polars.sweep.fingerprint
    for rows in (X, table):
        assert (fl.predict(arrays, rows, jobs=1)["prediction"] == Y.astype(str)).mean() > 0.8


def test_the_target_is_paired_by_position_and_keeps_its_name():
    frame = pd.DataFrame(X, columns=["a", "b", "y"], index=range(60, 0, -1))
    named = pd.Series(pd.Categorical(Y.astype(str), ["up", "down"], ordered=True), name="way")
    assert (fl.inspect(frame, named).target, fl.inspect(frame, named).classes) == ("way", ("up", "down"))
    assert fl.inspect(frame, pl.Series("way", Y)).target == "way"
    assert fl.inspect(frame, X[:, :1]).target == "y (target)"
    assert fl.inspect(X.tolist(), list(Y)).rows == 60
    for data, y, message in [(X, Y[1:], "each of the 60 rows"), (frame, frame.y, "also y"), ("iris", Y, "With a file")]:
        with pytest.raises(ForestlabError, match=message):
            fl.inspect(data, y)


def test_a_profile_of_the_first_release_stays_one():
    dataset = load(pd.DataFrame(X).assign(y=Y), target="y")
    stored = {"spec": {}, "report": dataset.profile.model_dump(), "features": (), "n_train": 60, "n_test": 0}
    assert not SweepDetails.model_validate(stored).report.legacy
    del stored["report"]["legacy"]
    dataset = replace(dataset, profile=SweepDetails.model_validate(stored).report)
    assert reload(dataset, options=ReadOptions(drop=("1",))).profile.legacy
