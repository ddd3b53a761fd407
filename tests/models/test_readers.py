"""An exported encoder, given what pandas makes of the training file, against the reader."""

import io

import numpy as np
import pandas as pd
import pytest
import skops.io

from forestlab.data.loading import load, read_features
from forestlab.models.encoder import build_encoder, thousands_points
from forestlab.models.export import TRUSTED_TYPES
from forestlab.profile import ReadOptions

AS_TEXT = {"dtype": str, "keep_default_na": False}
LABELS = {"categorical": ("x",)}
KEPT = {"categorical": ("x",), "keep": ("x",)}

# The cells of a column, and the options that it is read with.
AGREEING = {
    "booleans": ("TRUE|FALSE", {}),
    "booleans with blanks": ("true|false|", {}),
    "codes with a blank": ("1|3|20|", LABELS),
    "leading zeros": ("007|010|2|", LABELS),
    "leading zeros beside words": ("007|7|1.50|1,000|2,5|none of these|other|-0|1e3|(4)", LABELS),
    "codes with a mark": ("1|2|-9|?", LABELS | {"na": ("-9",)}),
    "leading spaces": (" Private| State-gov| ?|a  b|a b ", {}),
    "merged spellings": ("Yes|Yes|Yes|yes|YES |No|no|Straße|STRASSE|é|e\u0301|\u200bNo", {}),
    "spellings kept apart": ("AA|Aa|aa|hid|hId", {}),
    "a mark beside its like": ("Na|K|NA|na|-", {}),
    "signs as labels": ("+|-|+/-", {}),
    "numbers with marks": (" 1.5| 2|?|-|#DIV/0!|3e2|n.a.", {}),
    "a number as the mark": ("1.5|-200|3|-200.0", {"na": ("-200",)}),
    "a word as the mark": ("1.5|unknown|3|Unknown", {"na": ("unknown",)}),
    "extremes": ("1.5|inf|-inf|3|1e300", {}),
    "money": ("$1,234.50|$3|-$4.25|($12.00)|$-7|8", {}),
    "percentages": ("12%|3.5 %|−4%|", {}),
    "units": ("12 kg|3.5 kg|4 kg|7", {}),
    "decimal commas": ("1,5|-200,0|2|1.234,5|1 000,25|1,234|5-", {"na": ("-200",)}),
    "euros": ("1.234 €|3,50 €|12 €", {}),
    "thousands points": ("1.234|12.345|999.001", {"decimal": ","}),
    "ISO dates": ("2024-01-31|2023-05-02 10:30|2022-02-03T01:02:03.5|?|", {}),
    "zones": ("2024-01-31T10:00:00+02:00|2024-01-31T09:30:00Z|2024-02-01 01:00:00-0500", {}),
    "day first": ("31/01/2024|01/02/2024|3/4/68|3/4/69|05-06-2021 6:30 PM", {}),
    "month first": ("1/31/24|01/02/2024|12/4/1999 12:05 am", {}),
    "the last century": ("31/01/41|01/02/55|3/4/68|3/4/69|4-May-02|15.06.50|7/8/99", {}),
    "dates with points": ("01.02.2024|03.04.21|5.6.2020", {}),
    "month names": ("31 Jan 2024|January 2nd, 2024|03-Feb-70|4 May 2020|2021-07", {}),
    "times": ("18:00|6:30 PM|12:15 AM|12:15:01 pm|07:05:09.5|9:00 am|130:00:00|", {}),
    "times with points": ("18.00.00|19.30.00|23.59.59", {}),
}
# What pandas loses. As text, they agree.
LOST = {
    "the level None": ("None|Stone|Brick", {}),
    "None beside blanks": ("None|Stone|NA|", {}),
    "None merged into none": ("none|none|None|mild", {}),
    "zeros that count": ("007|7|8", KEPT),
    "booleans kept apart": ("TRUE|True|False", KEPT),
    "long codes": ("12345678901234567|12345678901234568|", LABELS),
    "round thousands": ("1.200|12.000|950", {"decimal": ","}),
}
UNREAD = {
    "a stray word": "|".join([*map(str, np.arange(15) / 2), "pending"]),
    "a foreign month": "3 enero 2024|4 marzo 2024|5 abril 2023",
    "a stray among dates": "2024-01-31|2024-02-01|2024-03-01|2024-04-01|today",
}


