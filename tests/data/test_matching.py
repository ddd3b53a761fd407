import numpy as np
import pytest

from forestlab.data.loading import load, read_features
from forestlab.errors import ForestlabError
from forestlab.profile import DataProfile
from tests.data.tables import customers, notices, values


def test_a_test_file_saved_differently_gives_the_same_rows(read, text):
    frame = customers().assign(extra=1, city=lambda f: f.city.str.upper()).iloc[:, ::-1].rename(columns=str.title)
    other = "Title\n\n" + frame.to_csv(index=False, sep=";", decimal=",", date_format="%d %b %Y")
    dataset = read(text, test=other.encode("utf-16"), decimal=".", header_row=1)
    np.testing.assert_array_equal(dataset.X[60:], dataset.X[:60])
    np.testing.assert_array_equal(dataset.y[60:], dataset.y[:60])
    assert dataset.held_out.tolist() == [False] * 60 + [True] * 60
    assert dataset.rows.tolist() == [*range(60), *range(60)]
    assert (dataset.profile.rows, dataset.profile.test_rows) == (60, 60)


@pytest.mark.parametrize(
    ("training", "day", "amount"),
    [("25/01/2024;1,5;a\n26/01/2024;2;b\n", 3, 1234), ("01/25/2024;1.5;a\n01/26/2024;2;b\n", 4, 1.234)],
)
def test_one_ambiguous_row_is_read_as_training_was(read, write, training, day, amount):
    dataset = read("when;amount;y\n" + training, "y", test="when;amount;y\n03/04/2024;1.234;a\n")
    assert (values(dataset, "when")[-1].day, values(dataset, "amount")[-1]) == (day, amount)
    stored = DataProfile.model_validate_json(dataset.profile.model_dump_json())
    X, _, _ = read_features(write("amount;when\n1.234;03/04/2024\n"), stored)
    np.testing.assert_array_equal(X, dataset.X[-1:])


def test_unseen_levels_words_and_blank_columns_are_missing(clean, write):
    X, _, said = read_features(write("city,joined,age,spent\nLima,,30,1\nKöln,,old,2\n"), clean.profile)
    np.testing.assert_array_equal(X, [[np.nan, np.nan, 30, 1], [0, np.nan, np.nan, 2]])
    assert [notice.kind for notice in said] == ["unseen_levels", "stray_text"]


def test_levels_match_by_value_but_never_across_real_case_differences(read, write):
    profile = read("zip,vowel,y\n" + "02134,hid,a\n90210,hId,b\n" * 4, "y", categorical=("zip",)).profile
    X, _, _ = read_features(write("zip,vowel\n2134.0,hId\n90210,HID\n"), profile)
    np.testing.assert_array_equal(X, [[0, 0], [1, np.nan]])


def test_identifiers_come_back_as_written(read, write):
    profile = read("id,size,y\n" + "".join(f"{n},{n % 3},{n % 2}\n" for n in range(9)), "y").profile
    _, identifiers, _ = read_features(write("size,ID\n1,12345678901234567890123\n2,\n2,1.50\n"), profile)
    assert identifiers.to_dict("list") == {"id": ["12345678901234567890123", "", "1.50"]}


def test_headerless_files_match_by_position(read, write):
    profile = read("a,1,7\nb,5,2\n" * 4, "column_1").profile
    for text in ("3,4\n", "a,3,4\n", "column_3,column_2\n4,3\n"):
        assert read_features(write(text), profile)[0].tolist() == [[3, 4]]
    with pytest.raises(ForestlabError, match="matched by position"):
        read_features(write("1,2,3,4\n"), profile)


def test_a_new_file_with_one_feature(read, write):
    profile = read("size,y\n1.5,a\n4,b\n", "y").profile
    assert read_features(write("size\n3\n4.5\n"), profile)[0].tolist() == [[3], [4.5]]


def test_another_unit_is_pointed_out(read):
    assert notices(read("w,y\n1 kg,a\n4 kg,b\n", "y", test="w,y\n3 lb,a\n"), "other_unit")


def test_a_class_that_training_lacks(clean):
    test = customers().assign(churn=["Maybe"] + ["no"] * 59)
    dataset = load(customers(), target="churn", test=test)
    assert dataset.rows[60:].tolist() == list(range(1, 60))
    assert notices(dataset, "unseen_levels")
    with pytest.raises(ForestlabError, match="classes that training lacks: 'Maybe'"):
        load(customers(), target="churn", test=test[:2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"age": "ages"}), "lacks 1 column of table: 'age'. If 'ages' is meant"),
        (lambda f: f.drop(columns="churn"), "no column 'churn', so it cannot measure a test error"),
        (lambda f: f.assign(churn=None), "No row of .* has a target"),
        (lambda f: f.assign(age=f.city), "'age' .* should hold numbers"),
        (lambda f: f.assign(joined=f.age), "'joined' .* should hold dates"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ForestlabError, match=message):
        load(customers(), target="churn", test=change(customers()))


def test_new_rows_are_not_skipped_silently(clean, write):
    X, _, said = read_features(write("city,joined,age,spent\nKöln,,,2\nKöln,,30,1\nTotal,,30,3\n"), clean.profile)
    assert len(X) == 2
    assert [notice.kind for notice in said] == ["skipped_rows"]