def read(tmp_path, cells, options, name="x"):
    """The file, its encoder once stored and loaded, and the reader's numbers."""
    rows = [f'"{cell}",{row % 7},{"ab"[row % 2]}' for row, cell in enumerate(cells.split("|") * 12)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join([f"{name},other,y", *rows, ""]), encoding="utf-8")
    dataset = load(path, target="y", options=ReadOptions(**options))
    profile = dataset.profile
    assert len(profile.features) == 2
    encoder, places = build_encoder(profile.features, profile, thousands_points(dataset))
    encoder = skops.io.loads(skops.io.dumps(encoder), trusted=list(TRUSTED_TYPES))
    return path, lambda frame: encoder.transform(frame)[:, places].astype(np.float32), read_features(path, profile)[0]


@pytest.mark.parametrize("case", AGREEING)
@pytest.mark.slow
def test_what_pandas_makes_of_the_file_is_read_as_the_file_is(tmp_path, case):
    path, encode, expected = read(tmp_path, *AGREEING[case])
    for how in ({}, AS_TEXT, {"dtype": "category"}, {"dtype": object}, {"dtype_backend": "numpy_nullable"}):
        np.testing.assert_array_equal(encode(pd.read_csv(path, **how)), expected, err_msg=str(how))
    # pandas types a column by the rows that it is given.
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    for line, own in zip(lines[: len(lines) // 12], expected, strict=False):
        np.testing.assert_array_equal(encode(pd.read_csv(io.StringIO(f"{header}\n{line}")))[0], own, err_msg=line)


@pytest.mark.parametrize("case", LOST)
@pytest.mark.slow
def test_what_pandas_loses_is_refused_by_name_and_read_as_text(tmp_path, case):
    path, encode, expected = read(tmp_path, *LOST[case])
    with pytest.raises(ValueError, match="column 'x'"):
        encode(pd.read_csv(path))
    np.testing.assert_array_equal(encode(pd.read_csv(path, **AS_TEXT)), expected)


@pytest.mark.parametrize("case", UNREAD)
def test_a_spelling_that_only_the_reader_knows_is_refused_by_name(tmp_path, case):
    path, encode, _ = read(tmp_path, UNREAD[case], {})
    with pytest.raises(ValueError, match=r"not a spelling.*column 'x'"):
        encode(pd.read_csv(path))


def test_numbers_under_a_dates_name_are_dates_or_refused(tmp_path):
    path, encode, expected = read(tmp_path, "20240131|20230215|", {}, "date")
    np.testing.assert_array_equal(encode(pd.read_csv(path)), expected)
    path, encode, _ = read(tmp_path, "45000|45100|45230", {}, "date")
    with pytest.raises(ValueError, match="column 'date'"):
        encode(pd.read_csv(path))


def test_a_padded_name_is_refused_by_name(tmp_path):
    path, encode, _ = read(tmp_path, "1|2|5", {}, " padded ")
    with pytest.raises(ValueError, match="padded"):
        encode(pd.read_csv(path))


def test_durations_times_and_zoned_dates_are_taken_as_typed():
    waits = pd.Series(pd.to_timedelta([90.5, None, 200_000, -30, 0, 86_400] * 5, "s"))
    moments = pd.Timestamp("2024-03-30", tz="Europe/Paris") + waits
    frame = pd.DataFrame({"wait": waits, "at": moments, "time": moments.dt.time, "day": moments.dt.date})
    profile = load(frame.assign(y=["a", "b"] * 15), target="y").profile
    assert [column.clock for column in profile.features] == [True, False, True, False]
    encoder, places = build_encoder(profile.features, profile)
    for given in (frame, frame.astype(object), frame.assign(wait=waits.dt.total_seconds())):
        found = encoder.transform(given)[:, places].astype(np.float32)
        np.testing.assert_array_equal(found, read_features(frame, profile)[0])
